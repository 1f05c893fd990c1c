"""A Gaussian over a linear head's weights, whose precision is Kronecker-factored."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class KroneckerGaussian:
    """Its precision is A (x) G + prior_precision * I, over weights ``[features, classes]``.

    Attributes:
        inputs: A, the sum of phi phi^T over the training items.
        outputs: G, their mean of diag(p) - p p^T.
    """

    inputs: Tensor
    outputs: Tensor

    @cached_property
    def _eigen(self) -> tuple[Tensor, Tensor, Tensor]:
        (a, input_axes) = torch.linalg.eigh(self.inputs)
        (g, output_axes) = torch.linalg.eigh(self.outputs)
        return a.clamp(min=0).outer(g.clamp(min=0)), input_axes, output_axes

    def offsets(self, noise: Tensor, prior_precision: float) -> Tensor:
        """From standard normal ``[samples, features, classes]`` to draws of the weights' distance from their mean."""
        curvature, input_axes, output_axes = self._eigen
        return input_axes @ (noise * (curvature + prior_precision).rsqrt()) @ output_axes.T

    def total_logit_variance(self, prior_precision: float) -> float:
        """The variance of a logit, averaged over the classes and summed over the training items."""
        curvature, input_axes, _ = self._eigen
        mass = (input_axes.T @ self.inputs @ input_axes).diagonal()
        return float(mass @ (1 / (curvature + prior_precision)).mean(1))
