"""The shipped CLINC configs, as the benchmarks run them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from uq_nlp.api.configs import Command
from uq_nlp.api.restoring import prepare
from uq_nlp.data import Batch, TextDataModule
from uq_nlp.data.batching import collate
from uq_nlp.methods import Method
from uq_nlp.report import terminal

CONFIGS = Path(__file__).parents[1] / "configs" / "clinc_plus"


@dataclass(frozen=True)
class Setting:
    """What all the contestants of a race share.

    Attributes:
        folder: Where runs are written.
        precision: The Trainer's.
        flags: More flags for ``fit``.
    """

    folder: Path
    precision: str
    flags: tuple[str, ...] = ()

    @property
    def device(self) -> torch.device:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def autocast(self) -> Any:
        """The precision, for a loop without Lightning."""
        dtype = torch.float16 if self.precision == "16-mixed" else torch.bfloat16
        return torch.autocast(self.device.type, dtype, enabled=self.precision != "32-true")

    def command(self, name: str, *flags: str) -> Command:
        terminal.quieten_libraries()
        logging.disable_progress_bar()
        trainer = {"precision": self.precision, "accelerator": self.device.type, "devices": 1}
        of_trainer = [f"--trainer.{option}={value}" for option, value in trainer.items()]
        return Command(name, [*flags, *of_trainer], may_choose=name == "fit")

    def fit_command(self, config: str, *flags: str) -> Command:
        """With its data read and its network built."""
        root = f"--trainer.default_root_dir={self.folder}"
        command = self.command("fit", f"--config={CONFIGS / config}.yaml", root, *self.flags, *flags)
        prepare(command.model, command.datamodule, "fit")
        return command

    def untrained(self, config: str) -> tuple[Method, TextDataModule]:
        """A config's model, on the device, and its data."""
        command = self.fit_command(config)
        return command.model.to(self.device), command.datamodule


def ready_batches(data: TextDataModule, split: str, by_length: bool = True) -> list[Batch]:
    """A split in batches of ``batch_size`` rows, each padded to its longest."""
    rows = data.encoded(split).rows
    rows = sorted(rows, key=lambda row: len(row.input_ids)) if by_length else rows
    starts = range(0, len(rows), data.batch_size)
    return [collate(rows[at : at + data.batch_size], data.tokenizer.pad_id, data.task) for at in starts]
