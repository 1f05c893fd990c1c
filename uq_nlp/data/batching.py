"""Batches of rows of similar length, padded only to their longest."""

import copy
import math
from collections import UserDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import BatchSampler, DistributedSampler

from uq_nlp.data.encoding import EncodedSplit, Encoding, TokenRow
from uq_nlp.data.padding import ITEM_ATTRIBUTES, budget_batches, padded, with_windows
from uq_nlp.errors import require
from uq_nlp.tasks import Task

# Training sorts this many batches' rows at a time: few enough to vary the batches, enough to need little padding.
POOL_BATCHES = 100


class Batch(UserDict[str, Tensor]):
    """A mapping with Hugging Face's keys alone, so that ``model(**batch)`` works, and attributes that place the items.

    The keys are ``input_ids`` and ``attention_mask``, both ``[rows, tokens]``, and ``labels``: ``[rows]`` in
    classification, and in tagging ``[rows, tokens]`` with a word's label on its first token and -100 elsewhere. With
    several labels a text it is ``[rows, labels]``, of 0.0 and 1.0.
    ``token_type_ids`` is there if the tokenizer gives any but 0, as BERT's does for a pair of texts.
    Where a transformer method reads a long classified text, the text has several rows in succession, and one label.

    Attributes:
        sentence: ``[items]``, the index in its split of each item's sentence.
        position: ``[items]``, each word's index in its sentence; 0 in classification.
        row: ``[items]``, each item's row in this batch, or the first of its rows.
        first_piece: ``[items]``, where in that row the item begins.
        last_piece: ``[items]``, where in that row its last token is.
        target: ``[items]``, label ids; -100 for no label, or for one outside the label set. With several labels a
            text it is ``[items, labels]`` of 0 and 1, and -100 throughout an unlabelled item.
        weight: ``[items]``, if the split has near copies, which share the weight of one row. Otherwise None.
        segments: For each row, its whole sentence's texts or words.
        texts: The same without the later windows of a classified text, and so one for each of its items.
        task: The data's.
    """

    sentence: Tensor
    position: Tensor
    row: Tensor
    first_piece: Tensor
    last_piece: Tensor
    target: Tensor
    weight: Tensor | None = None
    segments: list[Sequence[str]]
    texts: list[Sequence[str]]
    task: Task = Task.CLASSIFICATION

    def to(self, *args: Any, **kwargs: Any) -> "Batch":
        """Move every tensor, attributes included, as `Tensor.to` does. Lightning calls this."""
        return self._map(lambda tensor: tensor.to(*args, **kwargs))

    def _map(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        mapped = copy.copy(self)
        for store in (mapped.data, vars(mapped)):
            store.update({name: function(value) for name, value in store.items() if isinstance(value, Tensor)})
        return mapped


def collate(rows: Sequence[TokenRow], pad_id: int, task: Task) -> Batch:
    """Pad rows on the right and join them in a batch."""
    given = padded(rows, pad_id)
    given["labels"] = task.batch_labels(given)
    arrays = {name: torch.from_numpy(values) for name, values in given.items()}
    batch = Batch({name: values for name, values in arrays.items() if name not in ITEM_ATTRIBUTES})
    vars(batch).update({name: arrays[name] for name in ITEM_ATTRIBUTES})
    batch.task = task
    batch.segments = [row.segments for row in with_windows(rows)]
    batch.texts = [row.segments for row in rows]
    if rows[0].weight is not None:
        batch.weight = torch.tensor([row.weight for row in rows for _ in row.items])
    return batch


def batches_of(split: Encoding, batch_size: int, chosen: Sequence[int] | None = None) -> Iterator[Batch]:
    """All of a split's rows, or the chosen ones, as evaluation batches them."""
    rows = split.rows if chosen is None else [split.rows[index] for index in chosen]
    for indices in budget_batches([row.length for row in rows], batch_size):
        yield collate([rows[index] for index in indices], split.schema.tokenizer.pad_id, split.schema.task)


def joined(first: Batch, second: Batch, pad_id: int) -> Batch:
    """Two batches of classified texts as one. The second has no copies."""
    width = max(batch["input_ids"].shape[1] for batch in (first, second))

    def widened(batch: Batch, key: str) -> Tensor:
        values = batch[key]
        fill = pad_id if key == "input_ids" else 0
        return values if key == "labels" else torch.nn.functional.pad(values, (0, width - values.shape[1]), value=fill)

    whole = Batch({key: torch.cat([widened(first, key), widened(second, key)]) for key in first})
    for name in ITEM_ATTRIBUTES:
        setattr(whole, name, torch.cat([getattr(first, name), getattr(second, name)]))
    if first.weight is not None:
        whole.weight = torch.nn.functional.pad(first.weight, (0, len(second.target)), value=1.0)
    whole.task = first.task
    whole.segments = first.segments + second.segments
    whole.texts = first.texts + second.texts
    whole.row[len(first.row) :] += len(first["input_ids"])
    return whole


def splits_of(loaders: Any) -> list[EncodedSplit]:
    """The splits behind one loader, or behind a list or mapping of them."""
    if isinstance(loaders, Mapping):
        loaders = list(loaders.values())
    splits = [getattr(one, "dataset", None) for one in (loaders if isinstance(loaders, list | tuple) else [loaders])]
    encoded = [split for split in splits if isinstance(split, EncodedSplit)]
    require(len(encoded) == len(splits), "The loaders must come from a DataModule of uq_nlp.data.")
    return encoded


class LengthGroupedBatchSampler(BatchSampler):
    """Groups what a sampler yields into batches of similar length.

    Under DDP, Lightning rebuilds this around its distributed sampler. Every rank then gets as many rows, and so as
    many batches.

    Args:
        sampler: Yields row indices.
        batch_size: The number of rows in each batch but one.
        drop_last: Must be false: no row is ever left out. Lightning expects the argument.
        lengths: The number of tokens in each row of the data set.
        shuffle: Sort within pools and mix the batches, for training. Otherwise go from the longest rows down.
        pool_batches: The number of batches in a pool.
    """

    def __init__(
        self,
        sampler: Iterable[int],
        batch_size: int,
        drop_last: bool,
        lengths: Sequence[int],
        shuffle: bool,
        pool_batches: int = POOL_BATCHES,
    ) -> None:
        if drop_last:
            raise ValueError("LengthGroupedBatchSampler drops no rows.")
        super().__init__(sampler, batch_size, drop_last)
        self.lengths = lengths
        self.shuffle = shuffle
        self.pool_batches = pool_batches

    def __iter__(self) -> Iterator[list[int]]:
        order = list(self.sampler)
        pool_size = self.pool_batches * self.batch_size if self.shuffle else max(len(order), 1)
        batches = []
        for start in range(0, len(order), pool_size):
            pool = sorted(order[start : start + pool_size], key=self.lengths.__getitem__, reverse=True)
            batches += [pool[at : at + self.batch_size] for at in range(0, len(pool), self.batch_size)]
        if self.shuffle:
            # Seeded by the sampler's order, which already follows the run's seed and the epoch.
            np.random.default_rng(order[:32]).shuffle(batches)
        yield from batches


class WholeBatchSampler(LengthGroupedBatchSampler):
    """`budget_batches` for evaluation. Under DDP it deals out whole batches, where its parent deals out rows.

    Rounding and dropout noise follow a row's batch, so only this makes predictions the same on any number of ranks.
    A rank that would be a batch short repeats one row of the first rank's.
    """

    @cached_property
    def _own(self) -> list[list[int]]:
        batches = budget_batches(self.lengths, self.batch_size)
        if not isinstance(self.sampler, DistributedSampler):
            return batches
        own = batches[self.sampler.rank :: self.sampler.num_replicas]
        steps = math.ceil(len(batches) / self.sampler.num_replicas)
        return own + [batches[0][:1] for _ in range(steps - len(own))]

    def __iter__(self) -> Iterator[list[int]]:
        yield from self._own

    def __len__(self) -> int:
        return len(self._own)
