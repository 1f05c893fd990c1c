"""The LSTM baseline (Hochreiter and Schmidhuber 1997), trained from scratch."""

from typing import Any

from torch import nn

from uq_nlp.data import Schema
from uq_nlp.errors import require
from uq_nlp.methods.base import Method
from uq_nlp.networks import Classifier, LSTMEncoder


class LSTM(Method):
    """An LSTM with a linear head. It reads a sentence by max pooling, and a word at its first and last token.

    Args:
        embedding_size: The size of a token's embedding.
        hidden_size: The size of each direction's state.
        num_layers: The number of LSTM layers.
        bidirectional: Read the text backwards too.
        dropout: The share of inputs dropped before each layer and before the head.
        piece_dropout: The share of training tokens replaced by the unknown token.
        learning_rate: AdamW's highest learning rate.
    """

    def __init__(
        self,
        *,
        embedding_size: int = 128,
        hidden_size: int = 256,
        num_layers: int = 1,
        bidirectional: bool = True,
        dropout: float = 0.4,
        piece_dropout: float = 0.1,
        learning_rate: float = 5e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        for name in ("embedding_size", "hidden_size", "num_layers"):
            require(self.hparams[name] >= 1, f"{name} must be at least 1, not {self.hparams[name]}.")
        for name in ("dropout", "piece_dropout"):
            require(0 <= self.hparams[name] < 1, f"{name} must be at least 0 and below 1, not {self.hparams[name]}.")
        self.embedding_size = embedding_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bidirectional = bidirectional
        self.dropout = dropout
        self.piece_dropout = piece_dropout

    def build_encoder(self, **sizes: Any) -> LSTMEncoder:
        """The encoder, given the arguments of `LSTMEncoder`."""
        return LSTMEncoder(**sizes)

    def build_network(self, schema: Schema) -> nn.Module:
        encoder = self.build_encoder(
            vocab_size=schema.tokenizer.vocab_size,
            unk_id=schema.tokenizer.unk_id,
            embedding_size=self.embedding_size,
            hidden_size=self.hidden_size,
            num_layers=self.num_layers,
            bidirectional=self.bidirectional,
            dropout=self.dropout,
            piece_dropout=self.piece_dropout,
        )
        task = schema.task
        count = len(schema.labels)
        return Classifier(encoder, encoder.width, task.readout("max"), count, self.dropout, task.usual_logit(count))
