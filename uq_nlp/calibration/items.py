"""What is kept of the calibration items: a few numbers each, from which the thresholds for any options follow."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from uq_nlp.calibration.conformal import RankedLabels
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.arrays import likeliest, row_chunks
from uq_nlp.tasks.entities import Entities

COLUMNS = {"target": int, "prediction": int, "sentence": int, "unit": int, "ood_score": float}
RUNNERS_UP = 4


@dataclass(frozen=True)
class RunnersUp:
    """The ids and the probabilities of each item's next likeliest labels, both ``[items, up to RUNNERS_UP]``."""

    label: np.ndarray
    prob: np.ndarray


@dataclass(frozen=True)
class CalibrationItems:
    """Labelled items that had no part in training or in the scaling. Each array is ``[items]``.

    Attributes:
        gold: Where each item's label stands.
        top: Where its likeliest label stands.
        target: Label ids. One past the last class is a label that the model lacks.
        prediction: The likeliest label's id. -1 if it is only known to be wrong, as in format 1.
        sentence: Each item's sentence.
        unit: Its group, or else its sentence: what it is not independent of.
        ood_score: That of its sentence.
        entities: The predicted ones, if the labels are entity tags. Format 1 has none.
        exact: ``[entities]``, whether each is right.
        runners_up: In classification, the labels after the likeliest. Earlier formats have none.
        num_likely_wrong: How many of the items' labels are more likely wrong than right, if that was worked out.
    """

    gold: RankedLabels
    top: RankedLabels
    target: np.ndarray
    prediction: np.ndarray
    sentence: np.ndarray
    unit: np.ndarray
    ood_score: np.ndarray
    entities: Entities | None = None
    exact: np.ndarray | None = None
    runners_up: RunnersUp | None = None
    num_likely_wrong: int | None = None

    @classmethod
    def of(cls, scaled: Outputs, ood_score: np.ndarray) -> "CalibrationItems":
        """From outputs with calibrated ``probs``. For entities, a sentence counts only if all its words have labels."""
        has_entities = scaled.task.has_entities(scaled.labels)
        kept = scaled.wholly_labelled if has_entities else scaled.labelled
        # Not `uniform_draws`: these items are stored, and a draw that its text seeds is a hash of that text.
        draws = np.random.default_rng(0).random(len(kept))
        columns = (scaled.target, scaled.prediction, scaled.sentence, scaled.unit, ood_score)
        target, prediction, sentence, unit, ood_score = (column[kept] for column in columns)
        parts = []
        for probs, u, *labels in row_chunks(scaled.probs[kept], draws[kept], target, prediction):
            ranked = RankedLabels.of(probs, u)
            parts.append([ranked.of_target(ids) for ids in labels])
        gold, top = map(RankedLabels.joined, zip(*parts, strict=True))
        entities = exact = None
        if has_entities:
            entities, true = (Entities.of(tags, sentence, scaled.all_labels) for tags in (prediction, target))
            exact = entities.found_in(true)
        runners_up = None
        if scaled.task.text_classes(scaled.labels):
            ids, probs = likeliest(scaled.probs[kept], 1 + RUNNERS_UP)
            runners_up = RunnersUp(ids[:, 1:], probs[:, 1:])
        return cls(gold, top, target, prediction, sentence, unit, ood_score, entities, exact, runners_up)

    @classmethod
    def none(cls) -> "CalibrationItems":
        nowhere = RankedLabels(np.zeros(0), np.zeros(0), np.zeros(0))
        columns: dict[str, Any] = {name: np.zeros(0, dtype) for name, dtype in COLUMNS.items()}
        return cls(nowhere, nowhere, **columns)

    @property
    def correct(self) -> np.ndarray:
        return self.prediction == self.target

    @property
    def confidence(self) -> np.ndarray:
        return self.top.prob

    @property
    def sentence_predictions(self) -> list[np.ndarray]:
        """The ids of the labels that each sentence is given."""
        return np.split(self.prediction, np.unique(self.sentence, return_index=True)[1][1:])

    def is_same(self, other: "CalibrationItems") -> bool:
        return np.array_equal(self.target, other.target) and np.allclose(self.top.prob, other.top.prob)

    @property
    def has_groups(self) -> bool:
        return len(np.unique(self.unit)) < len(self.sentence_scores)

    def most_for_others(self) -> np.ndarray:
        """``[items]``, the most probability that any label but the likeliest can have."""
        if self.runners_up is None or not len(self):
            return np.minimum(self.top.prob, 1 - self.top.prob)
        return self.runners_up.prob[:, 0]

    def bounds_for(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most probability ``[items]`` that a label can have. Both are its own if that is kept."""
        low = np.zeros(len(self))
        high = self.most_for_others()
        known = [(self.prediction, self.top.prob), (self.target, self.gold.prob)]
        if self.runners_up is not None and len(self):
            high = self.runners_up.prob[:, -1]
            known += zip(self.runners_up.label.T, self.runners_up.prob.T, strict=True)
        for ids, probs in known:
            low = np.where(ids == label, probs, low)
            high = np.where(ids == label, probs, high)
        return low, high

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def sentence_scores(self) -> np.ndarray:
        """``[sentences]``, their OOD scores in rising order."""
        return np.sort(self.ood_score[np.unique(self.sentence, return_index=True)[1]])

    def to_dict(self) -> dict[str, Any]:
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "CalibrationItems":
        gold, top = (RankedLabels(**_arrays(stored[name], float)) for name in ("gold", "top"))
        columns: dict[str, Any] = {name: np.array(stored[name], dtype) for name, dtype in COLUMNS.items()}
        if stored["entities"] is not None:
            columns["entities"] = Entities(**_arrays(stored["entities"], int))
            columns["exact"] = np.array(stored["exact"], bool)
        if runners_up := stored["runners_up"]:
            columns["runners_up"] = RunnersUp(np.array(runners_up["label"], int), np.array(runners_up["prob"], float))
        return cls(gold, top, **columns, num_likely_wrong=stored["num_likely_wrong"])


def _plain(value: Any) -> Any:
    if isinstance(value, RankedLabels | Entities | RunnersUp):
        return {name: values.tolist() for name, values in vars(value).items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _arrays(columns: Mapping[str, Any], dtype: type) -> dict[str, np.ndarray]:
    return {name: np.array(values, dtype) for name, values in columns.items()}
