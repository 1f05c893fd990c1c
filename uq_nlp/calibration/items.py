"""What is kept of the calibration items: a few numbers each, from which the thresholds for any options follow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uq_nlp.arrays import per_sentence, row_chunks
from uq_nlp.calibration.abstention import Certificate, certify, worthwhile
from uq_nlp.calibration.conformal import RankedLabels, conformal_threshold, scores_needed
from uq_nlp.calibration.options import ConformalOptions
from uq_nlp.errors import quoted, warn_of_data

DTYPES = {"target": int, "sentence": int, "confidence": float, "correct": bool}


@dataclass(frozen=True)
class CalibrationItems:
    """Labelled items that had no part in training or in the temperature. Each field is ``[items]``.

    Attributes:
        gold: Where each item's label stands.
        target: Label ids. One past the last class is a label that the model lacks.
        sentence: Each item's sentence.
        confidence: The probability of the likeliest label.
        correct: Whether that label is right.
    """

    gold: RankedLabels
    target: np.ndarray
    sentence: np.ndarray
    confidence: np.ndarray
    correct: np.ndarray

    @classmethod
    def of(cls, probs: np.ndarray, target: np.ndarray, sentence: np.ndarray, u: np.ndarray) -> "CalibrationItems":
        """From calibrated ``probs`` ``[items, classes]``, given a uniform draw ``u`` for each item."""
        parts = (RankedLabels.of(part, draws).of_target(ids) for part, draws, ids in row_chunks(probs, u, target))
        gold = RankedLabels(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        return cls(gold, target, sentence, probs.max(-1), probs.argmax(-1) == target)

    def __len__(self) -> int:
        return len(self.target)

    def to_dict(self) -> dict[str, list[Any]]:
        columns = vars(self.gold) | {name: getattr(self, name) for name in DTYPES}
        return {name: values.tolist() for name, values in columns.items()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Sequence[Any]]) -> "CalibrationItems":
        gold = RankedLabels(np.array(stored["prob"]), np.array(stored["mass"]), np.array(stored["rank"], int))
        return cls(gold, **{name: np.array(stored[name], dtype) for name, dtype in DTYPES.items()})

    def set_thresholds(self, options: ConformalOptions, labels: Sequence[str]) -> np.ndarray:
        """``[classes]``. A set holds the labels whose nonconformity score is at most theirs."""
        scores, alpha, scope = self.gold.scores(options), options.conformal_alpha, options.conformal_scope
        needs = f"conformal_alpha {alpha} needs {scores_needed(alpha)} calibration"
        advice = "Raise conformal_alpha, or give more validation data."
        if scope == "class":
            thresholds = [conformal_threshold(scores[self.target == label], alpha) for label in range(len(labels))]
            if rare := [label for label, value in zip(labels, thresholds, strict=True) if value == math.inf]:
                warn_of_data(
                    f"{needs} items of a class. These have fewer, and are in every set: {quoted(rare)}. {advice}"
                )
            return np.array(thresholds)
        if scope == "sentence":
            scores = per_sentence(scores, self.sentence, "max")
        threshold = conformal_threshold(scores, alpha)
        if len(scores) < scores_needed(alpha):
            unit = "sentences" if scope == "sentence" else "items"
            warn_of_data(f"{needs} {unit}, but there are {len(scores)}, so every label is in every set. {advice}")
        elif threshold == math.inf:
            warn_of_data(
                f"Too many calibration labels are none of the model's to keep conformal_alpha {alpha}. Sets are full."
            )
        return np.full(len(labels), threshold)

    def certificate(self, options: ConformalOptions) -> Certificate | None:
        """The lowest threshold that keeps ``max_error``, if that is set and one does."""
        if options.max_error is None:
            return None
        certificates = worthwhile(certify(self.confidence, self.correct, options.max_error_confidence))
        for certificate in certificates:
            if certificate.error_bound <= options.max_error:
                return certificate
        # Rounded up, so that each rate works as it is printed.
        rates = [f"{math.ceil(1e4 * one.error_bound) / 1e4} (answering {one.answered:.0%})" for one in certificates]
        shown = dict.fromkeys(rates[:: -max(len(rates) // 3, 1)] + rates[:1])
        warn_of_data(
            f"The {len(self):,} calibration items cannot support max_error {options.max_error}, so the model "
            f"abstains on everything. They support {', '.join(shown) or 'no rate'}. More validation data would help."
        )
        return None
