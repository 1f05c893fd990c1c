"""Where a table's labels came from, by the columns that its writer has left, and which rows that makes fair."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from uq_nlp.errors import InputError, require, warn_of_data
from uq_nlp.io.columns import column_key
from uq_nlp.io.near_copies import letters_and_digits
from uq_nlp.io.rows import Origin, Row
from uq_nlp.tasks import Task

SUGGESTED = "suggested_by"
"""The column that says why a row is on a sheet."""
AT_RANDOM = "random"
"""Its value for a row that was drawn by chance."""
LABELLED_BY = "labelled_by"
BY_PERSON = "person"
BY_MODEL = "model"
"""The column of a labelling job's result that says whose each label is, and its values."""
SHEET_SCORES = {"margin", "mutual_information", "ood_score"}
"""Just after ``row``, one of these marks a sheet that has lost that column."""
ANSWER_MARKS = {
    *("confidence", "abstain", "unfamiliar", "familiarity"),
    *("prediction_set", "alternatives", "uncertainty", "truncated"),
}
"""Three of these mark the output of ``predict``, ``decide`` or ``test``."""
ANSWER_LABELS = {
    *("prediction", "calibrated_prediction", "prediction_set"),
    *("alternatives", "alternative_2", "alternative_3", "entities"),
    *("applied", "open", "probabilities"),
}
INPUT_LABELS = ("input_label", "input_labels")
AUDIT_MARKS = {"given_probability", "suggested_probability"}
PRODIGY_MARKS = {"task_hash", "input_hash"}
TURNED_DOWN = ("reject", "ignore")


def mark_key(name: str) -> str:
    """What one of those columns is known by, however a spreadsheet's user has respelt it.

    >>> mark_key(" Suggested By"), mark_key("_task_hash")
    ('suggested_by', 'task_hash')
    """
    return re.sub(r"[\W_]+", "_", column_key(name)).strip("_")


@dataclass(frozen=True)
class Marks:
    """What a table's columns say of who wrote it.

    Attributes:
        names: Each column's name, under its `mark_key`.
    """

    names: Mapping[str, str]

    @classmethod
    def of(cls, columns: Iterable[str]) -> "Marks":
        return cls({mark_key(name): name for name in columns})

    @property
    def is_sheet(self) -> bool:
        """Whether ``suggest`` or ``monitor`` wrote it."""
        keys = list(self.names)
        after_row = keys[keys.index("row") + 1 :][:2] if "row" in keys else []
        return SUGGESTED in keys or not SHEET_SCORES.isdisjoint(after_row)

    @property
    def is_answers(self) -> bool:
        return len(ANSWER_MARKS.intersection(self.names)) >= 3

    @property
    def is_audit(self) -> bool:
        return AUDIT_MARKS.issubset(self.names)

    @property
    def is_labelled_by_a_job(self) -> bool:
        return {LABELLED_BY, "confidence"}.issubset(self.names)

    @property
    def is_ours(self) -> bool:
        return self.is_sheet or self.is_answers or self.is_audit or self.is_labelled_by_a_job

    @property
    def columns(self) -> list[str]:
        """Those whose values `origins` reads."""
        return [self.names[key] for key in (SUGGESTED, LABELLED_BY, "answer", "abstain") if key in self.names]

    def holds_answers(self, column: str | None) -> bool:
        """Whether a column of labels is one that a model of ours has filled."""
        key = mark_key(column or "")
        if self.is_audit and key == "model_label":
            return True
        if self.is_audit and key == "suggested":  # With that column, it is the given label unless that is likely wrong.
            return "probability_wrong" not in self.names
        if self.is_answers and key in ("label", "labels"):
            return "prediction" not in self.names
        return self.is_answers and (key.removeprefix("input_") in ANSWER_LABELS or key in INPUT_LABELS)

    def is_answer(self, column: str) -> bool:
        """Whether a column is any part of a model's answer."""
        key = mark_key(column)
        is_number = key in ("probability_2", "probability_3") or column.startswith(("score/", "prob/"))
        return self.is_answers and (self.holds_answers(column) or key in (*ANSWER_MARKS, "evidence") or is_number)

    def origin(self, record: Mapping[str, Any], label_column: str | None) -> Origin:
        """That of one record, as far as it shows by itself."""
        if self.holds_answers(label_column):
            return Origin.CHEAP
        if self.is_labelled_by_a_job and mark_key(label_column or "") == "label":
            return Origin.CHEAP if self._value(record, LABELLED_BY) == BY_MODEL else Origin.PICKED
        if not PRODIGY_MARKS.isdisjoint(self.names) and self._value(record, "answer") in TURNED_DOWN:
            return Origin.REJECTED
        if SUGGESTED in self.names:
            return Origin.RANDOM if self._value(record, SUGGESTED) in ("", AT_RANDOM) else Origin.PICKED
        return Origin.PICKED if self.is_sheet else Origin.RANDOM

    def settled(self, rows: Iterable[Row], file: str) -> Iterator[Row]:
        """Labels that people gave in a table of answers are a fair sample only if they are for all of it."""
        if not self.is_answers:
            yield from rows
            return
        rows = list(rows)
        filled = [row for row in rows if row.text.strip()]
        has_peoples_labels = any(row.is_fair and any(row.labels) for row in filled)
        if has_peoples_labels and (cause := self._why_chosen(filled)):
            warn_of_data(f"{file} is a table of a model's answers, and its labels only train: {cause}")
            rows = [replace(row, origin=Origin.PICKED) if row.is_fair else row for row in rows]
        yield from rows

    def _why_chosen(self, rows: Sequence[Row]) -> str | None:
        if not all(any(row.labels) for row in rows):
            return "only some rows have one. If those are a random sample, remove the others."
        if all(self._value(row.columns, "abstain") in ("true", "1") for row in rows):
            return "the model abstained on every row. If they are a random sample, remove the column 'abstain'."
        return None

    def _value(self, record: Mapping[str, Any], key: str) -> str:
        value = record.get(self.names[key]) if key in self.names else None
        return "" if value is None else str(value).strip().casefold()


def without_answers(record: Mapping[str, Any]) -> dict[str, Any]:
    """A row's columns for a person to label. A model's answer beside them would sway that person."""
    marks = Marks.of(record)
    hidden = {"words"} if marks.is_answers and "text" in record else set()
    return {name: value for name, value in record.items() if not marks.is_answer(name) and name not in hidden}


def own_answers(file: str) -> InputError:
    """The refusal of a model's answers as true labels."""
    return InputError(
        f"The labels of {file} are a model's own answers, which say nothing of how often it is right.\n"
        "Put a person's labels in a new column, and name it as label_column. To only train on these, give the file as "
        "cheap_file."
    )


def with_names_as_cheap(rows: Sequence[Row], task: Task) -> list[Row]:
    """A list of the labels' names is no sample of real text, nor is a name that stands in for a class's rows.

    Someone does write "yes" for the class ``yes``. So a name among real rows is one, unless most classes have theirs.
    """
    are_names = [row.is_fair and _is_its_name(row, task.class_of(row.labels)) for row in rows]
    named = {row.labels[0] for row, is_name in zip(rows, are_names, strict=True) if is_name}
    real = {label for row, is_name in zip(rows, are_names, strict=True) if not is_name for label in row.labels if label}
    listed = named if 2 * len(named) > len(named | real) else named - real
    return [
        replace(row, origin=Origin.CHEAP) if is_name and row.labels[0] in listed else row
        for row, is_name in zip(rows, are_names, strict=True)
    ]


def _is_its_name(row: Row, label: str | None) -> bool:
    if label is None or len(row.text) > 2 * len(label) + 10:
        return False
    name = letters_and_digits(label).replace(" ", "")
    return sum(map(str.isalpha, name)) > 1 and name == letters_and_digits(row.text).replace(" ", "")


def accepted_rows(rows: Sequence[Row], file: str) -> list[Row]:
    """Those that may train."""
    kept = [row for row in rows if row.origin != Origin.REJECTED]
    require(kept, f"Every row of {file} was rejected or ignored. Give rows that were accepted.")
    if len(kept) < len(rows):
        warn_of_data(f"{len(rows) - len(kept):,} rows of {file} were rejected or ignored, and are left out.")
    return kept


def fair_rows(rows: Sequence[Row], file: str) -> list[Row]:
    """Those of a held-out file that may calibrate and test."""
    note_unfair(Counter(row.origin for row in rows), file, must_have_fair=True)
    return [row for row in rows if row.is_fair]


def note_unfair(counts: Mapping[Origin, int], file: str, must_have_fair: bool) -> None:
    """Say which labels of a file neither calibrate nor test, from the number of each origin."""
    kinds = {
        Origin.PICKED: "that a model picked",
        Origin.CHEAP: "that are a label's name or a model's answer",
        Origin.REJECTED: "that were rejected or ignored",
    }
    found = " and ".join(f"{counts[origin]:,} rows {kind}" for origin, kind in kinds.items() if counts.get(origin))
    if not found:
        return
    require(
        counts.get(Origin.RANDOM) or not must_have_fair,
        f"{file} has only {found}. They are no fair sample, so give rows that a person labelled at random.",
    )
    warn_of_data(f"{file} has {found}. They are no fair sample, so their labels count in no figure.")
