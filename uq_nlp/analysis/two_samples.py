"""Permutation tests of whether two samples of independent sentences come from one source."""

import math
from collections.abc import Callable

import numpy as np

FEWEST_PERMUTATIONS = 2000
AT_ONCE = 250
ENOUGH = 40
"""A test ends once so many permutations are as extreme as the samples (Besag and Clifford 1991)."""


def higher_scores(reference: np.ndarray, new: np.ndarray, level: float = 0.05) -> float:
    """The p-value of Savage's one-sided rank test, with enough permutations to reach ``level``.

    It weighs the highest ranks most, and so finds a small share of strange rows sooner than Mann and Whitney's does.
    """
    _, index, ties = np.unique(np.append(reference, new), return_inverse=True, return_counts=True)
    by_rank = np.cumsum(1 / np.arange(len(index), 0, -1))
    scores = (np.add.reduceat(by_rank, np.cumsum(ties) - ties) / ties)[index]
    return _p_value(lambda sides: sides @ scores, len(reference), len(new), level)


def other_classes(reference: np.ndarray, new: np.ndarray, level: float = 0.05) -> float:
    """The p-value of a test on the shares of predicted classes, ``[sentences, classes]``."""
    both = np.concatenate([reference, new])
    both = both[:, both.std(0) > 1e-9]
    both = ((both - both.mean(0)) / both.std(0)).astype(np.float32)
    return _p_value(lambda sides: np.square(sides @ both).sum(-1), len(reference), len(new), level)


def _p_value(statistic: Callable[[np.ndarray], np.ndarray], old: int, new: int, level: float) -> float:
    """``statistic`` maps ``[permutations, sentences]``, which is 1 for the new ones, to values that are at least 0."""
    is_new = (np.arange(old + new) >= old).astype(np.float32)
    random = np.random.default_rng(0)
    found = statistic(is_new[None])[0]
    done = as_high = 0
    while done < max(FEWEST_PERMUTATIONS, math.ceil(5 / level)):
        sides = random.permuted(np.tile(is_new, (AT_ONCE, 1)), axis=1)
        hits = np.flatnonzero(statistic(sides) >= found * (1 - 1e-5))
        if as_high + len(hits) >= ENOUGH:
            return float(ENOUGH / (done + hits[ENOUGH - as_high - 1] + 1))
        done = done + AT_ONCE
        as_high = as_high + len(hits)
    return (1 + as_high) / (1 + done)
