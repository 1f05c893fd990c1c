"""Logistic regression on TF-IDF of hashed n-grams, for the spelling, style and signs that an encoder passes over."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from uq_nlp.networks.minimising import posterior_mode
from uq_nlp.networks.statistics import Statistics, is_stale

PRIOR_PRECISION = 0.01
ROUNDS = 5
FEWEST_ROWS = 2
"""An n-gram of one row teaches nothing, and would tell of that row."""
MOST_WEIGHTS = 2**20
"""The commonest n-grams are kept, up to this many weights for all the classes."""


class NgramHead(Statistics):
    """Logits W x + b, where x holds each kept n-gram's frequency times its IDF, and has unit length.

    Attributes:
        buckets: ``[kept]``.
        idf: ``[kept + 1]``. The last, 0, is for every other bucket.
        weight: ``[kept + 1, classes]``. The last row is b.
    """

    buckets: Tensor
    idf: Tensor
    weight: Tensor

    def __init__(self, num_buckets: int) -> None:
        super().__init__("buckets", "idf", "weight")
        self.num_buckets = num_buckets
        self._places: tuple[Any, Any] = (None, None)

    def fit(self, frequencies: csr_array, target: Tensor, num_classes: int, item_weight: Tensor) -> None:
        """From float32 ``[items, buckets]``, and the items' classes and weights."""
        weights = item_weight.numpy()
        rows_with = weights @ frequencies.sign()
        commonest = np.argsort(-rows_with, kind="stable")[: MOST_WEIGHTS // num_classes]
        kept = np.sort(commonest[rows_with[commonest].round() >= FEWEST_ROWS])
        idf = 1 + np.log((1 + weights.sum()) / (1 + rows_with[kept]))
        self.buckets = torch.from_numpy(kept.astype(np.int32))
        self.idf = torch.tensor([*idf, 0], dtype=torch.float32)
        features = self._features(frequencies)

        def model(weight: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
            def backward(errors: Tensor) -> Tensor:
                return torch.cat([torch.from_numpy(features.T @ errors.numpy()), errors.sum(0, keepdim=True)])

            return torch.from_numpy(features @ weight[:-1].numpy()) + weight[-1], backward

        start = torch.zeros(len(kept) + 1, num_classes)
        self.weight = posterior_mode(model, target, start, PRIOR_PRECISION, item_weight, ROUNDS)

    def _features(self, frequencies: csr_array) -> csr_array:
        features = frequencies[:, self.buckets.numpy()]
        features.data *= self.idf.numpy()[features.indices]
        lengths = np.sqrt(features.power(2).sum(1), dtype=np.float32)
        features.data /= np.repeat(lengths, np.diff(features.indptr))
        return features

    def of_texts(self, frequencies: csr_array) -> Tensor:
        """The logits for texts as `fit` takes them."""
        return (torch.from_numpy(self._features(frequencies) @ self.weight[:-1].numpy()) + self.weight[-1]).double()

    def forward(self, buckets: Tensor, frequencies: Tensor) -> Tensor:
        """From two ``[items, ngrams]`` to float64 ``[items, classes]``."""
        return self.effects(buckets, frequencies).sum(1) + self.weight[-1].double()

    def effects(self, buckets: Tensor, frequencies: Tensor) -> Tensor:
        """``[items, ngrams, classes]``: what each n-gram adds to each logit."""
        frequencies = self.meet(frequencies)
        if is_stale(self._places[0], self.buckets):
            kept = torch.arange(len(self.buckets), dtype=torch.int32, device=self.buckets.device)
            self._places = (
                self.buckets,
                kept.new_full((self.num_buckets,), len(kept)).index_put_([self.buckets], kept),
            )
        places = self._places[1][buckets.to(frequencies.device)].long()
        values = frequencies * self.idf[places].double()
        values = values / values.norm(dim=1, keepdim=True).clamp(min=1e-9)
        return values[..., None] * self.weight[places].double()
