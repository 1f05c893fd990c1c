"""Where the heads get their rows' features and tokens from: a pass of the encoder."""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from uq_nlp.data import Batch
from uq_nlp.data.batching import batches_of
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.methods.base import Method
from uq_nlp.methods.collector import gather
from uq_nlp.methods.embedding import Embedded, embed
from uq_nlp.networks import Classifier
from uq_nlp.networks.classifier import Reading
from uq_nlp.networks.pooling import rows_of_items

OfTokens = Callable[[int, Tensor], Tensor]
"""From a text's index and its ``[tokens, width]``, in half precision and on the CPU, to what is kept of them."""


class Readings(Protocol):
    """A frozen encoder's."""

    @property
    def width(self) -> int:
        """That of a token's vector."""

    @property
    def has_tokens(self) -> bool:
        """Whether it gives a text's tokens too."""

    def read(
        self, split: EncodedSplit, chosen: Sequence[int] | None = None, of_tokens: OfTokens | None = None
    ) -> tuple[Embedded, dict[int, Tensor]]:
        """All of a split's items or those of the chosen rows, and what ``of_tokens`` makes of each of those texts."""


class EncoderPass:
    """Runs a method's network, with the work shared out among the ranks. All must read, and all get everything."""

    has_tokens = True

    def __init__(self, method: Method, network: Classifier) -> None:
        self._method = method
        self._network = network

    @property
    def width(self) -> int:
        return self._network.encoder.width  # type: ignore[return-value]

    def read(
        self, split: EncodedSplit, chosen: Sequence[int] | None = None, of_tokens: OfTokens | None = None
    ) -> tuple[Embedded, dict[int, Tensor]]:
        kept: dict[int, Tensor] = {}

        def features(batch: Batch) -> Tensor:
            reading = self._network.read(batch)
            if of_tokens is not None:
                for sentence, tokens in zip(batch.sentence.tolist(), tokens_of(reading, batch), strict=True):
                    kept[sentence] = of_tokens(sentence, tokens)
            return reading.features

        rows = embed(self._method, batches_of(split, self._method.data.batch_size, chosen), features)
        return rows, {sentence: value for rank in gather(kept) for sentence, value in rank.items()}


def tokens_of(reading: Reading, batch: Batch) -> Sequence[Tensor]:
    """Each text's ``[tokens, width]`` from all its windows, in half precision and on the CPU."""
    mask = batch["attention_mask"]
    lengths = (rows_of_items(batch.row, mask) * mask.sum(1)).sum(1).long()
    return reading.tokens[mask.bool()].to("cpu", torch.float16).split(lengths.tolist())


def all_tokens(sentence: int, tokens: Tensor) -> Tensor:
    return tokens


class KeptReadings:
    """Keeps in memory what was read of some others, for several fits of the same rows."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._kept: dict[Hashable, tuple[Embedded, dict[int, Tensor]]] = {}
        self.has_tokens = readings.has_tokens

    @property
    def width(self) -> int:
        return self._readings.width

    def read(
        self, split: EncodedSplit, chosen: Sequence[int] | None = None, of_tokens: OfTokens | None = None
    ) -> tuple[Embedded, dict[int, Tensor]]:
        if of_tokens not in (None, all_tokens):
            return self._readings.read(split, chosen, of_tokens)
        key = (split, None if chosen is None else tuple(chosen), of_tokens)
        if key not in self._kept:
            self._kept[key] = self._readings.read(split, chosen, of_tokens)
        return self._kept[key]
