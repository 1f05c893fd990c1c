"""``decide``: a saved calibrator and new probabilities in, a line of JSON for each row out. It needs no PyTorch."""

import sys

from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.calibration.summary import promises
from uq_nlp.cli.json_lines import check_output, json_lines
from uq_nlp.cli.options import CommandParser, given_fields
from uq_nlp.external.reading import TableOptions, read_outputs


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    add = parser.add_argument
    add("--calibrator", required=True, help="The calibrator.json that evaluate wrote.")
    add("--input", required=True, help="A table of probabilities, as evaluate reads. It needs no labels.")
    add("--output", default="-", help="The JSON Lines file to write, or to replace. Unset: standard output.")
    add("--normalize", action="store_true", help="Divide each row's probabilities by their sum.")
    add("--encoding", default="utf-8", help="The input's encoding (default: %(default)s).")
    parser.add_fields(ConformalOptions, "Each is as it was in evaluate, unless given.")
    options = parser.parse_args(args)
    check_output(options.output, [options.input, options.calibrator])
    calibrator = Calibrator.load(options.calibrator, **given_fields(options, ConformalOptions))
    table = TableOptions(
        calibrator.labels, task=calibrator.task, normalize=options.normalize, encoding=options.encoding
    )
    outputs = read_outputs(options.input, "input", table, labelled=False)
    places = {"id": outputs.id, "text": outputs.text}
    places = {name: values for name, values in places.items() if any(values)}
    if outputs.task.items_are_words:
        places |= {"sentence": outputs.sentence.tolist(), "position": outputs.position.tolist()}
    results = calibrator.decide(outputs).results()
    with json_lines(options.output) as write:
        write({name: values[row] for name, values in places.items()} | result for row, result in enumerate(results))
        print(promises(calibrator), file=sys.stderr)
