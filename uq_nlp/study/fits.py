"""The runs of studies and the trials of searches: checked beforehand, on one device, in a given folder."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback
from pytorch_lightning.utilities import rank_zero_only

from uq_nlp import api
from uq_nlp.api.announcing import Announce, StopOnSignal, with_callbacks
from uq_nlp.api.configs import Command
from uq_nlp.api.measuring import test_in
from uq_nlp.api.precision import named_precision
from uq_nlp.api.restoring import prepare
from uq_nlp.callbacks import History
from uq_nlp.data import TextDataModule
from uq_nlp.data.own_files import HELD_OUT_SHARE
from uq_nlp.errors import require
from uq_nlp.methods.base import TASK_SCORE
from uq_nlp.report import terminal
from uq_nlp.study.grid import Config, Resolved
from uq_nlp.study.records import HISTORY_FILE, write_stored

ONE_QUIET_DEVICE = {"devices": 1, "enable_progress_bar": False}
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


def resolve(args: list[str]) -> Resolved:
    """Check ``fit``'s flags for a run of a study or a search."""
    command = Command("fit", args)
    config = command.plain_config()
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
    # Every method gets the same rows, and a test set, whether or not it would cross-validate on its own.
    data = config["data"].get("init_args", {})
    for size in ("test_size",) if data.get("folds") else ("test_size", "val_size"):
        if size in data and data[size] is None:
            data[size] = HELD_OUT_SHARE
    return Resolved(config, command.plain_config(skip_default=True))


def data_of(config: Config) -> TextDataModule:
    return Command("fit", config).datamodule


def download(config: Config) -> None:
    """Build what a fit would, which leaves the data and the backbone in their caches."""
    command = Command("fit", config)
    prepare(command.model, command.datamodule, "fit")


def _fit(config: Config, folder: Path, *callbacks: Callback) -> tuple[api.Run, dict[str, Any]]:
    """A fit on one device that is never resumed, and the options of its Trainer."""
    terminal.quieten_libraries()
    for name in [name for name in os.environ if name.startswith(RANK_VARIABLES)]:
        del os.environ[name]
    # Lightning has read the rank from them at import.
    rank_zero_only.rank = 0  # type: ignore[attr-defined]
    command = Command("fit", {**config, "trainer": {**config["trainer"], **ONE_QUIET_DEVICE}})
    options = with_callbacks(command.trainer_options, StopOnSignal(), *callbacks)
    method = command.model
    data = command.datamodule
    plain = command.plain_config()
    return api.fit(method, data, seed=command.seed, output=folder, resumable=False, config=plain, **options), options


def fit_and_test(config: Config, folder: Path) -> dict[str, Any]:
    """One run of a study. It gives what the run's record keeps."""
    start = time.perf_counter()
    history = History()
    run, options = _fit(config, folder, Announce(), history)
    write_stored(folder / HISTORY_FILE, {"validations": history.rows}, indent=None)
    device = run.trainer.strategy.root_device
    fitted = time.perf_counter()
    same = {"accelerator": options["accelerator"], "logger": options["logger"] is not False, **ONE_QUIET_DEVICE}
    test_in(folder, run.method, run.data, same | {"precision": "32-true"}, page=False)
    assert run.method.evaluation is not None
    terminal.print_evaluation(run.method.evaluation)
    hardware = f"{device.type}, threads: {torch.get_num_threads()}"
    return {
        "train_sentences": len(run.data.splits["train"]),
        "fit_seconds": round(fitted - start, 2),
        "test_seconds": round(time.perf_counter() - fitted, 2),
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else hardware,
    }


def fit_and_validate(config: Config, callback: Callback) -> dict[str, float | None]:
    """One trial of a search. It prints nothing and leaves no file."""
    with tempfile.TemporaryDirectory() as folder:
        run, _ = _fit({**config, "trainer": {**config["trainer"], "logger": False}}, Path(folder), callback)
        run.data.setup("validate")
        run.trainer.validate(run.method, datamodule=run.data, verbose=False)
    assert run.method.evaluation is not None
    return {TASK_SCORE: run.method.evaluation.task_score("val"), **run.method.evaluation.metrics}
