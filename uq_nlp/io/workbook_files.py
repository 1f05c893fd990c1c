"""Rows out as a workbook that a person can read and fill in. Text stays text, and numbers and dates stay themselves."""

import datetime
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from uq_nlp.errors import require
from uq_nlp.io.files import flat, guarded
from uq_nlp.io.workbook import TypedCell

SHEET_ROWS = 1_048_575
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
TO_ESCAPE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-F]{4}_)")
"""What XML cannot hold, and what would be read as the escape of that."""
NARROWEST, WIDEST = 10, 70
"""A column's width in characters. A longer text wraps."""
MEASURED_ROWS = 200


@dataclass(frozen=True)
class Choices:
    """The values that a column offers as a list. Typing another brings a question, unless a cell ``may_join`` them."""

    column: str
    values: Sequence[str]
    may_join: bool = False


def check_fits_a_sheet(chunk: Sequence[Mapping[str, Any]], rows: int, columns: int) -> None:
    cure = "Write CSV or Parquet."
    require(
        rows <= SHEET_ROWS and columns <= SHEET_COLUMNS,
        f"A workbook holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} cells. {cure}",
    )
    longest = max((len(str(flat(value))) for row in chunk for value in row.values()), default=0)
    require(
        longest <= CELL_CHARACTERS,
        f"A workbook's cell holds {CELL_CHARACTERS:,} characters, and a text has {longest:,}. {cure}",
    )


def write_workbook(
    path: Path,
    columns: list[str],
    chunks: Callable[[], Iterator[list[Mapping[str, Any]]]],
    choices: Choices | None = None,
) -> None:
    from openpyxl import Workbook  # Slow to import, and few files need it.
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    def rows() -> Iterator[Mapping[str, Any]]:
        return (row for chunk in chunks() for row in chunk)

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.freeze_panes = "A2"
    first = list(islice(rows(), MEASURED_ROWS))
    for index, name in enumerate(columns, start=1):
        offered = choices.values if choices and choices.column == name else ()
        longest = max(len(str(flat(value))) for value in (name, *offered, *(row.get(name) or "" for row in first)))
        sheet.column_dimensions[get_column_letter(index)].width = min(max(longest + 2, NARROWEST), WIDEST)
        if choices and offered:
            _offer(workbook, sheet, get_column_letter(index), choices)
    wrapped = Alignment(wrap_text=True, vertical="top")
    sheet.append([_cell(sheet, name) for name in columns])
    for row in rows():
        sheet.append([_cell(sheet, row.get(name), wrapped) for name in columns])
    workbook.save(path)


def _offer(workbook: Any, sheet: Any, letter: str, choices: Choices) -> None:
    """They stand in a hidden sheet, since a list within the rule holds only 255 characters, and no comma."""
    from openpyxl.worksheet.datavalidation import DataValidation

    hidden = workbook.create_sheet("classes")
    hidden.sheet_state = "hidden"
    for value in choices.values:
        hidden.append([_cell(hidden, value)])
    rule = DataValidation(type="list", formula1=f"classes!$A$1:$A${len(choices.values)}", allow_blank=True)
    rule.showErrorMessage = not choices.may_join
    rule.errorStyle = "warning"
    rule.error = "The model has no such class. Keep it as a new one?"
    rule.add(f"{letter}2:{letter}{SHEET_ROWS + 1}")
    sheet.data_validations.append(rule)


def _cell(sheet: Any, value: Any, wrapped: Any = None) -> Any:
    from openpyxl.cell import WriteOnlyCell

    value = value.value if isinstance(value, TypedCell) else value
    # A spreadsheet keeps 15 digits of a number, and an id needs all of its own. It knows no time zone.
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
        return value
    if isinstance(value, datetime.date | datetime.time) and _fits_a_cell(value):
        return value
    text = str(flat(value))
    text = guarded(text) if text.startswith("'") else text  # The reader takes an apostrophe off.
    cell = WriteOnlyCell(sheet, TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
    cell.data_type = "s"  # Never a formula, or an error such as #N/A.
    if wrapped is not None and len(text) > WIDEST - 2:
        cell.alignment = wrapped
    return cell


def _fits_a_cell(time: Any) -> bool:
    is_exact = not getattr(time, "microsecond", 0) and not getattr(time, "nanosecond", 0)
    return time == time and getattr(time, "tzinfo", None) is None and getattr(time, "year", 1900) >= 1900 and is_exact
