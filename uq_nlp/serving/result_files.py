"""Results to standard output, to a stream, or to a file that is replaced once they are all there."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from uq_nlp.calibration import Calibrator
from uq_nlp.errors import require
from uq_nlp.io.earlier_answers import TABLES, EarlierAnswers
from uq_nlp.io.files import local_path, whole_file
from uq_nlp.io.table_files import Cells, json_line, table_file
from uq_nlp.serving.tables import AnswerTable, conll_lines
from uq_nlp.tasks.task import Result

OTHER_FORMATS = (".conllu", ".xls", ".ods", ".ckpt", ".onnx", ".yaml", ".gz", ".bz2", ".xz", ".zip")
Write = Callable[[Sequence[Cells], Sequence[Result]], None]
"""Takes some inputs' own columns, and their results."""


def check_output(name: str, inputs: Iterable[str]) -> None:
    """Refuse an output that would replace an input, or that is named as another format. ``-`` is a standard stream."""
    path = local_path(name)
    require(not path.is_dir(), f"{path} is a folder. Give --output the path of a file.")
    for other in (Path("/dev/stdin" if one == "-" else one).expanduser() for one in inputs):
        same = path.is_file() and other.exists() and path.samefile(other)
        require(not same, f"--output would replace {other}. Give another path.")
    require(
        path.suffix.lower() not in OTHER_FORMATS,
        f"Cannot write {path.suffix}. End the output's name in .jsonl, {', '.join(TABLES)}, or for a tagger .conll.",
    )


@contextmanager
def results_file(
    name: str, calibrator: Calibrator, part: str | None, label_column: str | None = None, explains: bool = False
) -> Iterator[Write]:
    """By the name's ending, and otherwise as JSON Lines. It replaces only `EarlierAnswers`.

    ``part`` is the task's `table_part`, and ``label_column`` is the fit's.
    """
    ending = Path(name).suffix.lower()
    require(ending != ".conll" or part, "Only predict with a tagger writes CoNLL. End the output's name in .csv.")
    path = Path(name).expanduser()
    if ending in TABLES:
        table = AnswerTable(calibrator, part, explains)
        earlier = EarlierAnswers(path, label_column)
        with table_file(path, table.columns) as write_rows:

            def write_table(given: Sequence[Cells], results: Sequence[Result]) -> None:
                earlier.meet(given)
                write_rows(table.rows(given, results))

            yield write_table
            earlier.check_nothing_is_lost()
    else:
        if name != "-" and not _is_stream(path):
            EarlierAnswers(path)
        with _lines(name, conll_lines if ending == ".conll" else json_line) as write:
            yield lambda _, results: write(results)


@contextmanager
def _lines(name: str, encode: Callable[[Result], bytes]) -> Iterator[Callable[[Iterable[Any]], None]]:
    path = Path(name).expanduser()
    with ExitStack() as stack:
        if name != "-":
            target = path if _is_stream(path) else stack.enter_context(whole_file(path))
            yield partial(_write, encode, stack.enter_context(target.open("ab")))
            return
        try:
            yield partial(_write, encode, sys.stdout.buffer)
        except BrokenPipeError:  # The reader, such as head, has had enough. Python's last flush must not complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _write(encode: Callable[[Result], bytes], output: BinaryIO, results: Iterable[Result]) -> None:
    output.writelines(map(encode, results))
    output.flush()


def _is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe, or a file that the shell has opened for us. Those get lines added."""
    if not path.is_file():
        return path.exists()
    return path.parent.resolve() == Path("/dev/fd").resolve() or str(path) in ("/dev/stdout", "/dev/stderr")
