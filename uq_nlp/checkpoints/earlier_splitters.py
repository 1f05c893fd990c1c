"""The rules by which releases 0.1 and 0.2 chose rows. Their checkpoints kept only a fingerprint of each split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from datasets import Dataset

from uq_nlp.data.sampling import split_off
from uq_nlp.data.splitter import Splitter
from uq_nlp.errors import require
from uq_nlp.io.columns import Needs, column_key
from uq_nlp.io.origins import SUGGESTED, fair_rows
from uq_nlp.io.reader import Reader
from uq_nlp.io.rows import Origin, Row


@dataclass(frozen=True)
class Splitter2(Splitter):
    """Only exact copies shared a side, and every row was fair unless ``suggested_by`` marked it."""

    version = 2

    def needs(self, split: str) -> Needs:
        return Needs(groups=split == "train")

    def usable(self, rows: Sequence[Row], split: str, file: str) -> list[Row]:
        rows = [replace(row, origin=_origin(row)) for row in rows if None not in row.labels or row.is_fair]
        return rows if split == "train" else fair_rows(rows, file)

    def originals(self, rows: Sequence[Row]) -> list[int]:
        return list(range(len(rows)))

    def unseen(self, rows: Sequence[Row], others: Sequence[Row]) -> list[int]:
        return []

    def not_trained_on(self, rows: Sequence[Row], trained_on: Sequence[Row]) -> list[int]:
        return list(range(len(rows)))


@dataclass(frozen=True)
class Splitter1(Splitter2):
    """Copies crossed the splits, and labels were taken as they were spelt."""

    version = 1
    reads_data_sets_as_files = False

    def reader(self, asked: Reader) -> Reader:
        return replace(asked, case_sensitive_labels=True, checks_labels=False)

    def count(self, rows: Dataset) -> int:
        return len(rows)

    def divide(self, rows: Dataset, size: float, option: str) -> tuple[Dataset, Dataset]:
        return split_off(rows, size, self.seed, option)

    def distinct(self, rows: Dataset) -> Dataset:
        return rows


def _origin(row: Row) -> Origin:
    is_suggested = any(value for name, value in row.columns.items() if column_key(name) == SUGGESTED)
    return Origin.PICKED if is_suggested else Origin.RANDOM


def splitter_class(version: int | None) -> type[Splitter]:
    """That of a ``split_version``. Unset: today's."""
    classes = {cls.version: cls for cls in (Splitter1, Splitter2, Splitter)}
    require(version is None or version in classes, f"split_version must be 1, 2 or 3, not {version!r}.")
    return classes[version or Splitter.version]
