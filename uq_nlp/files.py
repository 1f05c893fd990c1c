"""Write a file whole or not at all, and read back those that carry a format version."""

import csv
import io
import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uq_nlp.errors import InputError, require


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` if the block succeeds.

    The scratch file lies in the same folder, because a rename is atomic only within one file system.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, "utf-8", newline="\n")


def write_json(path: Path, content: Mapping[str, Any], indent: int | None = 2) -> None:
    write_text(path, json.dumps(content, indent=indent) + "\n")


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Text that begins like a formula gets an apostrophe, as a spreadsheet would otherwise run it."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        (f"'{one}" if isinstance(one, str) and one.startswith(tuple("=+-@\t\r")) else one for one in row)
        for row in rows
    )
    return text.getvalue()


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """One of this package's JSON files, if its format is one that this version reads."""
    try:
        content = json.loads(path.read_bytes())
        version = int(content["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by uq_nlp. Move it away.") from error
    require(
        version <= newest_format,
        f"{path} has format {version}, and this uq_nlp reads up to {newest_format}. Upgrade uq_nlp.",
    )
    return content
