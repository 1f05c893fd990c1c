"""Which of the user's rows went where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from uq_nlp.data.folds import Fold


@dataclass(frozen=True)
class Splits:
    """It is made once, and a checkpoint keeps it, so that no later release needs the rules that made it.

    It holds indices, and neither a row's text nor a hash of one.

    Attributes:
        digests: A fingerprint of each part of the training files, by which a changed file is noticed.
        parts: The rows of ``train``, and of ``val`` and ``test`` if they were split from it, as indices into the rows
            of the training files and then the cheap file. None if only the fingerprints are known.
        originals: For each of those rows, the index of the first of its copies and near copies.
        unseen: The rows that are the only ones of their class.
        has_fair_rows: Whether any of them may calibrate.
        settings: The seed, and the size of each part that was held out.
        validation: The validation rows that choose the checkpoint, and those that calibrate.
        folds: Those of the training split.
        split_version: The ``split_version`` of the rules that read the rows.
    """

    digests: Mapping[str, str] = field(default_factory=dict)
    parts: Mapping[str, Sequence[int]] | None = None
    originals: Sequence[int] = ()
    unseen: Sequence[int] = ()
    has_fair_rows: bool = True
    settings: Mapping[str, float] = field(default_factory=dict)
    validation: "Halves | None" = None
    folds: "Folds | None" = None
    split_version: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain values, which ``torch.load(weights_only=True)`` accepts."""
        folds = self.folds and {"rows": self.folds.rows, "folds": [fold.to_dict() for fold in self.folds.folds]}
        return vars(self) | {"validation": self.validation and vars(self.validation), "folds": folds}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Splits":
        halves = stored.get("validation")
        folds = stored.get("folds")
        folds = folds and Folds(folds["rows"], [Fold.from_dict(fold) for fold in folds["folds"]])
        return cls(**{**stored, "validation": halves and Halves(**halves), "folds": folds})


@dataclass(frozen=True)
class Halves:
    """The two parts of some validation rows. A row that is in neither was a copy.

    Attributes:
        rows: A fingerprint of those rows, and of the settings that divided them.
        selection: Indices into them.
        calibration: Likewise.
        unseen: Those of them that are the only rows of their class.
    """

    rows: str
    selection: Sequence[int]
    calibration: Sequence[int]
    unseen: Sequence[int] = ()


@dataclass(frozen=True)
class Folds:
    """The folds of some rows.

    Attributes:
        rows: A fingerprint of those rows, and of the settings that divided them.
        folds: In order.
    """

    rows: str
    folds: Sequence[Fold]
