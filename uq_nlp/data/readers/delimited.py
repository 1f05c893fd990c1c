"""CSV and TSV as people and spreadsheets save them. Every cell stays text: ``NA`` and ``007`` are never converted."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from uq_nlp.data.limits import MAX_CHARACTERS
from uq_nlp.data.readers.columns import column_key
from uq_nlp.data.readers.text import File, filled
from uq_nlp.errors import InputError, quoted, require

DELIMITERS = ",;\t|"
HEADER_SEARCH_LINES = 50
QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')

Rows = Iterator[tuple[int, list[str]]]


def read_delimited(file: File, wanted: Sequence[str]) -> tuple[list[str], Rows]:
    """The header, and each row's line number and cells, blank rows included.

    The header is the first line that holds the most of the ``wanted`` names, which also tells the delimiter. Lines
    above it are titles.
    """
    lines = list(islice(filled(file.lines()), HEADER_SEARCH_LINES))
    require(lines, f"{file} holds no rows. Check the file.")
    # The csv module's own limit, 128 kB a cell, is less than a long document.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    keys = {column_key(name) for name in wanted}

    def merit(candidate: tuple[int, str, str, list[str]]) -> tuple[int, int, int]:
        number, _, _, cells = candidate
        return len(keys & {column_key(cell) for cell in cells}), -number, len(cells)

    number, line, delimiter, header = max(
        (
            (number, line, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in lines
            for delimiter in ("\t" if file.ending == ".tsv" else "") + DELIMITERS
        ),
        key=merit,
    )
    if delimiter == "\t" and not _is_quoted(file, number, len(header), quoted_header=line.startswith('"')):
        rows = _plain(file, number)
    else:
        rows = _quoted(file, number, delimiter, spaced=delimiter != "\t" and f"{delimiter} " in line)
    return header, _checked(rows, file, header, delimiter)


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _checked(rows: Rows, file: File, header: list[str], delimiter: str) -> Rows:
    named = [name for name in header if name.strip()]
    for number, cells in rows:
        if not is_blank(cells[len(header) :]):
            raise InputError(
                f"{file}, line {number}: {len(cells)} cells, but the header has {len(named)} ({quoted(named)}). "
                f"Put a text that holds {delimiter!r} in double quotes."
            )
        if cells != header or len(named) == 1:  # Joined exports repeat their header.
            yield number, cells


def _plain(file: File, after: int) -> Rows:
    return ((number, line.split("\t")) for number, line in islice(file.lines(), after, None))


def _quoted(file: File, after: int, delimiter: str, spaced: bool = False) -> Rows:
    lines = (f"{line}\n" for _, line in islice(file.lines(), after, None))
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)
    number = after + 1
    try:
        for cells in reader:
            yield number, cells
            number = after + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file}, line {number}: a cell opens with a double quote but does not end with one ({error}). "
            "Put the whole cell in quotes, and double the quotes inside it."
        ) from error


def _is_quoted(file: File, after: int, width: int, quoted_header: bool) -> bool:
    """Plain TSV has no quoting, but spreadsheets and pandas quote it like CSV. Quotes are text unless that shows."""
    even, escaped, well_quoted = True, quoted_header, True
    for _, cells in _plain(file, after):
        even &= len(cells) == width or is_blank(cells)
        for cell in (cell for cell in cells if '"' in cell):
            escaped |= '""' in cell[1:-1]
            well_quoted &= bool(QUOTED_CELL.fullmatch(cell))
    if even and not (escaped and well_quoted):
        return False
    try:
        return all(len(cells) == width or is_blank(cells) for _, cells in _quoted(file, after, "\t"))
    except InputError:
        return False
