"""Split conformal sets: LAC (Sadinle et al. 2019), APS (Romano et al. 2020) and RAPS (Angelopoulos et al. 2021)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from uq_nlp.calibration.options import ConformalOptions


@dataclass(frozen=True)
class RankedLabels:
    """Where labels stand in their items' distributions, which is all that a nonconformity score reads.

    Attributes:
        prob: The label's probability.
        mass: That of the likelier labels, plus the share u of its own. Of tied labels, the lower id is the likelier.
        rank: 1 for the likeliest label.
    """

    prob: np.ndarray
    mass: np.ndarray
    rank: np.ndarray

    @classmethod
    def of(cls, probs: np.ndarray, u: np.ndarray) -> "RankedLabels":
        """Of every label, ``[items, classes]``, given a uniform draw ``u`` ``[items]``."""
        order = np.argsort(-probs, axis=-1, kind="stable")
        ranked = np.take_along_axis(probs, order, -1)
        mass = np.pad(ranked.cumsum(-1)[:, :-1], [(0, 0), (1, 0)]) + u[:, None] * ranked
        place = np.empty_like(order)
        np.put_along_axis(place, order, np.arange(order.shape[-1]), -1)
        return cls(probs, np.take_along_axis(mass, place, -1), place + 1)

    @classmethod
    def joined(cls, parts: Iterable["RankedLabels"]) -> "RankedLabels":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def of_target(self, target: np.ndarray) -> "RankedLabels":
        """Of each item's label, ``[items]``. A label past the last class gets infinite scores."""
        known = target < self.prob.shape[-1]
        prob, mass, rank = (one[np.arange(len(target)), target * known] for one in vars(self).values())
        return RankedLabels(np.where(known, prob, -math.inf), np.where(known, mass, math.inf), rank)

    def scores(self, options: ConformalOptions) -> np.ndarray:
        """Higher for a label that conforms less."""
        if options.conformal_score == "lac":
            return 1 - self.prob
        penalty = options.raps_penalty if options.conformal_score == "raps" else 0.0
        return self.mass + penalty * (self.rank - options.raps_rank).clip(min=0)


def conformal_threshold(scores: np.ndarray, alpha: float) -> float:
    """The ceil((n + 1)(1 - alpha))-th smallest of n scores, or infinity if there are too few.

    >>> conformal_threshold(np.arange(1.0, 20.0), alpha=0.1)
    18.0
    """
    rank = math.ceil((len(scores) + 1) * (1 - _exact(alpha)))
    return float(np.sort(scores)[rank - 1]) if rank <= len(scores) else math.inf


def scores_needed(alpha: float) -> int:
    """The fewest scores that give a finite threshold."""
    return math.ceil(1 / _exact(alpha)) - 1


def _exact(alpha: float) -> Fraction:
    # In binary, a product that should be whole can come out just above it, and its ceiling one too high.
    return Fraction(str(alpha))
