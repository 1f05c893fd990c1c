"""``decide``: a saved calibrator and new probabilities in, a result for each row out. It needs no PyTorch."""

import sys

from uq_nlp.api.predicting import decide
from uq_nlp.calibration import ConformalOptions
from uq_nlp.calibration.summary import promises
from uq_nlp.cli.options import CommandParser


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    add = parser.add_argument
    add("--calibrator", required=True, help="The calibrator.json that evaluate wrote.")
    add("--input", required=True, help="A table of probabilities, as evaluate reads. It needs no labels.")
    add("--output", default="-", help="A new JSON Lines file or table, or an earlier output. Unset: standard output.")
    add("--normalize", action="store_true", help="Divide each row's probabilities by their sum.")
    add("--encoding", default="utf-8", help="The input's encoding (default: %(default)s).")
    parser.add_fields(ConformalOptions, "Each is as it was in evaluate, unless given.")
    done = decide(**vars(parser.parse_args(args)))
    print(promises(done.calibrator), file=sys.stderr)
