"""``predict``: new text in, a line of JSON for each input out."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from uq_nlp.calibration import ConformalOptions
from uq_nlp.calibration.summary import promises
from uq_nlp.cli import terminal
from uq_nlp.cli.json_lines import check_output, json_lines
from uq_nlp.cli.options import ALLOW_IMPORT, CommandParser, given_fields
from uq_nlp.data.readers import Columns
from uq_nlp.data.readers.inputs import FORMATS, LINES, UNTOLD_ENDINGS, read_inputs
from uq_nlp.data.readers.text import File
from uq_nlp.predictor import CHUNK_SIZE, load

READ_ONCE = (LINES, *UNTOLD_ENDINGS, ".jsonl", ".conll", ".conllu")


def _parser(command: str) -> CommandParser:
    parser = CommandParser(command)
    add = parser.add_argument
    add("--ckpt_path", required=True, help="A run's checkpoints/best.ckpt.")
    add("--input", default="-", help="A text on each line, or any file that fit reads. Unset: standard input.")
    add("--output", default="-", help="The JSON Lines file to write, or to replace. Unset: standard output.")
    add("--format", choices=FORMATS, help="The input's format. Unset: by its ending, and lines for .txt or none.")
    add("--text_column", "--data.text_column", nargs="+", help="The text's column or columns. Unset: as at fit.")
    add("--id_column", "--data.id_column", help='The column that names each row. Unset: as at fit, or "id".')
    add("--encoding", "--data.encoding", default="utf-8", help="The input's encoding (default: %(default)s).")
    add("--pretokenized", action="store_true", help="In tagging, split raw text into words only at spaces.")
    add("--device", help="Such as cpu or cuda:1. Unset: a GPU if there is one.")
    add("--allow_import", nargs="+", default=[], metavar="MODULE", help=ALLOW_IMPORT)
    add("--chunk_size", type=int, help=f"Inputs read before any is answered. Unset: {CHUNK_SIZE}, or 1 at a terminal.")
    parser.add_fields(
        ConformalOptions, "Each is as it was at fit, unless given. --max_error null turns abstention off."
    )
    return parser


def run(command: str, args: list[str]) -> None:
    options = _parser(command).parse_args(args)
    terminal.quieten_libraries()
    # PyTorch's CPU kernels are cached by shape, up to 1,024 of them, and a long input keeps bringing new shapes.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
    text = options.text_column
    given = Columns(text[0] if text and len(text) == 1 else text, None, options.id_column)
    typed = options.input == "-" and sys.stdin.isatty()
    chunk_size = (1 if typed else CHUNK_SIZE) if options.chunk_size is None else options.chunk_size
    count = abstained = 0
    check_output(options.output, [options.input, options.ckpt_path])
    with _input(options.input, options.format, options.encoding) as file:
        predictor = load(
            options.ckpt_path, options.device, options.allow_import, **given_fields(options, ConformalOptions)
        )
        check_output(options.output, predictor.data_files)
        if typed:
            print("Type a text on each line. Ctrl-D ends.", file=sys.stderr)
        inputs = read_inputs(file, predictor.schema, given, predictor.columns)
        with json_lines(options.output) as write:
            for results in predictor.stream(inputs, options.pretokenized, chunk_size):
                write(results)
                count += len(results)
                abstained += sum(bool(result["abstain"]) for result in results)
            print(promises(predictor.calibrator), file=sys.stderr)
    if options.output != "-":
        doubts = "" if predictor.calibrator.options.max_error is None else f" The model abstains on {abstained:,}."
        print(f"Wrote {count:,} predictions to {options.output}.{doubts}", file=sys.stderr)


@contextmanager
def _input(name: str, format_name: str | None, encoding: str) -> Iterator[File]:
    file = File(None, "Standard input", "", encoding) if name == "-" else File.at(Path(name).expanduser(), encoding)
    file = replace(file, ending=f".{format_name}") if format_name else file
    if file.ending in READ_ONCE or (file.path and file.path.is_file()):
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:  # The other formats take several passes, which a pipe cannot give.
        with (
            (Path(folder) / "input").open("wb") as copy,
            file.path.open("rb") if file.path else sys.stdin.buffer as pipe,
        ):
            shutil.copyfileobj(pipe, copy)
        yield replace(file, path=Path(copy.name))
