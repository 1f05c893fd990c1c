"""Split conformal sets: LAC (Sadinle et al. 2019), APS (Romano et al. 2020) and RAPS (Angelopoulos et al. 2021)."""

import math
from dataclasses import dataclass
from fractions import Fraction

import torch
from torch import Tensor

from uq_nlp.calibration.promises import Promises


@dataclass(frozen=True)
class Standing:
    """Where labels stand in their items' distributions, which is all that a conformal score reads.

    Attributes:
        prob: The label's probability.
        mass: That of the likelier labels, plus the share u of its own. Of tied labels, the lower id is the likelier.
        rank: 1 for the likeliest label.
    """

    prob: Tensor
    mass: Tensor
    rank: Tensor

    @classmethod
    def of(cls, probs: Tensor, u: Tensor) -> "Standing":
        """Of every label, ``[items, classes]``, given a uniform draw ``u`` ``[items]``."""
        ranked, order = probs.sort(dim=-1, descending=True, stable=True)
        mass = torch.nn.functional.pad(ranked.cumsum(-1), (1, -1)) + u[:, None] * ranked
        place = order.argsort(-1)
        return cls(probs, mass.gather(-1, place), place + 1)

    def of_target(self, target: Tensor) -> "Standing":
        """Of each item's label, ``[items]``. A label past the last class gets infinite scores."""
        known = target < self.prob.shape[-1]
        prob, mass, rank = (one.gather(-1, (target * known)[:, None])[:, 0] for one in vars(self).values())
        return Standing(prob.where(known, -math.inf), mass.where(known, math.inf), rank)

    def scores(self, promises: Promises) -> Tensor:
        """Higher for a label that conforms less."""
        if promises.conformal_score == "lac":
            return 1 - self.prob
        penalty = promises.raps_penalty if promises.conformal_score == "raps" else 0.0
        return self.mass + penalty * (self.rank - promises.raps_rank).clamp(min=0).double()


def conformal_threshold(scores: Tensor, alpha: float) -> float:
    """The ceil((n + 1)(1 - alpha))-th smallest of n scores, or infinity if there are too few.

    >>> conformal_threshold(torch.arange(1.0, 20.0), alpha=0.1)
    18.0
    """
    rank = math.ceil((len(scores) + 1) * (1 - _exact(alpha)))
    return scores.kthvalue(rank).values.item() if rank <= len(scores) else math.inf


def scores_needed(alpha: float) -> int:
    """The fewest scores that give a finite threshold."""
    return math.ceil(1 / _exact(alpha)) - 1


def _exact(alpha: float) -> Fraction:
    # In binary, a product that should be whole can come out just above it, and its ceiling one too high.
    return Fraction(str(alpha))
