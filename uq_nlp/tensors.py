"""Conventions for tensors that data, scores and metrics share."""

from collections.abc import Iterator

from torch import Tensor

IGNORE_INDEX = -100
"""The label id of a position that has no label, as in PyTorch and Hugging Face."""
CHUNK_VALUES = 2**20


def to_float64(values: Tensor) -> Tensor:
    """Convert to float64, moving to the CPU from Apple's GPUs, which lack it."""
    return (values.cpu() if values.is_mps else values).double()


def row_chunks(table: Tensor, *columns: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Parts of ``[items, classes]`` and of ``[items]`` tensors, for work that makes several copies of its input."""
    rows = max(CHUNK_VALUES // max(table.shape[-1], 1), 1)
    return zip(*(tensor.split(rows) for tensor in (table, *columns)), strict=True)
