"""Coverage and width of the sets that hold a given probability mass (Kompa et al. 2021)."""

from typing import Any

from torch import Tensor

from uq_nlp.errors import require
from uq_nlp.metrics.base import ProbabilityMetric
from uq_nlp.outputs.arrays import IGNORE_INDEX

# float32 stores 0.95 as 0.94999999, which should still count as reaching 0.95.
MASS_TOLERANCE = 1e-7


def mass_sets(probs: Tensor, target: Tensor, alpha: float = 0.05) -> tuple[Tensor, Tensor]:
    """For the fewest likeliest classes whose mass reaches 1 - alpha: whether they hold the label, and their number.

    ``probs`` is float64 ``[items, classes]``. Of tied classes, the one with the lower id enters first.
    """
    ranked, classes = probs.sort(dim=-1, descending=True, stable=True)
    # Rounded probabilities can sum to less than 1 - alpha. That must not draw in the classes with no mass.
    included = (ranked.cumsum(-1) - ranked < 1 - alpha - MASS_TOLERANCE) & (ranked > 0)
    return (included & (classes == target[:, None])).any(-1), included.sum(-1)


class _SetMetric(ProbabilityMetric):
    def __init__(self, alpha: float = 0.05, ignore_index: int | None = IGNORE_INDEX, **kwargs: Any) -> None:
        require(0 < alpha < 1, f"alpha must lie between 0 and 1, not {alpha}.")
        super().__init__(alpha, ignore_index=ignore_index, **kwargs)
        self.alpha = alpha

    def value(self, rows: Tensor) -> Tensor:
        return rows.mean()


class Coverage(_SetMetric):
    """The share of items whose label is among the fewest likeliest classes with a mass of 1 - ``alpha``."""

    higher_is_better = True

    def columns(self, probs: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        covered, _ = mass_sets(probs, target, self.alpha)
        return (covered,)


class SetWidth(_SetMetric):
    """The mean number of classes that it takes to reach a mass of 1 - ``alpha``.

    >>> import torch
    >>> SetWidth()(torch.tensor([[0.6, 0.3, 0.06, 0.04]]), torch.tensor([0])).item()
    3.0
    """

    higher_is_better = False

    def columns(self, probs: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        _, width = mass_sets(probs, target, self.alpha)
        return (width,)
