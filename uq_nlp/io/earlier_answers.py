"""Whether a file is an earlier output of ``predict`` or ``decide``, in which nobody has written since."""

import json
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from uq_nlp.errors import DataWarning, InputError, quoted
from uq_nlp.io.columns import USUAL_LABEL_NAMES, column_key
from uq_nlp.io.conll import ANSWER_LINE
from uq_nlp.io.header import HeaderRule
from uq_nlp.io.origins import Marks
from uq_nlp.io.tables import as_text, open_table
from uq_nlp.io.text import File, filled

TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
PLACING = ("row", "entity", "word", "start", "end", "sentence", "position", "id", "text")
"""The columns that say what an answer is for."""


class EarlierAnswers:
    """Refuses a file that is anything else. Its columns from an input, and their labels, must come again.

    Args:
        path: The output, which need not exist.
        label_column: The fit's name for a column of labels.
    """

    def __init__(self, path: Path, label_column: str | None = None) -> None:
        self.path = path
        self._label_keys = USUAL_LABEL_NAMES | {column_key(label_column or "label")}
        self._columns: set[str] = set()
        self._met: set[str] = set()
        self._labels: set[tuple[str, str]] = set()
        if not path.is_file() or not path.stat().st_size:
            return
        try:
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                fault = self._fault()
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            fault = "is no earlier output of uq_nlp"
        if fault:
            raise self._refusal(fault)

    def meet(self, inputs: Iterable[Mapping[str, Any]]) -> None:
        """Take note of the columns of some new inputs, which the new output will have."""
        for record in inputs if self._columns else []:
            self._labels -= self._labels_in(record)
            self._met.update(column_key(name).removeprefix("input_") for name in record if _is_filled(record[name]))

    def check_nothing_is_lost(self) -> None:
        """Once all the inputs have been met."""
        lost = sorted(name for name in self._columns if column_key(name).removeprefix("input_") not in self._met)
        if lost:
            raise self._refusal(f"has values in columns where the input has none: {quoted(lost, 3)}")
        if self._labels:
            raise self._refusal("has labels that the input lacks")

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"--output would replace {self.path}, which {fault}. Give another path, or remove the file.")

    def _fault(self) -> str | None:
        file = File(self.path, str(self.path), self.path.suffix.lower())
        if file.ending in TABLES:
            return self._fault_of_table(file)
        for _, line in filled(file.lines(limited=False)):
            if file.ending == ".conll" and not ANSWER_LINE.fullmatch(line):
                return "is no earlier output of uq_nlp"
            if file.ending != ".conll" and (fault := _fault_of_object(json.loads(line))):
                return fault
        return None

    def _fault_of_table(self, file: File) -> str | None:
        table = open_table(file, HeaderRule(["prediction"], others=["confidence"]))
        marks = Marks.of(table.columns)
        if not marks.is_answers or "prediction" not in table.columns:
            return "is no earlier output of uq_nlp"
        first = table.columns.index("prediction")
        added = [name for name in table.columns[first:] if not marks.is_answer(name)]
        of_input = [name for name in table.columns[:first] if column_key(name) not in PLACING]
        for _, record in table.records:
            if written := [name for name in added if _is_filled(record.get(name))]:
                return f"has a column that someone has added: {quoted(written, 1)}"
            if _is_edited(record):
                return "has an answer that someone has changed"
            self._columns.update(name for name in of_input if _is_filled(record.get(name)))
            self._labels |= self._labels_in({name: record.get(name) for name in table.columns[:first]})
        return None

    def _labels_in(self, record: Mapping[str, Any]) -> set[tuple[str, str]]:
        """Each with its row's text."""
        text = " ".join(str(record.get("text") or "").split())
        return {
            (text, _as_cell(value))
            for name, value in record.items()
            if column_key(name) in self._label_keys and _is_filled(value)
        }


def _as_cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return as_text(value, "A label") or ""


def _is_filled(value: Any) -> bool:
    return value is not None and bool(str(value).strip())


def _is_edited(record: Mapping[str, Any]) -> bool:
    """Whether a table's prediction is not what its other cells say that it was."""
    prediction = record.get("prediction")
    if "open" in record:
        return _are_labels_edited(prediction, record)
    others = [record.get(f"alternative_{rank}") for rank in (2, 3)]
    if not _is_filled(record.get("confidence")):
        return _is_filled(prediction)
    for rank, other in zip((2, 3), others, strict=True):
        if prediction == other and record.get(f"probability_{rank}") != record["confidence"]:
            return True
    members = _as_list(record.get("prediction_set"))
    return bool(members) and prediction not in members and members[0] not in others and prediction not in others


def _as_list(cell: Any) -> list[Any]:
    return (json.loads(cell) if cell and isinstance(cell, str) else cell) or []


def _are_labels_edited(labels: Any, answer: Mapping[str, Any]) -> bool:
    """A text's labels are those of its set that are not open."""
    return set(_as_list(labels)) != set(_as_list(answer["prediction_set"])) - set(_as_list(answer["open"]))


def _fault_of_object(answer: Any) -> str | None:
    marks = Marks.of(answer if isinstance(answer, dict) else [])
    if not marks.is_answers:
        return "is no earlier output of uq_nlp"
    added = [name for name in answer if not marks.is_answer(name) and name not in (*PLACING, "words")]
    if added:
        return f"has a field that someone has added: {quoted(added, 1)}"
    if "open" in answer and _are_labels_edited(answer["labels"], answer):
        return "has an answer that someone has changed"
    for item in answer.get("words") or [answer]:
        own = [one["label"] for one in item.get("alternatives", []) if one["probability"] == item["confidence"]]
        if own and item["label"] not in own:
            return "has an answer that someone has changed"
    return None
