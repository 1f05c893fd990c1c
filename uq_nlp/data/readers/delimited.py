"""CSV and TSV as people and spreadsheets save them. Every cell stays text: ``NA`` and ``007`` are never converted."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from uq_nlp.data.readers.columns import column_key
from uq_nlp.data.readers.text import numbered_lines
from uq_nlp.errors import InputError, quoted, require

DELIMITERS = ",;\t|"
HEADER_SEARCH_LINES = 50
QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

Rows = list[tuple[int, list[str]]]


def read_delimited(text: str, path: Path, wanted: Sequence[str]) -> tuple[list[str], Rows]:
    """The header, and each row's line number and cells.

    The header is the first line that holds the most of the ``wanted`` names, which also tells the delimiter. Lines
    above it are titles.
    """
    lines = [(number, line) for number, line in numbered_lines(text) if line.strip()]
    require(lines, f"{path} holds no rows. Check the file.")
    # The csv module's own limit, 128 kB a cell, is less than a long document.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    keys = {column_key(name) for name in wanted}

    def merit(candidate: tuple[int, str, str, list[str]]) -> tuple[int, int, int]:
        number, _, _, cells = candidate
        return len(keys & {column_key(cell) for cell in cells}), -number, len(cells)

    number, line, delimiter, header = max(
        (
            (number, line, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in lines[:HEADER_SEARCH_LINES]
            for delimiter in ("\t" if path.suffix.lower() == ".tsv" else "") + DELIMITERS
        ),
        key=merit,
    )
    if not keys & {column_key(cell) for cell in header}:
        return header, []
    body = "\n" * number + "\n".join(text.split("\n")[number:])
    if delimiter == "\t":
        rows = _tab_separated(body, path, len(header), quoted_header=line.startswith('"'))
    else:
        rows = list(_quoted(body, path, delimiter, spaced=f"{delimiter} " in line))
    named = max(index for index, name in enumerate(header) if name.strip()) + 1
    for at, cells in rows:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}, line {at}: {len(cells)} cells, but the header has {named} ({quoted(header[:named])}). "
                f"Put a text that holds {delimiter!r} in double quotes."
            )
    return header, [(at, cells) for at, cells in rows if cells != header]


def _quoted(body: str, path: Path, delimiter: str, spaced: bool = False) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    number = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: a cell opens with a double quote but does not end with one ({error}). "
            "Put the whole cell in quotes, and double the quotes inside it."
        ) from error


def _tab_separated(body: str, path: Path, width: int, quoted_header: bool) -> Rows:
    """Plain TSV has no quoting, but spreadsheets and pandas quote it like CSV. Quotes are text unless that shows."""
    plain = [(number, line.split("\t")) for number, line in numbered_lines(body) if line.strip()]
    if all(len(cells) == width for _, cells in plain):
        with_quotes = [cell for _, cells in plain for cell in cells if '"' in cell]
        escaped = quoted_header or any('""' in cell[1:-1] for cell in with_quotes)
        if not (escaped and all(QUOTED_CELL.fullmatch(cell) for cell in with_quotes)):
            return plain
    try:
        rows = list(_quoted(body, path, "\t"))
    except InputError:
        return plain
    return rows if all(len(cells) == width for _, cells in rows) else plain
