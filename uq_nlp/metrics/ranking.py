"""How well a score ranks a model's own mistakes."""

import torch
from torch import Tensor

from uq_nlp.metrics.base import UncertaintyMetric, undefined


def kendall_tau(uncertainty: Tensor, loss: Tensor) -> Tensor:
    """Kendall's tau-b of two ``[items]`` tensors, in O(n log n)."""
    from scipy.stats import kendalltau  # Slow to import, and only this metric needs it.

    if len(loss) < 2:
        return undefined()
    return torch.tensor(kendalltau(uncertainty.cpu().numpy(), loss.cpu().numpy()).statistic, dtype=torch.float64)


def risk_curve(uncertainty: Tensor, is_error: Tensor) -> Tensor:
    """The error rate among the 1, 2, ... n most certain of ``[items]``, averaged over the orders of tied items."""
    _, tie, count = uncertainty.unique(return_inverse=True, return_counts=True)
    errors = (tie.bincount(is_error.double()) / count).double().repeat_interleave(count)
    return errors.cumsum(0) / torch.arange(1, len(errors) + 1, device=errors.device)


def aurc(uncertainty: Tensor, is_error: Tensor) -> Tensor:
    """The area under the risk-coverage curve (Geifman et al. 2019)."""
    return risk_curve(uncertainty, is_error).mean()


class KendallTau(UncertaintyMetric):
    """Kendall's tau-b between uncertainty and loss. NaN if either is constant.

    >>> round(KendallTau()(torch.tensor([1, 1, 2, 3]), torch.tensor([1, 2, 2, 3])).item(), 6)
    0.8
    """

    higher_is_better = True

    def update(self, uncertainty: Tensor, loss: Tensor) -> None:
        """Add scores, and the loss of each."""
        self.keep_pairs(uncertainty, loss, "loss", binary=False)

    def value(self, rows: Tensor) -> Tensor:
        return kendall_tau(*rows.unbind(1))


class AURC(UncertaintyMetric):
    """The mean error rate of answering only the most certain items, over every number of items answered."""

    higher_is_better = False

    def update(self, uncertainty: Tensor, is_error: Tensor) -> None:
        """Add scores, and for each whether the prediction was wrong."""
        self.keep_pairs(uncertainty, is_error, "is_error", binary=True)

    def value(self, rows: Tensor) -> Tensor:
        return aurc(*rows.unbind(1))
