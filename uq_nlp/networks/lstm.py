"""An LSTM over token ids."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch
from torch import Tensor, nn

EMBEDDING_STD = 0.1

Direction = Callable[[int, int], nn.Module]
"""From an input size and a hidden size, makes a module that is called as a batch-first `nn.LSTM` is."""
plain_lstm = partial(nn.LSTM, batch_first=True)


class LSTMEncoder(nn.Module):
    """Embeddings and LSTM layers whose states for a row depend neither on its padding nor on other rows.

    Each direction is its own `nn.LSTM`, and the backward one reads each row reversed within its own length. Padding
    so always comes last, without the packed sequences that keep PyTorch off its fused CPU kernel.
    """

    def __init__(
        self,
        vocab_size: int,
        unk_id: int,
        embedding_size: int,
        hidden_size: int,
        num_layers: int,
        bidirectional: bool,
        dropout: float,
        piece_dropout: float,
        direction: Direction = plain_lstm,
    ) -> None:
        super().__init__()
        self.unk_id = unk_id
        self.piece_dropout = piece_dropout
        directions = 2 if bidirectional else 1
        self.width = directions * hidden_size
        self.embedding = nn.Embedding(vocab_size, embedding_size)
        nn.init.normal_(self.embedding.weight, std=EMBEDDING_STD)
        self.dropout: nn.Module = nn.Dropout(dropout)
        self.layers = nn.ModuleList(
            nn.ModuleList(direction(size, hidden_size) for _ in range(directions))
            for size in [embedding_size] + [self.width] * (num_layers - 1)
        )

    def drop_pieces(self, input_ids: Tensor) -> Tensor:
        """In training, replace some tokens by the unknown one."""
        if not (self.training and self.piece_dropout):
            return input_ids
        dropped = torch.rand(input_ids.shape, device=input_ids.device) < self.piece_dropout
        return input_ids.masked_fill(dropped, self.unk_id)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """From two ``[rows, tokens]`` tensors, padded on the right, to ``[rows, tokens, width]``."""
        states = self.embedding(self.drop_pieces(input_ids))
        for layer in self.layers:
            inputs = self.dropout(states)
            if inputs.is_cpu and torch.is_autocast_enabled("cpu"):
                # Given float32, nn.LSTM picks its kernel before autocast acts, and crashes if that lacks bfloat16.
                inputs = inputs.to(torch.get_autocast_dtype("cpu"))
            forward, *backward = layer.children()
            with without_hidden_float16(inputs.device):
                outputs = [_states(forward, inputs)]
                outputs += [
                    reverse(_states(lstm, reverse(inputs, attention_mask)), attention_mask) for lstm in backward
                ]
            states = torch.cat(outputs, dim=-1)
        return states


def _states(lstm: nn.Module, inputs: Tensor) -> Tensor:
    """PyTorch's exporter can fix an LSTM to the length that it traces, so ONNX's own operator is named."""
    if not (torch.compiler.is_exporting() and type(lstm) is nn.LSTM):
        return lstm(inputs)[0]

    def in_onnx_order(name: str) -> Tensor:
        in_gate, forget_gate, cell, out_gate = getattr(lstm, f"{name}_l0").chunk(4)
        return torch.cat([in_gate, out_gate, forget_gate, cell])[None]

    biases = torch.cat([in_onnx_order("bias_ih"), in_onnx_order("bias_hh")], 1)
    operands = [inputs.transpose(0, 1), in_onnx_order("weight_ih"), in_onnx_order("weight_hh"), biases]
    shape = [inputs.shape[1], 1, inputs.shape[0], lstm.hidden_size]
    states = torch.onnx.ops.symbolic(
        "LSTM", operands, {"hidden_size": lstm.hidden_size}, dtype=inputs.dtype, shape=shape
    )
    return states[:, 0].transpose(0, 1)


def without_hidden_float16(device: torch.device) -> AbstractContextManager[object]:
    """Asked for bfloat16, autocast can run cuDNN's LSTM in float16, where unscaled gradients underflow."""
    if (
        device.type == "cuda"
        and torch.is_autocast_enabled("cuda")
        and torch.get_autocast_dtype("cuda") == torch.bfloat16
    ):
        return torch.autocast("cuda", enabled=False)
    return nullcontext()


def reverse(states: Tensor, attention_mask: Tensor) -> Tensor:
    """Reverse each row of ``[rows, tokens, width]`` within its own length, so that its padding stays last."""
    rows, pieces = attention_mask.shape
    mirrored = attention_mask.sum(1, keepdim=True) - 1 - torch.arange(pieces, device=states.device)
    mirrored = mirrored.where(mirrored >= 0, mirrored + pieces)
    index = mirrored + pieces * torch.arange(rows, device=states.device)[:, None]
    return states.flatten(0, 1).index_select(0, index.flatten()).view(states.shape)
