"""Deep deterministic uncertainty (Mukhoti et al. 2021)."""

import math
from typing import Any

from torch.utils.data import DataLoader

from uq_nlp.data import Batch
from uq_nlp.errors import require
from uq_nlp.methods.spectral import SpectralTransformer
from uq_nlp.networks.class_gaussians import ClassGaussians, ClassMoments
from uq_nlp.prediction import Prediction

SHRINKAGES = (0.0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)


class DDUTransformer(SpectralTransformer):
    """A softmax classifier with one Gaussian for each class over its last features.

    density is -log sum_k pi_k N(h; mu_k, Sigma_k), with pi the class frequencies and
    Sigma_k = (1 - shrinkage) * the class's covariance + shrinkage * the pooled covariance + jitter * I.

    Args:
        shrinkage: 0 is the published method, and 1 the Mahalanobis detector with one covariance. Unset: the value
            under which the validation data is likeliest, or 1 if there is none.
        jitter: Added to every variance, so that a class with fewer items than features still has a density.
    """

    headline_score = ood_score = "density"
    why_one_label = "its density has one Gaussian for each class that a text can be of"
    fixed_at_fit = (*SpectralTransformer.fixed_at_fit, "shrinkage", "jitter")

    def __init__(self, *args: Any, shrinkage: float | None = None, jitter: float = 1e-4, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require(shrinkage is None or 0 <= shrinkage <= 1, f"shrinkage must be from 0 to 1, not {shrinkage}.")
        require(1e-10 <= jitter < math.inf, f"jitter must be at least 1e-10, not {jitter}.")
        self.shrinkage = shrinkage
        self.jitter = jitter
        self.gaussians = ClassGaussians()

    def fit_statistics(self, loader: DataLoader) -> None:
        own = ClassMoments.zeros(self.network.head.out_features, self.dense_size, self.float64_device)
        for _, features, target in self.labelled_outputs(loader):
            own.add(features, target)
        moments = ClassMoments(*map(self.sum_over_ranks, (own.counts, own.sums, own.outer_products)))
        shrinkage = self._likeliest_shrinkage(moments) if self.shrinkage is None else self.shrinkage
        self.gaussians.fit(moments, shrinkage, self.jitter)

    def _likeliest_shrinkage(self, moments: ClassMoments) -> float:
        if "val" not in self.data.splits:
            return 1.0
        batches = [features for _, features, _ in self.validation_outputs()]
        nll = moments.counts.new_zeros(len(SHRINKAGES))
        for index, shrinkage in enumerate(SHRINKAGES):
            self.gaussians.fit(moments, shrinkage, self.jitter)
            for features in batches:
                nll[index] += self.gaussians(features).sum()
        return SHRINKAGES[int(self.sum_over_ranks(nll).argmin())]

    def sample(self, batch: Batch) -> Prediction:
        logits, features = self.logits_and_features(batch)
        scores = {"density": self.gaussians(features)} if self.statistics_fitted else {}
        return Prediction(logits[None], batch.sentence, scores)
