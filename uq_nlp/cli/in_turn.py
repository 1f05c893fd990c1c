"""``fit`` and ``test`` as studies and searches call them: checked beforehand, on one device, in a given folder."""

import io
import os
import tempfile
import time
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import torch
import yaml
from datasets import Dataset
from pytorch_lightning import Callback
from pytorch_lightning.utilities import rank_zero_only

from uq_nlp.callbacks import Figures, History
from uq_nlp.cli import lightning, terminal
from uq_nlp.cli.parsing import CheckpointFirstCLI
from uq_nlp.cli.precision import named_precision
from uq_nlp.data import TextDataModule
from uq_nlp.data.sentences import digest
from uq_nlp.errors import InputError, require
from uq_nlp.methods import Method
from uq_nlp.methods.base import TASK_SCORE
from uq_nlp.study.grid import Config, Resolved
from uq_nlp.study.records import HISTORY_FILE, write_stored
from uq_nlp.trust import outside_modules

ONE_QUIET_DEVICE = ["--trainer.devices=1", "--trainer.enable_progress_bar=false"]
RANK_VARIABLES = (
    "SLURM_",
    "LSB_",
    "JSM_",
    "TORCHELASTIC_",
    "RANK",
    "LOCAL_RANK",
    "NODE_RANK",
    "GROUP_RANK",
    "WORLD_SIZE",
)
"""How those begin by which Lightning takes a process for one rank of several."""


class Unfitted(CheckpointFirstCLI):
    """The model and the data that ``fit``'s flags name. Nothing is read or downloaded, and no device is asked for."""

    model: Method
    datamodule: TextDataModule

    def __init__(self, args: list[str]) -> None:
        super().__init__("fit", args)

    def instantiate_trainer(self, **kwargs: Any) -> Any:
        return None

    def _run_subcommand(self, subcommand: str) -> None:
        """Stop before the fit."""

    def download(self) -> None:
        """Build what a fit would, which leaves the data and the backbone in their caches."""
        self.datamodule.tokenizer_name = self.datamodule.tokenizer_name or self.model.tokenizer_for(self.datamodule)
        self.datamodule.setup("fit")
        self.model.connect(self.datamodule)


def resolve(args: list[str]) -> Resolved:
    """Check ``fit``'s flags for a run of a study or a search."""
    command = Unfitted(args)
    config = command.settled_config()
    trainer = config["trainer"]
    named_precision(trainer["precision"])
    require(
        str(trainer["devices"]) in ("auto", "1") and trainer["num_nodes"] == 1,
        "Each run gets one device. Leave trainer.devices and num_nodes out: a study runs several fits at once instead.",
    )
    require(
        not (command.checkpoint or trainer["fast_dev_run"] or trainer["enable_checkpointing"] is False),
        "Each run is a whole fit with a checkpoint. Leave out ckpt_path, fast_dev_run and enable_checkpointing.",
    )
    return Resolved(config, command.settled_config(skip_default=True))


def read_splits(data: TextDataModule, earlier: Mapping[str, str]) -> dict[str, Dataset]:
    """The whole splits. If a folder's runs had ``earlier`` rows that the first rules give, the data goes over to those.

    New runs are then comparable with the old ones, and those stay finished.
    """

    def are_earlier(splits: Mapping[str, Dataset]) -> bool:
        return all(name in splits and digest(splits[name]) == rows for name, rows in earlier.items())

    with suppress(InputError):
        if are_earlier(splits := data.whole_splits()):
            return splits
    version = data.split_version
    data.use_split_version(1)
    with suppress(InputError):
        if earlier and are_earlier(splits := data.whole_splits()):
            print("This folder's runs had the rows of data.split_version 1, so its new runs get them too.")
            return splits
    data.use_split_version(version)
    return data.whole_splits()


def config_flags(config: Config) -> list[str]:
    return ["--config", yaml.safe_dump(config, default_flow_style=True, sort_keys=False)]


class FitInFolder(lightning.CLI):
    """A fit that is never resumed, and so writes no ``last.ckpt``."""

    is_resumable = False

    def __init__(self, config: Config, folder: Path, *callbacks: Callback) -> None:
        self._given_folder, self._more_callbacks = folder, callbacks
        terminal.quieten_libraries()
        for name in [name for name in os.environ if name.startswith(RANK_VARIABLES)]:
            del os.environ[name]
        # Lightning has read the rank from them at import.
        rank_zero_only.rank = 0  # type: ignore[attr-defined]
        super().__init__("fit", [*config_flags(config), *ONE_QUIET_DEVICE])

    def _new_folder(self) -> Path:
        return self._given_folder

    def _callbacks(self, options: dict[str, Any]) -> list[Callback]:
        return [*self._best_checkpoint(options["callbacks"]), *self._more_callbacks]


def fit_and_test(config: Config, folder: Path) -> dict[str, Any]:
    """One run of a study. It gives what the run's record keeps."""
    start, history = time.perf_counter(), History()
    fit = FitInFolder(config, folder, Figures(), history)
    write_stored(folder / HISTORY_FILE, {"validations": history.rows}, indent=None)
    device, sentences = fit.trainer.strategy.root_device, len(fit.datamodule.splits["train"])
    del fit
    fitted = time.perf_counter()
    accelerator = config["trainer"]["accelerator"]
    flags = [f"--trainer.accelerator={accelerator}"] * isinstance(accelerator, str)
    flags += ["--trainer.logger=false"] * (config["trainer"]["logger"] is False)
    if modules := outside_modules(config):
        flags += ["--allow_import", *modules]
    lightning.run("test", [f"--ckpt_path={folder / 'checkpoints' / 'best.ckpt'}", *flags, *ONE_QUIET_DEVICE])
    hardware = f"{device.type}, threads: {torch.get_num_threads()}"
    return {
        "train_sentences": sentences,
        "fit_seconds": round(fitted - start, 2),
        "test_seconds": round(time.perf_counter() - fitted, 2),
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else hardware,
    }


def fit_and_validate(config: Config, callback: Callback) -> dict[str, float | None]:
    """One trial of a search. It prints nothing and leaves no file."""
    config = {**config, "trainer": {**config["trainer"], "logger": False}}
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        fit = FitInFolder(config, Path(folder), callback)
        fit.trainer.validate(fit.model, datamodule=fit.datamodule, verbose=False)
    assert fit.model.evaluation is not None
    return {TASK_SCORE: fit.model.evaluation.task_score("val"), **fit.model.evaluation.metrics}
