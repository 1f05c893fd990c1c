"""What follows training: a method's statistics, its calibrator, and a checkpoint that holds both."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from torch.utils.data import DataLoader

from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.calibration.cross_validation import fit_out_of_fold
from uq_nlp.calibration.shifted_shares import adapted
from uq_nlp.data import Batch, TextDataModule
from uq_nlp.data.batching import batches_of
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.errors import InputError
from uq_nlp.methods.collector import Collector
from uq_nlp.outputs import OUT_OF_FOLD, Outputs
from uq_nlp.prediction import Prediction

MOST_POOL_ROWS = 3000


class Trained(Protocol):
    """What this needs of a `uq_nlp.methods.Method` that is on its device and in evaluation mode."""

    conformal_options: ConformalOptions
    ood_score: str
    statistics_fitted: bool
    calibrator: Calibrator | None
    selection: Outputs | None
    out_of_fold: Outputs | None

    @property
    def lacks_statistics(self) -> bool: ...

    def fit_statistics(self, loader: DataLoader) -> None: ...

    def place_statistics(self) -> None: ...

    def own_samples(self, loader: Iterable[Batch]) -> Iterator[tuple[Batch, Prediction]]: ...

    def require_finite(self, finite: bool, what: str) -> None: ...

    def fingerprint(self) -> dict[str, Any]: ...


class Calibration(Callback):
    """Calibrates a method once it has trained, and keeps that true to it. Every method gives its Trainer one."""

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        pl_module.statistics_fitted = False
        pl_module.calibrator = None
        pl_module.out_of_fold = None
        pl_module.splits_at_fit = pl_module.data.stored_splits()
        if not pl_module.takes_steps:  # Every checkpoint is then complete as it is written.
            finish_fit(pl_module.eval())

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        """Go back to the best weights, and complete their checkpoint. That of the first callback comes last."""
        if not pl_module.takes_steps:
            return
        for callback in trainer.checkpoint_callbacks[1:]:
            if getattr(callback, "monitor", None) and (path := getattr(callback, "best_model_path", "")):
                _complete_checkpoint(trainer, pl_module, path)
        _complete_checkpoint(trainer, pl_module, getattr(trainer.checkpoint_callback, "best_model_path", ""))

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: Any) -> None:
        pl_module.calibrator_holds = False
        if trainer.state.fn == "fit" or pl_module.calibrator is None or pl_module.lacks_statistics:
            return
        data = getattr(trainer, "datamodule", None)
        if calibrator := _true_to(pl_module, pl_module.calibrator, data if isinstance(data, TextDataModule) else None):
            pl_module.calibrator = calibrator
            pl_module.calibrator_holds = True

    def on_test_epoch_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.on_validation_epoch_start(trainer, pl_module)


def _complete_checkpoint(trainer: Trainer, method: Any, path: str) -> None:
    """Without a path, it is the present weights that get statistics and a calibration."""
    strategy = trainer.strategy
    method.statistics_fitted = False
    if path:
        strategy.barrier()
        checkpoint = strategy.load_checkpoint(path)
        method.load_state_dict(checkpoint["state_dict"])
    finish_fit(method.to(strategy.root_device).eval())
    method.cpu()
    if path:
        checkpoint["state_dict"] = method.state_dict()
        method.on_save_checkpoint(checkpoint)
        strategy.barrier()
        strategy.save_checkpoint(checkpoint, path)
        strategy.barrier()


@torch.no_grad()
def finish_fit(method: Any) -> None:
    """Fit the statistics to the final weights, then calibrate as the data asks. All ranks must call this."""
    data = method.data
    if not data.folds:
        calibrate_on_validation(method, data)
        return
    _fit_missing_statistics(method, data)
    if data.fold is not None:
        method.out_of_fold = _held_out_outputs(method, data)
    elif method.fits_own_folds:
        calibrate_on_folds(method, method.predict_folds())
        _adapt_to_unlabelled_rows(method, data)


def _adapt_to_unlabelled_rows(method: Trained, data: TextDataModule) -> None:
    """Labelled rows that are not balanced are taken for a sample of the traffic, and need no adapting."""
    assert method.calibrator is not None
    assert method.out_of_fold is not None
    unlabelled = data.unlabelled_rows() if method.calibrator.has_equal_classes else None
    if unlabelled is None:
        return
    batches = batches_of(unlabelled, data.batch_size, range(min(len(unlabelled), MOST_POOL_ROWS)))
    pool = _collected(method, unlabelled, batches)
    assert pool is not None
    method.calibrator = adapted(method.calibrator, method.out_of_fold, pool)


@torch.no_grad()
def calibrate_on_validation(method: Trained, data: TextDataModule) -> None:
    """It first fits the statistics, if the weights lack them. All ranks must call this."""
    _fit_missing_statistics(method, data)
    method.calibrator, method.selection = _fit_calibrator(method, data)


def calibrate_on_folds(method: Trained, outputs: Outputs) -> None:
    method.out_of_fold = outputs
    method.calibrator = fit_out_of_fold(outputs, method.conformal_options, method.ood_score, method.fingerprint())


def _fit_missing_statistics(method: Trained, data: TextDataModule) -> None:
    if method.lacks_statistics:
        method.fit_statistics(data.dataloader("train"))
        method.place_statistics()
    method.statistics_fitted = True


def _fit_calibrator(method: Trained, data: TextDataModule) -> tuple[Calibrator, Outputs | None]:
    """The calibrator, and the outputs for the selection rows."""
    settings = (method.conformal_options, method.ood_score, method.fingerprint())
    if "val" not in data.splits and not data.has_fair_rows:
        return Calibrator.without_rows(data.schema.task, data.schema.labels, *settings), None
    selection = _outputs(method, data, "val")
    assert selection is not None
    calibration = _outputs(method, data, "calibration") or selection.labelled_only(np.zeros_like(selection.labelled))
    return Calibrator.fit(selection, calibration, *settings), selection


def _held_out_outputs(method: Trained, data: TextDataModule) -> Outputs:
    """A fold's model's, with each item's sentence as its row in the whole training split."""
    outputs = _outputs(method, data, OUT_OF_FOLD)
    fold = data.fold
    assert outputs is not None
    assert fold is not None
    return replace(outputs, sentence=fold.held_out[outputs.sentence], fold=np.full_like(outputs.sentence, fold.index))


def _outputs(method: Trained, data: TextDataModule, split: str) -> Outputs | None:
    return _collected(method, data.encoded(split), data.dataloader(split))


def _collected(method: Trained, split: EncodedSplit, batches: Iterable[Batch]) -> Outputs | None:
    collector = Collector(split, keep_logits=True)
    for batch, prediction in method.own_samples(batches):
        collector.add(batch, prediction)
    outputs = collector.outputs()
    method.require_finite(outputs is None or not np.isnan(outputs.probs).any(), "model's output")
    return outputs


def _true_to(method: Trained, stored: Calibrator, data: TextDataModule | None) -> Calibrator | None:
    """The stored one if it holds for the method as it is now, or else a new one if the validation data is at hand."""
    changed = stored.differences(method.fingerprint())
    if not changed:
        return stored
    cause = f"The model was calibrated with another {', '.join(changed)}"
    try:
        if data is None:
            raise InputError("The Trainer has no DataModule.")
        data.setup("validate")
    except InputError as error:
        left_out = "the calibrated, conformal and selective figures are left out"
        warnings.warn(f"{cause}, and its validation data is not at hand, so {left_out}. {error}", stacklevel=2)
        return None
    warnings.warn(f"{cause}, so it is calibrated again on the validation data.", stacklevel=2)
    return _fit_calibrator(method, data)[0]
