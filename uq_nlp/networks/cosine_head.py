"""A head that compares features with a direction for each class."""

import torch
from torch import Tensor, nn


class CosineHead(nn.Module):
    """Logits scale * cos(h, w_k) + b_k, for features h of unit length."""

    def __init__(self, num_features: int, num_classes: int, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.weight = nn.Parameter(nn.functional.normalize(torch.randn(num_classes, num_features)))
        self.bias = nn.Parameter(torch.zeros(num_classes))

    @torch.no_grad()
    def start_at(self, means: Tensor, counts: Tensor) -> None:
        """Point each class that has items at their mean, and give it the log of its frequency."""
        self.weight.copy_(nn.functional.normalize(means).where(counts[:, None] > 0, self.weight.cpu()))
        log_counts = (counts + 1).log()
        self.bias.copy_(log_counts - log_counts.mean())

    def forward(self, features: Tensor) -> Tensor:
        """From ``[items, features]`` to ``[items, classes]``."""
        return nn.functional.linear(features, self.scale * nn.functional.normalize(self.weight), self.bias)
