"""Temperature scaling (Guo et al. 2017), for one sample of logits or many."""

import math
from functools import cache

import numpy as np

from uq_nlp.arrays import row_chunks
from uq_nlp.errors import require

LOG_GRID = np.arange(-8, 13) * math.log(10) / 4
"""From T = 0.01 to 1,000, through exactly 1."""


def scaled(logits: np.ndarray, target: np.ndarray, temperature: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of softmax(logits / T) ``[items, classes]``, and the NLL ``[items]`` under it.

    ``logits`` is ``[items, samples, classes]``. The NLL is finite even where the probability underflows, and NaN
    where ``target`` names no class.
    """
    parts = [_scaled(part, gold, temperature) for part, gold in row_chunks(logits, target)]
    return np.concatenate([probs for probs, _ in parts]), np.concatenate([nll for _, nll in parts])


def _scaled(logits: np.ndarray, target: np.ndarray, temperature: float) -> tuple[np.ndarray, np.ndarray]:
    known = (target >= 0) & (target < logits.shape[-1])
    shifted = logits.astype(np.float64)
    shifted -= shifted.max(-1, keepdims=True)
    shifted /= temperature
    of_target = shifted[np.arange(len(shifted)), :, target * known]
    weights = np.exp(shifted, out=shifted)
    totals = weights.sum(-1)
    nll = math.log(logits.shape[1]) - np.logaddexp.reduce(of_target - np.log(totals), axis=1)
    weights /= totals[..., None]
    return weights.mean(1), np.where(known, nll.clip(min=0), np.nan)


def fit_temperature(logits: np.ndarray, target: np.ndarray) -> float:
    """The T > 0 under which the mean of softmax(logits / T) has the least NLL, which is never above that at T = 1.

    ``logits`` is ``[items, samples, classes]`` and ``target`` ``[items]``. Targets that name no class are left out,
    and so are those of probability 0, which no temperature can raise. If all n items are right, the NLL would fall
    until every confidence is 1. They support no more than (n + 1) / (n + 2), by Laplace's rule of succession, so T
    goes no lower than gives that.

    >>> round(fit_temperature(np.array([[[4.0, 0.0]]] * 4), np.array([0, 0, 0, 1])), 3)
    3.641
    """
    from scipy.optimize import minimize_scalar  # Slow to import, and prediction does without it.

    require(
        logits.ndim == 3 and target.shape == logits.shape[:1],
        f"logits must be [items, samples, classes] and target [items], not {[*logits.shape]} and {[*target.shape]}.",
    )
    require(not np.isnan(logits).any(), "The logits must hold no NaN.")
    usable = np.isfinite(scaled(logits, target, 1)[1])
    logits, target = logits[usable], target[usable]
    if not len(target):
        return 1.0

    @cache
    def nll(log_t: float) -> float:
        return float(scaled(logits, target, math.exp(log_t))[1].mean())

    all_right = (scaled(logits, target, 1)[0].argmax(-1) == target).all()
    least = math.log((len(target) + 2) / (len(target) + 1)) if all_right else 0.0
    if nll(0.0) <= least:
        return 1.0

    def excess(log_t: float) -> float:
        return abs(nll(log_t) - least)

    # The NLL of a mean of softmaxes can have several minima, so a grid comes first. A tie goes to the T nearest 1.
    start = min(sorted(LOG_GRID, key=abs), key=excess)
    step = LOG_GRID[1] - LOG_GRID[0]
    bounds = np.clip([start - step, start + step], LOG_GRID[0], LOG_GRID[-1])
    refined = minimize_scalar(excess, bounds=bounds, method="bounded", options={"xatol": 1e-6}).x
    return math.exp(min(start, refined, key=excess))
