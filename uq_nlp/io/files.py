"""Write a file whole or not at all, never over the user's own, and read back those that carry a format version."""

import csv
import errno
import io
import json
import os
import re
import stat
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uq_nlp.errors import InputError, require

CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)
FORMULA = re.compile(r"(?![+-]?[0-9]*\.?[0-9]*\Z)'*[=+\-@\t\r].", re.DOTALL)
"""A plain number, or a sign alone, is none. One that has apostrophes gets one more, so that it reads back the same."""


def local_path(name: str | os.PathLike[str]) -> Path:
    """A place to write. `Path` would make a local folder of an address such as ``s3://bucket``."""
    require(
        not re.match(r"[a-zA-Z][\w+.-]+:/", os.fspath(name)),
        f"{name} is no local path. Write to a folder on this machine, or to one that is mounted on it.",
    )
    return Path(name).expanduser()


def as_sources(given: Any) -> list[Any]:
    """One, several or none. A path becomes one that is found from any working folder, and a DataFrame stays."""
    sources = []
    for source in given if isinstance(given, list | tuple) else [given]:
        if isinstance(source, str | os.PathLike):
            sources += [str(Path(source).expanduser().absolute())] if str(source) else []
        elif source is not None:
            sources.append(source)
    return sources


def absolute_if_folder(name: str | Path) -> str:
    """A model's name on the Hub as it is, and a folder as it is found from any working folder."""
    path = Path(name).expanduser()
    return str(path.absolute() if path.is_dir() else name)


def is_own(path: Path, mark: str) -> bool:
    """Whether a file has the text that this package puts in all files of its kind."""
    return path.is_file() and mark.encode() in path.read_bytes()


def refuse_other_figures(paths: Iterable[Path], has_earlier_results: bool) -> None:
    """A figure counts as this package's if matplotlib drew it, and it lies beside earlier results."""
    refuse_others(path for path in paths if not (has_earlier_results and is_own(path, "Matplotlib")))


def refuse_others(paths: Iterable[Path]) -> None:
    """Refuse to go on if any of these paths is taken."""
    for path in paths:
        require(not path.exists(), f"{path} would be replaced, and uq_nlp did not write it. Choose another folder.")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` if the block succeeds. A file that was there passes on its mode.

    The scratch file lies in the same folder, because a rename is atomic only within one file system.
    """
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    try:
        scratch.touch(0o666 if mode is None else 0o600)
        yield scratch
        if mode is not None:
            scratch.chmod(mode)
        scratch.replace(path)
    except OSError as error:
        if error.errno in CANNOT_WRITE:
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, "utf-8", newline="\n")


def write_json(path: Path, content: Mapping[str, Any], indent: int | None = 2) -> None:
    write_text(path, json.dumps(content, indent=indent) + "\n")


def guarded(value: Any) -> Any:
    """Text that begins like a formula gets an apostrophe, as a spreadsheet would otherwise run it.

    >>> [guarded(text) for text in ("=1+1", "-3.5", "-", "@user")]
    ["'=1+1", '-3.5', '-', "'@user"]
    """
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def without_guard(value: Any) -> Any:
    """What was `guarded`."""
    return value[1:] if isinstance(value, str) and value[:1] == "'" and FORMULA.match(value, 1) else value


def flat(value: Any) -> Any:
    """A list or a mapping as JSON."""
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else value


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(guarded, row) for row in rows)
    return text.getvalue()


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """One of this package's JSON files, if its format is one that this version reads."""
    try:
        content = json.loads(path.read_bytes())
        version = int(content["format_version"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or was not written by uq_nlp. Move it away.") from error
    require(
        version <= newest_format,
        f"{path} has format {version}, and this uq_nlp reads up to {newest_format}. Upgrade uq_nlp.",
    )
    return content
