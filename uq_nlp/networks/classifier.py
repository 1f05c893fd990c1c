"""From an encoder's states, one for each token, to logits, one row for each item."""

from typing import Literal, Protocol

import torch
from torch import Tensor, nn

from uq_nlp.networks.pooling import pool
from uq_nlp.networks.transformer import TransformerEncoder

Readout = Literal["mean", "max", "ends"]


class Items(Protocol):
    """What a network reads of a `uq_nlp.data.Batch`."""

    row: Tensor
    first_piece: Tensor
    last_piece: Tensor

    def __getitem__(self, key: str) -> Tensor: ...

    def get(self, key: str) -> Tensor | None: ...


class Classifier(nn.Module):
    """An encoder, a read-out that never sees padding, and a linear head.

    A method may put layers between the read-out and the head, as ``neck``. Both run in float32, since half-precision
    logits have so few digits that classes and items would tie.

    Args:
        encoder: Maps ``input_ids`` and ``attention_mask`` to ``[rows, tokens, width]``.
        width: The size of the encoder's states.
        readout: "mean" or "max" over a sentence's tokens, or "ends": a word's first and last token side by side.
            An encoder's own pooling takes its place.
        num_classes: The number of logits.
        dropout: The share of features dropped before the head.

    Attributes:
        earlier_layers: If it is set, features have unit length. This much of the mean of a transformer's earlier layers
            is added to its last, each read out and of unit length, unless it has a pooling of its own.
    """

    earlier_layers: float | None = None

    def __init__(self, encoder: nn.Module, width: int, readout: Readout, num_classes: int, dropout: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.readout = readout
        self.num_features = 2 * width if readout == "ends" else width
        self.dropout = nn.Dropout(dropout)
        self.neck: nn.Module = nn.Identity()
        self.head = nn.Linear(self.num_features, num_classes)

    def features(self, batch: Items) -> Tensor:
        """``[items, num_features]``: the read-out."""
        inputs = batch["input_ids"], batch["attention_mask"]
        if not isinstance(self.encoder, TransformerEncoder):
            return self._read_out(self.encoder(*inputs), batch)
        types = batch.get("token_type_ids")
        pooling = self.encoder.pooling
        if self.earlier_layers and pooling is None:
            layers = self.encoder.layers(*inputs, types)
            *earlier, last = (nn.functional.normalize(self._read_out(one, batch).float()) for one in layers)
            features = last + self.earlier_layers * sum(earlier) / max(len(earlier), 1)
        else:
            states = self.encoder(*inputs, types)
            features = self._read_out(states, batch) if pooling is None else pooling(states, inputs[1])
        return features if self.earlier_layers is None else nn.functional.normalize(features.float())

    def _read_out(self, states: Tensor, batch: Items) -> Tensor:
        if self.readout == "ends":
            return torch.cat([states[batch.row, batch.first_piece], states[batch.row, batch.last_piece]], dim=-1)
        return pool(states, batch["attention_mask"], self.readout)

    def logits_and_last_features(self, batch: Items) -> tuple[Tensor, Tensor]:
        """``[items, classes]``, and what the head read to give them."""
        features = self.dropout(self.features(batch))
        with torch.autocast(features.device.type, enabled=False):
            features = self.neck(features.float())
            return self.head(features), features

    def forward(self, batch: Items) -> Tensor:
        """``[items, classes]``."""
        return self.logits_and_last_features(batch)[0]
