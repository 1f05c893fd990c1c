"""From an encoder's states, one for each token, to logits, one row for each item."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from uq_nlp.networks.pooling import over_windows, pool
from uq_nlp.networks.transformer import TransformerEncoder

Readout = Literal["mean", "max", "ends"]
MOST_TOKENS = 2**14
"""The most tokens of long texts whose activations a training step holds at once."""


class Items(Protocol):
    """What a network reads of a `uq_nlp.data.Batch`."""

    row: Tensor
    first_piece: Tensor
    last_piece: Tensor

    def __getitem__(self, key: str) -> Tensor: ...

    def get(self, key: str) -> Tensor | None: ...


@dataclass
class Reading:
    """What an encoder makes of a batch.

    Attributes:
        features: ``[items, size]``.
        layers: Each ``[rows, tokens, width]``, with the last layer last.
        earlier_layers: As in `Classifier`.
    """

    features: Tensor
    layers: list[Tensor]
    earlier_layers: float

    @cached_property
    def tokens(self) -> Tensor:
        """``[rows, tokens, width]``: a unit vector for each token."""
        return nn.functional.normalize(mixed(self.layers, self.earlier_layers), dim=-1)

    def summands(self, mask: Tensor) -> Tensor:
        """``[rows, tokens, width]``, whose mean over a row's tokens is its features before they get unit length."""
        *earlier, last = (
            one.float() / pool(one.float(), mask, "mean").norm(dim=1)[:, None, None] for one in self.layers
        )
        return last + self.earlier_layers * sum(earlier) / max(len(earlier), 1)


def mixed(layers: list[Tensor], earlier_layers: float) -> Tensor:
    """The last layer's vectors plus so much of the mean of the others', each of unit length."""
    earlier = sum(nn.functional.normalize(states.float(), dim=-1) for states in layers[:-1])
    return nn.functional.normalize(layers[-1].float(), dim=-1) + earlier_layers * earlier / max(len(layers) - 1, 1)


class Classifier(nn.Module):
    """An encoder, a read-out that never sees padding, and a linear head.

    A method may put layers between the read-out and the head, as ``neck``. Both run in float32, since half-precision
    logits have so few digits that classes and items would tie.

    Args:
        encoder: Maps ``input_ids`` and ``attention_mask`` to ``[rows, tokens, width]``.
        width: The size of the encoder's states.
        readout: "mean" or "max" over a sentence's tokens, or "ends": a word's first and last token side by side.
            An encoder's own pooling takes its place. A long text has the mean of its windows.
        num_classes: The number of logits.
        dropout: The share of features dropped before the head.
        usual_logit: What is added to the head's bias at the start.

    Attributes:
        earlier_layers: If it is set, features have unit length. This much of the mean of a transformer's earlier layers
            is added to its last, each read out and of unit length, unless it has a pooling of its own.
    """

    earlier_layers: float | None = None

    def __init__(
        self,
        encoder: nn.Module,
        width: int,
        readout: Readout,
        num_classes: int,
        dropout: float,
        usual_logit: float = 0.0,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.readout = readout
        self.num_features = 2 * width if readout == "ends" else width
        self.dropout = nn.Dropout(dropout)
        self.neck: nn.Module = nn.Identity()
        self.head = nn.Linear(self.num_features, num_classes)
        self.head.bias.data += usual_logit

    def features(self, batch: Items) -> Tensor:
        """``[items, num_features]``: the read-out."""
        return self.read(batch).features

    def read(self, batch: Items) -> Reading:
        """The read-out, and the states that it came from."""
        ids = batch["input_ids"]
        mask = batch["attention_mask"]
        types = batch.get("token_type_ids")
        if not isinstance(self.encoder, TransformerEncoder):
            states = self.encoder(ids, mask)
            return Reading(self._read_out(states, mask, batch), [states], 0.0)
        has_windows = self.readout != "ends" and self.training and len(ids) > len(batch.row)
        if has_windows and torch.is_grad_enabled() and ids.numel() > MOST_TOKENS:
            features, layers = self._read_in_parts(ids, mask, types, batch)
        else:
            features, layers = self._read_rows(ids, mask, types, batch)
        if self.readout != "ends":
            features = over_windows(features, batch.row, mask)
        if self.earlier_layers is not None:
            features = nn.functional.normalize(features.float())
        return Reading(features, layers, self.earlier_layers or 0.0)

    def _read_rows(self, ids: Tensor, mask: Tensor, types: Tensor | None, batch: Items) -> tuple[Tensor, list[Tensor]]:
        """The features of each row, or of each word, and the layers' states."""
        assert isinstance(self.encoder, TransformerEncoder)
        layers = self.encoder.layers(ids, mask, types) if self.earlier_layers else [self.encoder(ids, mask, types)]
        if self.encoder.pooling is not None:
            return self.encoder.pooling(layers[-1], mask), layers
        if not self.earlier_layers:
            return self._read_out(layers[-1], mask, batch), layers
        return mixed([self._read_out(states, mask, batch) for states in layers], self.earlier_layers), layers

    def _read_in_parts(
        self, ids: Tensor, mask: Tensor, types: Tensor | None, batch: Items
    ) -> tuple[Tensor, list[Tensor]]:
        """Long texts would fill the memory, so the backward pass computes each part's activations again."""

        def read(rows: slice) -> tuple[Tensor, Tensor]:
            features, layers = self._read_rows(ids[rows], mask[rows], None if types is None else types[rows], batch)
            return features, mixed(layers, self.earlier_layers or 0.0)

        step = max(MOST_TOKENS // ids.shape[1], 1)
        parts = [checkpoint(read, slice(at, at + step), use_reentrant=False) for at in range(0, len(ids), step)]
        features, states = map(torch.cat, zip(*parts, strict=True))
        return features, [states]

    def _read_out(self, states: Tensor, mask: Tensor, batch: Items) -> Tensor:
        if self.readout == "ends":
            return torch.cat([states[batch.row, batch.first_piece], states[batch.row, batch.last_piece]], dim=-1)
        return pool(states, mask, self.readout)

    def logits_and_last_features(self, batch: Items) -> tuple[Tensor, Tensor]:
        """``[items, classes]``, and what the head read to give them."""
        return self.classify(self.features(batch))

    def classify(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """`logits_and_last_features`, from the read-out."""
        features = self.dropout(features)
        with torch.autocast(features.device.type, enabled=False):
            features = self.neck(features.float())
            return self.head(features), features

    def forward(self, batch: Items) -> Tensor:
        """``[items, classes]``."""
        return self.logits_and_last_features(batch)[0]
