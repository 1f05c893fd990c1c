"""What keeps a rare class from being sacrificed: a cut on answering the background, and ``min_recall``."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uq_nlp.calibration.abstention import effective_counts, items_needed
from uq_nlp.calibration.conformal import conformal_threshold
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.tasks.tags import in_entity

BACKGROUND_SHARE = 0.75
"""From this share of the items, always answering a class would come near to any ``max_error``."""


@dataclass(frozen=True)
class Background:
    """The class that holds most items, or the ``O`` of entity tags. Its many items would hide any loss of the others.

    Attributes:
        name: Its label.
        is_background: ``[classes + 1]``. The last entry is for a label that the model lacks.
        is_other: ``[items]``, whether a calibration item is of another class.
    """

    name: str
    is_background: np.ndarray
    is_other: np.ndarray

    @classmethod
    def of(cls, items: CalibrationItems, labels: Sequence[str], has_entities: bool) -> "Background | None":
        ids = np.arange(len(labels) + 1)
        target = items.target.clip(max=len(labels))
        if has_entities:
            is_background = ~in_entity(ids, labels)
        else:
            is_background = np.bincount(target, minlength=len(ids)) >= max(BACKGROUND_SHARE * len(items), 1)
            is_background[-1] = False
        if not is_background.any():
            return None
        return cls(labels[int(is_background.argmax())], is_background, ~is_background[target])

    def cut(self, items: CalibrationItems, rate: float, is_exact: bool) -> tuple[float, float]:
        """The confidence above which it is answered, and the share of other items that then are, on average.

        That is at most ``rate``, unless the items are too few. Then the cut is at the surest mistake among them.
        Of n items, the k-th surest gives the rate k / (n + 1), which for few items can lie far below ``rate``. So where
        the promise is approximate anyway, the cut lies between two of them, in proportion and by their log odds.
        """
        # A wrong label that is not known counts as the background.
        is_taken_for_it = self.is_background[items.prediction] | (items.prediction < 0)
        confidence = np.where(is_taken_for_it, items.top.prob, 0)[self.is_other]
        threshold = conformal_threshold(confidence, rate)
        if threshold == math.inf and len(confidence):
            return float(confidence.max()), 1 / (len(confidence) + 1)
        if threshold == math.inf or is_exact:
            return threshold, rate
        return _between_ranks(np.sort(confidence)[::-1], rate * (len(confidence) + 1)), rate


def _between_ranks(surest_first: np.ndarray, rank: float) -> float:
    """
    >>> round(_between_ranks(np.array([0.9, 0.5, 0.2]), 1.5), 2)
    0.75
    """
    from scipy.special import expit, logit  # Slow to import.

    whole = math.floor(rank + 1e-9)
    upper = surest_first[whole - 1]
    lower = surest_first[min(whole, len(surest_first) - 1)]
    if not 0 < lower < upper < 1 or rank - whole < 1e-9:
        return float(upper)
    return float(expit(logit(upper) + (rank - whole) * (logit(lower) - logit(upper))))


@dataclass(frozen=True)
class RecallCut:
    """From which probability a text gets a class's label, so that enough of the class does (Tong et al. 2018).

    Attributes:
        label: The class's id.
        recall: What was asked for.
        probability: The cut. None if the items are too few for one.
        num_rows: The independent calibration rows of the class.
    """

    label: int
    recall: float
    probability: float | None
    num_rows: int

    @classmethod
    def of(cls, probs: np.ndarray, unit: np.ndarray, label: int, recall: float, level: float) -> "RecallCut":
        """From the probabilities and the units of the n items that have the label.

        It is the k-th lowest, for the largest k with BinomialCDF(k - 1; n, 1 - recall) <= 1 - level.
        """
        from scipy.special import bdtr  # Slow to import.

        probs = np.sort(probs)
        count = int(effective_counts(unit)[-1:].sum() + 1e-9)
        may_miss = np.flatnonzero(bdtr(np.arange(count), count, 1 - recall) <= 1 - level)
        if not len(may_miss):
            return cls(label, recall, None, count)
        return cls(label, recall, float(probs[may_miss[-1] * len(probs) // count]), count)

    def shortfall(self, name: str, level: float) -> str:
        """What too few rows can certify, and how many are needed."""
        possible = math.floor(1000 * (1 - level) ** (1 / self.num_rows)) / 1000 if self.num_rows else 0
        return (
            f"min_recall {self.recall} for {name!r} needs {items_needed(1 - self.recall, level)} independent "
            f"calibration rows of it. There are {self.num_rows}, which can certify {possible:g}, so no text is "
            "answered as another class."
        )


def not_ruled_out(probs: np.ndarray, cuts: Sequence[RecallCut]) -> np.ndarray:
    """``[items, classes]``: whether ``min_recall`` keeps an item from being answered as any other class."""
    is_open = np.zeros(probs.shape, bool)
    for cut in cuts:
        is_open[:, cut.label] = probs[:, cut.label] >= (cut.probability or 0)
    return is_open


def chosen_labels(probs: np.ndarray, cuts: Sequence[RecallCut]) -> np.ndarray:
    """``[items]``: the likeliest of the labels that have reached their cuts, or else the likeliest of all."""
    has_reached = not_ruled_out(probs, [cut for cut in cuts if cut.probability is not None])
    return np.where(has_reached.any(-1), np.where(has_reached, probs, -1).argmax(-1), probs.argmax(-1))


def holds_another(sets: np.ndarray, label: np.ndarray) -> np.ndarray:
    """``[items]``: whether a set ``[items, classes]`` has any but an item's own label."""
    return sets.sum(-1) > sets[np.arange(len(sets)), label]
