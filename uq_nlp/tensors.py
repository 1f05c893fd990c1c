"""Conventions for tensors that data, scores and metrics share."""

from torch import Tensor

IGNORE_INDEX = -100
"""The label id of a position that has no label, as in PyTorch and Hugging Face."""


def to_float64(values: Tensor) -> Tensor:
    """Convert to float64, moving to the CPU from Apple's GPUs, which lack it."""
    return (values.cpu() if values.is_mps else values).double()
