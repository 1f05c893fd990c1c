"""How far features lie from the nearest class."""

import torch
from torch import Tensor

from uq_nlp.networks.statistics import Statistics

SHRINKAGE = 0.85
"""How far the covariance within classes goes towards a multiple of the identity. Few rows estimate it badly."""
FEWEST_ITEMS = 3
"""A smaller class's mean would give away its rows' features."""


class ClassDistance(Statistics):
    """The Mahalanobis distance to the nearest class mean, under one covariance (Lee et al. 2018).

    Attributes:
        whitening: ``[features, features]``, takes features to where that covariance is a multiple of the identity.
        means: ``[classes, features]``, whitened. If no class has `FEWEST_ITEMS`, the mean of all stands in.
    """

    whitening: Tensor
    means: Tensor

    def __init__(self) -> None:
        super().__init__("whitening", "means")

    def fit(self, features: Tensor, target: Tensor, num_classes: int, weight: Tensor | None = None) -> None:
        """From float32 ``[items, features]``, their targets and their weights ``[items]``, on the CPU.

        An item with several labels is one of each, and those without any are one more class.
        """
        weight = torch.ones(len(target)) if weight is None else weight
        if target.ndim == 2:
            item, target = torch.column_stack([target, ~target.bool().any(1)]).nonzero().T
            return self.fit(features[item], target, num_classes + 1, weight[item])
        means = class_means(features, target, num_classes, weight)
        identity = torch.eye(features.shape[1])
        residuals = (features - means[target]).mul_(weight.sqrt()[:, None])
        covariance = residuals.T @ residuals
        covariance /= covariance.diagonal().mean().clamp(min=1e-9)
        upper = torch.linalg.cholesky(torch.lerp(covariance, identity, SHRINKAGE), upper=True)
        self.whitening = torch.linalg.solve_triangular(upper, identity, upper=True).contiguous().double()
        means = means[torch.bincount(target, weight, num_classes).round() >= FEWEST_ITEMS]
        self.means = (means if len(means) else features.mean(0, keepdim=True)).double() @ self.whitening

    def forward(self, features: Tensor) -> Tensor:
        """From ``[items, features]`` to float64 ``[items]``."""
        whitened = self.meet(features) @ self.whitening
        nearest = (self.means.square().sum(-1) - 2 * whitened @ self.means.T).amin(-1)
        return (nearest + whitened.square().sum(-1)).clamp(min=0).sqrt()


def class_means(features: Tensor, target: Tensor, num_classes: int, weight: Tensor) -> Tensor:
    """``[classes, features]``, which is 0 for a class without items."""
    sums = features.new_zeros(num_classes, features.shape[1]).index_add_(0, target, features * weight[:, None])
    return sums / torch.bincount(target, weight, num_classes).clamp(min=1e-9)[:, None]
