"""Metrics for texts with any number of labels. The functions take boolean or float64 ``[items, labels]``."""

from abc import abstractmethod
from typing import Any, Literal

from torch import Tensor

from uq_nlp.errors import require
from uq_nlp.metrics.base import RowMetric
from uq_nlp.metrics.calibration import calibration_error
from uq_nlp.outputs.arrays import IGNORE_INDEX


def label_f1(is_predicted: Tensor, is_true: Tensor, average: Literal["micro", "macro"]) -> Tensor:
    """Over all the pairs of an item and a label, or the mean over the labels that are ever true or predicted."""
    hits = (is_predicted & is_true).sum(0).double()
    occurrences = is_predicted.sum(0) + is_true.sum(0)
    return 2 * hits.sum() / occurrences.sum() if average == "micro" else (2 * hits / occurrences).nanmean()


def found_shares(is_in_set: Tensor, is_true: Tensor) -> Tensor:
    """``[items]``, the share of an item's labels that its set holds. It is NaN for an item without any."""
    return (is_in_set & is_true).sum(1).double() / is_true.sum(1)


class _LabelMetric(RowMetric):
    """A metric of each label's probability, and of whether it applies."""

    def __init__(self, threshold: float | None = 0.5, **kwargs: Any) -> None:
        require(threshold is None or 0 <= threshold < 1, f"threshold must be at least 0 and below 1, not {threshold}.")
        super().__init__(**kwargs)
        self.threshold = -1.0 if threshold is None else threshold

    def update(self, probs: Tensor, target: Tensor) -> None:
        """Add two ``[items, labels]``. ``target`` holds 0 and 1, or -100 throughout an item that is to be left out."""
        require(
            probs.ndim == 2 and probs.shape == target.shape,
            f"probs and target must both be [items, labels], not {list(probs.shape)} and {list(target.shape)}.",
        )
        labelled = (target.long() != IGNORE_INDEX).any(1)
        probs = probs[labelled]
        target = target[labelled]
        require(((probs >= 0) & (probs <= 1)).all(), "probs must lie between 0 and 1. For logits, apply sigmoid().")
        require(((target == 0) | (target == 1)).all(), "target must hold 0 and 1, but for ignored items.")
        self.keep(probs, target)

    def value(self, rows: Tensor) -> Tensor:
        probs, target = rows.chunk(2, 1)
        return self.of(probs, probs > self.threshold, target == 1)

    @abstractmethod
    def of(self, probs: Tensor, is_predicted: Tensor, is_true: Tensor) -> Tensor:
        """The metric of three ``[items, labels]``."""


class LabelF1(_LabelMetric):
    """The F1 of the labels whose probability is above a threshold.

    Args:
        threshold: A label is predicted above it.
        average: "micro" over all pairs of an item and a label, or "macro" over the labels that are true or predicted.

    >>> import torch
    >>> LabelF1()(torch.tensor([[0.9, 0.6], [0.1, 0.4]]), torch.tensor([[1, 0], [0, 1]])).item()
    0.5
    """

    higher_is_better = True

    def __init__(self, threshold: float = 0.5, average: Literal["micro", "macro"] = "micro", **kwargs: Any) -> None:
        require(average in ("micro", "macro"), f"average must be micro or macro, not {average!r}.")
        super().__init__(threshold, **kwargs)
        self.average = average

    def of(self, probs: Tensor, is_predicted: Tensor, is_true: Tensor) -> Tensor:
        return label_f1(is_predicted, is_true, self.average)


class LabelSetRecall(_LabelMetric):
    """The mean share of an item's labels whose probability is above ``threshold``, over the items that have any."""

    higher_is_better = True

    def of(self, probs: Tensor, is_predicted: Tensor, is_true: Tensor) -> Tensor:
        return found_shares(is_predicted, is_true).nanmean()


class LabelCalibrationError(_LabelMetric):
    """The gap between a label's probability and how often it applies, in bins of equal width.

    Args:
        threshold: Count only probabilities above it. None counts all, of which most are easy noes.
        num_bins: The number of bins.
    """

    higher_is_better = False

    def __init__(self, threshold: float | None = 0.5, num_bins: int = 15, **kwargs: Any) -> None:
        require(num_bins >= 1, f"num_bins must be at least 1, not {num_bins}.")
        super().__init__(threshold, **kwargs)
        self.num_bins = num_bins

    def of(self, probs: Tensor, is_predicted: Tensor, is_true: Tensor) -> Tensor:
        return calibration_error(probs[is_predicted], is_true[is_predicted], self.num_bins)
