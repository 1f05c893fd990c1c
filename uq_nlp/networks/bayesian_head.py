"""Logistic regression on fixed features, with a Laplace approximation to its posterior."""

import math

import torch
from torch import Tensor, nn

from uq_nlp.networks.class_distance import ClassDistance, class_means
from uq_nlp.networks.minimising import linear, posterior_mode
from uq_nlp.networks.statistics import Statistics

PRIOR_LENGTH = 6.0
"""That of a class's weights at the prior's centre, where they point at the class's mean."""
BIAS_FEATURE = 0.2


class BayesianHead(Statistics):
    """Logits W phi at the posterior's mode, where phi is the features centred, whitened and of unit length.

    All logits share the posterior variance v = phi^T P^-1 phi, where P is the prior's precision plus the sum of
    p (1 - p) phi phi^T over the training items, and p the probability of an item's label (Liu et al. 2022).
    Flattening the logits by v would only add to the prior's underconfidence. Nothing here grows
    with the number of items.

    Attributes:
        distance: It also holds the whitening.
        centre: ``[features]``.
        weight: ``[classes, features + 1]``, the posterior's mode. The last feature is a constant.
        cholesky: ``[features + 1, features + 1]``, P's lower triangular factor.
    """

    centre: Tensor
    weight: Tensor
    cholesky: Tensor

    def __init__(self) -> None:
        super().__init__("centre", "weight", "cholesky")
        self.distance = ClassDistance()

    def fit(
        self,
        features: Tensor,
        target: Tensor,
        num_classes: int,
        prior_precision: float,
        item_weight: Tensor | None = None,
    ) -> None:
        """From float32 ``[items, features]``, their classes and weights ``[items]``, on the CPU.

        A class may have no item.
        """
        item_weight = torch.ones(len(target)) if item_weight is None else item_weight
        phi = self.fit_features(features, target, num_classes, item_weight)
        prior_mean = PRIOR_LENGTH * nn.functional.normalize(class_means(phi, target, num_classes, item_weight))
        prior_mean[:, -1] = 0
        # More rows bring more wrong labels and more overlap, which a weak prior would let the weights chase.
        counts = torch.bincount(target, item_weight)
        usual_count = counts[counts > 0].median().item()
        precision = prior_precision * math.sqrt(max(usual_count / 10, 1))
        weight = posterior_mode(linear(phi), target, prior_mean, precision, item_weight)
        probs = (phi @ weight.T).softmax(-1).gather(1, target[:, None])
        self.set_posterior(weight, phi, probs * (1 - probs) * item_weight[:, None], precision)

    def fit_features(self, features: Tensor, target: Tensor, num_classes: int, item_weight: Tensor) -> Tensor:
        """Fit the centre, the whitening and the distance, and give the items' phi."""
        self.distance.fit(features, target, num_classes, item_weight)
        self.centre = (item_weight @ features / item_weight.sum()).double()
        return self._phi(features)

    def set_posterior(self, weight: Tensor, phi: Tensor, curvature: Tensor, precision: float) -> None:
        """From the mode, and the items' phi, which this overwrites, with what each adds to P, ``[items, 1]``."""
        phi *= curvature.sqrt()
        self.weight = weight.double()
        self.cholesky = torch.linalg.cholesky((phi.T @ phi).double() + precision * torch.eye(phi.shape[1])).contiguous()

    def _phi(self, features: Tensor) -> Tensor:
        whitened = (features - self.centre.to(features)) @ self.distance.whitening.to(features)
        return nn.functional.pad(nn.functional.normalize(whitened), (0, 1), value=BIAS_FEATURE)

    def forward(self, features: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """From ``[items, features]`` to float64 logits ``[items, classes]``, and the scores of its own."""
        features = self.meet(features)
        phi = self._phi(features)
        variance = self.inverse_form(phi, self.cholesky)
        scores = {"distance": self.distance(features), "logit_variance": variance}
        return phi @ self.weight.T, scores

    def slopes(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """`uq_nlp.networks.text_head.mean_effects` takes these."""
        whitening = self.distance.whitening
        lengths = ((self.meet(features) - self.centre) @ whitening).norm(dim=1)
        return whitening @ self.weight[:, :-1].T, lengths
