"""95% intervals for rates whose items need not be independent."""

from dataclasses import dataclass

import numpy as np

Z = 1.959964


def wilson(share: np.ndarray | float, count: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for a share of so many independent items.

    >>> [round(float(end), 3) for end in wilson(0.9, 60)]
    [0.799, 0.953]
    """
    centre = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * np.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


@dataclass(frozen=True)
class Rate:
    """The sum of ``hits`` over the sum of ``totals``. Both have an entry for each independent unit."""

    hits: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, is_hit: np.ndarray, unit: np.ndarray) -> "Rate":
        """From two ``[items]``."""
        index = np.unique(unit, return_inverse=True)[1]
        return cls(np.bincount(index, is_hit), np.bincount(index))

    @property
    def count(self) -> int:
        return int(self.totals.sum())

    @property
    def value(self) -> float | None:
        return float(self.hits.sum() / self.count) if self.count else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at the effective number of items that the spread among the units shows (Korn and Graubard 1998)."""
        from scipy.special import stdtrit  # Slow to import.

        hits = self.hits[self.totals > 0]
        totals = self.totals[self.totals > 0]
        share = self.value
        if share is None or len(totals) < 2:
            return 0.0, 1.0
        effective = self.count**2 / (totals**2).sum()  # If each unit's items all share their outcome.
        variance = ((hits - share * totals) ** 2).sum() / self.count**2 * len(totals) / (len(totals) - 1)
        if totals.max() > 1 and variance > 1e-15:
            effective = min(share * (1 - share) / variance * (Z / stdtrit(len(totals) - 1, 0.975)) ** 2, self.count)
        low, high = wilson(share, effective)
        return float(low), float(high)


def auroc_interval(auroc: float, usual: np.ndarray, strange: np.ndarray) -> tuple[float, float]:
    """Wilson's, at the effective number of sentences that the variance of DeLong et al. (1988) shows.

    Where the two kinds lie wholly apart, that variance is 0, and the smaller kind's number stands in.
    """
    effective = float(min(len(usual), len(strange)))
    if effective < 2:
        return 0.0, 1.0
    variance = 0.0
    for one, other in ((np.sort(usual), strange), (np.sort(strange), usual)):
        shares_below = (np.searchsorted(one, other) + np.searchsorted(one, other, "right")) / (2 * len(one))
        variance += shares_below.var(ddof=1) / len(other)
    if variance > 1e-15:
        effective = auroc * (1 - auroc) / variance
    low, high = wilson(min(auroc, 1), effective)
    return float(low), float(high)
