"""Conventions for tensors that scores, metrics and networks share."""

from torch import Tensor


def to_float64(values: Tensor) -> Tensor:
    """Convert to float64, moving to the CPU from Apple's GPUs, which lack it."""
    return (values.cpu() if values.is_mps else values).double()
