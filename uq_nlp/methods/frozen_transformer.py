"""One pass of a frozen encoder, then heads on its features, its tokens and the text's characters."""

import math
from typing import Any

from torch import Tensor, nn
from torch.utils.data import DataLoader

from uq_nlp.data import Batch, Schema
from uq_nlp.errors import require
from uq_nlp.methods.few_labels import PRIOR_PRECISION, FewLabelTransformer
from uq_nlp.methods.readings import Readings
from uq_nlp.methods.without_training import WithoutTraining
from uq_nlp.networks import Classifier
from uq_nlp.networks.bayesian_head import BayesianHead
from uq_nlp.networks.self_training import Pool
from uq_nlp.outputs import Outputs
from uq_nlp.prediction import Prediction


class FrozenTransformer(WithoutTraining, FewLabelTransformer):
    """Logistic regression with a Laplace posterior, on the features of an encoder that stays as it was pretrained.

    Among up to 30 classes of texts, each class also looks for its own tokens and runs of characters. The folds share
    the one pass of the encoder. Options of training, such as learning rates, have no effect.

    Args:
        prior_precision: How firmly a class's weights are held to the direction of its mean, at ten rows a class. It
            grows with the square root of any more.
    """

    fits_own_folds = True
    learns_from_unlabelled = True
    fixed_at_fit = (*FewLabelTransformer.fixed_at_fit, "prior_precision")

    def __init__(self, *args: Any, prior_precision: float = PRIOR_PRECISION, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require(1e-4 <= prior_precision < math.inf, f"prior_precision must be at least 1e-4, not {prior_precision}.")
        self.prior_precision = prior_precision
        self.head = BayesianHead()
        self.stored_readings: Readings | None = None
        """If it is set, a fit reads its rows from there, and does not run the encoder."""
        self._fold_outputs: Outputs | None = None

    def build_network(self, schema: Schema) -> Classifier:
        network = super().build_network(schema)
        network.head = nn.Identity()  # type: ignore[assignment]
        return network

    @property
    def readings(self) -> Readings:
        return self.stored_readings or super().readings

    def fit_statistics(self, loader: DataLoader) -> None:
        data = self.data
        folds = data.training_folds() if data.folds else []
        unlabelled = data.unlabelled_rows()
        pool = None if unlabelled is None else Pool(self.readings.read(unlabelled)[0].features)
        choice = self.fit_heads(self.prior_precision, folds, pool)
        self.head = choice.fitting.heads.mean
        self._fold_outputs = choice.out_of_fold() if folds else None
        if pool is not None:
            self.findings["self_trained"] = choice.fitting.heads.uses_pool

    def predict_folds(self) -> Outputs:
        assert self._fold_outputs is not None
        return self._fold_outputs

    def slopes(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.head.slopes(features)

    def logits_and_features(self, batch: Batch) -> tuple[Tensor, Tensor]:
        reading = self.network.read(batch)
        return self.with_text(self.head(reading.features)[0], reading, batch), reading.features

    def forward(self, batch: Batch) -> Tensor:
        return self.sample(batch).logits[0]

    def sample(self, batch: Batch) -> Prediction:
        reading = self.network.read(batch)
        if not self.statistics_fitted:  # Lightning's sanity check comes before the fit.
            assert self.schema is not None
            return Prediction(reading.features.new_zeros(1, len(batch.row), len(self.schema.labels)), batch.sentence)
        logits, scores = self.head(reading.features)
        return self.prediction(logits, scores, reading, batch)
