"""Results as JSON Lines, to standard output, a stream, or a file that is replaced once they are all there."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from uq_nlp.errors import require
from uq_nlp.files import is_own, local_path, whole_file

# JSON allows these in a string, but many readers of lines end one there.
LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
OTHER_FORMATS = (".csv", ".tsv", ".parquet", ".xlsx", ".conll", ".conllu", ".ckpt", ".yaml", ".gz", ".bz2", ".xz")


def check_output(name: str, inputs: Iterable[str]) -> None:
    """Refuse an output that would replace an input, or that is named as another format. ``-`` is a standard stream."""
    path = local_path(name)
    require(not path.is_dir(), f"{path} is a folder. Give --output the path of a file.")
    for other in (Path("/dev/stdin" if one == "-" else one).expanduser() for one in inputs):
        same = path.is_file() and other.exists() and path.samefile(other)
        require(not same, f"--output would replace {other}. Give another path.")
    is_a_result = path.suffix == ".json" and is_own(path, '"format_version": ')
    require(not is_a_result, f"--output would replace {path}, which is one of a run's files. Give another path.")
    require(
        path.suffix.lower() not in OTHER_FORMATS,
        f"This command writes JSON Lines, not {path.suffix}. End the output's name in .jsonl.",
    )


@contextmanager
def json_lines(name: str) -> Iterator[Callable[[Iterable[Any]], None]]:
    """Yield a function that writes some results."""
    path = Path(name).expanduser()
    with ExitStack() as stack:
        if name != "-":
            target = path if _is_stream(path) else stack.enter_context(whole_file(path))
            yield partial(_write, stack.enter_context(target.open("ab")))
            return
        try:
            yield partial(_write, sys.stdout.buffer)
        except BrokenPipeError:  # The reader, such as head, has had enough. Python's last flush must not complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _write(output: BinaryIO, results: Iterable[Any]) -> None:
    for result in results:
        line = json.dumps(result, ensure_ascii=False, default=str).translate(LINE_BREAKS)
        output.write(f"{line}\n".encode(errors="backslashreplace"))
    output.flush()


def _is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe, or a file that the shell has opened for us. Those get lines added."""
    if not path.is_file():
        return path.exists()
    return path.parent.resolve() == Path("/dev/fd").resolve() or str(path) in ("/dev/stdout", "/dev/stderr")
