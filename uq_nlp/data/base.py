"""What every DataModule does once its files are read."""

from __future__ import annotations

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, RandomSampler, SequentialSampler

from uq_nlp.data.batching import POOL_BATCHES, LengthGroupedBatchSampler, WholeBatchSampler, collate
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.folds import Fold, make_folds
from uq_nlp.data.held_out import HELD_OUT, HeldOutLabels
from uq_nlp.data.sampling import split_off, subsample
from uq_nlp.data.schema import Schema, label_set
from uq_nlp.data.tokenizer import TRAIN, Tokenizer
from uq_nlp.errors import InputError, quoted, require
from uq_nlp.io.rows import Row, select, to_rows
from uq_nlp.outputs import OUT_OF_FOLD
from uq_nlp.tasks import Task

if TYPE_CHECKING:
    from datasets import Dataset

FIT_SPLITS = ("train", "val", "calibration", "ood_val")
NO_VALIDATION = "No validation rows are set aside. Give --data.val_file rows that the model has not trained on."


class TextDataModule(LightningDataModule, ABC):
    """Subsampling, held-out splits, tokenization and batching for every task.

    After `setup`, ``splits`` holds each split as a `datasets.Dataset`, and ``labels`` and ``tokenizer`` are fixed.

    Args:
        tokenizer: A Hub name, a folder, or "train" for a vocabulary from the training subsample. The CLI takes it
            from the model.
        train_size: Train on this many sentences, drawn to keep the label and length distributions. Unset: on all.
        subsample_seed: Picks the subsample. For one seed, a smaller subsample lies inside every larger one.
        split_seed: Picks the held-out splits.
        calibration_size: The share (below 1) or number of validation sentences that set the thresholds of prediction
            sets and abstention. The rest choose the checkpoint and the temperature.
        batch_size: Rows in a batch, on each device. A method evaluates more at once if they are short.
        max_length: The most tokens in a row. A longer text is read in windows, but an LSTM that classifies gets only
            its beginning. Unset: the tokenizer's limit, up to 512, and 128 where the few-label methods classify.
        num_workers: Processes that put batches together.
        vocab_size: The size that a "train" vocabulary aims for. Unset: 2000 for tagging, 8000 for classification.
        ood_labels: Labels to keep from the model, as in '[refund, complaint]'. Their test sentences become the OOD
            set "held_out". In tagging, an entity type such as LOC holds out every sentence that has one.
        folds: Calibrate by cross-validation in this many folds, so that every training row both trains and calibrates.
            The promises are then approximate. 0: on validation rows. Unset: as the method prefers, if there are none.
    """

    task: ClassVar[Task]
    corpus: ClassVar[str]
    """Names the folders of this module's runs and downloads."""
    language: ClassVar[str] = "en"
    """Any other gives a transformer a multilingual backbone by default. For your own files, their text decides."""
    is_public: ClassVar[bool] = False
    """Whether anyone may read the text, so that a vocabulary may keep its numbers."""
    validates_on_a_table = False
    """Whether the validation rows were given in memory, so that no path tells them from others."""
    fold: Fold | None = None
    """The one whose rows this holds, if it is a copy that `for_fold` has made."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "task" in vars(cls):  # A class may give its task by name.
            cls.task = Task(cls.task)

    def __init__(
        self,
        *,
        tokenizer: str | Path | None = None,
        train_size: int | None = None,
        subsample_seed: int = 0,
        split_seed: int = 0,
        calibration_size: int | float = 0.5,
        batch_size: int = 32,
        max_length: int | None = None,
        num_workers: int = 0,
        vocab_size: int | None = None,
        ood_labels: list[str | int] | str | None = None,
        folds: int | None = None,
    ) -> None:
        from datasets import DatasetDict  # Slow to import, and a prediction does without it.

        super().__init__()
        # Not for the logger, which refuses a name that the model's own settings also use.
        self.save_hyperparameters(logger=False)
        self.hparams.update({name: _storable(value) for name, value in self.hparams.items()})
        for name, least in (("train_size", 1), ("batch_size", 1), ("max_length", 1), ("vocab_size", 1)):
            self._require_at_least(name, least)
        for name in ("subsample_seed", "split_seed", "num_workers"):
            self._require_at_least(name, 0)
        check_size("calibration_size", calibration_size, may_be_zero=True)
        require(folds in (None, 0) or (folds or 0) > 1, f"folds must be at least 2, or 0 for none, not {folds}.")
        self.folds = folds
        self.tokenizer_name = None if tokenizer is None else str(tokenizer)
        self.train_size = train_size
        self.subsample_seed = subsample_seed
        self.split_seed = split_seed
        self.calibration_size = calibration_size
        self.batch_size = batch_size
        self.max_length = max_length
        self.num_workers = num_workers
        self._vocab_size = vocab_size or self.task.vocab_size
        names = [ood_labels] if isinstance(ood_labels, str) else ood_labels
        self._held_out = HeldOutLabels(names, self.task) if names else None
        self.splits = DatasetDict()
        self._schema: Schema | None = None
        self._encoded: dict[str, EncodedSplit] = {}
        self._serves_a_method = self._has_read_tests = False
        self._pool_batches = POOL_BATCHES

    def _require_at_least(self, name: str, least: int) -> None:
        value = self.hparams.get(name)
        require(value is None or value >= least, f"{name} must be at least {least}, not {value}.")

    @abstractmethod
    def read_training(self) -> dict[str, Dataset]:
        """The whole of ``train`` and ``val``, and ``ood_val`` if there is one. Under `folds`, ``val`` may be absent."""

    def read_validation(self) -> dict[str, Dataset]:
        """`read_training`, without ``train``."""
        return {name: rows for name, rows in self.read_training().items() if name != "train"}

    @abstractmethod
    def read_tests(self) -> dict[str, Dataset]:
        """``test``, then each OOD test set by name. Under `folds`, ``test`` may be absent."""

    def label_sources(self, training: Mapping[str, Dataset]) -> list[Dataset]:
        """The rows that the label set comes from, given what `read_training` read."""
        return [training[name] for name in ("train", "val") if name in training]

    def split_validation(self, rows: Dataset) -> tuple[Dataset, Dataset]:
        """The selection rows and the calibration rows."""
        return split_off(rows, self.calibration_size, self.split_seed, "calibration_size")

    def stored_splits(self) -> dict[str, Any] | None:
        """Which row went where, for a checkpoint. A corpus's splits never move, and need no record."""
        return None

    def use_stored_splits(self, stored: Mapping[str, Any], insist: bool = False) -> None:
        """Take a model's `stored_splits` if they are for these rows. To ``insist`` is to refuse other rows."""

    def validate_beside(self, trained_on: Dataset | None) -> None:
        """Take the validation rows as new ones, for a model that has trained on some others."""

    @property
    def has_changed_validation(self) -> bool:
        """Whether the validation rows that were set up have a file of their own, which has changed since the fit."""
        return False

    @property
    def has_fair_rows(self) -> bool:
        """Whether any training row may be held out, as a person's label on a row that no model chose."""
        return True

    @property
    def has_validation(self) -> bool:
        """Whether the data has validation rows of its own, or was asked to set some aside."""
        return True

    @property
    def has_training(self) -> bool:
        """Whether there are training rows. A model that is not trained here needs none."""
        return True

    @property
    def has_test(self) -> bool:
        """Whether there are test rows, of their own or set aside."""
        return True

    def keep_training_whole(self) -> None:
        """Split no rows from the training data, as for a model that has trained on all of them."""

    @property
    def given_splits(self) -> list[str]:
        """The labelled splits that have rows of their own."""
        return ["train", "val", "test"]

    def given_rows(self, split: str) -> list[Row]:
        """All the rows of one of the `given_splits`, before any is held out or drawn."""
        return to_rows((self.read_tests() if split == "test" else self.read_training())[split])

    def some_texts(self, count: int) -> list[str]:
        """Up to so many from all over the training rows, if their `language` is not known beforehand."""
        return []

    def some_sentences(self, count: int) -> list[list[str]]:
        """The texts or words of up to so many validation rows of the user's own, before there is a schema."""
        return []

    @property
    def tag_scheme(self) -> str | None:
        """That of the training rows, if other rows are to be converted to it."""
        return None

    @property
    def descriptions(self) -> dict[str, str]:
        """What its labels mean, where it knows."""
        return {}

    @property
    def has_unlabelled(self) -> bool:
        return False

    def unlabelled_rows(self) -> EncodedSplit | None:
        """Text like the traffic that a model may learn from, and that is no copy of any labelled row."""
        return None

    @property
    def findings(self) -> str:
        """What a user should check of how the training rows were read, as sentences."""
        return ""

    def read_labels(self) -> tuple[str, ...]:
        """The label set, without a `setup`."""
        if self.has_training:
            return label_set(self._whole_training()[1], self.task)
        return label_set([self._validation_splits()["val"]], self.task)

    def use_folds(self, count: int) -> None:
        """Settle `folds`, if it was left unset."""
        if self.folds is None:
            self.folds = self.hparams["folds"] = count

    def training_folds(self) -> list[Fold]:
        """Those of ``train``."""
        return make_folds(self.splits["train"], self.folds or 0, self.split_seed)

    def for_fold(self, fold: Fold) -> Self:
        """A copy that is set up with a fold's rows as ``train`` and ``out_of_fold``, and without test sets."""
        own = copy.copy(self)
        rows = self.splits["train"]
        own.fold = fold
        own.trainer = None
        own._encoded = {}
        own.splits = type(self.splits)({"train": select(rows, fold.train), OUT_OF_FOLD: select(rows, fold.held_out)})
        own.splits.update({"val": self.splits["val"]} if "val" in self.splits else {})
        if self.tokenizer.name == TRAIN:  # A vocabulary that knew the held-out words would make them look familiar.
            own._schema = replace(self.schema, tokenizer=self._make_tokenizer(own.splits["train"]))
        return own

    @property
    def needs_download(self) -> bool:
        """Whether reading the data is known to begin with a download."""
        return False

    def setup(self, stage: str | None = None) -> None:
        """Read and split the data. To validate or test a fitted model, only the sets for that are read."""
        if self.fold is not None:
            return
        if "train" not in self.splits and (self._schema is None or stage not in ("validate", "test")):
            self._setup_training()
        if stage == "validate" and "val" not in self.splits:
            self._setup_validation()
        if stage != "validate" and not ("test" in self.splits or self._has_read_tests):
            self._setup_tests()

    def _setup_tests(self) -> None:
        if self._held_out:
            known = sorted(self._held_out.among(self.labels))
            require(not known, f"The model was trained on {quoted(known)}. Labels can be held out only at fit.")
        self.splits.update(self._whole_tests())
        self._has_read_tests = True

    def whole_splits(self) -> dict[str, Dataset]:
        """Every split, with all of ``train`` and with ``calibration`` still in ``val``. It needs no tokenizer."""
        return self._whole_training()[0] | self._whole_tests()

    def _whole_tests(self) -> dict[str, Dataset]:
        tests = self.read_tests()
        if self._held_out and "test" not in tests and self.has_training:
            tests[HELD_OUT] = self._held_out.part(self.read_training()["train"], "training")[1]
        elif self._held_out and "test" in tests:
            tests["test"], tests[HELD_OUT] = self._held_out.part(tests["test"], "test")
            require(len(tests[HELD_OUT]), "No test sentence has any of the ood_labels. Give more test data.")
        return tests

    def _whole_training(self) -> tuple[dict[str, Dataset], list[Dataset]]:
        """The splits for fitting, and the rows that the label set comes from, both without the held-out labels."""
        whole = self.read_training()
        sources = self.label_sources(whole)
        if self._held_out:
            self._held_out.check(sources)
            sources = [self._held_out.part(rows, "training or validation")[0] for rows in sources]
            whole["train"], _ = self._held_out.part(whole["train"], "training")
        return self._without_held_out(whole), sources

    def training_rows(self) -> Dataset | None:
        """Those that a model trains on, if they are at hand."""
        if "train" in self.splits:
            return self.splits["train"]
        return (
            None
            if self.needs_download
            else subsample(self._whole_training()[0]["train"], self.train_size, self.subsample_seed)
        )

    def _setup_validation(self) -> None:
        self._keep_for_fitting(self._validation_splits())

    def _validation_splits(self) -> dict[str, Dataset]:
        splits = self._without_held_out(self.read_validation())
        require("val" in splits, NO_VALIDATION)
        return splits

    def _keep_for_fitting(self, splits: dict[str, Dataset]) -> None:
        if "val" in splits:
            splits["val"], splits["calibration"] = self.split_validation(splits["val"])
        self.splits.update({name: splits[name] for name in FIT_SPLITS if name in splits})

    def _without_held_out(self, splits: dict[str, Dataset]) -> dict[str, Dataset]:
        """The validation rows with held-out labels become ``ood_val``, if there is no other."""
        if not self._held_out or "val" not in splits:
            return splits
        val, ood_val = self._held_out.part(splits["val"], "validation")
        return {**({"ood_val": ood_val} if len(ood_val) else {}), **splits, "val": val}

    def _setup_training(self) -> None:
        require(
            self._schema or self.tokenizer_name,
            f'{type(self).__name__} needs tokenizer=: your encoder\'s Hub name or folder, or "train" for a new one.',
        )
        whole, sources = self._whole_training()
        train = subsample(whole["train"], self.train_size, self.subsample_seed)
        if self._schema is None:
            tokenizer = self._make_tokenizer(train)
            self._schema = Schema(self.task, label_set(sources, self.task), tokenizer, tag_scheme=self.tag_scheme)
        self._keep_for_fitting({**whole, "train": train})

    def _make_tokenizer(self, train: Dataset) -> Tokenizer:
        if self.tokenizer_name != TRAIN:
            return Tokenizer.from_pretrained(str(self.tokenizer_name))
        texts = (" ".join(segments) for segments in train["segments"][:])
        return Tokenizer.train(texts, self._vocab_size, not self.task.keeps_case, merge_digits=self.is_public)

    @property
    def schema(self) -> Schema:
        """The task, labels and tokenizer. Set it to a fitted model's to prepare data for that model."""
        if self._schema is None:
            raise InputError(f"Call setup() on the {type(self).__name__} first.")
        return self._schema

    @schema.setter
    def schema(self, schema: Schema) -> None:
        require(
            schema.task == self.task,
            f"The model does {schema.task}, but {type(self).__name__} is for {self.task}. Check the file, and --data.",
        )
        if schema != self._schema:
            self._schema = schema
            self._encoded = {}

    def prepare_for(self, schema: Schema, longest_row: int | None, pool_batches: int = POOL_BATCHES) -> None:
        """Give rows as a method needs them: by its schema, and no longer than its network reads."""
        self.schema = schema
        self._serves_a_method = True
        self._pool_batches = pool_batches
        if longest_row and (self.max_length or schema.tokenizer.max_length) > longest_row:
            require(
                not self.max_length, f"max_length must be at most {longest_row}, which is all that the backbone reads."
            )
            self.max_length = longest_row

    @property
    def labels(self) -> list[str]:
        """The label names, in the order of their ids."""
        return list(self.schema.labels)

    @property
    def tokenizer(self) -> Tokenizer:
        return self.schema.tokenizer

    @property
    def test_splits(self) -> list[str]:
        """``test``, then the names of the OOD test sets."""
        return [str(name) for name in self.splits if name not in FIT_SPLITS]

    def encoded(self, split: str) -> EncodedSplit:
        """A split as rows of token ids."""
        require(split in self.splits, f"There is no split {split!r}. Call setup() first; it has read {[*self.splits]}.")
        max_length = self.max_length or self.tokenizer.max_length
        made = self._encoded.get(split)
        if made is None or made.max_length != max_length or made.sentences is not self.splits[split]:
            new_labels = self._held_out is not None and split in (HELD_OUT, "ood_val")
            self._encoded[split] = EncodedSplit(split, self.splits[split], self.schema, max_length, new_labels)
        return self._encoded[split]

    def dataloader(self, split: str, shuffle: bool = False) -> DataLoader:
        """Length-grouped batches of any split. ``batch.sentence`` and ``batch.position`` restore the input order."""
        rows = self.encoded(split)
        sampler = RandomSampler(rows) if shuffle else SequentialSampler(rows)
        # Other people's modules may gather tensors at each step, which needs batches of one size on all ranks.
        batch_sampler = LengthGroupedBatchSampler if shuffle or not self._serves_a_method else WholeBatchSampler
        return DataLoader(
            rows,  # type: ignore[arg-type]
            batch_sampler=batch_sampler(sampler, self.batch_size, False, rows.lengths, shuffle, self._pool_batches),
            collate_fn=partial(collate, pad_id=self.tokenizer.pad_id, task=self.task),
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0,
        )

    def train_dataloader(self) -> DataLoader:
        return self.dataloader("train", shuffle=True)

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        """The selection part of the validation data. Cross-validation needs none, and cheap rows give none."""
        if "val" not in self.splits and (self.folds or not self.has_fair_rows):
            return []
        return self.dataloader("val")

    def test_dataloader(self) -> dict[str, DataLoader]:
        """``test``, then each OOD set by name."""
        return {name: self.dataloader(name) for name in self.test_splits or ["test"]}

    def state_dict(self) -> dict[str, Any]:
        return {"schema": self.schema.to_dict(), "folds": self.folds or 0}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.schema = Schema.from_dict(state_dict["schema"])
        self.use_folds(state_dict.get("folds", 0))


def check_size(name: str, size: float, may_be_zero: bool = False) -> None:
    """Refuse what is neither a share nor a count. 1.0 is refused because it could mean all rows or one."""
    require(
        0 < size < 1 or (isinstance(size, int) and size > 0) or (may_be_zero and size == 0),
        f"{name} must be a share between 0 and 1 or a whole number of sentences, not {size}.",
    )


def _storable(value: Any) -> Any:
    """Paths as strings, and tables as None: ``torch.load(weights_only=True)`` refuses a checkpoint with either."""
    from datasets import Dataset, DatasetDict

    if isinstance(value, Dataset | DatasetDict) or hasattr(type(value), "columns"):
        return None
    if isinstance(value, list):
        return [_storable(entry) for entry in value]
    if isinstance(value, Mapping):
        return {key: _storable(entry) for key, entry in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value
