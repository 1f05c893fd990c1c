"""How well a score tells out-of-distribution (OOD) sentences, the positive class, from the rest.

Only the order of the scores counts. torchmetrics' own AUROC squashes scores outside [0, 1], which ties large ones.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from uq_nlp.metrics.base import UncertaintyMetric, undefined


@dataclass(frozen=True)
class DetectionCurve:
    """How many OOD and how many other sentences each distinct threshold flags, from the highest threshold down."""

    true_positives: Tensor
    false_positives: Tensor

    @classmethod
    def of(cls, uncertainty: Tensor, is_ood: Tensor) -> "DetectionCurve":
        """The curve of two ``[sentences]`` tensors."""
        _, threshold, count = (-uncertainty).unique(return_inverse=True, return_counts=True)
        true_positives = threshold.bincount(is_ood.double()).cumsum(0)
        return cls(true_positives, count.cumsum(0) - true_positives)

    @property
    def defined(self) -> bool:
        """Whether both kinds of sentence occur."""
        return bool(self.true_positives.any() and self.false_positives.any())

    @property
    def recall(self) -> Tensor:
        return self.true_positives / self.true_positives[-1]

    @property
    def precision(self) -> Tensor:
        return self.true_positives / (self.true_positives + self.false_positives)

    @property
    def false_positive_rate(self) -> Tensor:
        return self.false_positives / self.false_positives[-1]

    def auroc(self) -> Tensor:
        if not self.defined:
            return undefined()
        return torch.trapezoid(_from_zero(self.recall), _from_zero(self.false_positive_rate))

    def aupr(self) -> Tensor:
        return (_from_zero(self.recall).diff() * self.precision).sum() if self.defined else undefined()

    def fpr95(self) -> Tensor:
        if not self.defined:
            return undefined()
        # In whole numbers, so that 19 of 20 is exactly enough.
        return self.false_positive_rate[100 * self.true_positives >= 95 * self.true_positives[-1]][0]


def _from_zero(values: Tensor) -> Tensor:
    return torch.cat([values.new_zeros(1), values])


class _DetectionMetric(UncertaintyMetric):
    def update(self, uncertainty: Tensor, is_ood: Tensor) -> None:
        """Add scores of any real value, and for each whether its sentence is OOD."""
        self.keep_pairs(uncertainty, is_ood, "is_ood", binary=True)


class OODAUROC(_DetectionMetric):
    """The chance that an OOD sentence scores above another sentence, a tie counting half.

    >>> OODAUROC()(torch.tensor([200.0, 201.0, 202.0, 203.0]), torch.tensor([0, 0, 1, 1])).item()
    1.0
    """

    higher_is_better = True

    def value(self, rows: Tensor) -> Tensor:
        return DetectionCurve.of(*rows.unbind(1)).auroc()


class OODAUPR(_DetectionMetric):
    """The average precision of finding OOD sentences."""

    higher_is_better = True

    def value(self, rows: Tensor) -> Tensor:
        return DetectionCurve.of(*rows.unbind(1)).aupr()


class FPR95(_DetectionMetric):
    """The share of other sentences flagged at the highest threshold that flags at least 95% of the OOD ones."""

    higher_is_better = False

    def value(self, rows: Tensor) -> Tensor:
        return DetectionCurve.of(*rows.unbind(1)).fpr95()
