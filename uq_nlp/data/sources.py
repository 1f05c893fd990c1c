"""Which files, or which splits of a data set, a user has given for each split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict

from uq_nlp.data.hub import load_splits
from uq_nlp.io.reader import Source


@dataclass(frozen=True)
class Sources:
    """A file that is named wins over a split of the data set.

    Attributes:
        files: The paths for ``train``, ``val``, ``test``, ``ood_val`` and each OOD set.
        cheap_files: Those whose labels only train.
        dataset: As `FileDataModule` takes it.
        dataset_config: Likewise.
        dataset_splits: Likewise.
        encoding: That of the data set's text files.
        as_files: Whether its plain CSV and JSON files are read as any others.
    """

    files: Mapping[str, Sequence[str]]
    cheap_files: Sequence[str]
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
        return bool(self.paths(split)) or split in self._dataset_parts

    def paths(self, split: str) -> Sequence[str]:
        return self.files.get(split, [])

    def of(self, split: str) -> list[Source]:
        return [Path(path) for path in self.paths(split)] or self._dataset_parts[split]

    def name_of(self, split: str) -> str:
        return " and ".join(self.paths(split)) or "the data set"


def absolute_paths(given: Sequence[str | Path] | str | Path | None) -> list[str]:
    """One path, several or none, as they are found from any working folder."""
    paths: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    return [str(Path(path).expanduser().absolute()) for path in paths if path]
