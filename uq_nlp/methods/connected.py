"""How a method meets its data: a network for the schema, its features, and each rank's share of the batches."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar

import torch
from pytorch_lightning.callbacks import Callback
from torch import Tensor, nn

from uq_nlp.data import Batch, Schema, TextDataModule
from uq_nlp.data.batching import POOL_BATCHES
from uq_nlp.data.tokenizer import TRAIN
from uq_nlp.errors import require
from uq_nlp.methods.trainers import check_trainer
from uq_nlp.methods.training import Trainable
from uq_nlp.networks import Classifier
from uq_nlp.networks.statistics import Statistics
from uq_nlp.outputs.arrays import is_labelled, to_float64


class Connected(Trainable):
    """Builds its network once the data has told its task, labels and tokenizer."""

    pool_batches: ClassVar[int] = POOL_BATCHES
    """Training sorts this many batches' rows by length at a time. Fewer mix the rows more, and need more padding."""
    fits_own_folds: ClassVar[bool] = False
    """Whether `predict_folds` cross-validates, so that the folds need no fits of their own."""
    learns_from_rows: ClassVar[bool] = True
    """Whether a fit changes the probabilities. If not, `uq_nlp.calibrate` needs no checkpoint."""
    learns_from_unlabelled: ClassVar[bool] = False
    """Whether it takes an ``unlabelled_file``."""
    why_one_label: ClassVar[str | None] = None
    """If it cannot give a text several labels, the reason."""
    folds_follow = False
    """Whether `uq_nlp.fit` will fit the folds once this has trained."""
    splits_at_fit: dict[str, Any] | None = None
    """Which row went where, so that no DataModule tests the weights on rows that they trained on."""
    choices = ""
    """What it has chosen for the user from the data, as a sentence."""
    max_tokens: int | None = None
    """Up to how many tokens its network reads a classified text in windows. None: it takes one row for a text."""
    schema: Schema | None = None
    network: nn.Module

    @abstractmethod
    def build_network(self, schema: Schema) -> nn.Module:
        """A module that maps a `Batch` to logits ``[items, classes]``. It becomes ``self.network``."""

    def tokenizer_for(self, datamodule: TextDataModule) -> str:
        """The ``tokenizer`` that the CLI gives a DataModule which has none."""
        return TRAIN

    def own_schema(self, schema: Schema, num_texts: int = 1) -> Schema:
        """A DataModule's schema, with the way in which a new network of this method reads a row of so many texts."""
        is_whole = self.max_tokens is not None and schema.task.readout("mean") == "mean"
        return replace(schema, max_tokens=self.max_tokens if is_whole else None)

    def build(self, schema: Schema) -> None:
        """Make a new, untrained network for the schema."""
        self.schema = schema
        self.network = self.build_network(schema)

    def before_reading(self, datamodule: TextDataModule) -> None:
        """Tell a DataModule what it must know before its ``setup``. A model's own labels are given here."""

    def check_data(self, datamodule: TextDataModule) -> None:
        """Refuse what it cannot serve, before anything is read."""
        require(
            self.learns_from_unlabelled or not datamodule.has_unlabelled,
            f"{type(self).__name__} learns nothing from an unlabelled_file. Leave that out, or use FrozenTransformer.",
        )
        require(
            not datamodule.task.has_label_sets or self.why_one_label is None,
            f"{type(self).__name__} cannot give a text several labels: {self.why_one_label}. Use FrozenTransformer, or "
            "an ensemble.",
        )

    def connect(self, datamodule: TextDataModule) -> None:
        """Build the network for a DataModule that is set up, if there is none yet, and hand it the network's schema."""
        self.check_data(datamodule)
        if self.schema is None:
            first_rows = (split[0]["segments"] for split in datamodule.splits.values() if len(split))
            self.build(self.own_schema(datamodule.schema, len(next(first_rows, [""]))))
        assert self.schema is not None
        datamodule.prepare_for(self.schema, self.longest_row, self.pool_batches)
        if self.splits_at_fit is not None:
            datamodule.use_stored_splits(self.splits_at_fit)

    @property
    def longest_row(self) -> int | None:
        """The most tokens that the network reads at once, if there is a limit."""
        return None

    def configure_callbacks(self) -> list[Callback]:
        # The one hook before a DataModule's setup on every rank. With the schema, that needs no training data.
        if self._datamodule is not None:
            self.before_reading(self._datamodule)
            if self.schema is not None:
                self.connect(self._datamodule)
        return []

    def setup(self, stage: str) -> None:
        check_trainer(self.trainer)
        if self._datamodule is not None:
            self.connect(self._datamodule)
            require(
                stage != "fit" or not self.data.folds or self.fits_own_folds or self.folds_follow,
                "Each fold needs a Trainer of its own. For data with folds, call uq_nlp.fit(method, data).",
            )
        else:
            require(stage != "fit" and self.schema, "Give the Trainer a DataModule of uq_nlp.data, as datamodule=.")

    @property
    def data(self) -> TextDataModule:
        """The Trainer's, which every fit has."""
        assert self._datamodule is not None
        return self._datamodule

    @property
    def _datamodule(self) -> TextDataModule | None:
        datamodule = getattr(self._trainer, "datamodule", None)
        return datamodule if isinstance(datamodule, TextDataModule) else None

    # Features

    def logits_and_features(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """From one pass: the logits ``[items, classes]``, and the features ``[items, size]`` that the head read."""
        require(isinstance(self.network, Classifier), "This network has no features. Override logits_and_features.")
        assert isinstance(self.network, Classifier)
        return self.network.logits_and_last_features(batch)

    def labelled_outputs(self, loader: Iterable[Batch]) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """For this rank's share of a loader: float64 logits, float64 last features, and targets."""
        for batch in self.own_batches(loader):
            outputs = self.logits_and_features(batch)  # In float32, as it is served.
            labelled = is_labelled(batch.target)
            logits, features = (to_float64(output[labelled]) for output in outputs)
            self.require_finite(bool(features.isfinite().all()), "model's output")
            yield logits, features, batch.target[labelled].to(logits.device)

    def validation_outputs(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """`labelled_outputs` for the selection part of the validation data."""
        return self.labelled_outputs(self.data.dataloader("val"))

    @property
    def float64_device(self) -> torch.device:
        """Where the statistics are computed."""
        return to_float64(torch.empty(0, device=self.device)).device

    # Working across ranks

    def place_statistics(self) -> None:
        """Move those that were fitted on the CPU to the device, where DDP can broadcast them even with no batch."""
        for module in self.modules():
            if isinstance(module, Statistics):
                module.meet(torch.zeros(1, device=self.device))

    def own_batches(self, loader: Iterable[Batch]) -> Iterator[Batch]:
        """This rank's share of a loader's batches, on the device. Each goes to one rank, and a rank may get none."""
        for batch in islice(loader, self.global_rank, None, self.trainer.world_size):
            yield batch.to(self.device)

    def sum_over_ranks(self, values: Tensor) -> Tensor:
        """All ranks must call this."""
        return self.trainer.strategy.reduce(values, reduce_op="sum")
