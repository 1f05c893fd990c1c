"""Fine-tuning of an encoder's top layers, which starts from the frozen method's heads."""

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
from uq_nlp.methods.few_labels import FewLabelTransformer
from uq_nlp.methods.training import mean_nll
from uq_nlp.networks import Classifier
from uq_nlp.networks.class_distance import ClassDistance
from uq_nlp.networks.cosine_head import CosineHead
from uq_nlp.networks.frozen_layers import FrozenLayers
from uq_nlp.prediction import Prediction

TUNED_LAYERS = 3
SOFTENING = 0.5
"""The fitted heads are all but sure of their own rows. Training scales their logits by this, to have work to do."""


class FewShotTransformer(FewLabelTransformer):
    """It fits `FrozenTransformer`'s heads, so that fine-tuning begins at a good classifier.

    Args:
        scale: The logits of the features are this times their cosine with a class's weights. Unset: as fitted.
        token_dropout: The share of subword tokens that each training step hides from the tuned layers.
        frozen_layers: Keep this many of the lowest layers as they were pretrained. Their outputs are computed once for
            all epochs and folds. Unset: all but the top three.
        dropout: The share of features dropped before the head. The tuned layers keep their own dropout.
        learning_rate: AdamW's highest learning rate for the encoder.
        head_learning_rate: The same for the classes' weights.
    """

    epochs = 4
    min_steps = 60
    pool_batches = 6
    fixed_at_fit = (*FewLabelTransformer.fixed_at_fit, "scale")

    def __init__(
        self,
        *args: Any,
        scale: float | None = None,
        token_dropout: float = 0.3,
        frozen_layers: int | None = None,
        dropout: float = 0.0,
        learning_rate: float = 3e-4,
        head_learning_rate: float = 1e-3,
        **kwargs: Any,
    ) -> None:
        rates: dict[str, Any] = {"learning_rate": learning_rate, "head_learning_rate": head_learning_rate}
        super().__init__(*args, frozen_layers=frozen_layers or 0, dropout=dropout, **rates, **kwargs)
        require(scale is None or 0 < scale < math.inf, f"scale must be above 0, not {scale}.")
        require(0 <= token_dropout < 1, f"token_dropout must be at least 0 and below 1, not {token_dropout}.")
        self.hparams["frozen_layers"] = frozen_layers
        self.scale = scale
        self.token_dropout = token_dropout
        self.distance = ClassDistance()
        self._names: EncodedSplit | None = None
        self._kept_states = FrozenLayers()

    @property
    def head(self) -> CosineHead:
        return self.network.head  # type: ignore[return-value]

    def build_network(self, schema: Schema) -> Classifier:
        network = super().build_network(schema)
        if self.hparams["frozen_layers"] is None:
            encoder: Any = network.encoder
            self.frozen_layers = max(len(encoder.stack) - TUNED_LAYERS, 0)
            encoder.freeze(self.freeze_vocabulary, self.frozen_layers)
        network.head = CosineHead(network.num_features, len(schema.labels), self.scale)  # type: ignore[assignment]
        network.register_buffer("uses_names", torch.zeros(()))
        return network

    def on_fit_start(self) -> None:
        super().on_fit_start()
        self.encoders[0].skip_frozen(self._kept_states, self.frozen_layers)
        uses_names = self.network.get_buffer("uses_names")
        if self.starts_pretrained:
            heads = self.fit_heads().heads
            self.head.start_from(heads.mean)
            uses_names.fill_(heads.uses_names)
        self._names = self.name_rows() if uses_names else None
        self.train()

    def teardown(self, stage: str) -> None:
        super().teardown(stage)
        if stage == "fit":
            self.encoders[0].skip_frozen(None)
            self._kept_states = FrozenLayers()

    def loss(self, batch: Batch) -> Tensor:
        """Without the n-grams, which know their training rows by heart."""
        batch = self._with_hidden_tokens(self._with_names(batch))
        reading = self.network.read(batch)
        logits = self.with_text(self.network.classify(reading.features)[0], reading, batch, with_ngrams=False)
        softening = SOFTENING if self.scale is None else 1.0
        return mean_nll(softening * logits.float().to(self.device), batch)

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

    def slopes(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.head.slopes(features)

    def logits_and_features(self, batch: Batch) -> tuple[Tensor, Tensor]:
        reading = self.network.read(batch)
        logits, features = self.network.classify(reading.features)
        return self.with_text(logits, reading, batch), features

    def forward(self, batch: Batch) -> Tensor:
        return self.logits_and_features(batch)[0]

    def sample(self, batch: Batch) -> Prediction:
        reading = self.network.read(batch)
        logits, features = self.network.classify(reading.features)
        scores = {"distance": self.distance(features)} if self.statistics_fitted else {}
        return self.prediction(logits, scores, reading, batch)
