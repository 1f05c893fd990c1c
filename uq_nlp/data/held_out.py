"""An OOD set made of classes that the model never sees."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from uq_nlp.errors import quoted, require
from uq_nlp.io.columns import label_name
from uq_nlp.io.rows import select
from uq_nlp.tasks import Task

if TYPE_CHECKING:
    from datasets import Dataset

HELD_OUT = "held_out"
"""The name of that OOD set."""


class HeldOutLabels:
    """Labels to hold out. In tagging, an entity type such as ``LOC`` stands for all its tags."""

    def __init__(self, names: Sequence[str | int], task: Task) -> None:
        self.names = {label_name(str(name)) for name in names}
        self.task = task

    def among(self, labels: Iterable[str | None]) -> set[str]:
        """The names that stand for any of the labels."""
        return self.names & {name for label in labels if label for name in (label, self._entity_type(label))}

    def _entity_type(self, label: str) -> str:
        return self.task.entity_types([label]).get(label, label)

    def check(self, splits: Iterable[Dataset]) -> None:
        """Refuse a name that stands for no label of the splits."""
        labels = {label for split in splits for label in chain(*split["labels"][:]) if label}
        missing = sorted(self.names - self.among(labels))
        require(not missing, f"ood_labels names {quoted(missing)}, but the labels are {quoted(sorted(labels))}.")

    def part(self, split: Dataset, name: str) -> tuple[Dataset, Dataset]:
        """The sentences that have no such label, and those that have one."""
        rows = split["labels"][:]
        held_labels = {label for label in set(chain(*rows)) if self.among([label])}
        held = [not held_labels.isdisjoint(labels) for labels in rows]
        require(not all(held), f"ood_labels leaves no {name} sentence. Hold out fewer or rarer labels.")
        kept, out = (select(split, (row for row, one in enumerate(held) if one == side)) for side in (False, True))
        return kept, out
