"""``best.ckpt`` and ``last.ckpt``."""

import copy
from pathlib import Path
from typing import Any, Literal

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.plugins.io import CheckpointIO, TorchCheckpointIO
from torch import Tensor

from uq_nlp.checkpoints.checkpoint import check_intact
from uq_nlp.errors import require
from uq_nlp.io.files import whole_file
from uq_nlp.methods.base import TASK_SCORE


class BestCheckpoint(ModelCheckpoint):
    """Keeps the weights with the best validation score in ``best.ckpt``, without the optimiser's state.

    Args:
        dirpath: The folder. Unset: "checkpoints" in the logger's.
        monitor: The validation figure to choose by, such as val/nll.
        mode: Whether its highest or its lowest value is the best.
    """

    def __init__(
        self, dirpath: str | Path | None = None, monitor: str = TASK_SCORE, mode: Literal["max", "min"] | None = None
    ) -> None:
        require(mode or monitor == TASK_SCORE, f"Give BestCheckpoint the mode for {monitor}: min or max.")
        super().__init__(
            dirpath,
            "best",
            monitor=monitor,
            mode=mode or "max",
            save_weights_only=True,
            save_on_train_epoch_end=False,
            enable_version_counter=False,
        )

    def check_monitor_top_k(self, trainer: Trainer, current: Tensor | None = None) -> bool:
        """A tie goes to the later weights: on a few validation rows, the score levels off before the model does."""
        best = self.best_model_score
        sign = 1 if self.mode == "max" else -1
        return current is not None and (best is None or sign * current.item() >= sign * best.item())

    def on_train_batch_end(self, trainer: Trainer, *args: Any, **kwargs: Any) -> None:
        # Lightning validates when it is told to stop, but not when max_steps ends an epoch early.
        trainer.should_stop |= trainer.global_step == trainer.max_steps

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """If there was no validation, the last weights are the best."""
        if not self.best_model_path and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            self.best_model_path = self.format_checkpoint_name({})
            trainer.save_checkpoint(self.best_model_path, weights_only=True)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume beside this folder's ``best.ckpt``, wherever the run lay before."""
        path = self.format_checkpoint_name({})
        score = state_dict["best_model_score"]
        if score is not None and Path(path).exists():
            self.best_model_path = self.kth_best_model_path = path
            self.best_model_score = self.kth_value = score
            self.best_k_models = {path: score}


class FinalCheckpoint(ModelCheckpoint):
    """Keeps the last weights as ``best.ckpt``. Under cross-validation, no rows are left to choose an epoch on."""

    def __init__(self) -> None:
        super().__init__(filename="best", every_n_epochs=0, enable_version_counter=False)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.best_model_path = self.format_checkpoint_name({})
        trainer.save_checkpoint(self.best_model_path, weights_only=True)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """A fit that resumes among its folds trains no more, and has these weights already."""
        if not self.best_model_path:
            self.best_model_path = self.format_checkpoint_name({})
            if not self.file_exists(self.best_model_path, trainer):
                self.on_train_end(trainer, pl_module)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Nothing carries over."""


class LastCheckpoint(ModelCheckpoint):
    """Keeps all that resuming needs in ``last.ckpt``, after every epoch.

    Args:
        dirpath: The folder. Unset: "checkpoints" in the logger's.
    """

    def __init__(self, dirpath: str | Path | None = None) -> None:
        # A monitored ModelCheckpoint refreshes its own last.ckpt only when the best improves.
        super().__init__(dirpath, "last", save_on_train_epoch_end=True, enable_version_counter=False)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Nothing carries over. Lightning would restore the old path, and delete the file there."""


class WholeCheckpointIO(TorchCheckpointIO):
    """Replaces a checkpoint in one step, so that a run killed while saving keeps the one before."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        with whole_file(Path(path)) as scratch, scratch.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # After a write has failed, torch fails again in closing the archive.
                raise error.__context__ or error from None

    def load_checkpoint(self, path: str | Path, *args: Any, **kwargs: Any) -> dict[str, Any]:
        check_intact(Path(path))
        return super().load_checkpoint(path, *args, **kwargs)


class MemoryCheckpointIO(CheckpointIO):
    """Keeps a fit's checkpoints in memory, for a fit that is to write nothing."""

    def __init__(self) -> None:
        self._checkpoints: dict[str, dict[str, Any]] = {}

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        self._checkpoints[str(path)] = copy.deepcopy(checkpoint)

    def load_checkpoint(self, path: str | Path, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self._checkpoints[str(path)]

    def remove_checkpoint(self, path: str | Path) -> None:
        self._checkpoints.pop(str(path), None)
