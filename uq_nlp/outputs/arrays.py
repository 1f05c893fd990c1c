"""Conventions for arrays and tensors. It imports no PyTorch."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from uq_nlp.tasks.task import IGNORE_INDEX as IGNORE_INDEX

if TYPE_CHECKING:
    from torch import Tensor
SUM_TOLERANCE = 0.02
"""How far a row of probabilities may sum from 1, as it does once they are rounded."""
CHUNK_VALUES = 2**20
Aggregation = Literal["mean", "max"]


def row_chunks(table: Any, *columns: Any) -> Iterator[list[Any]]:
    """Parts of an array or tensor ``[items, ...]`` and of others as long, for work that copies its input many times."""
    rows = max(CHUNK_VALUES // max(math.prod(table.shape[1:]), 1), 1)
    for start in range(0, max(len(table), 1), rows):
        yield [values[start : start + rows] for values in (table, *columns)]


def per_sentence(values: np.ndarray, sentence: np.ndarray, aggregation: Aggregation = "mean") -> np.ndarray:
    """Reduce ``[items]`` to one value for each sentence that occurs, in rising order of ``sentence``.

    >>> per_sentence(np.array([1.0, 3.0, 5.0]), np.array([4, 4, 7])).tolist()
    [2.0, 5.0]
    """
    if len(sentence) and (sentence == sentence[0]).all():  # As in a single request, where sorting costs the most.
        index = np.zeros(len(sentence), int)
        counts = np.array([len(sentence)])
    else:
        _, index, counts = np.unique(sentence, return_inverse=True, return_counts=True)
    if aggregation == "mean":
        return np.bincount(index, values) / counts
    largest = np.full(len(counts), -np.inf)
    np.maximum.at(largest, index, values)
    return largest


def is_labelled(target: Any) -> Any:
    """``[items]``, from an array or tensor of targets. An item's target is a label's id, or 0 or 1 for each label."""
    return (target if target.ndim == 1 else target[:, 0]) != IGNORE_INDEX


def to_float64(values: "Tensor") -> "Tensor":
    """Convert to float64, moving to the CPU from Apple's GPUs, which lack it."""
    return (values.cpu() if values.is_mps else values).double()


def likeliest(probs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest labels' ids and probabilities ``[items, count]``. Of tied ones, the lower id comes first."""
    left = probs.copy()
    items = np.arange(len(probs))
    ids = np.empty((len(probs), min(count, probs.shape[1])), int)
    for rank in range(ids.shape[1]):
        ids[:, rank] = left.argmax(-1)
        left[items, ids[:, rank]] = -1
    return ids, probs[items[:, None], ids]
