"""``predict``: new text in, a result for each input out."""

import sys

from uq_nlp.api.predicting import predict
from uq_nlp.calibration.summary import promises
from uq_nlp.cli.options import CommandParser
from uq_nlp.serving.predictor import CHUNK_SIZE


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    add = parser.add_argument
    add("--ckpt_path", required=True, help="A run's checkpoints/best.ckpt, or a folder that export wrote.")
    add("--input", default="-", help="A text on each line, or any file that fit reads. Unset: standard input.")
    add(
        "--output",
        default="-",
        help="A new file, or an earlier output to replace: .jsonl, .csv, .tsv, .xlsx, .parquet, or a tagger's .conll. "
        "Unset: JSON Lines on standard output.",
    )
    add("--explain", action="store_true", help="Add the words that speak most for each label, as evidence.")
    add("--chunk_size", type=int, help=f"Inputs read before any is answered. Unset: {CHUNK_SIZE}, or 1 at a terminal.")
    parser.add_new_text_flags()
    options = parser.parse_args(args)
    is_typed = options.input == "-" and sys.stdin.isatty()
    if is_typed:
        print("Type a text on each line. Ctrl-D ends.", file=sys.stderr)
    if options.chunk_size is None:
        options.chunk_size = 1 if is_typed else CHUNK_SIZE
    is_on_screen = options.output == "-" and sys.stdout.isatty()
    done = predict(**vars(options), progress=not (is_typed or is_on_screen))
    print(promises(done.calibrator), file=sys.stderr)
    if options.output != "-":
        said = f"Wrote the predictions for {done.num_rows:,} inputs to {options.output}."
        if done.calibrator.options.may_abstain:
            said += f" The model abstains on {done.calibrator.task.part_of_input}{done.num_abstained:,}."
        print(said, file=sys.stderr)
