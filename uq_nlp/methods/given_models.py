"""What the methods around a model that is not trained here share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from uq_nlp.checkpoints.checkpoint import own_entry
from uq_nlp.data import Batch, Schema, TextDataModule
from uq_nlp.data.batching import collate
from uq_nlp.data.encoding import Encoding
from uq_nlp.data.labels import labels_in
from uq_nlp.errors import InputError, first_line, quoted, require
from uq_nlp.methods.without_training import WithoutTraining
from uq_nlp.tasks import Task

PROBES = (["a b"], ["a b c d e f"])
"""A text, and a longer one that gives it padding in their batch."""


class GivenModel(WithoutTraining):
    """Its labels and tokenizer are settled before the data is read, and labelled rows only calibrate it.

    Options of training, such as learning rates, have no effect.
    """

    learns_from_rows = False
    reading_arguments = ("max_tokens",)
    entry_key: ClassVar[str]
    """Where a checkpoint keeps the `architecture`."""
    stored: dict[str, Any] | None = None
    """What `architecture` gave a checkpoint that is about to give the network its weights."""

    @abstractmethod
    def schema_for(self, datamodule: TextDataModule) -> Schema:
        """The model's task, labels and tokenizer."""

    @abstractmethod
    def architecture(self) -> dict[str, Any]:
        """The plain values from which `build_network` makes the network again without its files."""

    def before_reading(self, datamodule: TextDataModule) -> None:
        require(not datamodule.folds, f"{type(self).__name__} is not trained, so it has no folds. Give a val_file.")
        if not datamodule.has_training:
            datamodule.keep_training_whole()
        if self.schema is None:
            datamodule.schema = self.schema_for(datamodule)

    def connect(self, datamodule: TextDataModule) -> None:
        labels = (self.schema or datamodule.schema).labels
        for name in ("val", "calibration", "train", "test"):
            given = labels_in(datamodule.splits[name]) if name in datamodule.splits else {}
            if unknown := sorted(set(datamodule.task.named(given)) - set(labels)):
                raise InputError(
                    f"The data has labels that the model lacks: {quoted(unknown, 30)}. The model has "
                    f"{quoted(labels, 30)}.\n{_how_to_map(labels, datamodule.task)}"
                )
        super().connect(datamodule)

    def checkpoint_entry(self) -> dict[str, Any]:
        return super().checkpoint_entry() | {self.entry_key: self.architecture()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.stored = own_entry(checkpoint).get(self.entry_key)
        require(self.stored, f"The checkpoint holds no {type(self).__name__}. Keep the model's class as it was.")
        super().on_load_checkpoint(checkpoint)


def _how_to_map(labels: Sequence[str], task: Task) -> str:
    if labels[0] == "LABEL_0":
        return "Name the model's labels in that order, as in --model.labels '[negative, positive]'."
    return f"Map yours to those, as in --data.label_names '{task.renaming_example}'."


@torch.no_grad()
def check_on_padded_row(
    network: Callable[[Batch], Tensor], expected: Callable[[Batch], Tensor], schema: Schema, fault: str
) -> None:
    """Refuse a network whose first item in a padded batch is not what is ``expected`` of that row alone."""
    rows = Encoding(PROBES, schema, 32).rows
    alone, padded = (collate(own, schema.tokenizer.pad_id, schema.task) for own in (rows[:1], rows))
    try:
        found = network(padded)[0]
        due = expected(alone)[0]
    except Exception as error:  # Each architecture fails in its own way.
        raise InputError(f"{fault} ({first_line(error)}). Choose another model.") from error
    require(torch.allclose(found[: len(due)], due, rtol=1e-3, atol=1e-3), f"{fault}. Choose another model.")
