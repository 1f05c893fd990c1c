"""The one form in which every command gets its rows."""

import hashlib
import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datasets import Dataset, Features

    from uq_nlp.io.queries import Query


class Origin(StrEnum):
    """Where a row's label came from."""

    RANDOM = "random"
    """A person's label, on a row that no model chose. Only these calibrate and test."""
    PICKED = "picked"
    """A person's label, on a row that a model chose. It only trains."""
    CHEAP = "cheap"
    """A machine's label, or a label's own name. It only trains."""
    REJECTED = "rejected"
    """A label that a person has turned down. It serves for nothing."""


@dataclass(frozen=True)
class Row:
    """A text or a tagged sentence. A split keeps the fields up to ``is_unseen``.

    Attributes:
        segments: In tagging, the words. In classification, the text, or one text for each text column.
        labels: One for each word in tagging, and a single one in classification. A multi-label row has those that
            apply, or else ``(none)``. None stands where nobody has given any.
        id: The user's name for the row.
        group: Rows that share it stay in one split.
        origin: Where its labels came from.
        original: If it has copies or near copies, a key that they all share.
        is_unseen: Whether it stands for new text of a class that the file lacks, as the only row of its own.
        places: Where in its file each label stands, for messages.
        columns: Its whole record, if it has one.
        source: Its file's name, and its index among the rows there.
        query: If it is new text, the same as a predictor takes it.
        is_own_answer: Whether its cheap label is the answer of one of our models.
    """

    segments: list[str]
    labels: list[str | None]
    id: str | None = None
    group: str | None = None
    origin: Origin = Origin.RANDOM
    original: str | None = None
    is_unseen: bool = False
    places: list[str] = field(default_factory=list)
    columns: Mapping[str, Any] = field(default_factory=dict)
    source: tuple[str, int] = ("", 0)
    query: "Query | None" = None
    is_own_answer: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.segments)

    @property
    def is_fair(self) -> bool:
        """Whether it may calibrate and test."""
        return self.origin == Origin.RANDOM


def to_dataset(rows: Iterable[Row]) -> "Dataset":
    """Gather rows in a `datasets.Dataset`."""
    from datasets import Features, List, Value  # An exported model reads its input without it.

    text = Value("string")
    features = Features(
        segments=List(text), labels=List(text), id=text, group=text, origin=text, original=text, is_unseen=Value("bool")
    )
    listed = list(rows)
    columns = {name: [getattr(row, name) for row in listed] for name in features}
    columns["origin"] = [str(origin) for origin in columns["origin"]]
    return _dataset(columns, features)


def _dataset(columns: Mapping[str, list[Any]], features: "Features") -> "Dataset":
    """`Dataset.from_dict` would pickle all the rows, only for a fingerprint by which to find cached files."""
    import pyarrow
    from datasets import Dataset, DatasetInfo

    table = pyarrow.table(dict(columns), schema=features.arrow_schema)
    return Dataset(table, DatasetInfo(features=features), fingerprint=uuid.uuid4().hex)


def to_rows(split: "Dataset") -> list[Row]:
    return [Row(**fields | {"origin": Origin(fields["origin"])}) for fields in split.to_list()]


def select(split: "Dataset", rows: Iterable[int]) -> "Dataset":
    """A copy of some rows, in the split's order."""
    return _dataset(split[sorted(rows)], split.features)


def digest(split: "Dataset") -> str:
    """A short fingerprint of a split's texts and labels, whatever file they came from."""
    return hashlib.sha256(json.dumps([split["segments"][:], split["labels"][:]]).encode()).hexdigest()[:16]
