"""A file's bytes and lines, with errors that name the file and the line."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from uq_nlp.errors import InputError, first_line, require
from uq_nlp.io.limits import MAX_CHARACTERS, check_characters

Lines = Iterator[tuple[int, str]]
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
UTF_8 = ("utf-8", "utf8", "utf-8-sig")
NO_TEXT = re.compile("[\0\udc80-\udcff]")
"""NUL, and what stands for a byte that the encoding lacks."""


@dataclass(frozen=True)
class File:
    """Something to read.

    Attributes:
        path: Where it is. None is standard input, which can be read only once.
        name: What messages call it.
        ending: What tells its format, such as ``.csv``.
        encoding: Its encoding, if it is text.
        compression: The ending that tells how it is packed, if it is.
    """

    path: Path | None
    name: str
    ending: str
    encoding: str = "utf-8"
    compression: str = ""

    @classmethod
    def at(cls, path: Path, encoding: str = "utf-8") -> "File":
        require(path.exists(), f"{path} does not exist. Check the path.")
        require(not path.is_dir(), f"{path} is a folder. Give the path of a file.")
        ending, compression = endings(path.name)
        require(ending not in (".xls", ".ods", ".numbers"), f"Cannot read {path}. Save it as .xlsx, or as CSV.")
        require(ending not in (".zst", ".zip", ".7z", ".tar", ".tgz"), f"{path} is an archive. Unpack it first.")
        file = cls(path, str(path), ending, encoding, compression)
        require(
            not file._is_utf8_in_another_name(),
            f"{path} is UTF-8, and not {encoding}. Unset the encoding option, and save any other file as UTF-8 too.",
        )
        return file

    def _is_utf8_in_another_name(self) -> bool:
        """An encoding of single bytes would read it too, with each accent as two wrong characters."""
        if self.encoding.lower().replace("_", "-") in UTF_8 or self.ending in (".xlsx", ".parquet"):
            return False
        if self.path is None or not self.path.is_file():
            return False
        try:
            return sum(not line.isascii() for _, line in replace(self, encoding="utf-8").lines(limited=False)) > 0
        except InputError:
            return False

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The unpacked bytes."""
        try:
            opener = COMPRESSIONS.get(self.compression, open)
            with sys.stdin.buffer if self.path is None else opener(self.path, "rb") as binary:
                yield binary
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"Cannot read {self}: {getattr(error, 'strerror', '') or first_line(error)}.") from error

    def lines(self, limited: bool = True) -> Lines:
        """Lines and their numbers from 1, without line endings or a byte order mark. U+2028 and its kin end none."""
        wrong = (
            f"is not {self.encoding} text. Save it as UTF-8. "
            "Only if all your files have one other encoding, set the encoding option (such as cp1252 or utf-16)."
        )
        try:
            with self.open() as binary:
                text = io.TextIOWrapper(binary, self.encoding, "surrogateescape")
                for number, line in enumerate(
                    iter(partial(text.readline, MAX_CHARACTERS + 2 if limited else -1), ""), 1
                ):
                    if NO_TEXT.search(line):
                        raise InputError(f"{self} at line {number} {wrong}")
                    if line.startswith("\xef\xbb\xbf"):  # The mark of UTF-8, in an encoding of single bytes.
                        raise InputError(f"{self} is UTF-8, and not {self.encoding}. Save all the files as UTF-8.")
                    line = line.removesuffix("\n")
                    if limited:
                        check_characters(len(line), f"{self}, line {number}")
                    # Files that were joined with cat have a mark at the start of each.
                    yield number, line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(f"{self} {wrong}") from error
        except LookupError as error:
            raise InputError(
                f"The encoding {self.encoding!r} is unknown. Use a name such as utf-8 or cp1252."
            ) from error


def endings(name: str) -> tuple[str, str]:
    """Those of a file's format and of its compression.

    >>> endings("a.CSV.gz"), endings("a.b.csv")
    (('.csv', '.gz'), ('.csv', ''))
    """
    path = Path(name.lower())
    return (Path(path.stem).suffix, path.suffix) if path.suffix in COMPRESSIONS else (path.suffix, "")


def filled(lines: Lines) -> Lines:
    """The lines that are not blank."""
    return ((number, line) for number, line in lines if line.strip())
