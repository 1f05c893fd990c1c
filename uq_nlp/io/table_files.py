"""Rows out, as CSV, TSV, a workbook, Parquet or JSON Lines by the file's ending. Users' text stays text."""

import csv
import json
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from uq_nlp.errors import require
from uq_nlp.io.files import guarded, local_path, whole_file

Cells = Mapping[str, Any]
Chunks = Callable[[], Iterator[list[Cells]]]
"""Gives all the rows, some at a time, as often as it is called."""
# JSON allows these in a string, but many readers of lines end one there.
LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
SHEET_ROWS = 1_048_575
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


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


def write_table(path: Path, rows: Iterable[Cells], last: Sequence[str] = ()) -> None:
    with table_file(path, last) as write:
        write(rows)


@contextmanager
def table_file(path: Path, last: Sequence[str] = ()) -> Iterator[Callable[[Iterable[Cells]], None]]:
    """Yield a function that takes some rows. The columns ``last`` are there even if no row is.

    Any row can bring a new column, so the rows wait on disk until all are known. Memory does not grow with them.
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
                _check_fits_a_sheet(chunk, sum(sizes), len(names))
            pickle.dump(chunk, waiting)

        yield write
        columns = [*(name for name in names if name not in last), *last]
        WRITERS[ending](scratch, columns, partial(_read_back, waiting, len(sizes)))


def _read_back(file: IO[bytes], count: int) -> Iterator[list[Cells]]:
    file.seek(0)
    return (pickle.load(file) for _ in range(count))


def _flat(value: Any) -> Any:
    """A list or a mapping as JSON."""
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else value


def _write_delimited(delimiter: str, path: Path, columns: list[str], chunks: Chunks) -> None:
    # Without the byte order mark, Excel would not take it for UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(map(guarded, columns))
        for chunk in chunks():
            writer.writerows([guarded(_flat(row.get(name))) for name in columns] for row in chunk)


def _write_json_lines(path: Path, columns: list[str], chunks: Chunks) -> None:
    with path.open("wb") as file:
        for chunk in chunks():
            file.writelines(map(json_line, chunk))


def _check_fits_a_sheet(chunk: list[Cells], rows: int, columns: int) -> None:
    cure = "Write CSV or Parquet."
    require(
        rows <= SHEET_ROWS and columns <= SHEET_COLUMNS,
        f"A workbook holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} cells. {cure}",
    )
    longest = max((len(str(_flat(value))) for row in chunk for value in row.values()), default=0)
    require(
        longest <= CELL_CHARACTERS,
        f"A workbook's cell holds {CELL_CHARACTERS:,} characters, and a text has {longest:,}. {cure}",
    )


def _write_workbook(path: Path, columns: list[str], chunks: Chunks) -> None:
    from openpyxl import Workbook  # Slow to import, and few files need it.
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def cell(value: Any) -> Any:
        # A spreadsheet keeps 15 digits of a number, and an id needs all of its own.
        if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
            return value
        text = WriteOnlyCell(sheet, NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", str(_flat(value))))
        text.data_type = "s"  # Never a formula, or an error such as #N/A.
        return text

    sheet.append([*map(cell, columns)])
    for row in (row for chunk in chunks() for row in chunk):
        sheet.append([cell(row.get(name)) for name in columns])
    workbook.save(path)


def _write_parquet(path: Path, columns: list[str], chunks: Chunks) -> None:
    import pyarrow  # Slow to import.
    import pyarrow.parquet

    types = dict.fromkeys(columns, pyarrow.null())
    mixed: set[str] = set()
    for chunk in chunks():
        for name in types.keys() - mixed:
            try:
                both = [
                    pyarrow.schema({name: kind})
                    for kind in (types[name], pyarrow.array(row.get(name) for row in chunk).type)
                ]
                types[name] = pyarrow.unify_schemas(both, promote_options="permissive").types[0]
            except (pyarrow.ArrowException, OverflowError):  # JSON's values need have no one type. They become text.
                types[name] = pyarrow.string()
                mixed.add(name)
    with pyarrow.parquet.ParquetWriter(path, schema := pyarrow.schema(types)) as writer:
        for chunk in chunks():
            values = {name: [row.get(name) for row in chunk] for name in columns}
            values |= {name: [None if one is None else str(_flat(one)) for one in values[name]] for name in mixed}
            writer.write_table(pyarrow.table(values, schema))


WRITERS: dict[str, Callable[[Path, list[str], Chunks], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
}
