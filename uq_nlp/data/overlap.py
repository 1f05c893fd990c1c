"""Which rows are copies of one another, and held-out rows that the model has trained on."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from uq_nlp.errors import warn_of_data
from uq_nlp.io.near_copies import originals, text_key, without_punctuation
from uq_nlp.io.rows import Row
from uq_nlp.tasks import Task

if TYPE_CHECKING:
    from datasets import Dataset


def text_keys(split: "Dataset") -> list[str]:
    return [text_key(" ".join(segments)) for segments in split["segments"][:]]


def copy_keys(split: "Dataset") -> list[str]:
    """What each row shares with its copies, and with its near copies if those are marked."""
    return [original or own for original, own in zip(split["original"][:], text_keys(split), strict=True)]


def originals_of(rows: Sequence[Row], task: Task) -> list[int]:
    """For each row, the index of the first of its copies and near copies. Classified texts must share their label."""
    kinds: list[Hashable] = [task.class_of(row.labels) for row in rows]
    return originals([row.text for row in rows], kinds)


def with_originals(rows: Sequence[Row], firsts: Sequence[int]) -> list[Row]:
    """Mark the rows that have copies, given `originals_of` them."""
    sizes = Counter(firsts)
    keys = {first: text_key(rows[first].text) for first, size in sizes.items() if size > 1}
    return [
        replace(row, original=keys[first]) if first in keys else row for row, first in zip(rows, firsts, strict=True)
    ]


def weights_of(split: "Dataset") -> list[float] | None:
    """Each row's weight in training, so that its marked copies and it weigh as one. None if no row has any."""
    keys = split["original"][:]
    sizes = Counter(key for key in keys if key is not None)
    if max(sizes.values(), default=1) == 1:
        return None
    return [1 / sizes.get(key, 1) for key in keys]


def are_copies(rows: Sequence[Row], others: Sequence[Row], task: Task) -> list[bool]:
    """For each of the rows, whether it is a copy or a near copy of one of the others."""
    firsts = originals_of([*others, *rows], task)
    taken = set(firsts[: len(others)])
    return [first in taken for first in firsts[len(others) :]]


def plain_keys(split: "Dataset") -> list[str]:
    """What each row shares with those that differ only in case, spacing and punctuation."""
    return [without_punctuation(" ".join(segments)) for segments in split["segments"][:]]


def count_among(split: "Dataset", keys: Collection[str]) -> int:
    """How many of a split's sentences are copies of those with some `text_keys`."""
    return sum(key in keys for key in text_keys(split))


def warn_of_overlap(used: "Dataset", held_out: Mapping[str, "Dataset"], use: str) -> None:
    """Name each split that has sentences of the rows of some ``use``."""
    keys = set(plain_keys(used))
    for name, split in held_out.items():
        if seen := sum(key in keys for key in plain_keys(split)):
            warn_of_data(
                f"In {name}, {seen} of {len(split)} sentences are also in the {use} rows, which can bias its "
                f"figures. Remove the copies, unless new text will repeat the {use} text as often."
            )
