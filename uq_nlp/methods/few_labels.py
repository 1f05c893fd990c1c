"""What the methods for few labels share: the labels' names, the heads of a text, and the words behind an answer."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from uq_nlp.data import Batch, Schema
from uq_nlp.data.character_ngrams import NUM_BUCKETS, padded_ngrams
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.folds import Fold
from uq_nlp.data.label_texts import check_descriptions, name_split
from uq_nlp.data.labels import labels_in
from uq_nlp.errors import quoted, require, warn_of_data
from uq_nlp.methods.embedding import Embedded, embed
from uq_nlp.methods.head_choice import HeadChoice
from uq_nlp.methods.head_fitting import has_only_names
from uq_nlp.methods.readings import EncoderPass, Readings
from uq_nlp.methods.transformer import Transformer
from uq_nlp.networks import Classifier
from uq_nlp.networks.classifier import Reading
from uq_nlp.networks.pooling import rows_of_items
from uq_nlp.networks.self_training import Pool
from uq_nlp.networks.text_head import TextHead, mean_effects
from uq_nlp.outputs.arrays import to_float64
from uq_nlp.prediction import Prediction

PRIOR_PRECISION = 0.04
WINDOW = 128
"""In a short window, a token's vector tells of its own passage. It also costs less."""


class FewLabelTransformer(Transformer):
    """An encoder whose features have unit length, and whose OOD score is their distance from the nearest class.

    Args:
        use_label_names: Take each label's name as one more example of its class, if the names fit the rows.
        descriptions: What labels mean, as in '{"refund": "I want my money back"}'. They serve beside the names.
        earlier_layers: The weight of the mean of the encoder's earlier layers in the features, beside its last.
    """

    headline_score = ood_score = "distance"
    default_folds = 5
    reads_tokens = True
    fixed_at_fit: ClassVar[tuple[str, ...]] = ("use_label_names", "descriptions", "earlier_layers")
    network: Classifier

    def __init__(
        self,
        *args: Any,
        use_label_names: bool = True,
        descriptions: dict[str, str] | None = None,
        earlier_layers: float = 0.8,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require(0 <= earlier_layers < math.inf, f"earlier_layers must be at least 0, not {earlier_layers}.")
        self.use_label_names = use_label_names
        self.descriptions = descriptions or {}
        self.earlier_layers = earlier_layers
        self.text_head = TextHead(NUM_BUCKETS)

    def own_schema(self, schema: Schema, num_texts: int = 1) -> Schema:
        schema = super().own_schema(schema, num_texts)
        if schema.max_tokens is None or num_texts > 1:  # The texts of a pair should meet in one window.
            return schema
        tokenizer = schema.tokenizer
        max_length = min(tokenizer.max_length, WINDOW + len(tokenizer.prompt_pieces))
        return replace(schema, tokenizer=replace(tokenizer, max_length=max_length))

    def build_network(self, schema: Schema) -> Classifier:
        network = super().build_network(schema)
        network.earlier_layers = self.earlier_layers
        return network

    def on_fit_start(self) -> None:
        super().on_fit_start()
        data = self.data
        check_descriptions(self.descriptions, data.labels)
        counts = Counter(dict.fromkeys(data.labels, 0)) | labels_in(data.splits["train"])
        rare = [label for label in data.labels if counts[label] <= 2]
        if rare and not has_only_names(data.encoded("train")):
            warn_of_data(
                f"These labels have at most two training examples, so little is known of them: {quoted(rare)}. "
                "No promise holds for one of these alone."
            )

    def embed(self, batches: Iterable[Batch]) -> Embedded:
        return embed(self, batches, self.network.features)

    def name_rows(self) -> EncodedSplit | None:
        """The labels' names and descriptions as rows. They cannot stand for a pair of texts."""
        data = self.data
        train = data.encoded("train")
        if len(train.sentences[0]["segments"]) > 1:
            return None
        return name_split(data.schema, data.descriptions | self.descriptions, train.max_length, self.use_label_names)

    def fit_heads(
        self, prior_precision: float = PRIOR_PRECISION, folds: Sequence[Fold] = (), pool: Pool | None = None
    ) -> HeadChoice:
        """Fit the heads to the encoder as it is now, and keep the text's. All ranks must call this."""
        data = self.data
        train = data.encoded("train")
        choice = HeadChoice.of(self.readings, train, self.name_rows(), prior_precision, folds, data.split_seed, pool)
        self.text_head = choice.fitting.heads.text
        if choice.has_weighed_cheap_rows:
            self.findings["cheap_weight"] = choice.fitting.cheap_weight
        self.place_statistics()
        return choice

    @property
    def readings(self) -> Readings:
        return EncoderPass(self, self.network)

    # From a reading to a prediction

    @abstractmethod
    def slopes(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Those of the head that reads the features, as `mean_effects` takes them."""

    def with_text(self, logits: Tensor, reading: Reading, batch: Batch, with_ngrams: bool = True) -> Tensor:
        """The logits of the features, with what the tokens and the n-grams add."""
        head = self.text_head
        logits = head.with_bias(logits)
        if head.reads_tokens:
            logits = logits + head.token_logits(*_tokens(reading, batch))
        if head.reads_ngrams and with_ngrams:
            logits = logits + head.ngram_logits(_ngrams(batch))
        return logits

    def prediction(self, logits: Tensor, scores: Mapping[str, Tensor], reading: Reading, batch: Batch) -> Prediction:
        """From the logits of the features."""
        logits = self.with_text(logits, reading, batch)
        has_effects = self.network.readout != "ends" and (self._pools_by_mean or self.text_head.reads_ngrams)
        effects = partial(self._effects, reading, batch) if has_effects else None
        return Prediction(logits[None], batch.sentence, scores, effects)

    @property
    def _pools_by_mean(self) -> bool:
        return self.encoders[0].pooling is None

    def _effects(self, reading: Reading, batch: Batch) -> dict[str, Tensor]:
        head = self.text_head
        mask = batch["attention_mask"]
        parts = [head.token_effects(*_tokens(reading, batch))] if head.reads_tokens else []
        if self._pools_by_mean:
            slopes, lengths = (values.float() for values in self.slopes(reading.features))
            of_mean = mean_effects(reading.summands(mask), mask, rows_of_items(batch.row, mask), slopes, lengths)
            parts.append(to_float64(of_mean))
        effects = {"tokens": torch.stack(parts).sum(0)} if parts else {}
        return effects | ({"ngrams": head.ngram_effects(_ngrams(batch))} if head.reads_ngrams else {})


def _tokens(reading: Reading, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    mask = batch["attention_mask"]
    return reading.tokens, mask, rows_of_items(batch.row, mask)


def _ngrams(batch: Batch) -> Mapping[str, Tensor]:
    """An exported network gets them as inputs."""
    if "ngrams" in batch:
        return batch
    arrays = padded_ngrams(batch.texts)
    return {name: torch.from_numpy(values).to(batch.row.device) for name, values in arrays.items()}
