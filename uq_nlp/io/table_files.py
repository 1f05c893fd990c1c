"""Rows out, as CSV, TSV, a workbook, Parquet or JSON Lines by the file's ending. Users' text stays text."""

import csv
import json
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from uq_nlp.errors import require
from uq_nlp.io.files import flat, guarded, local_path, whole_file
from uq_nlp.io.workbook_files import Choices, check_fits_a_sheet, write_workbook

Cells = Mapping[str, Any]
Chunks = Callable[[], Iterator[list[Cells]]]
"""Gives all the rows, some at a time, as often as it is called."""
# JSON allows these in a string, but many readers of lines end one there.
LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def beside(given: Cells, own: Cells, reserved: Iterable[str] = ()) -> dict[str, Any]:
    """An input's columns, then ours. One of its own that has a name of ours, or a ``reserved`` one, gets a prefix.

    >>> beside({"text": "a", "Row": 7}, {"row": 0})
    {'text': 'a', 'input_Row': 7, 'row': 0}
    """
    taken = {*own, *reserved}
    row = {}
    for name, value in given.items():
        new = name
        while new.strip().casefold() in taken or new in taken or (new != name and new in given):
            new = f"input_{new}"
        row[new] = value
    return row | dict(own)


def json_line(row: Any) -> bytes:
    line = json.dumps(row, ensure_ascii=False, default=str).translate(LINE_BREAKS)
    return f"{line}\n".encode(errors="backslashreplace")


def check_ending(path: Path) -> None:
    require(path.suffix.lower() in WRITERS, f"Cannot write a table as {path}. End its name in {', '.join(WRITERS)}.")


def new_table(name: str | Path) -> Path:
    """The path for a table that people write in, and that must therefore never be replaced."""
    path = local_path(name)
    check_ending(path)
    require(not path.exists(), f"{path} exists already, and may hold your work. Give --output another name.")
    return path


def write_table(path: Path, rows: Iterable[Cells], last: Sequence[str] = (), choices: Choices | None = None) -> None:
    with table_file(path, last, choices) as write:
        write(rows)


@contextmanager
def table_file(
    path: Path, last: Sequence[str] = (), choices: Choices | None = None
) -> Iterator[Callable[[Iterable[Cells]], None]]:
    """Yield a function that takes some rows. The columns ``last`` are there even if no row is.

    Any row can bring a new column, so the rows wait on disk until all are known. Memory does not grow with them.
    A workbook offers the ``choices`` in their column.
    """
    check_ending(path)
    ending = path.suffix.lower()
    names = {}
    sizes = []
    with whole_file(path) as scratch, tempfile.TemporaryFile(dir=scratch.parent) as waiting:

        def write(rows: Iterable[Cells]) -> None:
            sizes.append(len(chunk := list(rows)))
            for row in chunk:
                names.update(dict.fromkeys(row))
            if ending == ".xlsx":
                check_fits_a_sheet(chunk, sum(sizes), len(names))
            pickle.dump(chunk, waiting)

        yield write
        columns = [*(name for name in names if name not in last), *last]
        writer = partial(write_workbook, choices=choices) if ending == ".xlsx" else WRITERS[ending]
        writer(scratch, columns, partial(_read_back, waiting, len(sizes)))


def _read_back(file: IO[bytes], count: int) -> Iterator[list[Cells]]:
    file.seek(0)
    return (pickle.load(file) for _ in range(count))


def _write_delimited(delimiter: str, path: Path, columns: list[str], chunks: Chunks) -> None:
    # Without the byte order mark, Excel would not take it for UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(map(guarded, columns))
        for chunk in chunks():
            writer.writerows([guarded(flat(row.get(name))) for name in columns] for row in chunk)


def _write_json_lines(path: Path, columns: list[str], chunks: Chunks) -> None:
    with path.open("wb") as file:
        for chunk in chunks():
            file.writelines(map(json_line, chunk))


def _write_parquet(path: Path, columns: list[str], chunks: Chunks) -> None:
    import pyarrow  # Slow to import.
    import pyarrow.parquet

    types = dict.fromkeys(columns, pyarrow.null())

    def widened(kind: Any, values: list[Any]) -> Any:
        both = [pyarrow.schema({"values": one}) for one in (kind, pyarrow.array(values).type)]
        return pyarrow.unify_schemas(both, promote_options="permissive").types[0]

    def tried(kind: Any, values: list[Any]) -> Any:
        empty = pyarrow.table({"values": pyarrow.array(values, kind)[:0]})
        pyarrow.parquet.write_table(empty, pyarrow.BufferOutputStream())
        return kind

    for step in (widened, tried):
        for chunk in chunks():
            for name in list(types):
                try:
                    types[name] = step(types[name], [row.get(name) for row in chunk])
                except (pyarrow.ArrowException, OverflowError, UnicodeError):
                    del types[name]  # JSON's values need have no type that Parquet holds. They become text.
    schema = pyarrow.schema([(_encodable(name), types.get(name, pyarrow.string())) for name in columns])
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for chunk in chunks():
            values = [
                [row.get(name) if name in types else _as_text(row.get(name)) for row in chunk] for name in columns
            ]
            writer.write_table(pyarrow.table(values, schema=schema))


def _as_text(value: Any) -> str | None:
    return None if value is None else _encodable(str(flat(value)))


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


WRITERS: dict[str, Callable[[Path, list[str], Chunks], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".xlsx": write_workbook,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
}
