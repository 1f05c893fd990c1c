"""Read text and JSON, with errors that name the file."""

import json
from pathlib import Path
from typing import Any

from uq_nlp.errors import InputError, require


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """A file's text, with every line ending as a line feed and no byte order mark."""
    wrong = f"{path} is not {encoding} text. Save it as UTF-8, or set the encoding option (such as cp1252 or utf-16)."
    try:
        text = path.read_text(encoding)
    except UnicodeError as error:
        raise InputError(wrong) from error
    except LookupError as error:
        raise InputError(f"The encoding {encoding!r} is unknown. Use a name such as utf-8 or cp1252.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    require("\0" not in text, wrong)
    return text.removeprefix("\ufeff")


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Lines from 1. Unlike `str.splitlines`, this lets U+2028 and its kin stay inside a field."""
    return list(enumerate(text.split("\n"), start=1))


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """Parse JSON that begins on ``first_line`` of ``path``."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}, line {line}: not valid JSON ({error.msg}). Mend or replace the file.") from error
