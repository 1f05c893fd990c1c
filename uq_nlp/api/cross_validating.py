"""The folds of a fit: a model for each, and the calibration of the served model on their outputs."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer, seed_everything
from pytorch_lightning.callbacks import Checkpoint as CheckpointCallback
from pytorch_lightning.loggers.logger import DummyLogger

from uq_nlp.api.restoring import prepare
from uq_nlp.api.trainers import as_list, new_trainer, set_length
from uq_nlp.calibration.cross_validation import was_fitted_to
from uq_nlp.callbacks.out_of_fold import KeepOutOfFold
from uq_nlp.checkpoints.checkpoint import KEY, plain_values
from uq_nlp.data import TextDataModule
from uq_nlp.data.folds import Fold
from uq_nlp.errors import DataWarning, require
from uq_nlp.io.prediction_files import OUT_OF_FOLD_FILE, read_out_of_fold
from uq_nlp.io.rows import digest
from uq_nlp.methods import Method
from uq_nlp.methods.calibration import calibrate_on_folds
from uq_nlp.outputs import Outputs

QUIET = {"logger": DummyLogger(), "enable_checkpointing": False, "limit_val_batches": 0}


class CrossValidation:
    """Copies a method and its Trainer's options before either is used, so that each fold starts as the fit did."""

    def __init__(self, method: Method, trainer_options: Mapping[str, Any], seed: int | None) -> None:
        require(
            not method.statistics_fitted,
            "This method is trained already, so its folds would start from weights that may have seen their rows. "
            "Give a new one, or validation data.",
        )
        callbacks = as_list(trainer_options.get("callbacks"))
        for callback in callbacks:
            require(
                not getattr(callback, "monitor", None),
                f"{type(callback).__name__} chooses an epoch, which under cross-validation is always the last. "
                "Leave it out, or give validation data in place of data.folds.",
            )
        options = {**trainer_options, **QUIET}
        options["callbacks"] = [one for one in callbacks if not isinstance(one, CheckpointCallback)]
        method.folds_follow = True
        self.start = None if method.fits_own_folds else copy.deepcopy((method, options))
        self.seed = seed

    def keep_in(self, folder: Path | None, method: Method, data: TextDataModule, trainer: Trainer) -> None:
        """Say where the outputs go, once the run has its length. Without a folder, they stay in memory."""
        settings = {name: data.hparams.get(name) for name in ("folds", "split_seed", "batch_size", "max_length")}
        settings |= {"model": method.fingerprint(), "rows": digest(data.splits["train"]), "seed": self.seed}
        settings |= {name: getattr(trainer, name) for name in ("max_epochs", "max_steps", "precision")}
        self._file = KeepOutOfFold(folder and folder / OUT_OF_FOLD_FILE, plain_values(settings))
        trainer.callbacks.append(self._file)  # type: ignore[attr-defined]

    def finish(self, method: Method, data: TextDataModule, trainer: Trainer, checkpoint: Path | None) -> None:
        """Fit the folds that an earlier attempt has not, and calibrate the served method and its checkpoint."""
        if self.start is None:
            return
        finished = self._kept(trainer)
        for fold in data.training_folds():
            if finished and fold.index in finished.folds:
                continue
            _fit_fold(*self.start, data, fold, trainer.max_epochs, self.seed, self._file)
        outputs = self._kept(trainer)
        assert outputs is not None
        calibrate_on_folds(method, outputs)
        if checkpoint and trainer.is_global_zero and method.calibrator:
            content = trainer.strategy.checkpoint_io.load_checkpoint(checkpoint, weights_only=True)
            content[KEY]["calibrator"] = method.calibrator.to_dict()
            trainer.strategy.checkpoint_io.save_checkpoint(content, checkpoint)
        trainer.strategy.barrier()

    def _kept(self, trainer: Trainer) -> Outputs | None:
        return trainer.strategy.broadcast(self._file.read() if trainer.is_global_zero else None)


def _fit_fold(
    start: Method,
    options: Mapping[str, Any],
    data: TextDataModule,
    fold: Fold,
    epochs: int | None,
    seed: int | None,
    *callbacks: Callback,
) -> Outputs | None:
    """Fit a copy of an untrained method, for as many steps as ``epochs`` take on all the rows."""
    if seed is not None:
        seed_everything(seed, workers=True, verbose=False)
    own, options = copy.deepcopy((start, dict(options)))
    if epochs and epochs > 0:
        # Logits grow with the steps, so only as many steps put a fold's scores on the served model's scale.
        options["max_epochs"] = round(epochs * len(data.splits["train"]) / len(fold.train))
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # Those of all the rows are given already.
        new_trainer(options, [*as_list(options.get("callbacks")), *callbacks]).fit(own, datamodule=data.for_fold(fold))
    return own.out_of_fold


def cross_validate(method: Method, data: TextDataModule, *, seed: int | None = 0, **trainer_options: Any) -> Outputs:
    """Each training row's output from a model that did not train on it. It keeps no model, and writes nothing.

    Args:
        method: An untrained one.
        data: Its ``folds`` are 5 if they are unset.
        seed: As in `fit`.
        trainer_options: As in `fit`.
    """
    data.use_folds(5)
    require(data.folds, "cross_validate needs data with folds.")
    start = CrossValidation(method, trainer_options, seed).start
    prepare(method, data, "fit")
    trainer = new_trainer({**trainer_options, **QUIET}, [])
    set_length(trainer, method, data)
    if start is None:
        trainer.fit(method, datamodule=data)
        parts = [method.out_of_fold]
    else:
        parts = [_fit_fold(*start, data, fold, trainer.max_epochs, seed) for fold in data.training_folds()]
    return Outputs.joined([part for part in parts if part])


def stored_out_of_fold(folder: Path, method: Method, folds: int | None) -> Outputs:
    """The outputs in a run's folder, if they are what the method is calibrated on."""
    calibrator = method.calibrator
    path = folder / OUT_OF_FOLD_FILE
    cure = "No rows were set aside, so give --data.test_file."
    require(calibrator and calibrator.guarantee == "approximate", f"This checkpoint has no out-of-fold figures. {cure}")
    assert calibrator is not None
    require(path.is_file(), f"The out-of-fold figures need the run's {path}. {cure}")
    changed = calibrator.differences(method.fingerprint())
    require(not changed, f"The out-of-fold outputs were made with another {', '.join(changed)}. {cure}")
    outputs = read_out_of_fold(path)
    require(was_fitted_to(calibrator, outputs), f"{path} was changed, or is another run's. {cure}")
    count = len(outputs.folds)
    require(folds == count, f"The run was cross-validated in {count} folds. For {folds}, fit anew.")
    return outputs
