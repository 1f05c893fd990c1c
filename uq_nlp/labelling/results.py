"""What a finished job has made: each row's label, what is guaranteed of them, and the classes' shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from uq_nlp.analysis.shares import Share, class_shares, indicators
from uq_nlp.io.origins import BY_MODEL, BY_PERSON, LABELLED_BY
from uq_nlp.io.table_files import Cells, beside
from uq_nlp.labelling.promises import Promises
from uq_nlp.labelling.settings import JobSettings
from uq_nlp.labelling.state import State
from uq_nlp.labelling.texts import NO_TEXT
from uq_nlp.tasks import Task


@dataclass(frozen=True)
class Outcome:
    """That of a job as it stood.

    Attributes:
        settings: The job's.
        state: Its state.
        classes: With their descriptions.
        promises: For the frozen model. None if a person has read every text without a check.
        is_trusted: ``[texts]``, whether the check lets the model label it.
    """

    settings: JobSettings
    state: State
    classes: Mapping[str, str]
    promises: Promises | None
    is_trusted: np.ndarray

    @classmethod
    def of(
        cls, settings: JobSettings, state: State, classes: Mapping[str, str], promises: Promises | None
    ) -> "Outcome":
        is_trusted = np.full(len(state.texts), promises is not None)
        if promises and state.check:
            is_trusted[state.check.outside + promises.to_read(state.checked or {})] = False
        return cls(settings, state.copy(), classes, promises, is_trusted)

    @property
    def task(self) -> Task:
        return Task(self.settings.task)

    @cached_property
    def _by_model(self) -> np.ndarray:
        """``[texts]``."""
        return self.is_trusted & self.state.is_open()

    @cached_property
    def _cells(self) -> list[Cells]:
        """For each text, and last for none."""
        blank = {"label": None, LABELLED_BY: None, "confidence": None}
        cells: list[Cells] = [blank] * (len(self.state.texts) + 1)
        for text, labels in self.state.labelled.items():
            cells[text] = blank | {"label": self.task.cell_of(self.task.item_labels(labels)[0]), LABELLED_BY: BY_PERSON}
        for text in np.flatnonzero(self._by_model).tolist():
            assert self.promises is not None
            answers = self.promises.answers
            label = self.task.cell_of(str(answers.predicted[text]))
            cells[text] = {"label": label, LABELLED_BY: BY_MODEL, "confidence": float(answers.confidence[text])}
        return cells

    @property
    def rows(self) -> list[Cells]:
        """The input's, in its order and with its columns."""
        texts = self.state.texts
        return [beside(row.columns, self._cells[text]) for row, text in zip(texts.rows, texts.text_of, strict=True)]

    @cached_property
    def shares(self) -> dict[str, Share]:
        """Among the rows that have a label. The sample's trusted texts stand for those that the model has labelled."""
        texts = self.state.texts
        labelled = self.state.labelled
        classes = list(self.classes)
        is_known = np.isin(np.arange(len(texts)), list(labelled))
        rows = np.flatnonzero(np.append(is_known | self._by_model, False)[texts.text_of])
        if not len(rows):
            return {}
        predicted = self.promises.answers.predicted.tolist() if self.promises else [None] * len(texts)
        is_answered = indicators([self.task.row_labels([answer]) for answer in predicted], classes)
        is_true = indicators([labelled.get(text, ()) for text in range(len(texts))], classes)
        is_sampled = np.zeros(len(texts.rows), bool)
        is_sampled[texts.first_row[[text for text in self.state.sampled_texts if self.is_trusted[text]]]] = True
        text = texts.text_of[rows]
        has_one_class = bool(self.task.text_classes(classes))
        found = class_shares(is_answered[text], is_true[text], is_known[text], is_sampled[rows], has_one_class)
        return dict(sorted(zip(classes, found, strict=True), key=lambda pair: -pair[1].share))

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The content of ``guarantee.json``."""
        state = self.state
        copies = state.texts.copies
        check = state.check
        facts: dict[str, Any] = {
            "max_error": self.settings.max_error,
            "min_recall": dict(self.settings.min_recall),
            "confidence": self.settings.confidence,
            "num_rows": int(copies.sum()),
            "num_empty": int((state.texts.text_of == NO_TEXT).sum()),
            "num_texts": len(copies),
            "num_read": len(state.answers),
            "num_taught": len(check.outside if check else state.answers),
            "num_sampled": len(check.sample) if check else 0,
            "num_by_person": int(copies[list(state.labelled)].sum()),
            "num_by_model": int(copies[self._by_model].sum()),
            "late_classes": [name for name in state.late_classes if name in self.classes],
            "most_wrong": None,
            "sampled_errors": 0,
            "num_events": state.num_events,
        }
        facts["num_skipped"] = facts["num_rows"] - facts["num_by_person"] - facts["num_by_model"]
        if check and self.promises:
            facts["most_wrong"] = next((one.budget for one in self.promises.each if one.label is None), None)
            is_error = self.promises.errors(None, state.checked or {})
            facts["sampled_errors"] = int(is_error[state.texts.text_of[check.sample]].sum())
        return facts
