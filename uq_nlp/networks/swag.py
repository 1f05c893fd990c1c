"""SWAG's Gaussian over a vector of weights: a diagonal, and a low rank from the latest snapshots."""

import math
from collections import deque
from collections.abc import Iterable

import torch
from torch import Tensor

from uq_nlp.networks.statistics import Fitted


class SWAGaussian(Fitted):
    """Its covariance is diag(variance) / 2 + D^T D / (2 (R - 1)).

    Attributes:
        mean: ``[weights]``, that of the snapshots.
        variance: ``[weights]``, theirs.
        deviations: D, ``[R, weights]``: the last R snapshots, each less the running mean at its time.
    """

    mean: Tensor
    variance: Tensor
    deviations: Tensor

    def __init__(self) -> None:
        super().__init__("mean", "variance", "deviations")

    def fit(self, snapshots: Iterable[Tensor], rank: int) -> None:
        """By Welford's updates. In float32, the second moment less the squared mean would be only rounding."""
        mean = torch.zeros(())
        squares = torch.zeros(())
        deviations = deque[Tensor](maxlen=rank)
        for count, weights in enumerate(snapshots, start=1):
            step = weights - mean
            mean = mean + step / count
            deviations.append(weights - mean)
            squares = squares + step * deviations[-1]
        self.mean = mean
        self.variance = squares.clamp(min=0) / count
        self.deviations = torch.stack([*deviations])

    def draw(self) -> Tensor:
        """From the CPU's generator, so that a seed gives the same weights on any device."""
        diagonal, low_rank = (torch.randn(len(one)).to(one) for one in (self.mean, self.deviations))
        spread = low_rank @ self.deviations / math.sqrt(2 * (len(low_rank) - 1))
        return self.mean + (self.variance / 2).sqrt() * diagonal + spread
