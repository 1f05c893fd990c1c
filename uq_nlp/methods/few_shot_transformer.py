"""Fine-tuning of an encoder's top layers, which starts from the frozen method's heads."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from uq_nlp.data import Batch, Schema
from uq_nlp.data.batching import collate, joined
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.errors import require
from uq_nlp.io.rows import Origin
from uq_nlp.methods.backbones import FEW_CLASSES
from uq_nlp.methods.embedding import Embedded
from uq_nlp.methods.few_labels import FewLabelTransformer
from uq_nlp.methods.training import mean_nll
from uq_nlp.networks import Classifier
from uq_nlp.networks.class_distance import ClassDistance, class_means
from uq_nlp.networks.cosine_head import CosineHead
from uq_nlp.networks.frozen_layers import FrozenLayers
from uq_nlp.prediction import Prediction
from uq_nlp.tasks import Task

SOFTENING = 0.5
"""The fitted heads are all but sure of their own rows. Training scales their logits by this, to have work to do."""


@dataclass(frozen=True)
class Recipe:
    """What the arguments that are left unset become. Without ``tuned_layers``, all are tuned."""

    scale: float | None = None
    learning_rate: float = 1e-4
    earlier_layers: float = 0.8
    tuned_layers: int | None = 3
    epochs: int = 4
    min_steps: int = 60


FOR_FEW_CLASSES = Recipe()
FOR_MANY_CLASSES = Recipe(scale=16.0, learning_rate=2e-4, earlier_layers=0.0, tuned_layers=4)
FOR_WORDS = Recipe(scale=16.0, earlier_layers=0.0, tuned_layers=None, epochs=6, min_steps=150)
"""A pretrained encoder is further from a tagger than from a classifier of texts."""


class FewShotTransformer(FewLabelTransformer):
    """Fine-tuning that begins at a good classifier: `FrozenTransformer`'s heads, for up to 30 classes of texts.

    Among more classes, and for words, the class means are a better start. The unset arguments depend on that too.

    Args:
        scale: The logits of the features are this times their cosine with a class's weights. Unset: as fitted, or 16
            from the class means.
        token_dropout: The share of subword tokens that each training step hides from the tuned layers.
        frozen_layers: Keep this many of the lowest layers as they were pretrained. Their outputs are computed once for
            all epochs and folds. Unset: all but the top three, or four among many classes. For words, none.
        dropout: The share of features dropped before the head. The tuned layers keep their own dropout.
        learning_rate: AdamW's highest learning rate for the encoder. Unset: 1e-4, and 2e-4 among many classes of texts.
        head_learning_rate: The same for the classes' weights.
        earlier_layers: The weight of the mean of the encoder's earlier layers in the features. Unset: 0.8, or 0 from
            the class means.
    """

    pool_batches = 6
    fixed_at_fit = (*FewLabelTransformer.fixed_at_fit, "scale")

    def __init__(
        self,
        *args: Any,
        scale: float | None = None,
        token_dropout: float = 0.15,
        frozen_layers: int | None = None,
        dropout: float = 0.0,
        learning_rate: float | None = None,
        head_learning_rate: float = 1e-3,
        earlier_layers: float | None = None,
        **kwargs: Any,
    ) -> None:
        shared = {"frozen_layers": frozen_layers, "learning_rate": learning_rate, "earlier_layers": earlier_layers}
        kwargs |= {name: value for name, value in shared.items() if value is not None}
        super().__init__(*args, dropout=dropout, head_learning_rate=head_learning_rate, **kwargs)
        self.hparams.update(shared)
        require(scale is None or 0 < scale < math.inf, f"scale must be above 0, not {scale}.")
        require(0 <= token_dropout < 1, f"token_dropout must be at least 0 and below 1, not {token_dropout}.")
        self.scale = scale
        self.token_dropout = token_dropout
        self.distance = ClassDistance()
        self._recipe = FOR_FEW_CLASSES
        self._names: EncodedSplit | None = None
        self._kept_states = FrozenLayers()
        self._row_factors: Tensor | None = None

    @property
    def epochs(self) -> int:  # type: ignore[override]
        return self._recipe.epochs

    @property
    def min_steps(self) -> int:  # type: ignore[override]
        return self._recipe.min_steps

    @property
    def head(self) -> CosineHead:
        return self.network.head  # type: ignore[return-value]

    def build_network(self, schema: Schema) -> Classifier:
        self._settle_arguments(schema)
        network = super().build_network(schema)
        if self.hparams["frozen_layers"] is None and self._recipe.tuned_layers:
            encoder: Any = network.encoder
            self.frozen_layers = max(len(encoder.stack) - self._recipe.tuned_layers, 0)
            encoder.freeze(self.freeze_vocabulary, self.frozen_layers)
        network.head = CosineHead(network.num_features, len(schema.labels), self.scale)  # type: ignore[assignment]
        network.register_buffer("uses_names", torch.zeros(()))
        return network

    def _settle_arguments(self, schema: Schema) -> None:
        for_classes = FOR_MANY_CLASSES if len(schema.labels) > FEW_CLASSES else FOR_FEW_CLASSES
        self._recipe = {Task.TAGGING: FOR_WORDS, Task.MULTI_LABEL: FOR_FEW_CLASSES}.get(schema.task, for_classes)
        for name in ("scale", "learning_rate", "earlier_layers"):
            if self.hparams[name] is None:
                setattr(self, name, getattr(self._recipe, name))

    def on_fit_start(self) -> None:
        super().on_fit_start()
        self.encoders[0].skip_frozen(self._kept_states, self.frozen_layers)
        uses_names = self.network.get_buffer("uses_names")
        if self.starts_pretrained and self._recipe == FOR_WORDS:
            self._start_at_class_means(self.embed(self.data.dataloader("train")).labelled)
        elif self.starts_pretrained:
            fitting = self.fit_heads().fitting
            self._weigh_cheap_rows(fitting.cheap_weight)
            uses_names.fill_(fitting.heads.uses_names)
            if self._recipe == FOR_FEW_CLASSES:
                self.head.start_from(fitting.heads.mean)
            else:
                self._start_at_class_means(fitting.examples(fitting.heads))
        self._names = self.name_rows() if uses_names else None
        self.train()

    def _weigh_cheap_rows(self, weight: float) -> None:
        """Training gives them the weight that suited the frozen heads. Without any, a batch could have no weight."""
        if weight == 1:
            return
        train = self.data.encoded("train")
        factors = [max(weight, 1e-3) if origin == Origin.CHEAP else 1.0 for origin in train.sentences["origin"][:]]
        self._row_factors = torch.tensor(factors)

    def _start_at_class_means(self, rows: Embedded) -> None:
        classes = len(self.data.labels)
        means = class_means(rows.features, rows.target, classes, rows.weight)
        self.head.start_at(means, rows.target.bincount(rows.weight, classes))

    def teardown(self, stage: str) -> None:
        super().teardown(stage)
        if stage == "fit":
            self.encoders[0].skip_frozen(None)
            self._kept_states = FrozenLayers()

    def loss(self, batch: Batch) -> Tensor:
        """Without the n-grams, which know their training rows by heart."""
        batch = self._with_hidden_tokens(self._with_names(self._with_weights(batch)))
        reading = self.network.read(batch)
        logits = self.with_text(self.network.classify(reading.features)[0], reading, batch, with_ngrams=False)
        softening = SOFTENING if self.scale is None else 1.0
        loss = mean_nll(softening * logits.float().to(self.device), batch)
        # A batch of rows that weigh little must itself weigh little.
        return loss if self._row_factors is None or batch.weight is None else loss * batch.weight.mean()

    def _with_weights(self, batch: Batch) -> Batch:
        if self._row_factors is None:
            return batch
        weighted = copy.copy(batch)
        factors = self._row_factors.to(self.device)[batch.sentence]
        weighted.weight = factors if batch.weight is None else factors * batch.weight
        return weighted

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
