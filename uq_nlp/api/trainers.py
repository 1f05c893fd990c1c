"""A Trainer from its options, with this package's defaults."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.plugins.io import CheckpointIO

from uq_nlp.api.precision import usable_precision
from uq_nlp.callbacks import WholeCheckpointIO
from uq_nlp.data import TextDataModule
from uq_nlp.errors import InputError, first_line
from uq_nlp.io.files import local_path
from uq_nlp.methods import Method
from uq_nlp.methods.trainers import check_strategy, check_trainer

DEFAULTS = {
    "default_root_dir": "runs",
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_model_summary": False,
}


def new_trainer(given: Mapping[str, Any], callbacks: Sequence[Callback]) -> Trainer:
    """It has no logger yet, unless it is given one: `log_to` adds that once there is a folder."""
    options = {**DEFAULTS, **given, "callbacks": list(callbacks)}
    options["default_root_dir"] = local_path(options["default_root_dir"] or ".")
    check_strategy(options.get("strategy"))
    options["precision"] = usable_precision(options.get("precision"), options.get("accelerator", "auto"))
    options["logger"] = False if _wants_own_logger(given) else options["logger"]
    plugins = as_list(options.get("plugins"))
    has_own_io = any(isinstance(one, CheckpointIO) for one in plugins)
    options["plugins"] = plugins if has_own_io else [*plugins, WholeCheckpointIO()]
    try:
        trainer = Trainer(**options)
    except Exception as error:  # Lightning checks its arguments with several kinds of error.
        raise InputError(f"The trainer's settings do not work: {first_line(error)}.") from error
    check_trainer(trainer)
    return trainer


def set_length(trainer: Trainer, method: Method, data: TextDataModule) -> None:
    """Give a Trainer that has neither ``max_epochs`` nor ``max_steps`` the method's own length."""
    if not method.takes_steps:
        trainer.fit_loop.max_epochs = 1
    elif trainer.max_epochs is None and trainer.max_steps == -1:
        rows_a_step = data.batch_size * trainer.world_size * trainer.accumulate_grad_batches
        steps = math.ceil(len(data.encoded("train")) / rows_a_step)
        trainer.fit_loop.max_epochs = max(method.epochs, math.ceil(method.min_steps / steps))


def log_to(folder: Path, trainer: Trainer, given: Mapping[str, Any]) -> None:
    """Write TensorBoard's events in the folder itself, unless the options have turned logging off or elsewhere."""
    if _wants_own_logger(given):
        trainer.logger = TensorBoardLogger(folder, name="", version="", default_hp_metric=False)


def _wants_own_logger(given: Mapping[str, Any]) -> bool:
    return given.get("logger") is None or given["logger"] is True


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]
