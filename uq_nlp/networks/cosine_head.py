"""A head that compares features with a direction for each class."""

import torch
from torch import Tensor, nn

from uq_nlp.networks.bayesian_head import BIAS_FEATURE, BayesianHead
from uq_nlp.networks.statistics import Fitted


class CosineHead(Fitted):
    """Logits s_k * cos(h, w_k) + b_k. Once it has started from a fitted head, h is centred and whitened as there.

    Args:
        num_features: The size of h.
        num_classes: The number of logits.
        scale: Every s_k. Unset: the length of each class's weights in the fitted head.
    """

    centre: Tensor
    whitening: Tensor
    lengths: Tensor

    def __init__(self, num_features: int, num_classes: int, scale: float | None) -> None:
        super().__init__("centre", "whitening", "lengths")
        self.scale = scale
        self.weight = nn.Parameter(nn.functional.normalize(torch.randn(num_classes, num_features)))
        self.bias = nn.Parameter(torch.zeros(num_classes))

    @torch.no_grad()
    def start_at(self, means: Tensor, counts: Tensor) -> None:
        """Point each class that has items at their mean, and give it the log of its frequency."""
        self.weight.copy_(nn.functional.normalize(means).where(counts[:, None] > 0, self.weight.cpu()))
        log_counts = (counts + 1).log()
        self.bias.copy_(log_counts - log_counts.mean())

    @torch.no_grad()
    def start_from(self, head: BayesianHead) -> None:
        """Without a ``scale``, it then gives that head's logits."""
        weight = head.weight[:, :-1].to(self.weight)
        self.centre = head.centre.to(weight)
        self.whitening = head.distance.whitening.to(weight)
        self.lengths = weight.norm(dim=1)
        self.weight.copy_(nn.functional.normalize(weight).where(self.lengths[:, None] > 0, self.weight))
        self.bias.copy_(BIAS_FEATURE * head.weight[:, -1])

    def forward(self, features: Tensor) -> Tensor:
        """From unit vectors ``[items, features]`` to ``[items, classes]``."""
        if self.whitening is not None:
            features = nn.functional.normalize((features - self.centre) @ self.whitening)
        return nn.functional.linear(features, self._scaled_weight(), self.bias)

    def _scaled_weight(self) -> Tensor:
        directions = nn.functional.normalize(self.weight)
        if self.scale is not None or self.lengths is None:
            return (self.scale or 1.0) * directions
        return self.lengths[:, None] * directions

    def slopes(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """`uq_nlp.networks.text_head.mean_effects` takes these."""
        if self.whitening is None:
            return self._scaled_weight().T, features.norm(dim=1)
        return self.whitening @ self._scaled_weight().T, ((features - self.centre) @ self.whitening).norm(dim=1)
