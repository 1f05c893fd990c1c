"""A confidence threshold with a bound on the error above it, by fixed-sequence testing (Angelopoulos et al. 2021)."""

import math
from dataclasses import dataclass

import numpy as np

MOST_THRESHOLDS = 100
STARTS = (0.1, 0.5)
"""The shares of the items at which a sequence starts. The second saves one that a few early errors have stopped."""
FEARED_UNITS = 0.5


@dataclass(frozen=True)
class Certificate:
    """What calibration items show of answering only above a confidence.

    Attributes:
        threshold: An item is answered if its confidence is above this.
        answered: How many of the calibration items are.
        error_bound: The most that the error rate among answered items can be.
    """

    threshold: float
    answered: int
    error_bound: float


def certify(
    confidence: np.ndarray, correct: np.ndarray, unit: np.ndarray, max_error: float, level: float = 0.9
) -> Certificate | None:
    """The lowest threshold that keeps ``max_error`` with probability ``level``, if the ``[items]`` show one.

    Thresholds go from strict to loose, in an order that no label has a part in. Each passes if its Clopper-Pearson
    bound is at most ``max_error``, and a sequence ends at the first that fails. Items of one ``unit`` may share
    their outcome, so they count by `independent_count`.
    """
    from scipy.special import betaincinv  # Slow to import, and only max_error needs it.

    order = np.argsort(-confidence, kind="stable")
    below = np.append(confidence[order][1:], 0)
    is_wrong = ~correct[order]
    unit = np.unique(unit, return_inverse=True)[1][order]
    effective = effective_counts(unit)
    # Tied items are answered together.
    ends = np.flatnonzero(confidence[order] > below)
    shares = STARTS if len(ends) and effective[-1] > 3 * items_needed(max_error, 1 - (1 - level) / 2) else STARTS[:1]
    delta = (1 - level) / len(shares)
    possible = ends[effective[ends] >= items_needed(max_error, 1 - delta)]
    if not len(possible):
        return None
    starts = [possible[np.searchsorted(possible[:-1], share * len(order))] for share in shares]
    steps = possible[:: math.ceil(len(possible) / MOST_THRESHOLDS)]
    certificate = None
    budget = 0.0
    for end in sorted({*starts, *steps, possible[-1]}):
        budget += delta * starts.count(end)
        if not budget:
            continue
        count = independent_count(is_wrong[: end + 1], unit[: end + 1])
        wrong = count * is_wrong[: end + 1].mean()
        bound = betaincinv(wrong + 1, count - wrong, 1 - budget) if wrong < count else 1.0
        if bound <= max_error:
            certificate = Certificate(float(below[end]), int(end) + 1, float(bound))
        else:
            budget = 0
    return certificate


def independent_count(is_wrong: np.ndarray, unit: np.ndarray) -> float:
    """The independent items that some ``[items]`` are worth: their number over a cautious design effect.

    That is the spread of the errors among the units, over what independent items would give (Korn and Graubard 1998).
    Few errors show little of how they cluster, so `FEARED_UNITS` of the usual size are added that are wholly wrong.
    With no error, the count is then that of `effective_counts`.

    >>> pairs = np.arange(100) // 2
    >>> [round(independent_count(np.arange(100) % 10 < wrong, pairs)) for wrong in (0, 1, 2)]
    [50, 100, 50]
    """
    sizes = np.bincount(unit)
    errors = np.bincount(unit, is_wrong)
    count = len(unit)
    rate = is_wrong.mean()
    usual_size = (sizes**2).sum() / count
    spread = ((errors - rate * sizes) ** 2).sum() + FEARED_UNITS * usual_size**2
    if_independent = count * rate * (1 - rate) + FEARED_UNITS * usual_size
    return float(count / np.clip(spread / if_independent, 1, usual_size))


def effective_counts(unit: np.ndarray) -> np.ndarray:
    """For each prefix of ``[items]``, the independent items that it is worth at worst: Kish's n^2 / sum of sizes^2.

    >>> effective_counts(np.array([7, 8, 8, 7])).tolist()
    [1.0, 2.0, 1.8, 2.0]
    """
    order = np.argsort(unit, kind="stable")
    earlier = np.empty(len(unit))
    earlier[order] = np.arange(len(unit)) - np.searchsorted(unit[order], unit[order])
    return np.arange(1, len(unit) + 1) ** 2 / np.cumsum(2 * earlier + 1)


def items_needed(max_error: float, level: float = 0.9) -> int:
    """The fewest independent items that can show ``max_error``, if none of them is wrong.

    >>> items_needed(0.05)
    45
    """
    return math.ceil(math.log(1 - level) / math.log(1 - max_error))
