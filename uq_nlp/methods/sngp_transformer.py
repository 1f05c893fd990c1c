"""The spectral-normalised neural Gaussian process (Liu et al. 2020, 2022)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from uq_nlp.data import Batch, Schema
from uq_nlp.errors import require
from uq_nlp.methods.sampling import Sampling, shared_noise
from uq_nlp.methods.spectral import SpectralTransformer
from uq_nlp.networks import Classifier
from uq_nlp.networks.gaussian_process import LaplaceVariance, RandomFeatures
from uq_nlp.outputs.arrays import to_float64
from uq_nlp.prediction import Prediction
from uq_nlp.scores import Predictive

SCALES = [10 ** (step / 20) for step in range(-60, 61)]
"""The candidates for lambda. None is 0, at which the samples would all be the same."""


class SNGPTransformer(Sampling, SpectralTransformer):
    """A transformer whose head is a Gaussian process: logits g = B phi, for random features phi.

    gp_variance is v = phi^T P^-1 phi, and the prediction is g / sqrt(1 + lambda v), with lambda fitted to validation
    NLL, or pi / 8 without validation data. The sampling scores come from draws of N(g, lambda v), at no further pass.

    Args:
        num_random_features: The size of phi.
        random_feature_std: The standard deviation of the random weights. The higher, the sooner items count as far.
        ridge: The prior precision: P = ridge * I + the sum of phi phi^T over the training items.
    """

    headline_score = ood_score = "gp_variance"
    is_random = False
    why_one_label = "its variance is fitted and scaled under one softmax"
    fixed_at_fit = (*SpectralTransformer.fixed_at_fit, "random_feature_std", "ridge")

    def __init__(
        self,
        *args: Any,
        num_random_features: int = 1024,
        random_feature_std: float = 0.05,
        ridge: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        for name in ("num_random_features", "random_feature_std", "ridge"):
            require(0 < self.hparams[name] < math.inf, f"{name} must be above 0, not {self.hparams[name]}.")
        self.num_random_features = num_random_features
        self.random_feature_std = random_feature_std
        self.ridge = ridge
        self.variance = LaplaceVariance()

    def build_network(self, schema: Schema) -> Classifier:
        network = super().build_network(schema)
        random_features = RandomFeatures(self.dense_size, self.num_random_features, self.random_feature_std)
        network.neck.add_module("random_features", random_features)
        network.head = nn.Linear(self.num_random_features, len(schema.labels), bias=False)
        return network

    def fit_statistics(self, loader: DataLoader) -> None:
        size = self.num_random_features
        device = self.float64_device
        outer_products = torch.zeros(size, size, dtype=torch.float64, device=device)
        for _, features, _ in self.labelled_outputs(loader):
            outer_products.addmm_(features.T, features)
        self.variance.fit(self.sum_over_ranks(outer_products), self.ridge)
        if "val" not in self.data.splits:
            self.variance.scale = outer_products.new_tensor(math.pi / 8)
            return
        scales = outer_products.new_tensor(SCALES)
        nll = torch.zeros_like(scales)
        for logits, features, target in self.validation_outputs():
            variance = self.variance(features)
            candidates = (mean_field(logits, scale * variance) for scale in scales)
            nll += torch.stack([nn.functional.cross_entropy(one, target, reduction="sum") for one in candidates])
        self.variance.scale = scales[self.sum_over_ranks(nll).argmin()].clone()

    def sample(self, batch: Batch) -> Prediction:
        logits, features = self.logits_and_features(batch)
        if not self.statistics_fitted:
            return Prediction(logits[None], batch.sentence)
        logits = to_float64(logits)
        variance = self.variance(features)
        scaled = self.variance.scale * variance
        noise = shared_noise(self.num_samples, 1, logits.shape[1]).to(logits.device)
        draws = Predictive(logits + scaled.sqrt()[:, None] * noise)
        scores = {
            "variance": draws.variance(),
            "expected_entropy": draws.expected_entropy(),
            "mutual_information": draws.mutual_information(),
            "gp_variance": variance,
        }
        return Prediction(mean_field(logits, scaled)[None], batch.sentence, scores)


def mean_field(logits: Tensor, variance: Tensor) -> Tensor:
    """Flatten logits ``[items, classes]`` by their variance ``[items]``."""
    return logits / (1 + variance).sqrt()[:, None]
