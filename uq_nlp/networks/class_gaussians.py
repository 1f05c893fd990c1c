"""One Gaussian for each class, and the density of their mixture."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from uq_nlp.networks.statistics import Statistics


@dataclass(frozen=True)
class ClassMoments:
    """Float64 sums over each class's items, which add up across batches and ranks.

    Attributes:
        counts: ``[classes]``.
        sums: ``[classes, features]``.
        outer_products: ``[classes, features, features]``.
    """

    counts: Tensor
    sums: Tensor
    outer_products: Tensor

    @classmethod
    def zeros(cls, num_classes: int, num_features: int, device: torch.device) -> "ClassMoments":
        shapes = [(num_classes, *[num_features] * order) for order in range(3)]
        return cls(*(torch.zeros(shape, dtype=torch.float64, device=device) for shape in shapes))

    def add(self, features: Tensor, target: Tensor) -> None:
        """Count float64 ``[items, features]``, with their classes ``[items]``."""
        for label in target.unique().tolist():
            chosen = features[target == label]
            self.counts[label] += len(chosen)
            self.sums[label] += chosen.sum(0)
            self.outer_products[label].addmm_(chosen.T, chosen)

    @cached_property
    def estimates(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Of the classes that have items: their counts, means, factors F of covariances F F^T, and pooled covariance.

        n items span n - 1 directions, so with scarce data F is far narrower than the covariance.
        """
        present = self.counts.nonzero().flatten()
        counts = self.counts[present]
        means = self.sums[present] / self.counts[present, None]
        rank = max(int(counts.max()) - 1, 1)
        factors = []
        pooled = torch.zeros_like(self.outer_products[0])
        for label, count, mean in zip(present, counts, means, strict=True):
            scatter = self.outer_products[label] - count * mean.outer(mean)
            variances, axes = torch.linalg.eigh(scatter / (count - 1).clamp(min=1))
            factors.append(axes[:, -rank:] * variances[-rank:].clamp(min=0).sqrt())
            pooled += scatter
        return counts, means, torch.stack(factors), pooled / (counts - 1).sum().clamp(min=1)


class ClassGaussians(Statistics):
    """Sigma_k = (1 - r) * the class's covariance + r * the pooled covariance + jitter * I.

    The last two terms are the same for all classes. Where they are the identity, Sigma_k^-1 = I - U_k U_k^T by
    Woodbury's identity, and U_k has no more columns than the largest class has items.

    Attributes:
        shrinkage: r.
        whitening: ``[features, features]``, takes features to where the shared terms are the identity.
        means: ``[classes, features]``, whitened. Classes without items are left out.
        axes: ``[classes, features, rank]``, U_k.
        offsets: ``[classes]``, the log of each class's frequency times its Gaussian's peak.
    """

    shrinkage: Tensor
    whitening: Tensor
    means: Tensor
    axes: Tensor
    offsets: Tensor

    def __init__(self) -> None:
        super().__init__("shrinkage", "whitening", "means", "axes", "offsets")

    def fit(self, moments: ClassMoments, shrinkage: float, jitter: float) -> None:
        counts, means, factors, pooled = moments.estimates
        self.shrinkage = pooled.new_tensor(shrinkage)
        self.whitening, shared_log_det = _whitening(shrinkage * pooled + jitter * _identity(pooled))
        self.means = means @ self.whitening
        factors = math.sqrt(1 - shrinkage) * self.whitening.T @ factors
        inner = factors.mT @ factors
        inner_whitening, own_log_det = _whitening(inner + _identity(inner))
        self.axes = factors @ inner_whitening
        log_det = shared_log_det + own_log_det + len(pooled) * math.log(2 * math.pi)
        self.offsets = (counts / counts.sum()).log() - log_det / 2

    def forward(self, features: Tensor) -> Tensor:
        """From ``[items, features]`` to -log sum_k pi_k N(h; mu_k, Sigma_k), float64 ``[items]``."""
        # The squares are expanded, which spares a copy of the items for each class. Near the origin they cancel less.
        whitened = self.meet(features) @ self.whitening
        origin = self.means.mean(0)
        whitened = whitened - origin
        means = self.means - origin
        along_axes = (whitened @ self.axes).sub_(means[:, None] @ self.axes)
        distances = whitened.square().sum(-1) - 2 * means @ whitened.T + means.square().sum(-1, keepdim=True)
        return -(self.offsets[:, None] - (distances - along_axes.square_().sum(-1)) / 2).logsumexp(0)


def _identity(like: Tensor) -> Tensor:
    return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)


def _whitening(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """A with A A^T = covariance^-1, and log det covariance, for ``[..., n, n]``."""
    upper = torch.linalg.cholesky(covariance, upper=True)
    inverse = torch.linalg.solve_triangular(upper, _identity(covariance), upper=True)
    return inverse.contiguous(), 2 * upper.diagonal(dim1=-2, dim2=-1).log().sum(-1)
