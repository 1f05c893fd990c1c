"""An exact bound on the errors among a fixed set of rows, from a random sample of them (Candes et al. 2025).

The rows stand in an order that no sampled label has a part in. The model keeps all those before the sample's
(k + 1)-th error, and a person corrects the sampled ones. More than B errors then remain only if at most k of the first
B + k + 1 errors were sampled, which has a hypergeometric probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

QUANTILES = (np.arange(9) + 0.5) / 9
SIZE_STEP = 1.05


def allowed_errors(num_rows: int, budget: int, sample_size: int, delta: float) -> int:
    """The largest k that leaves more than ``budget`` errors with a probability of at most ``delta``, or else -1.

    >>> allowed_errors(5000, 250, 300, 0.1), allowed_errors(5000, 250, 40, 0.1)
    (10, -1)
    """
    from scipy.stats import hypergeom  # Slow to import.

    if budget >= num_rows - sample_size:
        return sample_size
    # The probability grows with k, so the first k that fails is found by bisection.
    low = -1
    high = sample_size
    while high - low > 1:
        middle = (low + high) // 2
        if hypergeom.cdf(middle, num_rows, budget + middle + 1, sample_size) <= delta:
            low = middle
        else:
            high = middle
    return low


@dataclass(frozen=True)
class Ranking:
    """Distinct texts, from the one that the model is to keep first. Each array is ``[texts]``, in that order.

    Attributes:
        risk: The estimated probability that the model's answer is an error. Infinite for a text that it may not keep.
        copies: The number of rows that have the text.
    """

    risk: np.ndarray
    copies: np.ndarray

    def kept(self, sampled: np.ndarray, is_error: np.ndarray, budget: int, delta: float) -> int:
        """How many of the first texts the model keeps, given how many of each one's rows were ``sampled``."""
        allowed = allowed_errors(int(self.copies.sum()), budget, int(sampled.sum()), delta)
        certified = int(np.searchsorted(np.cumsum(sampled * is_error), allowed, side="right"))
        return min(max(certified, self._too_few_to_fail(budget)), int(np.isfinite(self.risk).sum()))

    def _too_few_to_fail(self, budget: int) -> int:
        return int(np.searchsorted(np.cumsum(self.copies), budget, side="right"))

    def likely_kept(self, sample_size: int, budget: int, delta: float, scales: Sequence[float]) -> np.ndarray:
        """`kept` at some `QUANTILES` of the draw, if the true risks are these times each of some ``scales``."""
        from scipy.special import gammaincinv  # Slow to import.

        num_rows = int(self.copies.sum())
        may_keep = np.isfinite(self.risk)
        allowed = allowed_errors(num_rows, budget, sample_size, delta)
        certified = np.zeros(len(QUANTILES) * len(scales), int)
        if allowed >= 0 and sample_size:
            expected = np.cumsum((self.risk * self.copies)[may_keep]) * sample_size / num_rows
            certified = np.searchsorted(
                expected, np.outer(gammaincinv(allowed + 1, QUANTILES), np.reciprocal(scales)).ravel()
            )
        return np.clip(certified, self._too_few_to_fail(budget), None).clip(max=may_keep.sum())


def sample_sizes(num_rows: int) -> list[int]:
    """Those that a plan weighs."""
    sizes = 10 * SIZE_STEP ** np.arange(250)
    return sorted({0, *sizes[sizes < 0.8 * num_rows].astype(int).tolist()})
