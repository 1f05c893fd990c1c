"""The parts of the training files: as a fit had them, or made anew."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from datasets import Dataset

from uq_nlp.data.file_rows import FileRows
from uq_nlp.data.overlap import with_originals
from uq_nlp.data.splits import Splits
from uq_nlp.data.splitter import rows_at
from uq_nlp.errors import InputError, require
from uq_nlp.io.rows import Origin, Row, digest, to_dataset


@dataclass(frozen=True)
class Placement:
    """Gives each part, and refuses one that could hold rows which the model has trained on.

    Attributes:
        files: The rows.
        sizes: What ``val`` and ``test`` take of the training rows, if they have none of their own.
        has_folds: Whether the rest are cross-validated.
        at_fit: Those of the model's fit, if there was one.
        insists: Whether these are meant to be that fit's files. Otherwise, other rows are split anew.
    """

    files: FileRows
    sizes: Mapping[str, float]
    has_folds: bool
    at_fit: Splits | None = None
    insists: bool = False

    @cached_property
    def splits(self) -> Splits:
        stored = self.at_fit
        sources = self.files.sources
        if stored is not None and stored.parts is not None:
            holds_out = self.has_folds or stored.parts.keys() - {"train"}
            if (self.insists and holds_out) or all(self._is_as_stored(stored, split) for split in stored.parts):
                return stored
        # Rows that were held out at fit stay out of training, whatever file now takes their place.
        held_out = stored.digests if stored and self.insists else {}
        sizes = {split: size for split, size in self.sizes.items() if not sources.has(split) or split in held_out}
        given: list[Row] = []
        if any(row.origin == Origin.CHEAP for row in self.files.training):
            given = [row for split in ("val", "test") if sources.has(split) for row in self.files.given(split)]
        return self.files.splitter.split(self.files.training, sizes, self.has_folds, given)

    def part(self, split: str) -> Dataset:
        self._check_unchanged(split)
        splits = self.splits
        assert splits.parts is not None
        rows = with_originals(self.files.training[: len(splits.originals)], splits.originals)
        return rows_at(rows, splits.parts[split], splits.unseen if split != "train" or self.has_folds else [])

    def is_as_at_fit(self, split: str) -> bool:
        if self.at_fit is None or not self._is_as_stored(self.splits, split):
            return False
        return self.splits.digests[split] == self.at_fit.digests.get(split)

    def _is_as_stored(self, splits: Splits, split: str) -> bool:
        """Whether a part is the one that the splits were made for. Rows that were added since change only ``train``."""
        rows = self.files.training
        if splits.parts is None or split not in splits.parts or len(rows) < len(splits.originals):
            return False
        if split == "train" and len(rows) != len(splits.originals):
            return False
        is_drawn = split != "train" or self.has_folds
        asked = {"split_seed": self.files.splitter.seed, **self.sizes}
        if is_drawn and any(asked.get(name) != splits.settings.get(name) for name in ("split_seed", split)):
            return False
        return digest(to_dataset(rows[index] for index in splits.parts[split])) == splits.digests[split]

    def _check_unchanged(self, split: str) -> None:
        if self.at_fit is None or not self.insists or self.is_as_at_fit(split):
            return
        name = self.files.sources.name_of("train")
        if split != "train":
            raise InputError(
                f"The {split} rows split from {name} are not those held out at fit, so the model may have trained on "
                f"them.\nRestore the data and the split settings, or give a {split}_file."
            )
        require(
            self.splits is not self.at_fit and not (self.has_folds and self.at_fit.digests),
            f"The rows of {name} are not those of the fit, which its folds and held-out rows need.\n"
            "Restore the data and the split settings, or fit anew.",
        )
