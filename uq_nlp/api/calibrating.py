"""``calibrate``: a model and labelled rows in, a new calibrated run out, with no training."""

import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from datasets import Dataset
from pytorch_lightning import Callback, LightningModule, Trainer, seed_everything

from uq_nlp.api.measuring import evaluating_trainer
from uq_nlp.api.restoring import (
    DECISION_OPTIONS,
    CheckpointLike,
    has_other_validation_rows,
    has_stored_class,
    prepare,
    restored,
    rows_trained_on,
    with_stored_precision,
)
from uq_nlp.api.run_folder import Run, new_run_folder, write_config
from uq_nlp.api.trainers import as_list
from uq_nlp.checkpoints.checkpoint import Checkpoint, class_config
from uq_nlp.data import TextDataModule
from uq_nlp.data.detection import datamodule_for
from uq_nlp.data.overlap import plain_keys
from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.methods import Method
from uq_nlp.methods.calibration import calibrate_on_validation

NO_MODEL = "calibrate needs a trained model. Give --ckpt_path the path that fit printed, or use --model FineTuned."
NO_ROWS = "calibrate needs labelled rows. Give --data.val_file."
CURE = "Their confidence says nothing of new text. Give rows that had no part in the training."


class _Calibrate(Callback):
    """Calibrates once the Trainer has put the method on its devices."""

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Method)
        calibrate_on_validation(pl_module, pl_module.data)


def calibrate(
    ckpt_path: CheckpointLike | None = None,
    data: Any = None,
    *,
    output: str | Path | None = None,
    method: Method | None = None,
    seed: int | None = None,
    allow_import: Collection[str] = (),
    config: Mapping[str, Any] | None = None,
    **options: Any,
) -> Run:
    """Calibrate a checkpoint's weights on a DataModule's validation data, as ``uq-nlp calibrate`` does.

    The arguments are those of `test`, but a path or DataFrame as ``data`` is the validation rows.
    ``output`` is by default a new run folder, and ``config`` is as in `fit`.
    A ``method`` around a model that you have, such as `uq_nlp.methods.FineTuned`, needs no checkpoint.
    """
    then: dict[str, Any] = {}
    if ckpt_path is None:
        seed = seed or 0
        method, data = _existing_model(method, data, seed, options)
    else:
        checkpoint, method, data = restored(ckpt_path, method, data, seed, allow_import, options, "val")
        options = with_stored_precision(checkpoint, options)
        then = checkpoint.config.get("trainer", {})
        seed = checkpoint.config.get("seed_everything") if seed is None else seed
        prepare_to_calibrate(checkpoint, method, data, allow_import)
    trainer = evaluating_trainer(options | {"inference_mode": False, "limit_val_batches": 1.0}, [_Calibrate()])
    folder = None
    if trainer.is_global_zero:
        folder = new_run_folder(Path(trainer.default_root_dir), data.corpus, type(method).__name__, output)
    trainer.validate(method, datamodule=data, verbose=False)
    folder = trainer.strategy.broadcast(folder)
    assert folder is not None
    config = config or {}
    method.run_config = {
        **({} if seed is None else {"seed_everything": seed}),
        "model": class_config(method, config.get("model")),
        "data": class_config(data, config.get("data")),
        "trainer": {name: then[name] for name in ("max_epochs", "max_steps") if name in then}
        | {"precision": trainer.precision},
    }
    if trainer.is_global_zero:
        write_config(folder, method.run_config)
    path = (folder / "checkpoints" / "best.ckpt").absolute()
    trainer.save_checkpoint(path, weights_only=True)
    return Run(folder, path, method, data, trainer)


def _existing_model(
    method: Method | None, data: Any, seed: int, options: Mapping[str, Any]
) -> tuple[Method, TextDataModule]:
    require(method is not None and not method.learns_from_rows, NO_MODEL)
    if data is not None and not isinstance(data, TextDataModule):
        data = datamodule_for(val_file=data)(val_file=data)
    require(data is not None and data.has_validation, NO_ROWS)
    assert method is not None
    assert data is not None
    asked = options.keys() & DECISION_OPTIONS
    require(not asked, f"Give {quoted(asked)} to the method itself.")
    seed_everything(seed, workers=True, verbose=False)
    data.use_folds(0)
    prepare(method, data, "validate")
    if method.lacks_statistics:
        prepare(method, data, "fit")
        if not data.is_public:
            _refuse_copies(data.splits["train"], data)
    return method, data


def prepare_to_calibrate(
    checkpoint: Checkpoint, method: Method, data: TextDataModule, allow_import: Collection[str]
) -> None:
    """Read the validation rows for a restored method, and refuse those that it trained on."""
    prepare(method, data, "fit" if method.lacks_statistics else "validate")
    data.setup("validate")
    is_as_at_fit = has_stored_class(checkpoint, data) and not has_other_validation_rows(checkpoint, data)
    # A corpus's validation set is what it is, and a stopped fit ends as it would have. A file may have changed.
    is_settled = is_as_at_fit and (data.is_public or checkpoint.entry["calibrator"] is None)
    if not is_settled and (method.learns_from_rows or data.has_training):
        _refuse_training_rows(checkpoint, data, allow_import)
    if checkpoint.entry["calibrator"] is None:
        _warn_if_cut_short(checkpoint)


def _refuse_training_rows(checkpoint: Checkpoint, data: TextDataModule, allow_import: Collection[str]) -> None:
    """A checkpoint keeps no trace of each row, so this needs its training data."""
    val_file = data.hparams.get("val_file")
    require(
        not val_file or val_file not in as_list(checkpoint.data_options.get("train_file")),
        f"The model trained on {val_file}. {CURE}",
    )
    trained_on = rows_trained_on(checkpoint, allow_import, data)
    if trained_on is None:
        warn_of_data("The training rows are not at hand, so nothing has checked that the new rows are not among them.")
    is_other_data = has_other_validation_rows(checkpoint, data) or not has_stored_class(checkpoint, data)
    is_other_data |= data.validates_on_a_table and data.has_changed_validation
    if trained_on is not None and (is_other_data or data.has_changed_validation):
        _refuse_copies(trained_on, data)
    if is_other_data:
        data.validate_beside(trained_on)
    with suppress(InputError):
        data.setup("test")  # It warns of test rows among the new ones.


def _refuse_copies(trained_on: Dataset, data: TextDataModule) -> None:
    """Rows that differ from a training row in more than punctuation are left out if they are near copies."""
    keys = set(plain_keys(trained_on))
    given = plain_keys(data.read_validation()["val"])
    seen = sum(key in keys for key in given)
    require(not seen, f"The model trained on {seen:,} of the {len(given):,} validation rows. {CURE}")


def _warn_if_cut_short(checkpoint: Checkpoint) -> None:
    with suppress(InputError):
        last = Checkpoint.read(checkpoint.path.with_name("last.ckpt"))
        epochs = last.content["epoch"] + 1
        planned = last.config.get("trainer", {}).get("max_epochs")
        if planned and epochs < planned:
            warnings.warn(
                f"This fit ended after {epochs} of its {planned} epochs. {last.path} resumes it.", stacklevel=3
            )
