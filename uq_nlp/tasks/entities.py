"""Entities in tag sequences, read as conlleval reads IOB1, IOB2 and BIOES."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uq_nlp.tasks.tags import Tag, read_tags


@dataclass(frozen=True)
class Entities:
    """The entities in a run of words.

    Attributes:
        first: ``[entities]``, the index of each one's first word.
        last: ``[entities]``, the index of each one's last word.
        kind: ``[entities]``, an id for each one's type.
    """

    first: np.ndarray
    last: np.ndarray
    kind: np.ndarray

    @classmethod
    def of(cls, tags: np.ndarray, sentence: np.ndarray, labels: Sequence[str]) -> "Entities":
        """Read ``tags`` ``[words]``, ids into ``labels``. ``sentence`` ``[words]`` says where sentences end."""
        kinds: dict[str, int] = {}
        table = []
        for label, tag in zip(labels, read_tags(labels), strict=True):
            # A stray gold label of another form is a one-word entity that no prediction can match.
            tag = tag or Tag("S", f" {label}")
            kind = kinds.setdefault(tag.type, len(kinds))
            table.append((tag.place != "O", tag.place in "BS", tag.place in "ES", kind))
        inside, opens, closes, types = np.array(table)[tags].T
        joined = (np.diff(sentence) == 0) & (np.diff(types) == 0) & (closes[:-1] == 0) & (opens[1:] == 0)
        is_first = inside.astype(bool)
        is_last = inside.astype(bool)
        is_first[1:] &= ~joined
        is_last[:-1] &= ~joined
        return cls(np.flatnonzero(is_first), np.flatnonzero(is_last), types[is_first])

    def __len__(self) -> int:
        return len(self.first)

    def found_in(self, other: "Entities") -> np.ndarray:
        """``[entities]``: whether ``other`` has an entity of the same words and type."""
        if not len(other):
            return np.zeros(len(self), bool)
        at = np.searchsorted(other.first, self.first).clip(max=len(other) - 1)
        return (other.first[at] == self.first) & (other.last[at] == self.last) & (other.kind[at] == self.kind)

    def counts(self, gold: "Entities") -> tuple[int, int, int]:
        """The numbers of these that are exactly right, of these, and of the ``gold`` ones."""
        return int(self.found_in(gold).sum()), len(self), len(gold)

    def least(self, values: np.ndarray) -> np.ndarray:
        """``[entities]``: the least of ``values`` ``[words]`` within each entity."""
        edges = np.column_stack([self.first, self.last + 1]).ravel()
        # Every second stretch lies between entities. The last edge may lie past the end.
        return np.minimum.reduceat(np.append(values, np.inf), edges)[::2]


def span_f1(counts: Any) -> Any:
    """F1 from `Entities.counts`, as numbers or as a tensor."""
    right, predicted, gold = counts
    return 2 * right / (predicted + gold)
