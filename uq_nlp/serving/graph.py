"""A method with all its scores as an ONNX graph, in float32 or with its encoder's matrices in int8."""

import ast
import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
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
from uq_nlp.data.padding import ITEM_ATTRIBUTES, padded
from uq_nlp.errors import InputError, first_line, require
from uq_nlp.methods import Method
from uq_nlp.methods.few_labels import FewLabelTransformer
from uq_nlp.serving.checkpoints import MethodNetwork, scored

OPSET = 18
MOST_BYTES = 18 * 10**8
"""An ONNX file holds 2 GB. Weights of more than this lie in a file beside it."""
LAYER = re.compile(r"(?:^|\.)model\..*\.[0-9]+(?:\.|$)")
"""The name of a module in a Hugging Face model's numbered stack of layers."""
IN_A_LAYER = "in a layer"


class _Scoring(nn.Module):
    """`scored`, between plain tensors."""

    def __init__(self, method: Method, names: Sequence[str]) -> None:
        super().__init__()
        self.method = method
        self.names = names
        self.training = False  # eval() would make the method forget what it keeps for evaluation.

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        tensors = dict(zip(self.names, inputs, strict=True))
        batch = Batch({name: values for name, values in tensors.items() if name not in ITEM_ATTRIBUTES})
        vars(batch).update({name: tensors[name] for name in ITEM_ATTRIBUTES})
        return tuple(scored(self.method, batch, with_effects=True).values())


def to_onnx(network: MethodNetwork, rows: Sequence[TokenRow], path: Path) -> None:
    """Write the network's graph, as it runs on some rows of unequal lengths."""
    method = network.method
    assert method.schema is not None
    outputs = list(network(rows, with_effects=True))  # It also makes what the method keeps from one batch to the next.
    inputs = padded(rows, method.schema.tokenizer.pad_id)
    if isinstance(method, FewLabelTransformer) and method.text_head.reads_ngrams:
        inputs |= padded_ngrams([row.segments for row in rows])
    axes = tuple(dict.fromkeys(range(values.ndim), torch.export.Dim.DYNAMIC) for values in inputs.values())
    try:
        with warnings.catch_warnings(action="ignore"), _quiet_logs(), network.seeded(), torch.no_grad():
            program = torch.onnx.export(
                _Scoring(method, list(inputs)),
                tuple(map(torch.from_numpy, inputs.values())),
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=(axes,),
                opset_version=OPSET,
                verbose=False,
            )
    except Exception as error:  # Each operator and architecture fails in its own way.
        cause = first_line(error.__cause__ or error)[:200]
        if "static shape" in str(error):
            cause = "its code fixes the size of a batch, as len() of a tensor does. Use .shape[0]"
        raise InputError(f"This {type(method).__name__} cannot be written as ONNX: {cause}.") from error
    assert program is not None
    for node in program.model.graph.all_nodes():  # The exporter notes each one's source, with this machine's paths.
        scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))
        node.metadata_props.clear()
        node.doc_string = IN_A_LAYER if any(map(LAYER.search, scopes)) else None
    size = sum(weight.nbytes for weight in method.state_dict().values())
    program.save(path, external_data=size > MOST_BYTES)


@contextmanager
def _quiet_logs() -> Iterator[None]:
    """The exporter names packages that it does not need, and the quantiser advises steps that are for convolutions."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[dict[str, np.ndarray]]) -> None:
        self.batches = iter(batches)

    def get_next(self) -> Any:
        return next(self.batches, None)


def to_int8(source: Path, path: Path, batches: Iterable[dict[str, np.ndarray]]) -> None:
    """Quantise the encoder's matrices, and their inputs by the ranges that they have in the batches.

    Those ranges are then fixed, so a row's output does not depend on the other rows. Heads and scores stay as they are.
    """
    graph = onnx.load(source, load_external_data=False).graph
    weights = {one.name for one in graph.initializer if one.data_type == onnx.TensorProto.FLOAT}
    products = (node for node in graph.node if node.op_type == "MatMul" and node.input[1] in weights)
    nodes = [node.name for node in products if node.doc_string == IN_A_LAYER]
    require(nodes, "Only a transformer's matrices can be quantised. Export this model without --quantize.")
    with _quiet_logs():
        quantization.quantize_static(
            source,
            path,
            _Reader(batches),
            op_types_to_quantize=["MatMul"],
            nodes_to_quantize=nodes,
            per_channel=True,
            reduce_range=True,  # With all 8 bits, sums overflow on processors without VNNI, and only on those.
            activation_type=quantization.QuantType.QUInt8,
            use_external_data_format=any(map(onnx.external_data_helper.uses_external_data, graph.initializer)),
            extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
        )
