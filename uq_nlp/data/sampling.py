"""Subsamples and held-out splits that keep the distributions of label and length."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, compress
from operator import not_
from typing import TYPE_CHECKING

import numpy as np

from uq_nlp.errors import require
from uq_nlp.io.rows import select

if TYPE_CHECKING:
    from datasets import Dataset

GOLDEN_RATIO = (5**0.5 - 1) / 2


def balanced_order(strata: Sequence[str], lengths: Sequence[int], seed: int) -> np.ndarray:
    """A random order of rows in which every prefix resembles the whole in stratum and in length.

    Within a stratum, rows are sorted by length and drawn along a golden-ratio sequence, whose every stretch is evenly
    spread. The strata are then merged by each row's relative rank in its own.
    """
    random = np.random.default_rng(seed)
    members = defaultdict(list)
    for row in sorted(random.permutation(len(strata)), key=lambda row: lengths[row]):
        members[strata[row]].append(row)
    turn = np.empty(len(strata))
    for rows in members.values():
        rank = ((random.random() + GOLDEN_RATIO * np.arange(len(rows))) % 1).argsort().argsort()
        turn[rows] = (rank + random.random()) / len(rows)
    return turn.argsort(kind="stable")


def balance_labels(order: Sequence[int], kinds: Sequence[Hashable], labels: Sequence[Counter[str]]) -> Iterator[int]:
    """Swap rows of one kind within an order, so that every prefix also has about the whole's share of each label.

    A tagged sentence has many labels, and its stratum speaks for only one. So each place goes to whichever of the
    next two rows of its kind has more of the labels that the prefix is short of.
    """
    frequency = Counter(chain(*(counts.elements() for counts in labels)))
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for row in order:
        waiting[kinds[row]].append(row)
    drawn: Counter[str] = Counter()
    total = frequency.total()
    so_far = 0

    def surplus(row: int) -> int:
        return sum(count * (drawn[label] * total - frequency[label] * so_far) for label, count in labels[row].items())

    for place in order:
        queue = waiting[kinds[place]]
        row, *passed = sorted((queue.popleft() for _ in range(min(len(queue), 2))), key=surplus)
        queue.extend(passed)
        drawn.update(labels[row])
        so_far += labels[row].total()
        yield row


def subsample(split: Dataset, size: int | None, seed: int) -> Dataset:
    """Draw ``size`` sentences without replacement. For one seed, a smaller draw lies inside every larger one."""
    if size is None:
        return split
    check_train_size(split, size)
    order = _order_units(split, [[row] for row in range(len(split))], seed)
    return select(split, chain(*order[:size]))


def check_train_size(split: Dataset, size: int) -> None:
    require(
        size <= len(split),
        f"train_size is {size}, but the training split has only {len(split)} sentences. Lower it, or leave it unset.",
    )


def split_off(split: Dataset, size: float, seed: int, option: str) -> tuple[Dataset, Dataset]:
    """Divide a split into what remains and a part of ``size``, a share or a count. Groups stay whole.

    ``option`` is the name of the setting that ``size`` came from, for messages.
    """
    groups = defaultdict(list)
    for row, group in enumerate(split["group"][:]):
        groups[row if group is None else group].append(row)
    order = _order_units(split, list(groups.values()), seed)
    taken = take_units([*map(len, order)], sentences_wanted(size, len(split)), f"{option} {size}", "sentences")
    return select(split, chain(*compress(order, map(not_, taken)))), select(split, chain(*compress(order, taken)))


def sentences_wanted(size: float, total: int) -> int:
    """A share or a count as a count."""
    return int(size) if size >= 1 else max(round(size * total), int(size > 0))


def take_units(sizes: Sequence[int], wanted: int, setting: str, counted: str) -> list[bool]:
    """For each unit in turn, whether taking it brings the count nearer to what is ``wanted``."""
    taken = []
    count = 0
    for size in sizes:
        taken.append(count + size / 2 <= wanted)
        count += size if taken[-1] else 0
    groups = f" in {len(sizes)} groups" if len(sizes) < sum(sizes) else ""
    require(
        not all(taken) and (count or not wanted),
        f"{setting} cannot be split from {sum(sizes)} {counted}{groups}: one side would be empty. "
        "Change it, or give more data.",
    )
    return taken


def _order_units(split: Dataset, units: list[list[int]], seed: int) -> list[list[int]]:
    """Order lists of rows. Each list counts as one row, whose stratum is its rarest label."""
    row_labels = split["labels"][:]
    segments = split["segments"][:]
    labels = [Counter(label or "" for row in unit for label in row_labels[row]) for unit in units]
    lengths = [sum(len(text.split()) for row in unit for text in segments[row]) for unit in units]
    frequency = Counter(label or "" for label in chain(*row_labels))
    strata = [min((frequency[label], label) for label in counts)[1] for counts in labels]
    order = balanced_order(strata, lengths, seed).tolist()
    return [units[at] for at in balance_labels(order, list(zip(strata, lengths, strict=True)), labels)]
