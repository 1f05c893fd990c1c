"""Temperature scaling (Guo et al. 2017), for one sample of logits or many."""

import math
from functools import cache

import numpy as np
from torch import Tensor

from uq_nlp.errors import require
from uq_nlp.scores import Predictive
from uq_nlp.tensors import to_float64

LOG_GRID = np.arange(-8, 13) * math.log(10) / 4
"""From T = 0.01 to 1,000, through exactly 1."""
CHUNK = 4096


def fit_temperature(logits: Tensor, target: Tensor) -> float:
    """The T > 0 under which the mean of softmax(logits / T) has the least NLL, which is never above that at T = 1.

    ``logits`` is ``[samples, items, classes]`` and ``target`` ``[items]``. Targets that name no class are left out.
    If all n items are right, the NLL would fall until every confidence is 1. They support no more than
    (n + 1) / (n + 2), by Laplace's rule of succession, so T goes no lower than gives that.

    >>> import torch
    >>> round(fit_temperature(torch.tensor([[[4.0, 0.0]] * 4]), torch.tensor([0, 0, 0, 1])), 3)
    3.641
    """
    from scipy.optimize import minimize_scalar  # Slow to import, and prediction does without it.

    require(
        logits.ndim == 3 and target.shape == logits.shape[1:2],
        f"logits must be [samples, items, classes] and target [items], not {[*logits.shape]} and {[*target.shape]}.",
    )
    known = (target >= 0) & (target < logits.shape[-1])
    count = int(known.sum())
    if not count:
        return 1.0
    chunks = list(zip(logits.detach()[:, known].split(CHUNK, 1), target[known].split(CHUNK), strict=True))

    @cache
    def nll(log_t: float) -> float:
        scale = math.exp(-log_t)
        return sum(Predictive(to_float64(part) * scale).nll(gold).sum().item() for part, gold in chunks) / count

    require(math.isfinite(nll(0.0)), "The logits must hold no NaN, and give every item's label some probability.")
    all_right = all(Predictive(part).probs.argmax(-1).cpu().equal(gold.cpu()) for part, gold in chunks)
    least = math.log((count + 2) / (count + 1)) if all_right else 0.0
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
