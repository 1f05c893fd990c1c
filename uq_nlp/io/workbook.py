"""Excel workbooks, with every cell as text."""

import datetime
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

from uq_nlp.errors import InputError, first_line, quoted, require
from uq_nlp.io.header import SEARCHED_ROWS, HeaderRule, Rows, is_blank, note_titles
from uq_nlp.io.text import File

ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")
"""How a workbook holds a control character, or the underscore of a text that looks like one."""


class TypedCell(str):
    """The text of a number or a date, which goes into another workbook as that value again."""

    value: Any

    @classmethod
    def of(cls, value: Any) -> "TypedCell":
        cell = cls(value)
        cell.value = value
        return cell


def read_workbook(file: File, rule: HeaderRule) -> tuple[list[str], Rows]:
    """The columns' names and the rows of the one visible sheet that has the header."""
    starts = {title: list(islice(_filled(rows), SEARCHED_ROWS)) for title, rows in _sheets(file)}
    starts = {title: rows for title, rows in starts.items() if rows}
    require(starts, f"{file} holds no rows. Check the file.")
    headers = {title: _header(rows[:1] if rule.numbers else rows, rule) for title, rows in starts.items()}
    titles = [title for title in starts if rule.numbers or headers[title]]
    require(len(titles) < 2, f"{file} has a table in each of the sheets {quoted(titles)}. Hide or remove all but one.")
    title = next(chain(titles, starts))
    number, names = headers[title] or starts[title][0]
    note_titles(file.name, [" ".join(cells).strip() for above, cells in starts[title] if above < number])
    if rule.is_data(names):
        number = 0
        names = [str(index) for index in range(len(names))]
    return names, (row for own, rows in _sheets(file) if own == title for row in islice(rows, number, None))


def _header(rows: list[tuple[int, list[str]]], rule: HeaderRule) -> tuple[int, list[str]] | None:
    cells = [own for _, own in rows]
    return next((row for at, row in enumerate(rows) if rule.fits(cells[at], cells[:at])), None)


def _filled(rows: Rows) -> Rows:
    return (row for row in rows if not is_blank(row[1]))


def _sheets(file: File) -> Iterator[tuple[str, Rows]]:
    with (
        file.open() as binary,
        closing(_load(file, binary, True)) as values,
        closing(_load(file, binary, False)) as typed,
    ):
        for sheet in values.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _rows(file, sheet, typed[sheet.title])


def _load(file: File, binary: Any, data_only: bool) -> Any:
    import openpyxl  # Slow to import, and few files need it.

    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # They are about styles.
            return openpyxl.load_workbook(binary, read_only=True, data_only=data_only)
    except Exception as error:  # The zip, the XML and openpyxl each raise their own kinds.
        raise _failure(file, error) from error


def _rows(file: File, values: Any, typed: Any) -> Rows:
    try:
        for sheet in (values, typed):
            sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
        for number, row in enumerate(zip(values.iter_rows(), typed.values, strict=True), start=1):
            yield number, [_text(cell, own) for cell, own in zip(*row, strict=True)]
    except Exception as error:
        raise _failure(file, error) from error


def _text(cell: Any, typed: Any) -> str:
    """pandas stores a text that begins with ``=`` as a formula without a result. Such a cell gives what was typed."""
    if cell.data_type == "e":  # An error, such as #N/A.
        return ""
    value = typed if cell.value is None and cell.data_type == "n" else cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, int | float | datetime.date | datetime.time):
        return TypedCell.of(value)
    # Excel keeps a carriage return in this form.
    return "" if value is None else ESCAPED.sub(lambda found: chr(int(found[1], 16)), str(value).replace("_x000D_", ""))


def _failure(file: File, error: Exception) -> InputError:
    return InputError(f"Cannot read {file} as a workbook: {first_line(error)}. Save it again, or as CSV.")
