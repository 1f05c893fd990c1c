"""What a report reads from the runs' prediction files."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from uq_nlp.errors import InputError, first_line
from uq_nlp.results.table import SCORE
from uq_nlp.study.report.runs import Result


@dataclass(frozen=True)
class Predictions:
    """One split of one run. Each column is read when it is asked for, as ``[items]``."""

    path: Path

    @classmethod
    def of(cls, run: Result, split: str) -> "Predictions | None":
        """None if the file is gone, as it is from a study of which only the small files were kept."""
        path = run.folder / "predictions" / f"{split}.parquet"
        return cls(path) if path.exists() else None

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
        return None if self._column(SCORE + name) is None else self[SCORE + name]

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


def entropy_parts(runs: list[Result], split: str) -> tuple[float, float] | None:
    """The mean data and model uncertainty over items and runs. None for a method with one sample."""
    files = filter(None, (Predictions.of(run, split) for run in runs))
    parts = [(file.score("expected_entropy"), file.score("mutual_information")) for file in files]
    means = [(data.mean(), model.mean()) for data, model in parts if data is not None and model is not None]
    return tuple(np.mean(means, 0).tolist()) if means else None
