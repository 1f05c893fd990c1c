"""Any number of labels for each text."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from uq_nlp.tasks.task import IGNORE_INDEX, Input, Result, Task, Words

NO_LABEL = "(none)"
"""The one entry of a row to which no label applies. A row that nobody has labelled has None."""


class MultiLabel(Task, name="multi_label"):
    """A text is an item, with a choice of yes or no for each label. The unit of error is a label that it is given.

    An item's gold label is the JSON list of its labels, in sorted order.
    """

    has_label_sets = True
    label_columns = ("labels", "label", "tags", "accept", "cats")
    conformal_scores = ("lac",)
    answer_key = "labels"

    def answer_name(self, labels: Sequence[str]) -> str:
        return "predicted labels"

    def covered(self, share: str, labels: Sequence[str]) -> str:
        return f"{share} of a text's labels"

    def tidied(self, labels: list[str | None]) -> list[str | None]:
        given = set(filter(None, labels))
        if not given:
            return [None]
        return [*sorted(given - {NO_LABEL})] or [NO_LABEL]

    def named(self, labels: Iterable[str]) -> list[str]:
        return [label for label in labels if label != NO_LABEL]

    def choices(self, labels: Sequence[str]) -> Sequence[str]:
        return [*labels, NO_LABEL]

    def item_labels(self, labels: Sequence[str | None]) -> list[str | None]:
        return [self.gold_of(self.named(filter(None, labels))) if any(labels) else None]

    def row_labels(self, gold: Sequence[str | None]) -> list[str | None]:
        return [None] if gold[0] is None else self.cell_of(gold[0]) or [NO_LABEL]

    def cell_of(self, gold: str | None) -> Any:
        return None if gold is None else json.loads(gold)

    def gold_of(self, cell: Any) -> str | None:
        return None if cell is None else json.dumps(sorted(set(cell)), ensure_ascii=False)

    def targets(self, labels: Sequence[str | None], ids: Mapping[str | None, int]) -> list[Any]:
        target = np.full(len(ids), 0 if any(labels) else IGNORE_INDEX, np.int8)
        target[[ids[label] for label in labels if label in ids]] = 1
        return [target]

    def distributions(self, probs: np.ndarray) -> np.ndarray:
        return np.stack([1 - probs, probs], -1)

    def text_labels(self, labels: Sequence[str]) -> Sequence[str]:
        return labels

    def usual_logit(self, num_labels: int) -> float:
        """That of about one label for a text. From 0, scarce data would spend its steps on learning to say no."""
        return -math.log(num_labels)

    def batch_labels(self, batch: Mapping[str, np.ndarray]) -> np.ndarray:
        return batch["target"].astype(np.float32)

    def evidence(self, words: Words, answer: Any, labels: Sequence[str], probs: np.ndarray) -> list[Result]:
        return [
            {"label": label, **word}
            for label in answer
            for word in words.strongest(words.effects[:, labels.index(label)])
        ]

    def results(
        self,
        inputs: Sequence[Input],
        items: Sequence[Result],
        uncertainties: Sequence[Result],
        labels: Sequence[str],
        undecided: Result,
    ) -> list[Result]:
        remaining = iter(items)
        return [given.head | (next(remaining) if given.segments else _unread(undecided)) for given in inputs]


def _unread(undecided: Result) -> Result:
    return {
        "labels": [],
        "confidence": None,
        "open": [],
        "prediction_set": [],
        "probabilities": {},
        **undecided,
        "uncertainty": {},
        "truncated": False,
    }
