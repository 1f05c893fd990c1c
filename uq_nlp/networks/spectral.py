"""A cap on a linear layer's largest singular value."""

import re
from typing import Any, Self

import torch
from torch import Tensor, nn

from uq_nlp.errors import quoted, require

FIRST_ITERATIONS = 20


class BoundedLinear(nn.Module):
    """A linear layer that multiplies by W * min(1, bound / sigma(W)).

    Training follows sigma by one power iteration a step. That can only underestimate it, so evaluation takes it from
    one exact SVD, and the bound holds for every prediction.
    """

    direction: Tensor

    def __init__(self, linear: nn.Linear, bound: float) -> None:
        super().__init__()
        self.weight = linear.weight
        self.bias = linear.bias
        self.bound = bound
        self.register_buffer("direction", torch.randn(linear.in_features))
        self._exact_sigma: float | None = None
        for _ in range(FIRST_ITERATIONS):
            self._iterate()

    @torch.no_grad()
    def _iterate(self) -> None:
        stretched = self.weight.T @ (self.weight @ self.direction)
        # A matrix of zeros must not wipe the direction out for good.
        self.direction.copy_(torch.where(stretched.any(), stretched / stretched.norm(), self.direction))

    def sigma(self) -> Tensor:
        """The largest singular value of W, before the cap."""
        if self.training:
            return (self.weight @ self.direction.clone()).norm()
        if self._exact_sigma is None:
            # The SVD would raise on weights that have diverged. Their output is NaN, which the method reports.
            finite = self.weight.detach().cpu().nan_to_num(0, 0, 0)
            self._exact_sigma = torch.linalg.matrix_norm(finite.double(), 2).item()
        return self.weight.new_full((), self._exact_sigma)

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, enabled=False):
            if self.training:
                self._iterate()
            weight = self.weight * (self.bound / self.sigma().clamp(min=self.bound))
        return nn.functional.linear(inputs, weight, self.bias)

    def train(self, mode: bool = True) -> Self:
        self._exact_sigma = None
        return super().train(mode)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._exact_sigma = None
        super()._load_from_state_dict(*args, **kwargs)


def bound_layers(model: nn.Module, pattern: str, bound: float) -> dict[str, BoundedLinear]:
    """Cap an encoder's linear layers in whose names the regular expression is found, and give them by name."""
    layers = {
        name: layer
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear) and not name.startswith("pooler")
    }
    bounded = {name: BoundedLinear(layer, bound) for name, layer in layers.items() if re.search(pattern, name)}
    require(
        bounded,
        f"spectral_pattern {pattern!r} matches none of the linear layers that the backbone uses (its pooler is not "
        f"used).\nThey have names such as {quoted(layers, 6)}.",
    )
    for name, layer in bounded.items():
        model.set_submodule(name, layer)
    return bounded
