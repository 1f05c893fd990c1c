"""An LSTM whose dropout masks hold for all time steps, in training and in evaluation."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from uq_nlp.networks.lstm import LSTMEncoder, plain_lstm
from uq_nlp.networks.noise import noise_device


class FixedDropout(nn.Module):
    """Drops the same features at every step of ``[rows, tokens, width]``.

    In training each row has its own mask, for a steadier gradient. In evaluation they share one, so that a pass is one
    draw of a network, whatever the batch.
    """

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, states: Tensor) -> Tensor:
        ones = torch.ones(len(states) if self.training else 1, 1, states.shape[-1], device=noise_device(self, states))
        return states * nn.functional.dropout(ones, self.share).to(states)


class RecurrentDropoutLSTM(nn.Module):
    """Masks the recurrent state by masking the columns of the recurrent weights, which keeps the fused kernel."""

    def __init__(self, input_size: int, hidden_size: int, share: float) -> None:
        super().__init__()
        self.lstm = plain_lstm(input_size, hidden_size)
        self.share = share

    def forward(self, inputs: Tensor) -> Any:
        weight = self.lstm.get_parameter("weight_hh_l0")
        mask = nn.functional.dropout(weight.new_ones(weight.shape[1], device=noise_device(self, weight)), self.share)
        return functional_call(self.lstm, {"weight_hh_l0": weight * mask.to(weight.device)}, inputs)


class VariationalLSTMEncoder(LSTMEncoder):
    """Each pass draws masks on token types, layer inputs, recurrent states and outputs."""

    def __init__(self, *, dropout: float, recurrent_dropout: float, **sizes: Any) -> None:
        super().__init__(dropout=0, direction=partial(RecurrentDropoutLSTM, share=recurrent_dropout), **sizes)
        self.dropout = FixedDropout(dropout)

    def drop_pieces(self, input_ids: Tensor) -> Tensor:
        """Replace some types of token, wherever they occur, by the unknown one."""
        dropped = torch.rand(self.embedding.num_embeddings, device=noise_device(self, input_ids)) < self.piece_dropout
        return input_ids.masked_fill(dropped.to(input_ids.device)[input_ids], self.unk_id)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.dropout(super().forward(input_ids, attention_mask))
