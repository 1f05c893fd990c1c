"""A Gaussian posterior over some of a network's weights."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from uq_nlp.networks.noise import noise_device


@dataclass(frozen=True)
class ScaleMixture:
    """The prior: ``wide_share`` * N(0, ``wide_std``^2) + the rest * N(0, ``narrow_std``^2)."""

    wide_std: float
    narrow_std: float
    wide_share: float

    def log_prob(self, weights: Tensor) -> Tensor:
        """The log density of each weight."""
        squares = weights.square()
        parts = [
            math.log(share / (std * math.sqrt(2 * math.pi))) + squares * (-0.5 / std**2)
            for share, std in ((self.wide_share, self.wide_std), (1 - self.wide_share, self.narrow_std))
            if share
        ]
        return parts[0] if len(parts) == 1 else torch.logaddexp(*parts)


class BayesianNetwork(nn.Module):
    """Runs a network with weights w = mu + softplus(rho) * eps, drawn once a pass.

    Args:
        network: Its own weights are the means, mu.
        names: The weights that are random. The others stay point estimates.
        initial_std: The posterior's standard deviation before training.
        prior: The same for every random weight.
    """

    def __init__(self, network: nn.Module, names: Iterable[str], initial_std: float, prior: ScaleMixture) -> None:
        super().__init__()
        self.means = network
        self.names = list(names)
        self.prior = prior
        rho = initial_std + math.log(-math.expm1(-initial_std))
        self.rho = nn.ParameterList(torch.full_like(network.get_parameter(name), rho) for name in self.names)

    def draw(self) -> tuple[list[Tensor], list[Tensor]]:
        """The weights, and the standard deviations that they were drawn with."""
        means = map(self.means.get_parameter, self.names)
        stds = [nn.functional.softplus(rho) for rho in self.rho]
        noise = (torch.randn_like(std, device=noise_device(self, std)).to(std.device) for std in stds)
        return [mean.addcmul(std, eps) for mean, std, eps in zip(means, stds, noise, strict=True)], stds

    def forward(self, batch: Any) -> Tensor:
        """The output under one draw."""
        return self._run(self.draw()[0], batch)

    def output_and_kl(self, batch: Any) -> tuple[Tensor, Tensor]:
        """The output under one draw, and an unbiased estimate of KL(posterior || prior).

        The posterior's entropy is exact. A mixture's log density has no closed mean, so it is taken at the draw.
        """
        weights, stds = self.draw()
        entropy = [std.log().sum() + std.numel() * math.log(2 * math.pi * math.e) / 2 for std in stds]
        log_prior = [self.prior.log_prob(weight).sum() for weight in weights]
        return self._run(weights, batch), -torch.stack(entropy + log_prior).sum()

    def _run(self, weights: list[Tensor], batch: Any) -> Tensor:
        return functional_call(self.means, dict(zip(self.names, weights, strict=True)), (batch,))
