"""CSV and TSV. Every cell stays text: ``NA`` and ``007`` are never converted."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.io.header import SEARCHED_ROWS, HeaderRule, Rows, is_blank, note_titles
from uq_nlp.io.limits import MAX_CHARACTERS
from uq_nlp.io.text import File

DELIMITERS = ",;\t|"
NO_DELIMITER = "\0"
"""For a table of one column. No line holds it."""
SAMPLED_ROWS = 1000
NEEDS_ITS_QUOTES = re.compile(r'(?:^|\t)"[^"\t]*(?:""|\t|$)')
"""In TSV, a cell that opens with a quote and goes on to a doubled one, a tab or a line break."""


def read_delimited(file: File, rule: HeaderRule) -> tuple[list[str], Rows]:
    """The columns' names, and the rows below them. Columns without a header are named by their index."""
    # The csv module's own limit, 128 kB a cell, is less than a long document.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    layout = _layout(file, rule)
    plain = layout.delimiter == "\t" and not layout.is_quoted_tsv()
    return layout.names, layout.checked(layout.plain_rows() if plain else layout.quoted_rows())


@dataclass(frozen=True)
class Dialect:
    """How a file's lines make rows.

    Attributes:
        file: The file.
        names: The columns' names.
        skipped: The number of lines before the first row.
        delimiter: What separates cells.
        spaced: Whether the header has spaces after its delimiters, so that no cell begins with one.
        quoted_header: Whether the header has quotes, which shows that a TSV was written with quoting.
    """

    file: File
    names: list[str]
    skipped: int
    delimiter: str
    spaced: bool = False
    quoted_header: bool = False

    def _lines(self) -> Iterator[tuple[int, str]]:
        return islice(self.file.lines(), self.skipped, None)

    def plain_rows(self) -> Rows:
        return ((number, line.split(self.delimiter)) for number, line in self._lines())

    def quoted_rows(self) -> Rows:
        lines = (f"{line}\n" for _, line in self._lines())
        reader = csv.reader(lines, delimiter=self.delimiter, strict=True, skipinitialspace=self.spaced)
        number = self.skipped + 1
        try:
            for cells in reader:
                last = self.skipped + reader.line_num
                if last > number and self._swallows_rows(cells):
                    raise InputError(
                        f"{self.file}, line {number}: a double quote opens a cell that runs to line {last}, but those "
                        "lines also read as rows. If the quote is text, put its cell in quotes and double it. If the "
                        "cell does span them, save the table as JSON Lines or .xlsx."
                    )
                yield number, cells
                number = last + 1
        except csv.Error as error:
            raise InputError(
                f"{self.file}, line {number}: a cell opens with a double quote but does not end with one ({error}). "
                "Put the whole cell in quotes, and double the quotes inside it."
            ) from error

    def _swallowed(self, cells: list[str]) -> list[list[tuple[int, str]]]:
        """If a cell's lines also read as rows, then for each line the other cells of that row, with their columns."""
        for column, cell in enumerate(cells):
            first, *others = (line.split(self.delimiter) for line in cell.split("\n"))
            if not others or (len(first), len(others[-1])) != (len(self.names) - column, column + 1):
                continue
            ends = [[*enumerate(first[1:], column + 1)], [*enumerate(others[-1][:-1])]]
            values = [value for pairs in ends for _, value in pairs]
            # In prose, a comma is followed by a space or by the line's end.
            is_prose = not self.spaced and any(value.startswith(" ") for value in values)
            if not values or (any(values) and not is_prose):
                whole = [row for row in others[:-1] if len(row) == len(self.names)]
                return [*ends, *([*enumerate(row)] for row in whole)]
        return []

    def _swallows_rows(self, cells: list[str]) -> bool:
        """Whether those rows are like the file's own."""
        rows = self._swallowed(cells)
        if len(self.names) == 1 or not rows:
            return False
        # Prose has commas, but seldom a row's number of tabs in line after line.
        is_all_rows = self.delimiter == "\t" and 2 < len(rows) == "".join(cells).count("\n") + 1
        return is_all_rows or any((at, _form(value)) in self._usual_values for row in rows for at, value in row)

    @cached_property
    def _usual_values(self) -> set[tuple[int, str]]:
        values: set[tuple[int, str]] = set()
        with suppress(csv.Error):  # The reading of the rows reports it.
            lines = (f"{line}\n" for _, line in self._lines())
            for cells in islice(csv.reader(lines, delimiter=self.delimiter), SAMPLED_ROWS):
                values.update((at, _form(cell)) for at, cell in enumerate(cells) if 0 < len(cell.strip()) < 100)
        return values

    def is_quoted_tsv(self) -> bool:
        """Plain TSV has no quoting, but Excel and pandas quote it like CSV. Quotes are text unless that shows."""
        shown = (NEEDS_ITS_QUOTES.search(line) or line == '""' for _, line in self._lines())
        try:
            return (self.quoted_header or any(shown)) and all(
                len(cells) == len(self.names) or is_blank(cells) for _, cells in self.quoted_rows()
            )
        except InputError:
            return False

    def checked(self, rows: Rows) -> Rows:
        """A row may leave out cells at its end. But then a delimiter in a text can fill their place unseen."""
        cure = f"Put a text that holds {self.delimiter!r} in double quotes."
        narrowest = (len(self.names), 0)
        like_prose = (0, 0)
        noted = False
        for number, cells in rows:
            spans_lines = any("\n" in cell for cell in cells)
            if spans_lines and not noted and self._swallowed(cells):
                noted = True
                warn_of_data(
                    f"{self.file}, line {number}: a quoted cell spans lines that could also be rows. If its quotes are "
                    "text, rows are lost: put their cells in quotes, and double them."
                )
            if not is_blank(cells[len(self.names) :]):
                named = [name for name in self.names if name.strip()]
                raise InputError(
                    f"{self.file}, line {number}: {len(cells)} cells, but the table has {len(named)} columns "
                    f"({quoted(named)}). {cure}"
                )
            if self.delimiter != "\t" and not is_blank(cells):
                narrowest = min(narrowest, (len(cells), number))
                is_spaced = any(cell.startswith(" ") for cell in cells[1:])
                if is_spaced and like_prose[0] < len(cells) <= len(self.names):
                    like_prose = (len(cells), number)
                if like_prose[0] > narrowest[0]:
                    raise InputError(
                        f"{self.file}, line {like_prose[1]}: {like_prose[0]} cells, where line {narrowest[1]} has "
                        f"{narrowest[0]}. {cure} Or give every row all its cells."
                    )
            yield number, cells


def _form(cell: str) -> str:
    """A cell without its particular numbers, so that ids and dates are alike."""
    return re.sub("[0-9]+", "0", cell.strip())


def _layout(file: File, rule: HeaderRule) -> Dialect:
    lines: list[str] = []
    starts: list[int] = []
    for number, line in file.lines():
        lines.append(f"{line}\n")
        if line.strip():
            starts.append(number - 1)
        if len(starts) == SEARCHED_ROWS:
            break
    require(starts, f"{file} holds no rows. Check the file.")
    delimiters = "\t" + DELIMITERS if file.ending == ".tsv" else DELIMITERS
    if rule.numbers:
        delimiter = next((one for one in delimiters if _is_even(lines, one)), delimiters[0])
        first = _as_header(file, lines, starts[0], delimiter)
        if rule.is_data(first.names):
            found = [one for one in DELIMITERS if one in lines[starts[0]]]
            require(
                len(found) < 2 or delimiter == "\t" or _is_even(lines, delimiter),
                f"{file} has no header, and its rows have uneven numbers of {quoted(found)}. Add a header line with "
                "its delimiter, and put each text that holds the delimiter in double quotes.",
            )
            return Dialect(file, [str(index) for index in range(len(first.names))], 0, delimiter)
    above: dict[str, list[list[str]]] = {delimiter: [] for delimiter in delimiters}
    for start in starts[:1] if rule.numbers else starts:
        readings = [_as_header(file, lines, start, delimiter) for delimiter in above]
        if fitting := [reading for reading in readings if rule.fits(reading.names, above[reading.delimiter])]:
            note_titles(file.name, [line.strip() for line in lines[:start]])
            return _widest(fitting)
        for reading in readings:
            above[reading.delimiter].append(reading.names)
    return _widest([_as_header(file, lines, starts[0], delimiter) for delimiter in delimiters])


def _as_header(file: File, lines: list[str], start: int, delimiter: str) -> Dialect:
    """The layout if the row that begins at a line is the header."""
    reader = csv.reader(lines[start:], delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        names = next(reader)
        length = reader.line_num
    except csv.Error:
        names = lines[start].removesuffix("\n").split(delimiter)
        length = 1
    text = "".join(lines[start : start + length])
    spaced = delimiter != "\t" and f"{delimiter} " in re.sub('"[^"]*"', '""', text)
    return Dialect(file, names, start + length, delimiter, spaced, text.startswith('"') or '\t"' in text)


def _widest(readings: list[Dialect]) -> Dialect:
    layout = max(readings, key=lambda reading: len(reading.names))
    if len(layout.names) == 1 and layout.delimiter != "\t":
        return Dialect(layout.file, layout.names, layout.skipped, NO_DELIMITER)
    return layout


def _is_even(lines: Iterable[str], delimiter: str) -> bool:
    """Whether a delimiter gives the first rows one number of cells above 1."""
    with suppress(csv.Error):
        quoting = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
        widths = [len(cells) for cells in csv.reader(lines, delimiter=delimiter, quoting=quoting) if cells]  # type: ignore[arg-type]
        return widths[0] > 1 and len(set(widths[: SEARCHED_ROWS // 2])) == 1
    return False
