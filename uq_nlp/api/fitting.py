"""``fit``: train a method, in a run folder of its own."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer, seed_everything
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from uq_nlp.api.cross_validating import CrossValidation
from uq_nlp.api.defaults import as_datamodule, as_method
from uq_nlp.api.restoring import CheckpointLike, prepare, restored
from uq_nlp.api.run_folder import (
    Run,
    folder_to_resume_in,
    holds_config,
    new_run_folder,
    refuse_slurm_checkpoints,
    write_config,
)
from uq_nlp.api.trainers import as_list, log_to, new_trainer, set_length
from uq_nlp.callbacks import BestCheckpoint, Figures, LastCheckpoint
from uq_nlp.callbacks.checkpoints import FinalCheckpoint, MemoryCheckpointIO
from uq_nlp.checkpoints.checkpoint import Checkpoint, class_config
from uq_nlp.data import TextDataModule
from uq_nlp.data.folds import warn_of_unseen_labels
from uq_nlp.errors import InputError, first_line, require, warn_of_data
from uq_nlp.io.files import local_path
from uq_nlp.methods import Method


def fit(
    method: Method | str | None = None,
    data: Any = None,
    *,
    seed: int | None = 0,
    output: str | Path | None = None,
    ckpt_path: CheckpointLike | None = None,
    resumable: bool = True,
    config: Mapping[str, Any] | None = None,
    **trainer_options: Any,
) -> Run:
    """Train, keep the best weights and calibrate them, as ``uq-nlp fit`` does.

    Args:
        method: What to train, or the name of its class. Unset: FrozenTransformer for texts, and
            FewShotTransformer for tagging.
        data: What to train on: a DataModule, or a path or DataFrame as its ``train_file``. Without a ``tokenizer``, it
            gets the method's, and likewise ``folds`` if it has no validation rows.
        seed: Sets the initial weights, dropout and the batches' order. None leaves the generators as they are.
        output: The run's folder, which must hold no run yet. Unset: a new one under ``default_root_dir``.
        ckpt_path: A run's ``last.ckpt``, to resume it.
        resumable: Write ``last.ckpt`` after each epoch.
        config: What ``config.yaml`` and the checkpoints say of the run. Unset: the arguments.
        trainer_options: Those of Lightning's Trainer. Without ``max_epochs`` or ``max_steps``, the method's own length.
    """
    data = as_datamodule(data)
    method = as_method(method, data.task)
    resumed = ckpt_path if isinstance(ckpt_path, Checkpoint | None) else Checkpoint.read(ckpt_path)
    trainer, folds = _prepared(method, data, seed, resumed, resumable, config, trainer_options)
    folder = Path(trainer.default_root_dir)
    if not trainer.fast_dev_run:  # type: ignore[attr-defined]
        folder = _start_run(trainer, method, data, output, resumed)
        log_to(folder, trainer, trainer_options)
        if folds:
            folds.keep_in(folder, method, data, trainer)
    best = _train(method, data, trainer, folds, resumed)
    return Run(folder, best, method, data, trainer)


def fit_in_memory(method: Method, data: TextDataModule, seed: int | None, **trainer_options: Any) -> Checkpoint:
    """`fit` on one device, with no folder. It gives what ``best.ckpt`` would hold."""
    memory = MemoryCheckpointIO()
    options = {"logger": False, "enable_progress_bar": False, **trainer_options, "devices": 1}
    options["plugins"] = [*as_list(options.get("plugins")), memory]
    trainer, folds = _prepared(method, data, seed, None, False, None, options)
    if folds:
        folds.keep_in(None, method, data, trainer)
    best = _train(method, data, trainer, folds, None)
    require(best, "The fit kept no weights. Leave out enable_checkpointing and fast_dev_run.")
    return Checkpoint.of(memory.load_checkpoint(str(best)))


def _prepared(
    method: Method,
    data: TextDataModule,
    seed: int | None,
    resumed: Checkpoint | None,
    resumable: bool,
    config: Mapping[str, Any] | None,
    options: Mapping[str, Any],
) -> tuple[Trainer, CrossValidation | None]:
    """Read the data and build the network, so that any fault is found before a file is written."""
    require(
        method.learns_from_rows or data.has_validation,
        f"{type(method).__name__} is not trained. Give the labelled rows to uq-nlp calibrate, as --data.val_file.",
    )
    if resumed:
        data.use_folds(resumed.data_options.get("folds") or 0)
    wants_folds = method.default_folds and data.folds is None and not data.has_validation and data.has_fair_rows
    data.use_folds(method.default_folds if wants_folds else 0)
    folds = CrossValidation(method, options, seed) if data.folds else None
    trainer = new_trainer(options, _callbacks(options, resumable and method.takes_steps, bool(folds)))
    require(
        0 not in (trainer.max_epochs, trainer.max_steps, trainer.limit_train_batches),
        "The trainer's settings allow no training step. Raise max_epochs, max_steps or limit_train_batches.",
    )
    if seed is not None:
        seed_everything(seed, workers=True, verbose=False)
    if resumed:
        restored(resumed, method, data, seed, (), {})
        resumed.require_resumable()
    else:
        refuse_slurm_checkpoints(Path(trainer.default_root_dir))
    prepare(method, data, "fit")
    for split in data.splits:
        if split not in ("calibration", "ood_val"):
            data.encoded(split)
    if folds:
        warn_of_unseen_labels(data.splits["train"], data.training_folds())
    if "val" not in data.splits:
        if "ood_val" in data.splits:
            warn_of_data("ood_val_file is not watched, as there are no validation rows. Give it as one of ood_files.")
        trainer.limit_val_batches = 0
    set_length(trainer, method, data)
    plain = {name: value for name, value in options.items() if isinstance(value, str | int | float)}
    method.run_config = _settled(config or {"seed_everything": seed, "trainer": plain}, method, data, trainer)
    return trainer, folds


def _train(
    method: Method, data: TextDataModule, trainer: Trainer, folds: CrossValidation | None, resumed: Checkpoint | None
) -> Path | None:
    """Fit the served model and then the folds, and give the best checkpoint's path."""
    try:
        trainer.fit(method, datamodule=data, ckpt_path=resumed.path if resumed else None, weights_only=True)
    except MisconfigurationException as error:  # Such as a monitor that names no figure.
        raise InputError(f"The trainer's settings do not work: {first_line(error)[:200]}.") from error
    path = getattr(trainer.checkpoint_callback, "best_model_path", "")
    best = Path(path) if path else None
    if folds and not trainer.fast_dev_run:  # type: ignore[attr-defined]
        folds.finish(method, data, trainer, best)
    return best


def _callbacks(options: Mapping[str, Any], resumable: bool, has_folds: bool) -> list[Callback]:
    """``best.ckpt`` goes by what the first of the given checkpoint callbacks monitors."""
    given = as_list(options.get("callbacks"))
    if options.get("fast_dev_run"):
        return given
    if options.get("enable_checkpointing") is False:
        return [Figures(), *given]
    best = next((one for one in given if isinstance(one, ModelCheckpoint) and one.monitor), None)
    if has_folds:
        best = FinalCheckpoint()
    elif isinstance(best, BestCheckpoint):
        given.remove(best)
    else:
        best = BestCheckpoint() if best is None else BestCheckpoint(None, best.monitor, best.mode)  # type: ignore[arg-type]
    return [best, *([LastCheckpoint()] if resumable else []), Figures(), *given]


def _settled(config: Mapping[str, Any], method: Method, data: TextDataModule, trainer: Trainer) -> dict[str, Any]:
    """A config with what the run itself has settled: absolute paths, the backbone, the epochs and the precision."""
    settled = {key: value for key, value in config.items() if value is not None}
    settled |= {"model": class_config(method, config.get("model")), "data": class_config(data, config.get("data"))}
    settled["trainer"] = {**config["trainer"], "max_epochs": trainer.max_epochs, "precision": trainer.precision}
    return settled


def _start_run(
    trainer: Trainer, method: Method, data: TextDataModule, output: str | Path | None, resumed: Checkpoint | None
) -> Path:
    """Give a fit its folder. Only the first rank writes, and Lightning tells the others where checkpoints are."""
    folder = resumed and output is None and folder_to_resume_in(resumed)
    is_new = not folder
    if not folder:
        root = Path(trainer.default_root_dir)
        folder = root if output is None else local_path(output)
        if trainer.is_global_zero:
            folder = new_run_folder(root, data.corpus, type(method).__name__, output, method.run_config)
    for callback in trainer.checkpoint_callbacks:
        if getattr(callback, "dirpath", "") is None:
            callback.dirpath = str((folder / "checkpoints").absolute())  # type: ignore[attr-defined]
    path = folder / "config.yaml"
    if not trainer.is_global_zero:
        return folder
    if resumed and not is_new and path.exists() and not holds_config(path, resumed.config):
        warnings.warn(f"{path} is not as fit wrote it, and stays as it is.", stacklevel=3)
    else:
        write_config(folder, method.run_config)
    return folder
