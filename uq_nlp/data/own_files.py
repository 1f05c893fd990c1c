"""DataModules for the user's own files."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from datasets import Dataset
from torch import Tensor

from uq_nlp.data.base import FIT_SPLITS, TextDataModule, check_size
from uq_nlp.data.overlap import text_hashes, warn_of_overlap
from uq_nlp.data.readers import Columns, read_sentences
from uq_nlp.data.sampling import split_off
from uq_nlp.data.sentences import digest
from uq_nlp.errors import InputError, quoted, require

# The other splits, and the other prefixes in metrics.json.
RESERVED_NAMES = (*FIT_SPLITS, "test", "validation", "selection", "settings")


class FileDataModule(TextDataModule):
    """Data from files. A missing validation or test file is split from the training file, stratified.

    Args:
        train_file: The labelled rows to train on. Its ending gives the format.
        val_file: Labelled rows to validate on. All but calibration_size of them choose the checkpoint.
        test_file: Labelled rows to report on.
        ood_files: Out-of-distribution test sets, labelled or not, as in '{"forum": "forum.csv"}'.
        text_column: The name of the text's column, or in classification a list of them. In CoNLL, an index from 0.
            Unset: "text" in classification; "words", or the first column, in tagging.
        label_column: The name of the label's column. In CoNLL, an index from 0, needed if there are more than two
            columns. Unset: "label" in classification; "labels", or UPOS in CoNLL-U, in tagging.
        id_column: A column that names each row in the predictions.
        group_column: Rows that share a value of this column, such as a document's, are never split apart.
        encoding: The text files' encoding, such as cp1252 or utf-16.
        val_size: The share (below 1) or number of the training file's rows to validate on, without a val_file.
        test_size: The share (below 1) or number of the training file's rows to test on, without a test_file.
        ood_val_file: Out-of-distribution text, labelled or not, to watch detection on at each validation. It has no
            part in training or in choosing the checkpoint.
    """

    def __init__(
        self,
        train_file: str | Path | None = None,
        val_file: str | Path | None = None,
        test_file: str | Path | None = None,
        ood_files: dict[str, str | Path] | None = None,
        text_column: int | list[str] | str | None = None,
        label_column: int | str | None = None,
        id_column: str | None = None,
        group_column: str | None = None,
        encoding: str = "utf-8",
        val_size: int | float = 0.15,
        test_size: int | float = 0.15,
        ood_val_file: str | Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_size("val_size", val_size)
        check_size("test_size", test_size)
        _check_ood_names(list(ood_files or {}))
        given = {"train": train_file, "val": val_file, "test": test_file, "ood_val": ood_val_file}
        self.files = {split: _absolute(path) for split, path in given.items() if path}
        self.ood_files = {name: _absolute(path) for name, path in (ood_files or {}).items()}
        # A checkpoint finds its data again from any working folder.
        self.hparams.update({f"{split}_file": path for split, path in self.files.items()})
        self.hparams["ood_files"] = self.ood_files or None
        self.columns = Columns(text_column, label_column, id_column, group_column)
        self.encoding = encoding
        self.held_out_sizes = {"test": test_size, "val": val_size}
        self._digests_at_fit: dict[str, str] | None = None
        self._trained_on: Tensor | None = None
        self._compared = {"train"}

    def setup(self, stage: str | None = None) -> None:
        super().setup(stage)
        if self._trained_on is None and "train" in self.splits:
            self._trained_on = text_hashes(self.splits["train"])
        self._warn_of_overlap()

    def _warn_of_overlap(self) -> None:
        if self._trained_on is not None:
            new = {name: split for name, split in self.splits.items() if name not in self._compared}
            self._compared |= new.keys()
            warn_of_overlap(self._trained_on, new)

    def read_training(self) -> dict[str, Dataset]:
        splits = {split: self._labelled(split) for split in ("train", "val")}
        if "ood_val" in self.files:
            splits["ood_val"] = self._read(self.files["ood_val"], labelled=False)
        return splits

    def read_tests(self) -> dict[str, Dataset]:
        ood = {name: self._read(path, labelled=False) for name, path in self.ood_files.items()}
        return {"test": self._labelled("test"), **ood}

    def label_sources(self, training: Mapping[str, Dataset]) -> list[Dataset]:
        """The whole training and validation files, so that the label ids do not depend on the split."""
        return [*self._training_parts.values(), training["val"]]

    def _read(self, path: str, labelled: bool = True, grouped: bool = False) -> Dataset:
        return read_sentences(Path(path), self.task, self.columns, self.encoding, labelled=labelled, grouped=grouped)

    def _labelled(self, split: str) -> Dataset:
        if split != "train" and split in self.files:
            return self._read(self.files[split])
        self._check_unchanged(split)
        return self._training_parts[split]

    @cached_property
    def _training_parts(self) -> dict[str, Dataset]:
        """The training file, as the held-out splits that have no file of their own and the rest."""
        require("train" in self.files, f"{type(self).__name__} needs a train_file.")
        parts = {"train": self._read(self.files["train"], grouped=True)}
        total = len(parts["train"])
        for split, size in self.held_out_sizes.items():
            if split not in self.files:
                count = size if size >= 1 else max(round(size * total), 1)
                parts["train"], parts[split] = split_off(parts["train"], count, self.split_seed, f"{split}_size")
        return parts

    def _check_unchanged(self, split: str) -> None:
        """Refuse a held-out split other than the one made at fit, as it could hold rows that the model trained on."""
        fitted = self._digests_at_fit
        if split != "train" and fitted is not None and fitted.get(split) != digest(self._training_parts[split]):
            raise InputError(
                f"The {split} rows split from {self.files['train']} are not those held out at fit, so the model may "
                f"have trained on them.\nRestore the file and the split settings, or give a {split}_file."
            )

    def state_dict(self) -> dict[str, Any]:
        if self._digests_at_fit is None:
            self._digests_at_fit = {split: digest(rows) for split, rows in self._training_parts.items()}
        return {**super().state_dict(), "held_out": self._digests_at_fit, "trained_on": self._trained_on}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._digests_at_fit = state_dict.get("held_out")
        for split in ("val", "test"):
            if split in self.splits and split not in self.files:
                self._check_unchanged(split)
        stored, own = state_dict.get("trained_on"), self._trained_on
        if stored is not None and (own is None or not own.equal(stored.cpu())):
            self._trained_on, self._compared = stored.cpu(), {"train"}
            self._warn_of_overlap()


class TextClassificationDataModule(FileDataModule):
    """Sentence classification from CSV, TSV, JSON Lines, JSON or Parquet files."""

    task = "classification"
    corpus = "text_classification"


class TokenClassificationDataModule(FileDataModule):
    """Tagging from CoNLL columns or CoNLL-U, or from lists of words and labels in JSON Lines, JSON or Parquet."""

    task = "tagging"
    corpus = "token_classification"


def _absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().absolute())


def _check_ood_names(names: list[str]) -> None:
    # Each names a file, and some file systems ignore case.
    folded = [name.casefold() for name in names]
    for name in names:
        require(
            re.fullmatch(r"[^\W_][\w.-]*", name) and name.casefold() not in RESERVED_NAMES,
            f"{name!r} cannot name an OOD set. Use letters, digits, '_', '-' and '.', "
            f"and none of {quoted(RESERVED_NAMES)}.",
        )
        require(
            folded.count(name.casefold()) == 1, f"The OOD set {name!r} differs from another only in case. Rename it."
        )
