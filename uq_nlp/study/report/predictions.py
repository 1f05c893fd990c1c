"""What a report reads from the runs' prediction files."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from uq_nlp.errors import InputError, first_line
from uq_nlp.outputs import SCORE


@dataclass(frozen=True)
class Predictions:
    """One split of one run. Each column is read when it is asked for, as ``[items]``."""

    path: Path

    def _file(self) -> pyarrow.parquet.ParquetFile:
        try:
            return pyarrow.parquet.ParquetFile(self.path)
        except pyarrow.ArrowInvalid as error:
            raise InputError(f"{self.path} is damaged: {first_line(error)}. Delete it, or repeat the run.") from error

    def _column(self, name: str) -> pyarrow.Array | None:
        with self._file() as file:
            return file.read([name])[name].combine_chunks() if name in file.schema_arrow.names else None

    def __getitem__(self, name: str) -> np.ndarray:
        column = self._column(name)
        assert column is not None
        return column.to_numpy(zero_copy_only=False, writable=True)

    def score(self, name: str) -> np.ndarray | None:
        with self._file() as file:
            return self[SCORE + name] if SCORE + name in file.schema_arrow.names else None

    @cached_property
    def num_labels(self) -> int:
        with self._file() as file:
            return len(json.loads(file.schema_arrow.metadata[b"labels"]))

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.array([label is not None for label in self["label"]])

    @cached_property
    def wrong(self) -> np.ndarray:
        return self.labelled & (self["label"] != self["prediction"])

    @cached_property
    def confidence(self) -> np.ndarray:
        probs = self._column("probs")
        assert probs is not None
        return probs.flatten().to_numpy().reshape(-1, self.num_labels).max(1)

    def same_rows(self, other: "Predictions") -> bool:
        """Whether both have the same texts and labels, in any order. One that lacks either is compared without it."""
        names = [name for name in ("text", "label") if any(self[name]) and any(other[name])]

        def rows(file: Predictions) -> Counter[tuple[str, ...]]:
            columns = ([" ".join((value or "").split()) for value in file[name]] for name in names)
            return Counter(zip(*columns, strict=True))

        return len(self.labelled) == len(other.labelled) and rows(self) == rows(other)
