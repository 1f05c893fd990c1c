"""DataModules for the user's own files."""

import random
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from datasets import Dataset, DatasetDict

from uq_nlp.checkpoints.earlier_splitters import splitter_class
from uq_nlp.checkpoints.migration import migrated_data_state
from uq_nlp.data.base import NO_VALIDATION, TextDataModule, check_size
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.file_rows import OWN_SPLITS, FileRows
from uq_nlp.data.folds import Fold
from uq_nlp.data.labels import note_doubtful_labels
from uq_nlp.data.overlap import warn_of_overlap
from uq_nlp.data.placement import Placement
from uq_nlp.data.sampling import subsample
from uq_nlp.data.schema import Schema
from uq_nlp.data.sources import CHEAP, UNLABELLED, Sources, stored_paths
from uq_nlp.data.split_names import check_ood_names
from uq_nlp.data.splits import Folds, Halves, Splits
from uq_nlp.data.splitter import Splitter, rows_at
from uq_nlp.data.unlabelled import described_labels, usable_pool
from uq_nlp.errors import DataWarning, InputError, require, warn_of_data
from uq_nlp.io.columns import Columns
from uq_nlp.io.files import as_sources
from uq_nlp.io.labels import LabelNames
from uq_nlp.io.reader import Reader
from uq_nlp.io.rows import Origin, Row, digest, to_dataset, to_rows
from uq_nlp.io.tables import FOR_SEVERAL
from uq_nlp.tasks import Task

HELD_OUT_SHARE = 0.15


class FileDataModule(TextDataModule):
    """Data from files or a data set. Missing validation or test rows are split from the training rows, stratified.

    In Python, a DataFrame may stand in the place of any file.

    Args:
        train_file: The labelled rows to train on. Its ending gives the format. Several are given as '[a.csv, b.csv]'.
        val_file: Labelled rows to validate on. All but calibration_size of them choose the checkpoint.
        test_file: Labelled rows to report on.
        ood_files: Out-of-distribution test sets, labelled or not, as in '{"forum": "forum.csv"}'.
        text_column: The name of the text's column, or in classification a list of them. Without a header, an index
            from 0. Unset: "text" in classification; "words", "tokens", "word", "token" or the first in tagging.
        label_column: The name of the label's column. Without a header, an index from 0, which CoNLL needs for more
            than two columns. Unset: "label" in classification; "labels", "tags", "label", "tag" or UPOS in tagging.
            For several labels a text it is "labels" or "label", or a list of columns of 0 or 1, as in '[toxic, spam]'.
        id_column: A column that names each row in the predictions. With a row for each word, it names the sentence.
        group_column: Rows that share a value of this column, such as a document's, are never split apart.
        encoding: The text files' encoding, such as cp1252 or utf-16.
        val_size: The share (below 1) or number of the training file's rows to validate on, without a val_file.
            Unset: 0.15, or none under cross-validation.
        test_size: The share (below 1) or number of the training file's rows to test on, without a test_file.
            Unset: 0.15, or none under cross-validation.
        ood_val_file: Out-of-distribution text, labelled or not, to watch detection on at each validation. It has no
            part in training or in choosing the checkpoint.
        dataset: A data set's name on the Hugging Face Hub, a folder that holds one, or in Python a Dataset or
            DatasetDict. It gives the splits for which no file is named.
        dataset_config: Which configuration of the data set to load, if it has several.
        dataset_splits: Which of its splits serves as train, val, test and ood_val, where the names do not say, as in
            '{"test": "validation"}'. null leaves a split unused, and any other key names an OOD set.
        label_names: New names for labels, as in '{"pos": "positive"}', or a list for the labels 0, 1 and so on, as in
            '[O, B-PER, I-PER]'. null means no label, as in '{"-1": null}': such rows are left out. An entity type
            stands for all its tags, as in '{"person": "PER", "product": "O"}'. "" stands for an empty cell.
        case_sensitive_labels: Labels that differ only in case, such as Spam and spam, are different classes.
        split_version: 1 or 2 chooses rows as uq_nlp 0.1 or 0.2 did, to repeat a run of it. Near copies then cross the
            splits. A checkpoint keeps its own rows.
        cheap_file: Rows whose labels only train, and never calibrate or test, such as a language model's answers.
            Several are given as '[a.csv, b.csv]'.
        cheap_column: The label's column in cheap_file. Unset: as label_column, or the answers of predict.
        labels: The classes, as in '[refund, delivery]', or with what they mean, as in '{"refund": "I want my money
            back"}'. With these, a fit needs no labelled row, and then promises nothing.
        unlabelled_file: Text like your traffic, in any form that predict reads. FrozenTransformer learns from it where
            that helps, and adapts to its classes' shares if the labelled rows are balanced.
    """

    def __init__(
        self,
        train_file: list[str | Path] | str | Path | None = None,
        val_file: str | Path | None = None,
        test_file: str | Path | None = None,
        ood_files: dict[str, str | Path] | None = None,
        text_column: int | list[str] | str | None = None,
        label_column: int | list[str] | str | None = None,
        id_column: str | None = None,
        group_column: str | None = None,
        encoding: str = "utf-8",
        val_size: int | float | None = None,
        test_size: int | float | None = None,
        ood_val_file: str | Path | None = None,
        dataset: str | Dataset | DatasetDict | None = None,
        dataset_config: str | None = None,
        dataset_splits: dict[str, str | None] | None = None,
        label_names: dict[str, str | None] | list[str | None] | None = None,
        case_sensitive_labels: bool = False,
        split_version: Literal[1, 2, 3] | None = None,
        cheap_file: list[str | Path] | str | Path | None = None,
        cheap_column: int | str | None = None,
        labels: list[str] | dict[str, str | None] | None = None,
        unlabelled_file: list[str | Path] | str | Path | None = None,
        **kwargs: Any,
    ) -> None:
        require(
            isinstance(dataset, str | Dataset | DatasetDict | None),
            f"dataset must be a name, a Dataset or a DatasetDict, not a {type(dataset).__name__}.",
        )
        super().__init__(**kwargs)
        if isinstance(label_column, list):
            require(self.task.has_label_sets, f"In {self.task}, label_column must name one column. {FOR_SEVERAL}")
            require(len(set(label_column)) > 1, "label_column must list two or more columns of 0 or 1.")
        self._listed = described_labels(labels)
        require(not labels or self.task.text_labels(["any"]), "labels lists the classes of texts, and no tags.")
        require(
            unlabelled_file is None or self.task.text_classes(["any"]),
            f"In {self.task}, nothing is learnt from an unlabelled_file. Leave it out.",
        )
        self._asked_sizes = {"test": test_size, "val": val_size}
        for split, size in self._asked_sizes.items():
            check_size(f"{split}_size", HELD_OUT_SHARE if size is None else size)
        dataset_splits = dataset_splits or {}
        ood_splits = [name for name, split in dataset_splits.items() if split and name not in OWN_SPLITS]
        self._ood_names = [*(ood_files or {}), *ood_splits]
        check_ood_names(self._ood_names, held_out=self._held_out is not None)
        if isinstance(dataset, str) and Path(dataset).expanduser().is_dir():
            [dataset] = as_sources(dataset)
            self.hparams["dataset"] = dataset
        given = {"train": train_file, "val": val_file, "test": test_file, "ood_val": ood_val_file}
        given |= {"cheap": cheap_file, "unlabelled": unlabelled_file}
        files = {split: as_sources(sources) for split, sources in given.items()}
        for split, sources in files.items():
            paths = [source for source in sources if isinstance(source, str)]
            require(len(set(paths)) == len(paths), f"{split}_file names a file twice. Remove the copy.")
            self.hparams[f"{split}_file"] = stored_paths(sources)
        self.validates_on_a_table = bool(files["val"]) and self.hparams["val_file"] is None
        files[CHEAP] = files.pop("cheap")
        files[UNLABELLED] = files.pop("unlabelled")
        ood_sources = {name: as_sources(source) for name, source in (ood_files or {}).items()}
        ood_paths = {name: stored_paths(sources) for name, sources in ood_sources.items()}
        self.hparams["ood_files"] = {name: path for name, path in ood_paths.items() if path} or None
        self._sources = Sources(files | ood_sources, dataset, dataset_config, dataset_splits, encoding)
        self._reader = Reader(
            task=self.task,
            columns=Columns(text_column, label_column, id_column, group_column),
            encoding=encoding,
            label_names=LabelNames.of(label_names, case_sensitive_labels, self.task),
            case_sensitive_labels=case_sensitive_labels,
        )
        self._cheap_column = cheap_column
        self._use_rules(split_version)
        self._at_fit: Splits | None = None
        self._insists = self._has_compared_test = self._keeps_training_whole = False
        self._compared = {"train"}
        self._trained_on: Sequence[Row] | None = None
        self._halves: Halves | None = None
        self._folds: Folds | None = None

    def _use_rules(self, split_version: int | None) -> None:
        splitter = splitter_class(split_version)(self.task, self.split_seed)
        self.files = FileRows(
            self._sources, self._reader, self._cheap_column, splitter, self._model_schema, self._listed
        )

    def _model_schema(self) -> Schema | None:
        return self._schema

    @cached_property
    def _placement(self) -> Placement:
        return Placement(self.files, self._held_out_sizes, bool(self.folds), self._at_fit, self._insists)

    def setup(self, stage: str | None = None) -> None:
        is_new = self._schema is None
        super().setup(stage)
        if self.fold is not None:
            return
        if is_new and not self.files.has_only_names:
            labels = Counter(label for row in self.files.training for label in row.labels if label)
            note_doubtful_labels(labels, self.task)
        self._warn_of_overlap()

    # What there is

    def _is_given(self, split: str) -> bool:
        return self.files.sources.has(split)

    def _has(self, split: str) -> bool:
        return self._is_given(split) or (split in self._held_out_sizes and self.has_fair_rows)

    @property
    def has_validation(self) -> bool:
        return self._is_given("val") or self._asked_sizes["val"] is not None

    @property
    def has_training(self) -> bool:
        return self._is_given("train") or self._is_given(CHEAP) or bool(self._listed)

    @property
    def has_unlabelled(self) -> bool:
        return self._is_given(UNLABELLED)

    @property
    def descriptions(self) -> dict[str, str]:
        return {label: description for label, description in self._listed.items() if description}

    @property
    def has_test(self) -> bool:
        return self._has("test")

    @property
    def has_fair_rows(self) -> bool:
        if self._at_fit is not None and self._insists:
            return self._at_fit.has_fair_rows
        return not self.has_training or any(row.is_fair for row in self.files.training)

    @property
    def has_changed_validation(self) -> bool:
        return self._is_given("val") and self._at_fit is not None and self._halves != self._at_fit.validation

    @property
    def given_splits(self) -> list[str]:
        return [split for split in super().given_splits if self._is_given(split)]

    def given_rows(self, split: str) -> list[Row]:
        return self.files.given(split)

    def some_texts(self, count: int) -> list[str]:
        rows = [*(self.files.training if self.has_training else []), *self.files.pool]
        return [row.text for row in random.Random(0).sample(rows, min(count, len(rows)))]

    def some_sentences(self, count: int) -> list[list[str]]:
        split = next((split for split in ("val", "train", "test") if self._is_given(split)), None)
        return self.files.sentences(split)[:count] if split else []

    @property
    def tag_scheme(self) -> str | None:
        return self.files.tag_scheme

    # The splits

    def read_training(self) -> dict[str, Dataset]:
        return {"train": self._placement.part("train"), **self.read_validation()}

    def read_validation(self) -> dict[str, Dataset]:
        splits = {"val": self._held_out_split("val")} if self._has("val") else {}
        if self._is_given("ood_val"):
            splits["ood_val"] = self.files.unlabelled("ood_val")
        return splits

    def read_tests(self) -> dict[str, Dataset]:
        tests = {"test": self._held_out_split("test")} if self._has("test") else {}
        return tests | {name: self.files.unlabelled(name) for name in self._ood_names}

    def unlabelled_rows(self) -> EncodedSplit | None:
        if UNLABELLED not in self._encoded and self.has_unlabelled:
            held_out = [row for split in ("val", "test") if self._is_given(split) for row in self.files.given(split)]
            by_people = [row for row in self.files.training if row.origin != Origin.CHEAP]
            rows = usable_pool(self.files.pool, by_people + held_out, self.split_seed)
            if not rows:
                warn_of_data("unlabelled_file has no text that is not among the labelled rows, and is not used.")
                return None
            max_length = self.encoded("train").max_length
            self._encoded[UNLABELLED] = EncodedSplit(UNLABELLED, to_dataset(rows), self.schema, max_length)
        return self._encoded.get(UNLABELLED)

    def _held_out_split(self, split: str) -> Dataset:
        require(self._has(split), NO_VALIDATION)
        return to_dataset(self.files.given(split)) if self._is_given(split) else self._placement.part(split)

    def whole_splits(self) -> dict[str, Dataset]:
        splits = super().whole_splits()
        if self._is_given("val"):
            splits["val"] = self.files.splitter.distinct(splits["val"])
        return splits

    def label_sources(self, training: Mapping[str, Dataset]) -> list[Dataset]:
        """The whole training and validation files, so that the label ids do not depend on the split."""
        parts = self._placement.splits.parts or {}
        rows = to_dataset(self.files.training[index] for indices in parts.values() for index in indices)
        listed = [to_dataset(Row([label], [label]) for label in self._listed)] if self._listed else []
        return [rows, *listed, *([training["val"]] if "val" in training else [])]

    def split_validation(self, rows: Dataset) -> tuple[Dataset, Dataset]:
        listed = to_rows(rows)
        fingerprint = f"{digest(rows)} {self.calibration_size} {self.split_seed}"
        halves = self._at_fit and self._at_fit.validation
        if not halves or halves.rows != fingerprint:
            is_given = self._is_given("val")
            trained_on = self._rows_trained_on() if is_given else []
            splitter = self.files.validation_splitter
            halves = splitter.halves(listed, self.calibration_size, fingerprint, is_given, trained_on)
        self._halves = halves
        return rows_at(listed, halves.selection, halves.unseen), rows_at(listed, halves.calibration, halves.unseen)

    def _rows_trained_on(self) -> Sequence[Row]:
        if self._trained_on is not None:
            return self._trained_on
        if self._at_fit is None and self.has_training:
            return to_rows(self._kept_for_training())
        rows = self.training_rows()
        return [] if rows is None else to_rows(rows)

    def validate_beside(self, trained_on: Dataset | None) -> None:
        self._trained_on = [] if trained_on is None else to_rows(trained_on)
        self.files.use_for_validation(Splitter(self.task, self.split_seed))
        self._setup_validation()

    def training_folds(self) -> list[Fold]:
        fingerprint = f"{digest(self.splits['train'])} {self.folds} {self.split_seed}"
        folds = self._folds or (self._at_fit and self._at_fit.folds)
        if not folds or folds.rows != fingerprint:
            folds = Folds(fingerprint, super().training_folds())
        self._folds = folds
        return list(folds.folds)

    def training_rows(self) -> Dataset | None:
        """The training rows, if they are at hand and as they were at fit."""
        if "train" in self.splits:
            return self.splits["train"]
        with suppress(InputError), warnings.catch_warnings(action="ignore", category=DataWarning):
            if self._placement.is_as_at_fit("train"):
                return subsample(self._kept_for_training(), self.train_size, self.subsample_seed)
        return None

    def _kept_for_training(self) -> Dataset:
        rows = self._placement.part("train")
        return self._held_out.part(rows, "training")[0] if self._held_out else rows

    def _warn_of_overlap(self) -> None:
        new = {name: split for name, split in self.splits.items() if name not in self._compared}
        if new and (train := self.training_rows()) is not None:
            self._compared |= new.keys()
            warn_of_overlap(train, new, "training")
        if "test" in self.splits and not self._has_compared_test and (self._is_given("test") or self._is_given("val")):
            with suppress(InputError):
                with warnings.catch_warnings(action="ignore", category=DataWarning):
                    validation = self._held_out_split("val")
                self._has_compared_test = True
                warn_of_overlap(validation, {"test": self.splits["test"]}, "validation")

    # What a method or a checkpoint settles

    @property
    def _held_out_sizes(self) -> dict[str, int | float]:
        """What each split takes from the training rows, if it has no rows of its own."""
        if self._keeps_training_whole:
            return {}
        sizes = self._asked_sizes.items()
        return {split: size or HELD_OUT_SHARE for split, size in sizes if size or not self.folds}

    def keep_training_whole(self) -> None:
        for split, size in self._asked_sizes.items():
            require(
                size is None or self._is_given(split),
                f"{split}_size would take rows that the model has trained on. Give a {split}_file of other rows.",
            )
        before = self._held_out_sizes
        self._keeps_training_whole = True
        if before:
            self._set_up_again()

    def use_folds(self, count: int) -> None:
        was_unset = self.folds is None
        super().use_folds(count)
        if was_unset and count:
            self._set_up_again()

    def _set_up_again(self) -> None:
        had = set(self.splits)
        had_tests = self._has_read_tests
        self._has_read_tests = False
        self.splits.clear()
        vars(self).pop("_placement", None)
        if "train" in had:
            self._setup_training()
        elif "val" in had:
            self._setup_validation()
        if had_tests:
            self._setup_tests()

    def stored_splits(self) -> dict[str, Any]:
        splits = self._at_fit if self._insists and self._at_fit else Splits(split_version=self.files.splitter.version)
        # Without the training split, another module's rows trained.
        if self.fold is None and self.training_rows() is not None:
            splits = self._placement.splits
            if self.folds and "train" in self.splits:
                self.training_folds()
        return replace(
            splits, validation=self._halves or splits.validation, folds=self._folds or splits.folds
        ).to_dict()

    def use_stored_splits(self, stored: Mapping[str, Any], insist: bool = False) -> None:
        if self.fold is not None or (self._at_fit is not None and insist <= self._insists):
            return
        splits = Splits.from_dict(stored)
        is_own = "train" in self.splits and splits.parts == self._placement.splits.parts
        is_own = is_own and splits.digests == self._placement.splits.digests
        self._at_fit = splits
        self._insists = insist
        if splits.split_version != self.files.splitter.version:
            self._use_rules(splits.split_version)
        if is_own:  # The rows stay as they are encoded.
            vars(self).pop("_placement")
        else:
            self._set_up_again()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "splits": self.stored_splits()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state = migrated_data_state(state_dict)
        super().load_state_dict(state)
        self.use_stored_splits(state["splits"], insist=True)
        self._warn_of_overlap()


class TextClassificationDataModule(FileDataModule):
    """Sentence classification from CSV, TSV, Excel, JSON Lines, JSON or Parquet files, or from a data set."""

    task = Task.CLASSIFICATION
    corpus = "text_classification"


class MultiLabelDataModule(FileDataModule):
    """Texts with any number of labels each: in lists, joined in a cell, or as columns of 0 or 1."""

    task = Task.MULTI_LABEL
    corpus = "multi_label"

    @property
    def findings(self) -> str:
        counts = [len(self.task.named(labels)) for labels in self.splits["train"]["labels"][:]]
        return (
            f"The training rows have {sum(counts) / len(counts):.1f} labels on average, and up to {max(counts)}. "
            f"No label applies to {counts.count(0):,} of them."
        )


class TokenClassificationDataModule(FileDataModule):
    """Tagging from CoNLL, CoNLL-U or CSV, with a line for each word, or from lists in JSON, Parquet or a data set."""

    task = Task.TAGGING
    corpus = "token_classification"
