"""One pass of a frozen encoder, then a Bayesian head."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from uq_nlp.data import Batch, Schema
from uq_nlp.errors import require
from uq_nlp.methods.collector import Collector
from uq_nlp.methods.embedding import Embedded
from uq_nlp.methods.few_labels import FewLabelTransformer, names_fit
from uq_nlp.methods.without_training import WithoutTraining
from uq_nlp.networks import Classifier
from uq_nlp.networks.bayesian_head import BayesianHead
from uq_nlp.outputs import Outputs
from uq_nlp.prediction import Prediction


class FrozenTransformer(WithoutTraining, FewLabelTransformer):
    """Logistic regression with a Laplace posterior, on the features of an encoder that stays as it was pretrained.

    The folds share the one pass of the encoder. Options of training, such as learning rates, have no effect.

    Args:
        prior_precision: How firmly a class's weights are held to the direction of its mean, at ten rows a class. It
            grows with the square root of any more.
    """

    fits_own_folds = True
    fixed_at_fit = (*FewLabelTransformer.fixed_at_fit, "prior_precision")

    def __init__(self, *args: Any, prior_precision: float = 0.04, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require(1e-4 <= prior_precision < math.inf, f"prior_precision must be at least 1e-4, not {prior_precision}.")
        self.prior_precision = prior_precision
        self.head = BayesianHead()
        self._embedded: tuple[Embedded, Embedded | None] | None = None

    def build_network(self, schema: Schema) -> Classifier:
        network = super().build_network(schema)
        network.head = nn.Identity()  # type: ignore[assignment]
        return network

    def fit_statistics(self, loader: DataLoader) -> None:
        rows = self.embed(loader)
        names = self.embed_names()
        self._fit(self.head, rows, names)
        self.head(rows.features[:1].to(self.device))  # Its buffers go to the device, where DDP can broadcast them.
        self._embedded = (rows, names) if self.data.folds else None

    def _fit(self, head: BayesianHead, rows: Embedded, names: Embedded | None) -> None:
        rows = rows.labelled
        if names is not None and names_fit(names, rows):
            rows += names
        head.fit(rows.features, rows.target, len(self.data.labels), self.prior_precision, rows.weight)

    def predict_folds(self) -> Outputs:
        assert self._embedded is not None
        (rows, names) = self._embedded
        self._embedded = None
        collector = Collector(self.data.encoded("train"), keep_logits=True)
        fold_of = np.zeros(len(self.data.splits["train"]), int)
        for fold in self.data.training_folds():
            train, held_out = (
                rows[torch.isin(rows.sentence, torch.from_numpy(ids))] for ids in (fold.train, fold.held_out)
            )
            self._fit(head := BayesianHead(), train, names)
            logits, scores = head(held_out.features)
            collector.add(held_out, Prediction(logits[None], held_out.sentence, scores))
            fold_of[fold.held_out] = fold.index
        outputs = collector.outputs(all_ranks=False)
        assert outputs is not None
        return replace(outputs, fold=fold_of[outputs.sentence])

    def logits_and_features(self, batch: Batch) -> tuple[Tensor, Tensor]:
        features = self.network.features(batch)
        return self.head(features)[0], features

    def forward(self, batch: Batch) -> Tensor:
        return self.sample(batch).logits[0]

    def sample(self, batch: Batch) -> Prediction:
        features = self.network.features(batch)
        if not self.statistics_fitted:  # Lightning's sanity check comes before the fit.
            assert self.schema is not None
            return Prediction(features.new_zeros(1, len(features), len(self.schema.labels)), batch.sentence)
        logits, scores = self.head(features)
        return Prediction(logits[None], batch.sentence, scores)
