"""The one form that every reader gives its rows."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from datasets import Dataset, Features, List, Value

FEATURES = Features(
    segments=List(Value("string")), labels=List(Value("string")), id=Value("string"), group=Value("string")
)


@dataclass(frozen=True)
class Sentence:
    """One row of a split.

    Attributes:
        segments: In tagging, the words. In classification, the text, or one text for each text column.
        labels: One for each item, so one for each word in tagging and a single one in classification.
        id: The user's name for the row.
        group: Rows that share it stay in one split.
        places: Where in its file each label stands, for messages. A split does not keep them.
    """

    segments: list[str]
    labels: list[str | None]
    id: str | None = None
    group: str | None = None
    places: list[str] = field(default_factory=list)


def to_dataset(sentences: Iterable[Sentence]) -> Dataset:
    """Gather sentences in a `datasets.Dataset` with a column for each of their fields."""
    rows = list(sentences)
    return Dataset.from_dict({name: [getattr(row, name) for row in rows] for name in FEATURES}, features=FEATURES)


def select(split: Dataset, rows: Iterable[int]) -> Dataset:
    """A copy of some rows, in the split's order."""
    return Dataset.from_dict(split[sorted(rows)], features=split.features)


def digest(split: Dataset) -> str:
    """A short fingerprint of a split's texts and labels, whatever file they came from."""
    return hashlib.sha256(json.dumps([split["segments"][:], split["labels"][:]]).encode()).hexdigest()[:16]
