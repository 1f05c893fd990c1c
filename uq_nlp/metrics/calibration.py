"""Calibration errors: ECE (Naeini et al. 2015), and SCE and ACE (Nixon et al. 2019).

The functions take unchecked float64 input. A target past the last class is a label that the model lacks: an error.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from uq_nlp.errors import require
from uq_nlp.metrics.base import ProbabilityMetric, undefined
from uq_nlp.outputs.arrays import IGNORE_INDEX


@dataclass(frozen=True)
class Bins:
    """For each bin: its number of items, their mean confidence and the share that is right. NaN where it is empty."""

    count: Tensor
    confidence: Tensor
    accuracy: Tensor

    @classmethod
    def of(cls, confidence: Tensor, correct: Tensor, num_bins: int, equal_mass: bool = False) -> "Bins":
        """Bin ``[items]`` by confidence. Bins hold their lower edge, and the last also holds 1."""
        if equal_mass:
            # Each bin's last value is its upper edge, so tied values stay in the bin of the first of them.
            ordered = np.sort(confidence.cpu().numpy())  # Several times as fast as PyTorch's, which also finds indices.
            last = (np.arange(1, num_bins) * len(ordered) - 1) // num_bins
            index = torch.bucketize(confidence.contiguous(), confidence.new_tensor(ordered[last[last >= 0]]))
        else:
            index = (confidence * num_bins).long().clamp(max=num_bins - 1)
        count = index.bincount(minlength=num_bins)
        means = (index.bincount(values.double(), num_bins) / count for values in (confidence, correct))
        return cls(count, *means)

    def error(self) -> Tensor:
        """The gap between accuracy and confidence, weighted by the bins' shares."""
        return (self.count * (self.accuracy - self.confidence).abs()).nansum().double() / self.count.sum()


def top_label(probs: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The confidence of each item's likeliest class, and whether that class is right."""
    confidence, prediction = probs.max(-1)
    return confidence, prediction == target


def calibration_error(confidence: Tensor, correct: Tensor, num_bins: int = 15, equal_mass: bool = False) -> Tensor:
    """The binned calibration error of ``[items]`` confidences."""
    return Bins.of(confidence, correct, num_bins, equal_mass).error()


def classwise_calibration_error(
    probs: Tensor, target: Tensor, num_bins: int = 15, equal_mass: bool = False, threshold: float | None = None
) -> Tensor:
    """The calibration error of each class's probability over all items, averaged over classes."""
    errors = []
    for label, column in enumerate(probs.T.contiguous()):
        kept = slice(None) if threshold is None else column > threshold
        errors.append(calibration_error(column[kept], (target == label)[kept], num_bins, equal_mass))
    return torch.stack(errors).nanmean() if errors else undefined()


class _CalibrationError(ProbabilityMetric):
    higher_is_better = False
    top_label = False
    equal_mass = False
    threshold: float | None = None

    def __init__(self, num_bins: int = 15, ignore_index: int | None = IGNORE_INDEX, **kwargs: Any) -> None:
        require(num_bins >= 1, f"num_bins must be at least 1, not {num_bins}.")
        super().__init__(self.top_label, ignore_index=ignore_index, **kwargs)
        self.num_bins = num_bins

    def columns(self, probs: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        return top_label(probs, target) if self.top_label else (probs, target)

    def value(self, rows: Tensor) -> Tensor:
        if not self.top_label:
            return classwise_calibration_error(
                rows[:, :-1], rows[:, -1], self.num_bins, self.equal_mass, self.threshold
            )
        kept = rows if self.threshold is None else rows[rows[:, 0] > self.threshold]
        return calibration_error(kept[:, 0], kept[:, 1], self.num_bins, self.equal_mass)


class ExpectedCalibrationError(_CalibrationError):
    """The gap between top confidence and accuracy, in ``num_bins`` bins of equal width.

    >>> metric = ExpectedCalibrationError(num_bins=10)
    >>> round(metric(torch.tensor([[0.92, 0.08], [1.0, 0.0]]), torch.tensor([0, 1])).item(), 2)
    0.46
    """

    top_label = True


class StaticCalibrationError(_CalibrationError):
    """The gap between each class's probability and its frequency, in ``num_bins`` bins of equal width."""


class AdaptiveCalibrationError(_CalibrationError):
    """The gap between each class's probability and its frequency, in bins of equal mass.

    Args:
        num_bins: The number of bins. Tied values stay in one.
        ignore_index: Positions with this label are left out.
        threshold: Count only probabilities above this. A class that has none is left out of the mean.
        top_label: Bin each item's top confidence alone, as ECE does.
    """

    equal_mass = True

    def __init__(
        self,
        num_bins: int = 15,
        ignore_index: int | None = IGNORE_INDEX,
        threshold: float | None = None,
        top_label: bool = False,
        **kwargs: Any,
    ) -> None:
        require(threshold is None or 0 <= threshold < 1, f"threshold must be at least 0 and below 1, not {threshold}.")
        self.top_label = top_label  # First, since it decides what the state holds.
        super().__init__(num_bins, ignore_index, **kwargs)
        self.threshold = threshold
