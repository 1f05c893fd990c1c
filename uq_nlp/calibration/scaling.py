"""Temperature scaling (Guo et al. 2017) with an optional bias, for one sample of logits or many."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from uq_nlp.errors import require
from uq_nlp.outputs.arrays import row_chunks

LOG_GRID = np.arange(-8, 13) * math.log(10) / 4
"""From T = 0.01 to 1,000, through exactly 1."""
PRIOR_SCALE = 0.25
"""The prior on log T falls as 1 / (1 + |log T| / this). Its peak keeps T at 1, and its tails yield to evidence."""
BIAS_STD = 2.0
FOLDS = 5
STRONG_TASTE = 0.3
"""The share of answers that would have to change for each label to be given as often as it is true."""


@dataclass(frozen=True)
class Scaling:
    """The mean over samples of softmax(logits / temperature + bias)."""

    temperature: float = 1.0
    bias: np.ndarray | None = None

    def __call__(self, logits: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities ``[items, classes]`` and the NLL ``[items]``, from ``[items, samples, classes]``.

        The NLL is finite even where the probability underflows, and NaN where ``target`` names no class.
        """
        probs = []
        nll = []
        for part, gold in row_chunks(logits, target):
            known = (gold >= 0) & (gold < part.shape[-1])
            samples, log_gold = self._samples(part, gold * known)
            probs.append(samples.mean(1))
            nll.append(np.where(known, (math.log(part.shape[1]) - np.logaddexp.reduce(log_gold, 1)).clip(0), np.nan))
        return np.concatenate(probs), np.concatenate(nll)

    def is_same(self, other: object) -> bool:
        if other is self:
            return True
        if not isinstance(other, Scaling) or other.temperature != self.temperature:
            return False
        if self.bias is None or other.bias is None:
            return self.bias is other.bias
        return np.array_equal(self.bias, other.bias)

    def probs(self, logits: np.ndarray) -> np.ndarray:
        """The probabilities alone."""
        return self._samples(logits, np.zeros(len(logits), int))[0].mean(1)

    def _samples(self, logits: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's probabilities, and the logarithm of the target's ``[items, samples]``."""
        shifted = np.divide(logits, self.temperature, dtype=np.float64)
        if self.bias is not None:
            shifted += self.bias
        shifted -= shifted.max(-1, keepdims=True)
        of_target = shifted[np.arange(len(shifted)), :, target]
        weights = np.exp(shifted, out=shifted)
        totals = weights.sum(-1)
        weights /= totals[..., None]
        return weights, of_target - np.log(totals)

    def nll_and_gradient(self, logits: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
        """The total NLL, and its derivatives by log T and by each bias."""
        total = 0.0
        gradient = np.zeros(1 + logits.shape[-1])
        for part, gold in row_chunks(logits, target):
            errors, log_gold = self._samples(part, gold)
            log_total = np.logaddexp.reduce(log_gold, 1, keepdims=True)
            errors[np.arange(len(gold)), :, gold] -= 1
            errors *= np.exp(log_gold - log_total)[..., None]
            total += (math.log(part.shape[1]) - log_total).sum()
            gradient[0] -= (errors * np.nan_to_num(part, neginf=0)).sum() / self.temperature
            gradient[1:] += errors.sum((0, 1))
        return total, gradient


def fit_scaling(logits: np.ndarray, target: np.ndarray, unit: np.ndarray) -> Scaling:
    """The likeliest temperature under its prior, and a bias too if cross-validation clearly favours one.

    ``logits`` is ``[items, samples, classes]``. Targets that name no class are left out, and so are those of
    probability 0, which no scaling can raise. Items of one ``unit`` stay in one fold.
    """
    require(
        logits.ndim == 3 and target.shape == logits.shape[:1],
        f"logits must be [items, samples, classes] and target [items], not {[*logits.shape]} and {[*target.shape]}.",
    )
    require(not np.isnan(logits).any(), "The logits must hold no NaN.")
    usable = np.isfinite(Scaling()(logits, target)[1])
    logits = logits[usable]
    target = target[usable]
    unit = np.unique(unit[usable], return_inverse=True)[1]
    if not len(target):
        return Scaling()
    plain = _fit_temperature(logits, target)
    has_taste = _has_strong_taste(logits, target)
    if unit.max() + 1 < 2 * FOLDS or not (has_taste or _is_skewed(plain, logits, target)):
        return plain
    with_bias = _fit_to_centred if has_taste else partial(_fit_with_bias, start=plain)
    gains = plain(logits, target)[1]
    for held_out in (unit % FOLDS == fold for fold in range(FOLDS)):
        biased = with_bias(logits[~held_out], target[~held_out])
        gains[held_out] -= biased(logits[held_out], target[held_out])[1]
    gains = np.bincount(unit, gains)
    is_clear = gains.mean() > 2 * gains.std(ddof=1) / math.sqrt(len(gains))
    return with_bias(logits, target) if is_clear else plain


def temperature_penalty(log_t: float) -> float:
    return math.log1p(abs(log_t) / PRIOR_SCALE)


def _fit_temperature(logits: np.ndarray, target: np.ndarray) -> Scaling:
    from scipy.optimize import minimize_scalar  # Slow to import, and prediction does without it.

    def cost(log_t: float) -> float:
        return float(Scaling(math.exp(log_t))(logits, target)[1].sum()) + temperature_penalty(log_t)

    # The cost can have several minima, so a grid comes first.
    costs = {float(log_t): cost(log_t) for log_t in LOG_GRID}
    start = min(costs, key=costs.__getitem__)
    step = LOG_GRID[1] - LOG_GRID[0]
    # The prior's peak is a minimum of its own, so each side of it is searched apart.
    for bounds in [(-step, 0), (0, step)] if start == 0 else [(start - step, start + step)]:
        limits = np.clip(bounds, LOG_GRID[0], LOG_GRID[-1])
        found = minimize_scalar(cost, bounds=limits, method="bounded", options={"xatol": 1e-5})
        costs[found.x] = found.fun
    return Scaling(math.exp(min(costs, key=costs.__getitem__)))


def _is_skewed(scaling: Scaling, logits: np.ndarray, target: np.ndarray) -> bool:
    """Whether the classes' predicted totals miss their counts by more than chance. It spares most models the folds."""
    probs = scaling(logits, target)[0]
    misses = probs.sum(0) - np.bincount(target, minlength=probs.shape[1])
    variances = (probs * (1 - probs)).sum(0)
    damped = variances + BIAS_STD**-2
    return bool((misses**2 / damped).sum() > 2 * (variances / damped).sum())


def _has_strong_taste(logits: np.ndarray, target: np.ndarray) -> bool:
    answers, truths = (np.bincount(ids, minlength=logits.shape[-1]) for ids in (logits.mean(1).argmax(-1), target))
    return bool(abs(answers - truths).sum() / 2 > STRONG_TASTE * len(target) and np.isfinite(logits).all())


def _fit_to_centred(logits: np.ndarray, target: np.ndarray) -> Scaling:
    """Shrink the bias towards the one that gives all labels the same mean logit.

    A language model's labels can lie tens of nats apart whatever the text. A bias that is shrunk towards 0 could undo
    that only at a temperature which flattens all that the text says too.
    """
    means = logits.mean((0, 1), dtype=np.float64)
    means -= means.mean()
    centred = _fit_with_bias(logits - means, target, Scaling())
    assert centred.bias is not None
    return Scaling(centred.temperature, centred.bias - means / centred.temperature)


def _fit_with_bias(logits: np.ndarray, target: np.ndarray, start: Scaling) -> Scaling:
    from scipy.optimize import minimize

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_t = values[0]
        bias = values[1:]
        nll, gradient = Scaling(math.exp(log_t), bias).nll_and_gradient(logits, target)
        pulls = np.append(np.sign(log_t) / (PRIOR_SCALE + abs(log_t)), bias / BIAS_STD**2)
        return nll + temperature_penalty(log_t) + (bias**2).sum() / (2 * BIAS_STD**2), gradient + pulls

    first = np.append(math.log(start.temperature), np.zeros(logits.shape[-1]))
    bounds = [(LOG_GRID[0], LOG_GRID[-1])] + [(None, None)] * logits.shape[-1]
    found = minimize(cost, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 50}).x
    return Scaling(math.exp(found[0]), found[1:])
