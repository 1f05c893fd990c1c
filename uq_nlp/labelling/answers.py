"""From what a caller gives as labels to a job's answers."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import Any

from uq_nlp.errors import SeveralLabelsError, quoted, warn_of_data
from uq_nlp.io.label_cells import LABEL_CELLS
from uq_nlp.io.labels import joined_labels
from uq_nlp.io.rows import Row
from uq_nlp.io.spelling import spelling_key
from uq_nlp.io.tables import as_plain
from uq_nlp.io.task_formats import FORMATS
from uq_nlp.labelling.state import Answer
from uq_nlp.tasks import Task

SKIP = "?"
ONE_LABEL = "This job gives each text one label. For several, start a job with multi_label."


def as_answers(cells: Sequence[Any], places: Sequence[str], task: Task, classes: Collection[str]) -> list[Answer]:
    """None and ``?`` are skips. A label takes the spelling of a class that differs only in case or spacing."""
    rows = []
    for cell, place in zip(cells, places, strict=True):
        try:
            rows.append(Row([], LABEL_CELLS[task](as_plain(cell), place, 1)))
        except SeveralLabelsError as error:
            raise SeveralLabelsError(f"{place} has several labels. {ONE_LABEL}") from error
    spellings = {spelling_key(name): name for name in task.choices(list(classes))}
    answers: list[Answer] = []
    for row, place in zip(FORMATS[task].split_cells(rows, classes), places, strict=True):
        if any(label and not label.strip(SKIP) and label not in classes for label in row.labels):
            answers.append(None)
            continue
        labels = [label and spellings.setdefault(spelling_key(label), label) for label in row.labels]
        for label in set(filter(None, labels)).difference(classes):
            if task.text_classes([label]) and label in joined_labels([label, *classes]):
                raise SeveralLabelsError(f"{place}: {label!r} joins labels. {ONE_LABEL}")
        answers.append(tuple(filter(None, task.tidied(labels))) or None)
    return answers


def note_new_classes(new: Sequence[str], classes: Collection[str]) -> None:
    for name in new:
        alike = get_close_matches(name, classes, 1)
        hint = f"If {quoted(alike)} was meant" if alike else "If it is a slip"
        warn_of_data(f"{name!r} is a new class. {hint}, give those rows their label again.")
