"""A method with all its scores as an ONNX graph, in float32 or with its encoder's matrices in int8."""

import io
import logging
import re
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from uq_nlp.data import Batch
from uq_nlp.data.character_ngrams import padded_ngrams
from uq_nlp.data.encoding import TokenRow
from uq_nlp.data.evidence import EFFECTS
from uq_nlp.data.padding import ITEM_ATTRIBUTES, padded
from uq_nlp.errors import InputError, first_line, require
from uq_nlp.methods import Method
from uq_nlp.methods.few_labels import FewLabelTransformer
from uq_nlp.serving.checkpoints import MethodNetwork, scored

OPSET = 18
MOST_BYTES = 2 * 10**9
"""ONNX's limit for one file."""
IN_A_LAYER = re.compile(r"\.[0-9]+/")
"""A node's name holds its modules' names, and those of a stack of layers are numbered."""


class _Scoring(nn.Module):
    """`scored`, between plain tensors."""

    def __init__(self, method: Method, names: Sequence[str]) -> None:
        super().__init__()
        self.method = method
        self.names = names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        tensors = dict(zip(self.names, inputs, strict=True))
        batch = Batch({name: values for name, values in tensors.items() if name not in ITEM_ATTRIBUTES})
        vars(batch).update({name: tensors[name] for name in ITEM_ATTRIBUTES})
        return tuple(scored(self.method, batch, with_effects=True).values())


def to_onnx(network: MethodNetwork, rows: Sequence[TokenRow]) -> bytes:
    """Trace the network on some rows of unequal lengths."""
    method = network.method
    name = type(network.method).__name__
    assert method.schema is not None
    size = sum(weight.numel() * weight.element_size() for weight in method.parameters())
    require(size < MOST_BYTES, f"This {name} has {size / 1e9:.1f} GB of weights, and an ONNX file holds 2.")
    outputs = list(network(rows, with_effects=True))  # It also makes what the method keeps from one batch to the next.
    inputs = padded(rows, method.schema.tokenizer.pad_id)
    axes = {key: {0: "items"} if key in ITEM_ATTRIBUTES else {0: "rows", 1: "tokens"} for key in inputs}
    axes |= {key: {0: "items"} for key in outputs}
    if EFFECTS + "tokens" in outputs:
        axes[EFFECTS + "tokens"] = axes["input_ids"]
    if isinstance(method, FewLabelTransformer) and method.text_head.reads_ngrams:
        ngrams = padded_ngrams([row.segments for row in rows])
        inputs |= ngrams
        axes |= {key: {0: "items", 1: "ngrams"} for key in (*ngrams, EFFECTS + "ngrams")}
    file = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"), network.seeded(), torch.no_grad():
            torch.onnx.export(
                _Scoring(method, list(inputs)).eval(),
                tuple(map(torch.from_numpy, inputs.values())),
                file,  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=outputs,
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
    except Exception as error:  # Each operator and architecture fails in its own way.
        raise InputError(f"This {name} cannot be written as ONNX: {first_line(error)[:200]}.") from error
    return file.getvalue()


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[dict[str, np.ndarray]]) -> None:
        self.batches = iter(batches)

    def get_next(self) -> Any:
        return next(self.batches, None)


def to_int8(model: bytes, batches: Iterable[dict[str, np.ndarray]]) -> bytes:
    """Quantise the encoder's matrices, and their inputs by the ranges that they have in the batches.

    Those ranges are then fixed, so a row's output does not depend on the other rows. Heads and scores stay as they are.
    """
    graph = onnx.load_from_string(model)
    weights = {one.name for one in graph.graph.initializer if one.data_type == onnx.TensorProto.FLOAT}
    products = (node.name for node in graph.graph.node if node.op_type == "MatMul" and node.input[1] in weights)
    nodes = [name for name in products if IN_A_LAYER.search(name)]
    require(nodes, "Only a transformer's matrices can be quantised. Export this model without --quantize.")
    logging.disable(logging.WARNING)  # It advises steps that are for convolutions.
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantization.quantize_static(
                graph,
                path := Path(folder, "int8.onnx"),
                _Reader(batches),
                op_types_to_quantize=["MatMul"],
                nodes_to_quantize=nodes,
                per_channel=True,
                reduce_range=True,  # With all 8 bits, sums overflow on processors without VNNI, and only on those.
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
            )
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
