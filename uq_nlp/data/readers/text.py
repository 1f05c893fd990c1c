"""Read text and JSON, with errors that name the file."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from uq_nlp.data.limits import MAX_CHARACTERS, check_characters
from uq_nlp.errors import InputError, require

Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class File:
    """Something to read, a line at a time.

    Attributes:
        path: Where it is. None is standard input, which can be read only once.
        name: What messages call it.
        ending: What tells its format, such as ``.csv``.
        encoding: Its encoding, if it is text.
    """

    path: Path | None
    name: str
    ending: str
    encoding: str = "utf-8"

    @classmethod
    def at(cls, path: Path, encoding: str = "utf-8") -> "File":
        require(path.exists(), f"{path} does not exist. Check the path.")
        require(not path.is_dir(), f"{path} is a folder. Give the path of a file.")
        ending = path.suffix.lower()
        require(ending not in (".xls", ".xlsx", ".ods"), f"{path} is a spreadsheet. Save it as CSV in UTF-8.")
        require(ending not in (".gz", ".bz2", ".xz", ".zst", ".zip"), f"{path} is compressed. Unpack it first.")
        return cls(path, str(path), ending, encoding)

    def __str__(self) -> str:
        return self.name

    def lines(self, limited: bool = True) -> Lines:
        """Lines and their numbers from 1, without line endings or a byte order mark. U+2028 and its kin end none."""
        wrong = (
            f"{self} is not {self.encoding} text. "
            "Save it as UTF-8, or set the encoding option (such as cp1252 or utf-16)."
        )
        try:
            with sys.stdin.buffer if self.path is None else self.path.open("rb") as binary:
                read = partial(io.TextIOWrapper(binary, self.encoding).readline, MAX_CHARACTERS + 2 if limited else -1)
                for number, line in enumerate(iter(read, ""), start=1):
                    require("\0" not in line, wrong)
                    line = line.removesuffix("\n")
                    if limited:
                        check_characters(len(line), f"{self}, line {number}")
                    # Files that were joined with cat have a mark at the start of each.
                    yield number, line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(wrong) from error
        except LookupError as error:
            raise InputError(
                f"The encoding {self.encoding!r} is unknown. Use a name such as utf-8 or cp1252."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot read {self}: {error.strerror}.") from error

    def json(self) -> Any:
        """The whole file as one JSON value."""
        return parse_json("\n".join(line for _, line in self.lines(limited=False)), self)


def filled(lines: Lines) -> Lines:
    """The lines that are not blank."""
    return ((number, line) for number, line in lines if line.strip())


def parse_json(text: str, file: File, first_line: int = 1) -> Any:
    """Parse JSON that begins on ``first_line`` of a file."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{file}, line {line}: not valid JSON ({error.msg}). Mend or replace the file.") from error
