"""The thresholds of prediction sets, and the coverage that they can be said to have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uq_nlp.calibration.conformal import conformal_threshold, scores_needed
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.calibration.options import ConformalOptions
from uq_nlp.calibration.protection import Background
from uq_nlp.errors import quoted, warn_of_data
from uq_nlp.outputs.arrays import per_sentence

MORE_ROWS = "More rows need no training: for a checkpoint, uq-nlp calibrate takes them."
ADVICE = f"Raise conformal_alpha, or give more validation data. {MORE_ROWS}"


@dataclass(frozen=True)
class SetThresholds:
    """A set holds the labels whose nonconformity score is at most their threshold.

    Attributes:
        thresholds: ``[classes]``.
        coverage: The share of what the scope names whose label the sets hold: 1 - alpha, unless that cannot be had.
        others_coverage: The same for the items that are not of the background, if the sets see to those.
    """

    thresholds: np.ndarray
    coverage: float
    others_coverage: float | None = None

    @classmethod
    def of(
        cls, items: CalibrationItems, options: ConformalOptions, labels: Sequence[str], background: Background | None
    ) -> "SetThresholds":
        scores = items.gold.scores(options)
        alpha = options.conformal_alpha
        needs = f"conformal_alpha {alpha} needs {scores_needed(alpha)} calibration"
        if options.conformal_scope == "class":
            thresholds = [conformal_threshold(scores[items.target == label], alpha) for label in range(len(labels))]
            if rare := [label for label, value in zip(labels, thresholds, strict=True) if value == math.inf]:
                warn_of_data(
                    f"{needs} items of a class. These have fewer, and are in every set: {quoted(rare)}. {ADVICE}"
                )
            return cls(np.array(thresholds), 1 - alpha)
        unit = "items"
        if options.conformal_scope == "sentence":
            unit = "sentences"
            scores = per_sentence(scores, items.sentence, "max")
            background = None
        threshold, coverage = _covering(scores, alpha)
        if threshold == math.inf:
            count = np.isfinite(scores).sum()
            warn_of_data(f"{needs} {unit}, but there are {count}, so every label is in every set. {ADVICE}")
        if background is None or threshold == math.inf:
            return cls(np.full(len(labels), threshold), coverage)
        others = scores[background.is_other]
        others_threshold, others_coverage = _covering(others, alpha)
        if others_threshold == math.inf:
            known = others[np.isfinite(others)]
            outcome = "every label is in every set"
            if len(known):
                others_threshold = known.max()
                others_coverage = len(known) ** 2 / (len(known) + 1) / len(others)
                outcome = f"the sets hold the label of only {others_coverage:.1%} of those"
            warn_of_data(
                f"{needs} items that are not {background.name!r}, but there are {len(known)}, so {outcome}. {ADVICE}"
            )
        return cls(np.full(len(labels), max(threshold, others_threshold)), coverage, others_coverage)


def _covering(scores: np.ndarray, alpha: float) -> tuple[float, float]:
    """A threshold, and the coverage that it gives. An infinite score is that of a label which no set can hold.

    If those are too many for 1 - alpha, the threshold covers that share of the others.
    """
    threshold = conformal_threshold(scores, alpha)
    known = scores[np.isfinite(scores)]
    if threshold < math.inf or len(known) == len(scores):
        return threshold, 1 - alpha
    return conformal_threshold(known, alpha), (1 - alpha) * len(known) / len(scores)
