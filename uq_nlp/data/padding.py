"""Which rows share a batch, and their padded arrays. It needs no PyTorch."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from uq_nlp.data.encoding import TokenRow

# Evaluation fills a batch of short rows up to the tokens of batch_size rows of this length.
BUDGET_LENGTH = 64
# A batch of long texts ends at the tokens of batch_size rows of this length.
LONGEST_BUDGET = 512
ITEM_ATTRIBUTES = ("row", "sentence", "position", "first_piece", "last_piece", "target")


def with_windows(rows: Sequence[TokenRow]) -> list[TokenRow]:
    """The rows of a batch: each of these, followed by its later windows."""
    return [window for row in rows for window in (row, *row.later_windows)]


def padded(rows: Sequence[TokenRow], pad_id: int) -> dict[str, np.ndarray]:
    """The model's inputs ``[rows, tokens]``, padded on the right, and the `ITEM_ATTRIBUTES` of a `Batch`."""
    rows = with_windows(rows)
    lengths = [len(row.input_ids) for row in rows]
    mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
    arrays = {"input_ids": np.full(mask.shape, pad_id, np.int64), "attention_mask": mask.astype(np.int64)}
    arrays["input_ids"][mask] = [*chain.from_iterable(row.input_ids for row in rows)]
    if rows[0].type_ids is not None:
        arrays["token_type_ids"] = np.zeros(mask.shape, np.int64)
        arrays["token_type_ids"][mask] = [kind for row in rows for kind in row.type_ids or []]
    items = [(index, row.sentence, *item) for index, row in enumerate(rows) for item in row.items]
    columns = (np.array(values, np.int64) for values in zip(*items, strict=True))
    return arrays | dict(zip(ITEM_ATTRIBUTES, columns, strict=True))


def budget_batches(lengths: Sequence[int], batch_size: int) -> list[list[int]]:
    """Row indices from the longest rows down: ``batch_size`` at a time, or more if short and fewer if long.

    >>> budget_batches([20, 100, 20, 10, 90, 20, 20], batch_size=1)
    [[1], [4], [0, 2, 5], [6], [3]]
    """
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    batches = []
    start = 0
    while start < len(order):
        longest = lengths[order[start]]
        count = max(batch_size, batch_size * BUDGET_LENGTH // longest)
        count = min(count, max(batch_size * LONGEST_BUDGET // longest, 1))
        end = min(start + count, len(order))
        # A large batch must not buy its size with padding.
        while end > start + batch_size and lengths[order[end - 1]] < 0.9 * longest - 1:
            end -= 1
        batches.append(order[start:end])
        start = end
    return batches
