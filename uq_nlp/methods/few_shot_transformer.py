"""Fine-tuning that starts from the class means and the labels' names."""

import copy
import math
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from uq_nlp.data import Batch, Schema
from uq_nlp.data.batching import collate, joined
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.errors import require
from uq_nlp.methods.few_labels import FewLabelTransformer, names_fit
from uq_nlp.networks import Classifier
from uq_nlp.networks.class_distance import ClassDistance, class_means
from uq_nlp.networks.cosine_head import CosineHead
from uq_nlp.prediction import Prediction


class FewShotTransformer(FewLabelTransformer):
    """An encoder with a cosine head that starts at the class means, so that fine-tuning begins at a good classifier.

    Args:
        scale: The logits are this times the cosine of the features and a class's weights.
        token_dropout: The share of subword tokens that each training step hides from the encoder's attention.
        dropout: The share of features dropped before the head. The encoder keeps its own dropout.
        head_learning_rate: AdamW's highest learning rate for the classes' weights.
        earlier_layers: The weight of the mean of the encoder's earlier layers in the features, beside its last.
    """

    epochs = 6
    pool_batches = 6
    fixed_at_fit = (*FewLabelTransformer.fixed_at_fit, "scale")

    def __init__(
        self,
        *args: Any,
        scale: float = 16.0,
        token_dropout: float = 0.15,
        dropout: float = 0.0,
        head_learning_rate: float = 1e-3,
        earlier_layers: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            *args, dropout=dropout, head_learning_rate=head_learning_rate, earlier_layers=earlier_layers, **kwargs
        )
        require(0 < scale < math.inf, f"scale must be above 0, not {scale}.")
        require(0 <= token_dropout < 1, f"token_dropout must be at least 0 and below 1, not {token_dropout}.")
        self.scale = scale
        self.token_dropout = token_dropout
        self.distance = ClassDistance()
        self._names: EncodedSplit | None = None

    @property
    def min_steps(self) -> int:  # type: ignore[override]
        """The class means of a sentence encoder are a better start than those of words."""
        return 150 if self.schema and self.network.readout == "ends" else 100

    def build_network(self, schema: Schema) -> Classifier:
        network = super().build_network(schema)
        network.head = CosineHead(network.num_features, len(schema.labels), self.scale)  # type: ignore[assignment]
        network.register_buffer("uses_names", torch.zeros(()))
        return network

    def on_fit_start(self) -> None:
        super().on_fit_start()
        uses_names = self.network.get_buffer("uses_names")
        if self.starts_pretrained:
            rows = self.embed(self.data.dataloader("train")).labelled
            names = self.embed_names()
            if names is not None and names_fit(names, rows):
                rows += names
                uses_names.fill_(1)
            classes = len(self.data.labels)
            head = self.network.get_submodule("head")
            assert isinstance(head, CosineHead)
            means = class_means(rows.features, rows.target, classes, rows.weight)
            head.start_at(means, rows.target.bincount(rows.weight, classes))
        self._names = self.name_rows() if uses_names else None
        self.train()

    def loss(self, batch: Batch) -> Tensor:
        return super().loss(self._with_hidden_tokens(self._with_names(batch)))

    def _with_names(self, batch: Batch) -> Batch:
        """Each name comes about as often as each training row."""
        if self._names is None:
            return batch
        chosen = (torch.rand(len(self._names)) < len(batch.target) / len(self.data.splits["train"])).nonzero()[:, 0]
        if not len(chosen):
            return batch
        pad_id = self.data.tokenizer.pad_id
        names = collate([self._names[row] for row in chosen.tolist()], pad_id, self.data.task)
        return joined(batch, names.to(self.device), pad_id)

    def _with_hidden_tokens(self, batch: Batch) -> Batch:
        """A row's first and last tokens stay, since a pooling may read them."""
        kept = torch.rand(batch["attention_mask"].shape, device=self.device) >= self.token_dropout
        kept[:, 0] = True
        kept.scatter_(1, batch["attention_mask"].sum(1, keepdim=True) - 1, True)
        hidden = copy.copy(batch)
        hidden["attention_mask"] = batch["attention_mask"] * kept
        return hidden

    def fit_statistics(self, loader: DataLoader) -> None:
        rows = self.embed(loader).labelled
        self.distance.fit(rows.features, rows.target, len(self.data.labels), rows.weight)

    def sample(self, batch: Batch) -> Prediction:
        logits, features = self.logits_and_features(batch)
        scores = {"distance": self.distance(features)} if self.statistics_fitted else {}
        return Prediction(logits[None], batch.sentence, scores)
