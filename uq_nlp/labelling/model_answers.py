"""What a job keeps of its model: its answer for each text, and how far that is to be trusted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from uq_nlp.errors import InputError
from uq_nlp.io.files import whole_file
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.arrays import likeliest

LIKELIEST = 9


@dataclass(frozen=True)
class ModelAnswers:
    """Each array but ``labels`` has a row for each text.

    Attributes:
        labels: The model's.
        predicted: Its answer, in the form of an item's gold label.
        confidence: The probability that this is right.
        likeliest: ``[texts, up to 9]``, label ids.
        likeliest_probs: Theirs.
        recall_probs: ``[texts, classes of min_recall]``.
    """

    labels: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    likeliest: np.ndarray
    likeliest_probs: np.ndarray
    recall_probs: np.ndarray

    @classmethod
    def of(cls, outputs: Outputs, recall_classes: Sequence[str]) -> "ModelAnswers":
        ids, probs = likeliest(outputs.probs, LIKELIEST)
        return cls(
            labels=np.array(outputs.labels),
            predicted=np.array(outputs.predicted),
            confidence=outputs.confidence,
            likeliest=ids.astype(np.int16),
            likeliest_probs=probs.astype(np.float32),
            recall_probs=outputs.probs[:, [outputs.labels.index(name) for name in recall_classes]],
        )

    def write(self, path: Path) -> None:
        """It is on the disk before the log can name it."""
        with whole_file(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, **{field.name: getattr(self, field.name) for field in fields(self)})
            file.flush()
            os.fsync(file.fileno())

    @classmethod
    def read(cls, path: Path) -> "ModelAnswers":
        if not path.is_file():
            raise InputError(f"{path} is gone, and held the model's answers. Restore it.")
        with np.load(path) as stored:
            return cls(**stored)
