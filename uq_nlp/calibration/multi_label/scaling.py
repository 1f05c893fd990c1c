"""Platt scaling (Platt 1999), with one temperature and one bias for all the labels."""

import math

import numpy as np

from uq_nlp.calibration.scaling import BIAS_STD, LOG_GRID, PRIOR_SCALE, Scaling, temperature_penalty
from uq_nlp.errors import require
from uq_nlp.outputs.arrays import is_labelled, row_chunks

MOST_LOGITS = 2**20
"""Two numbers need no more than this many to be fitted."""


class SigmoidScaling(Scaling):
    """The mean over samples of sigmoid(logits / temperature + bias). An item's NLL is the mean over its labels."""

    def __call__(self, logits: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nll = []
        for part, gold in row_chunks(logits, target[:, : logits.shape[-1]]):
            log_gold = np.logaddexp.reduce(self._log_probs(part, gold == 1), 1) - math.log(part.shape[1])
            nll.append(np.where(is_labelled(gold), -log_gold.mean(1), np.nan))
        return self.probs(logits), np.concatenate(nll)

    def probs(self, logits: np.ndarray) -> np.ndarray:
        is_yes = np.ones((1, logits.shape[-1]), bool)
        return np.concatenate([np.exp(self._log_probs(part, is_yes)).mean(1) for [part] in row_chunks(logits)])

    def _log_probs(self, logits: np.ndarray, is_yes: np.ndarray) -> np.ndarray:
        """``[items, samples, labels]``, of the outcomes ``[items, labels]``."""
        shifted = np.divide(logits, self.temperature, dtype=np.float64)
        if self.bias is not None:
            shifted += self.bias
        return -np.logaddexp(0, np.where(is_yes[:, None], -shifted, shifted))

    def nll_and_gradient(self, logits: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
        """Over all the pairs of an item and a label, but for those that no scaling can move."""
        log_gold = self._log_probs(logits, target == 1)
        is_finite = np.isfinite(logits).all(1, keepdims=True)
        log_gold = np.where(is_finite, log_gold, 0)
        log_total = np.logaddexp.reduce(log_gold, 1, keepdims=True)
        errors = np.where(target[:, None] == 1, 1, -1) * np.expm1(log_gold) * np.exp(log_gold - log_total)
        by_log_t = -(errors * np.where(is_finite, logits, 0)).sum() / self.temperature
        return float((math.log(logits.shape[1]) - log_total).sum()), np.array([by_log_t, errors.sum()])


def fit_sigmoid_scaling(logits: np.ndarray, target: np.ndarray) -> SigmoidScaling:
    """The likeliest under the priors of `fit_scaling`, from ``[items, samples, labels]`` and ``[items, labels]``."""
    from scipy.optimize import minimize  # Slow to import, and prediction does without it.

    require(not np.isnan(logits).any(), "The logits must hold no NaN.")
    labelled = np.flatnonzero(is_labelled(target))
    if not len(labelled):
        return SigmoidScaling()
    labelled = labelled[:: len(labelled) * logits[0].size // MOST_LOGITS + 1]
    logits = logits[labelled]
    target = target[labelled, : logits.shape[-1]]
    centre = float(np.median(np.nan_to_num(logits, posinf=0, neginf=0)))

    def scaling(values: np.ndarray) -> SigmoidScaling:
        """The second value moves the median logit. At a low temperature, the bias itself may have to be large."""
        temperature = math.exp(values[0])
        return SigmoidScaling(temperature, np.array([values[1] + centre - centre / temperature]))

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_t, shift = values
        nll, gradient = scaling(values).nll_and_gradient(logits, target)
        gradient[0] += gradient[1] * centre / math.exp(log_t)
        pulls = np.array([np.sign(log_t) / (PRIOR_SCALE + abs(log_t)), shift / BIAS_STD**2])
        return nll + temperature_penalty(log_t) + shift**2 / (2 * BIAS_STD**2), gradient + pulls

    bounds = [(LOG_GRID[0], LOG_GRID[-1]), (None, None)]
    return scaling(minimize(cost, np.zeros(2), jac=True, method="L-BFGS-B", bounds=bounds).x)
