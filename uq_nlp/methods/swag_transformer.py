"""A Gaussian from the course of training at a constant rate: SWAG (Maddox et al. 2019)."""

import math
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.data import DataLoader

from uq_nlp.data import Batch
from uq_nlp.errors import require
from uq_nlp.methods.optimizer import adamw
from uq_nlp.methods.sampling import Sampling, seeded_noise
from uq_nlp.methods.transformer import Transformer
from uq_nlp.networks.dropout import dropout_mode
from uq_nlp.networks.swag import SWAGaussian
from uq_nlp.prediction import Prediction


class SWAGTransformer(Sampling, Transformer):
    """A transformer that trains on from its best weights, and samples networks from the Gaussian of that course.

    Args:
        swag_rate: The constant learning rates of that course, as a share of the highest ones of the fit.
        num_snapshots: How many snapshots of the weights it takes.
        snapshot_steps: The steps from one to the next.
        rank: How many of the latest span the covariance beyond its diagonal. The checkpoint holds each.
    """

    fixed_at_fit = ("swag_rate", "num_snapshots", "snapshot_steps", "rank")

    def __init__(
        self,
        *args: Any,
        swag_rate: float = 0.25,
        num_snapshots: int = 20,
        snapshot_steps: int = 10,
        rank: int = 5,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require(0 < swag_rate < math.inf, f"swag_rate must be above 0, not {swag_rate}.")
        require(2 <= rank <= num_snapshots, f"rank must be from 2 to num_snapshots, not {rank}.")
        require(snapshot_steps >= 1, f"snapshot_steps must be at least 1, not {snapshot_steps}.")
        self.swag_rate = swag_rate
        self.num_snapshots = num_snapshots
        self.snapshot_steps = snapshot_steps
        self.rank = rank
        self.posterior = SWAGaussian()
        self._drawn: tuple[Any, Any, list[dict[str, Tensor]]] = (None, None, [])

    @property
    def trained_weights(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}

    def fit_statistics(self, loader: DataLoader) -> None:
        best = {name: weight.clone() for name, weight in self.trained_weights.items()}
        with seeded_noise(self.device), dropout_mode(self.network, on=True):
            self.posterior.fit(self._snapshots(), self.rank)
        self.network.load_state_dict(best, strict=False)
        self.network.zero_grad()

    def _snapshots(self) -> Iterator[Tensor]:
        """Every rank takes the same steps, in float32. Their mean keeps rounding from setting the ranks apart."""
        groups = [(module, rate * self.swag_rate) for module, rate in self.parameter_groups()]
        optimizer = adamw(groups, self.weight_decay, self.decays, fused=False)
        weights = [*self.trained_weights.values()]
        batches = chain.from_iterable(repeat(self.data.dataloader("train", shuffle=True)))
        for _ in range(self.num_snapshots):
            for batch in islice(batches, self.snapshot_steps):
                with torch.enable_grad():
                    gradients = torch.autograd.grad(self.loss(batch.to(self.device)), weights, allow_unused=True)
                for weight, gradient in zip(weights, gradients, strict=True):
                    weight.grad = gradient
                self.configure_gradient_clipping(optimizer)
                optimizer.step()
            yield self.sum_over_ranks(nn.utils.parameters_to_vector(weights)) / self.trainer.world_size

    def sample(self, batch: Batch) -> Prediction:
        if not self.statistics_fitted:
            return Prediction(self(batch)[None], batch.sentence)
        return Prediction(
            torch.stack([functional_call(self.network, one, (batch,)) for one in self._draws()]), batch.sentence
        )

    def _draws(self) -> list[dict[str, Tensor]]:
        """Every batch meets the same networks, which are drawn once."""
        setting = (torch.initial_seed(), self.num_samples)
        weights = self.trained_weights
        if self._drawn[0] != setting or self._drawn[1] is not self.posterior.mean:
            with seeded_noise(torch.device("cpu")), torch.autocast(self.device.type, enabled=False):
                parts = [
                    self.posterior.draw().to(self.device).split([one.numel() for one in weights.values()])
                    for _ in range(self.num_samples)
                ]
            draws = [
                {name: part.view_as(weights[name]) for name, part in zip(weights, own, strict=True)} for own in parts
            ]
            self._drawn = (setting, self.posterior.mean, draws)
        return self._drawn[2]
