"""A job's workbooks: what it asks goes out in them, and a person's labels come back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from uq_nlp.errors import require
from uq_nlp.io.columns import is_number
from uq_nlp.io.header import HeaderRule
from uq_nlp.io.near_copies import letters_and_digits
from uq_nlp.io.origins import SUGGESTED
from uq_nlp.io.table_files import write_table
from uq_nlp.io.tables import as_name, as_text, open_table
from uq_nlp.io.text import File
from uq_nlp.io.workbook_files import Choices
from uq_nlp.labelling.answers import SKIP, as_answers
from uq_nlp.labelling.job import LabellingJob

SHEET_NAME = re.compile(r"sheet_([0-9]+)\.xlsx")
LONGEST_TEXT = 30_000
"""A cell holds little more."""
SHORTEST_CUT = 2000
"""A text that has lost its end in a spreadsheet is still known by so many characters."""


@dataclass(frozen=True)
class Exchange:
    """What `exchange_sheets` did.

    Attributes:
        num_taken: How many new or changed answers it took in.
        to_fill: Each sheet that has rows which are still asked, with their number.
    """

    num_taken: int
    to_fill: dict[Path, int]


def exchange_sheets(job: LabellingJob, returned: list[Path] | None = None, count: int | None = None) -> Exchange:
    """Take in the job's sheets and any ``returned`` copies, and write one for what is asked and stands in none."""
    with FileLock(job.folder / ".sheets.lock"):
        own = {int(found[1]): path for path in job.folder.iterdir() if (found := SHEET_NAME.fullmatch(path.name))}
        sheets = {own[number]: list(_read(job, own[number])) for number in sorted(own)}
        copies = {path: list(_read(job, path)) for path in returned or []}
        num_taken = sum(_take_in(job, path, cells) for path, cells in (sheets | copies).items())
        job.advance(count)
        stage, waiting = job.waiting()

        asked = dict.fromkeys(job.texts.first_row[waiting].tolist())
        to_fill = {}
        for path, cells in sheets.items():
            if empty := [asked.pop(row) for row, label in cells if _is_empty(label) and row in asked]:
                to_fill[path] = len(empty)
        if asked and not to_fill:
            with job.current() as state:  # A sheet that was deleted may not lend its name to another.
                taken = [int(found[1]) for name in state.sheet_cells if (found := SHEET_NAME.fullmatch(name))]
            path = job.folder / f"sheet_{max([0, *own, *taken]) + 1:03}.xlsx"
            rows = list(asked)[:count]
            _write(job, path, rows, stage)
            to_fill[path] = len(rows)
        return Exchange(num_taken, to_fill)


def _shown(job: LabellingJob, row: int) -> str:
    return "\n".join(job.texts.rows[row].segments)[:LONGEST_TEXT]


def _write(job: LabellingJob, path: Path, rows: list[int], stage: str) -> None:
    """No answer of any model stands beside a text, and so no other column of the input."""
    records = ({"row": row, "text": _shown(job, row), "label": None, SUGGESTED: stage} for row in rows)
    values = [*job.task.choices(list(job.classes)), SKIP]
    write_table(path, records, choices=Choices("label", values, job.task.has_label_sets))


def _read(job: LabellingJob, path: Path) -> Iterator[tuple[int, Any]]:
    """Each row's number and its label's cell. A number must still stand beside its text."""
    table = open_table(File.at(path), HeaderRule(["row"], 3, others=["text", "label"]))
    columns = [table.find(name) for name in ("row", "text", "label")]
    require(all(columns), f"{path} needs the columns 'row', 'text' and 'label'. Restore their names.")
    seen: dict[int, Any] = {}
    for place, record in table.records:
        where = f"{path}, {place}"
        cell, text, label = (record.get(str(column)) for column in columns)
        number = (as_name(cell, where) or "").removesuffix(".0")  # pandas adds that to a column with a gap.
        if _is_empty(label) and not is_number(number):
            continue
        is_known = is_number(number) and 0 <= int(number) < len(job.texts.rows)
        require(is_known, f"{where}: {number!r} is no row of the input. Restore the column 'row'.")
        row = int(number)
        require(
            _is_empty(label) or _is_same(as_text(text, where) or "", _shown(job, row)),
            f"{where}: the text is not that of row {row}, so no label of this sheet was taken.\n"
            "Was one column sorted without the others, or is it another job's? Undo that, or restore the text.",
        )
        if not _is_empty(label):
            require(seen.setdefault(row, label) == label, f"{where}: row {row} has two labels here. Keep one.")
        yield row, label


def _is_same(cell: str, shown: str) -> bool:
    """All of it counts, since long texts often share their beginning."""
    found = letters_and_digits(cell)
    due = letters_and_digits(shown)
    return found == due or (len(found) >= SHORTEST_CUT and due.startswith(found))


def _is_empty(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def _take_in(job: LabellingJob, path: Path, cells: list[tuple[int, Any]]) -> int:
    """Only a cell that has changed since it was last taken counts, so that it undoes no later answer."""
    name = path.name if path.absolute().parent == job.folder else f"returned {path.name}"
    filled = {row: label for row, label in cells if not _is_empty(label)}
    with job.current() as state:
        earlier = state.sheet_cells.get(name, {})
        spellings = {*job.classes, *(label for answer in earlier.values() for label in answer or ())}
        places = [f"{path}, the input's row {row}" for row in filled]
        answers = as_answers(list(filled.values()), places, job.task, job.task.named(spellings))
        rows = [
            row for row, answer in zip(filled, answers, strict=True) if row not in earlier or earlier[row] != answer
        ]
        job.add(rows, [filled[row] for row in rows], sheet=name)
    return len(rows)
