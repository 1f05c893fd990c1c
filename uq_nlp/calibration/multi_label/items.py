"""What is kept of the calibration texts: their true labels, and any others that are not plainly absent."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from uq_nlp.outputs import MultiLabelOutputs

FLOOR = 0.02
"""A false label of a lower probability is not kept. No label is given below it, but for ``min_recall``."""

DTYPES = {"ood_score": float, "confidence": float, "correct": bool, "prob": float, "is_true": bool}


@dataclass(frozen=True)
class LabelItems:
    """The first five arrays are ``[texts]``. The others have an entry for each kept pair of a text and a label.

    Attributes:
        sentence: Each text's index in its split.
        unit: Its group, or else itself: what it is not independent of.
        ood_score: Its score.
        confidence: The probability that its likeliest labels are just the true ones.
        correct: Whether they are.
        text: Each pair's text, as an index into those arrays.
        label: Its label's id. One past the last is a label that the model lacks.
        prob: Its calibrated probability, or -1 for such a label.
        is_true: Whether the label applies.
    """

    sentence: np.ndarray
    unit: np.ndarray
    ood_score: np.ndarray
    confidence: np.ndarray
    correct: np.ndarray
    text: np.ndarray
    label: np.ndarray
    prob: np.ndarray
    is_true: np.ndarray

    entities = None

    @classmethod
    def of(cls, scaled: MultiLabelOutputs, ood_score: np.ndarray) -> "LabelItems":
        """From outputs with calibrated ``probs``."""
        labelled = scaled.labelled
        is_true = scaled.target[labelled] == 1
        probs = scaled.widened(scaled.probs)[labelled]
        probs[:, len(scaled.labels) :] = -1
        is_kept = is_true | (probs >= FLOOR)
        text, label = is_kept.nonzero()
        return cls(
            sentence=scaled.sentence[labelled],
            unit=scaled.unit[labelled],
            ood_score=ood_score[labelled],
            confidence=scaled.confidence[labelled],
            correct=scaled.correct[labelled],
            text=text,
            label=label,
            prob=probs[is_kept],
            is_true=is_true[is_kept],
        )

    @classmethod
    def none(cls) -> "LabelItems":
        return cls.from_dict({field.name: [] for field in fields(cls)})

    def __len__(self) -> int:
        return len(self.sentence)

    @cached_property
    def sentence_scores(self) -> np.ndarray:
        """The OOD scores in rising order."""
        return np.sort(self.ood_score)

    @property
    def has_groups(self) -> bool:
        return len(np.unique(self.unit)) < len(self)

    @property
    def sentence_predictions(self) -> list[np.ndarray]:
        """The ids of each text's labels that are more likely than not."""
        is_given = self.prob > 0.5
        return np.split(self.label[is_given], np.searchsorted(self.text[is_given], np.arange(1, len(self))))

    def is_same(self, other: "LabelItems") -> bool:
        own = self.label[self.is_true]
        return np.array_equal(own, other.label[other.is_true]) and np.allclose(self.confidence, other.confidence)

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "LabelItems":
        return cls(**{field.name: np.array(stored[field.name], DTYPES.get(field.name, int)) for field in fields(cls)})
