"""A Laplace approximation to the posterior of the last layer (Kristiadi et al. 2020; Daxberger et al. 2021)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from uq_nlp.data import Batch
from uq_nlp.errors import require
from uq_nlp.methods.sampling import shared_noise
from uq_nlp.methods.transformer import Transformer
from uq_nlp.networks import Classifier
from uq_nlp.networks.kronecker import KroneckerGaussian
from uq_nlp.networks.statistics import Statistics
from uq_nlp.outputs.arrays import to_float64
from uq_nlp.prediction import Prediction
from uq_nlp.scores import Predictive

PRECISIONS = [10 ** (step / 4) for step in range(-4, 21)]


class LaplaceTransformer(Transformer):
    """A transformer whose head has a Gaussian posterior. A sample is a draw of the head, so the encoder runs once.

    The posterior's precision is the prior's plus the Kronecker-factored generalised Gauss-Newton matrix.

    Args:
        num_samples: The number of heads that are drawn at the end of the fit.
        prior_precision: Unset: the one with the lowest validation NLL. Without validation data, the one at which a
            training item's logits have a variance of about 1.
    """

    why_one_label = "its curvature is that of one softmax"
    fixed_at_fit = ("num_samples", "prior_precision")
    network: Classifier

    def __init__(self, *args: Any, num_samples: int = 10, prior_precision: float | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require(num_samples >= 2, f"num_samples must be at least 2, not {num_samples}.")
        require(prior_precision is None or 0 < prior_precision < math.inf, "prior_precision must be above 0.")
        self.num_samples = num_samples
        self.prior_precision = prior_precision
        self.heads: Any = Statistics("offsets", "prior_precision")

    def fit_statistics(self, loader: DataLoader) -> None:
        classes, size = self.network.head.weight.shape
        inputs, outputs = (
            torch.zeros(n, n, dtype=torch.float64, device=self.float64_device) for n in (size + 1, classes)
        )
        for logits, features, _ in self.labelled_outputs(loader):
            phi = with_bias(features)
            probs = logits.softmax(-1)
            inputs += phi.T @ phi
            outputs += probs.sum(0).diag() - probs.T @ probs
        inputs = self.sum_over_ranks(inputs)
        outputs = self.sum_over_ranks(outputs)
        count = float(inputs[-1, -1])
        posterior = KroneckerGaussian(inputs, outputs / count)
        noise = shared_noise(self.num_samples, size + 1, classes).to(inputs.device)
        precision = self.prior_precision or self._choose_precision(posterior, noise, count)
        self.heads.offsets = posterior.offsets(noise, precision)
        self.heads.prior_precision = inputs.new_tensor(precision)

    def _choose_precision(self, posterior: KroneckerGaussian, noise: Tensor, count: float) -> float:
        """Not by the marginal likelihood, which assumes weights at a mode, and here makes the draws far too wide."""
        if "val" not in self.data.splits:
            return min(PRECISIONS, key=lambda one: abs(math.log(posterior.total_logit_variance(one) / count)))
        batches = list(self.validation_outputs())
        nll = noise.new_zeros(len(PRECISIONS))
        for index, offsets in enumerate(posterior.offsets(noise, one) for one in PRECISIONS):
            for logits, features, target in batches:
                nll[index] += Predictive(logits + with_bias(features) @ offsets).nll(target).sum()
        return PRECISIONS[int(self.sum_over_ranks(nll).argmin())]

    def sample(self, batch: Batch) -> Prediction:
        logits, features = self.logits_and_features(batch)
        if not self.statistics_fitted:
            return Prediction(logits[None], batch.sentence)
        phi = with_bias(self.heads.meet(features))
        return Prediction(to_float64(logits) + phi @ self.heads.offsets, batch.sentence)


def with_bias(features: Tensor) -> Tensor:
    return nn.functional.pad(features, (0, 1), value=1.0)
