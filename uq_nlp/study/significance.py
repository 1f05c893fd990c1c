"""Whether one method's runs are better than another's, or only luckier."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from uq_nlp.errors import require

ALPHA = 0.05
ASO_THRESHOLD = 0.2
"""A beats B if eps_min is below this."""
ASO_RUNS = 5
"""Fewer runs a side give no verdict."""
BOOTSTRAPS = 1000
PERMUTATIONS = 19_999
"""The permutation test is exact up to eight runs a side, and beyond that draws this many."""


def violation_ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of the squared distance between two quantile functions in which B's is the higher.

    ``a`` is ``[..., n]`` and ``b`` ``[..., m]``. Both functions are steps, so the integrals are exact sums.

    >>> violation_ratio(np.array([0.0, 4.0]), np.array([1.0, 1.0])).item()
    0.1
    """
    n = a.shape[-1]
    m = b.shape[-1]
    starts = np.union1d(np.arange(n) * m, np.arange(m) * n)  # In units of 1 / (n m).
    lead = np.sort(b)[..., starts // n] - np.sort(a)[..., starts // m]
    squares = lead**2 * np.diff(starts, append=n * m)
    total = squares.sum(-1)
    return np.divide((squares * (lead > 0)).sum(-1), total, out=np.full(total.shape, 0.5), where=total > 0)


def critical_value(alpha: float = ALPHA, comparisons: int = 1) -> float:
    """The normal quantile at 1 - alpha, with Bonferroni's correction."""
    require(0 < alpha < 1 and comparisons >= 1, "alpha must lie between 0 and 1, and comparisons be at least 1.")
    return float(stats.norm.isf(alpha / comparisons))


def aso(
    a: ArrayLike,
    b: ArrayLike,
    *,
    higher_is_better: bool = True,
    comparisons: int = 1,
    alpha: float = ALPHA,
    seed: int = 0,
) -> float | None:
    """Almost Stochastic Order (del Barrio et al. 2018; Dror et al. 2019): eps_min, near 0 if A's runs beat B's.

    It is None with fewer than five runs a side. ``comparisons`` is the number of pairs that are being tested.
    """
    z = critical_value(alpha, comparisons)
    (a, b) = (_oriented(runs, higher_is_better) for runs in (a, b))
    if min(len(a), len(b)) < ASO_RUNS:
        return None
    random = np.random.default_rng(seed)
    resampled = violation_ratio(*(random.choice(runs, (BOOTSTRAPS, len(runs))) for runs in (a, b)))
    return float(np.clip(violation_ratio(a, b) + z * resampled.std(), 0, 1))


def permutation_p(a: ArrayLike, b: ArrayLike, seed: int = 0) -> float:
    """The two-sided p-value of the difference of means, with the runs taken as independent.

    Where one method has fewer runs and they spread more, permutations reject far too often, even of a studentised
    statistic. So with unequal numbers of runs, the p-value is at least that of Welch's t under the degrees of freedom
    of the smaller side, which holds its level at any ratio of spreads.
    """
    samples = [_oriented(runs) for runs in (a, b)]
    if min(map(len, samples)) < 2:  # SciPy's least.
        return 1.0
    # SciPy's allowance for rounding is relative to the statistic, so it needs values whose own rounding is as small.
    samples = [runs - np.concatenate(samples).mean() for runs in samples]
    test = stats.permutation_test(
        samples, lambda x, y, axis: x.mean(axis) - y.mean(axis), n_resamples=PERMUTATIONS, rng=seed
    )
    if len(samples[0]) == len(samples[1]) or not any(np.ptp(runs) for runs in samples):
        return float(test.pvalue)
    error = math.sqrt(sum(runs.var(ddof=1) / len(runs) for runs in samples))
    return float(max(test.pvalue, 2 * stats.t.sf(abs(test.statistic) / error, min(map(len, samples)) - 1)))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's adjustment, which holds the chance of any false rejection to the level that each is compared with.

    >>> holm([0.04, 0.01, 0.03]).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    p = np.asarray(p_values, float)
    order = p.argsort()
    return np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)[order.argsort()]


def least_p(n: int, m: int) -> float:
    """The lowest p-value that n and m runs can give."""
    return 2 / min(math.comb(n + m, n), PERMUTATIONS + 1) if min(n, m) > 1 else 1.0


def runs_needed(methods: int, alpha: float = ALPHA) -> int | None:
    """The fewest runs of each method at which the permutation test can reject after Holm's correction."""
    return next((n for n in range(2, 10) if least_p(n, n) * max(methods - 1, 1) <= alpha), None)


@dataclass(frozen=True)
class Comparison:
    """Some methods on one measure.

    Attributes:
        best: The method with the best mean.
        eps_min: ASO for each ordered pair, corrected for the number of pairs. None where the runs are too few.
        p_values: For each other method, the permutation test against the best, with Holm's correction.
        can_reject: Whether the runs are enough for any of those to reach ``alpha``.
        alpha: The level of both tests.
    """

    best: str
    eps_min: Mapping[tuple[str, str], float | None]
    p_values: Mapping[str, float]
    can_reject: bool
    alpha: float

    def beats(self, a: str, b: str) -> bool:
        """ASO's verdict."""
        eps_min = self.eps_min.get((a, b))
        return eps_min is not None and eps_min < ASO_THRESHOLD

    @property
    def winner(self) -> str | None:
        """The method that by ASO beats every other one that has enough runs, if there is one."""
        pairs = [pair for pair, eps_min in self.eps_min.items() if eps_min is not None]
        judged = dict.fromkeys(a for a, _ in pairs)
        return next((a for a in judged if all(self.beats(a, b) for b in judged if b != a)), None)

    @property
    def rejected(self) -> list[str]:
        """The methods that the permutation test tells from the best."""
        return [name for name, p in self.p_values.items() if p <= self.alpha]


def compare(
    runs: Mapping[str, Sequence[float]], *, higher_is_better: bool = True, alpha: float = ALPHA, seed: int = 0
) -> Comparison:
    """ASO for all pairs of methods, and the permutation test of the best against each other one."""
    values = {name: _oriented(own, higher_is_better) for name, own in runs.items()}
    require(values and all(map(len, values.values())), "Each method needs at least one run.")
    pairs = list(combinations(values, 2))
    eps_min = {
        (a, b): aso(values[a], values[b], comparisons=len(pairs), alpha=alpha, seed=seed)
        for pair in pairs
        for a, b in (pair, pair[::-1])
    }
    best = max(values, key=lambda name: values[name].mean())
    others = [name for name in values if name != best]
    p_values = holm([permutation_p(values[best], values[name], seed) for name in others])
    lowest = holm([least_p(len(values[best]), len(values[name])) for name in others])
    return Comparison(
        best, eps_min, dict(zip(others, p_values.tolist(), strict=True)), bool((lowest <= alpha).any()), alpha
    )


def _oriented(runs: ArrayLike, higher_is_better: bool = True) -> np.ndarray:
    """Higher is better, and sorted, so that the order of the runs cannot move a verdict."""
    values = np.asarray(runs, float)
    require(values.ndim == 1 and np.isfinite(values).all(), "Give one finite number for each run.")
    return np.sort(values if higher_is_better else -values)
