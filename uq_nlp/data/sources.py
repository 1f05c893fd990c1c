"""Which files, or which splits of a data set, a user has given for each split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict

from uq_nlp.data.hub import load_splits
from uq_nlp.io.reader import Source

CHEAP = "cheap rows"
"""In place of a split: the rows whose labels only train."""
UNLABELLED = "unlabelled rows"


@dataclass(frozen=True)
class Sources:
    """A file that is named wins over a split of the data set.

    Attributes:
        files: The paths or DataFrames for ``train``, ``val``, ``test``, ``ood_val``, each OOD set, `CHEAP` and
            `UNLABELLED`.
        dataset: As `FileDataModule` takes it.
        dataset_config: Likewise.
        dataset_splits: Likewise.
        encoding: That of the data set's text files.
        as_files: Whether its plain CSV and JSON files are read as any others.
    """

    files: Mapping[str, Sequence[Any]]
    dataset: str | Dataset | DatasetDict | None
    dataset_config: str | None
    dataset_splits: Mapping[str, str | None]
    encoding: str
    as_files: bool = True

    @cached_property
    def _dataset_parts(self) -> dict[str, list[Source]]:
        if self.dataset is None:
            return {}
        return load_splits(self.dataset, self.dataset_config, self.dataset_splits, self.encoding, self.as_files)

    def has(self, split: str) -> bool:
        """Whether a split has rows of its own."""
        return bool(self.files.get(split)) or split in self._dataset_parts

    def paths(self, split: str) -> list[str]:
        return [source for source in self.files.get(split, []) if isinstance(source, str)]

    def of(self, split: str) -> list[Source]:
        given = self.files.get(split, [])
        sources: list[Source] = [
            Path(one) if isinstance(one, str) else (f"the table for {split}", one) for one in given
        ]
        return sources or self._dataset_parts[split]

    def name_of(self, split: str) -> str:
        names = [one if isinstance(one, str) else f"the table for {split}" for one in self.files.get(split, [])]
        return " and ".join(names) or "the data set"


def stored_paths(sources: Sequence[Any]) -> str | list[str] | None:
    """What a config keeps of them. With a DataFrame among them, the others alone would pass for the whole."""
    if not sources or not all(isinstance(source, str) for source in sources):
        return None
    return list(sources) if len(sources) > 1 else sources[0]
