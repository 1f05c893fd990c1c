"""The callbacks of a fit that a person watches: what is about to train, and how to go on after a signal."""

import signal
import threading
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer

from uq_nlp.api import signals
from uq_nlp.api.trainers import as_list
from uq_nlp.callbacks import LastCheckpoint
from uq_nlp.checkpoints.imports import outside_modules
from uq_nlp.report import printing, terminal


class StopOnSignal(Callback):
    """Takes SIGTERM back from Lightning, whose handler waits for the other ranks, and ends with the status 0."""

    def __init__(self) -> None:
        self._is_ours = signal.getsignal(signal.SIGTERM) is signals.stop
        self._launcher: Any = None

    def __deepcopy__(self, memo: Any) -> "StopOnSignal":
        """The folds' Trainers share it, since only the first Trainer's launcher knows the other ranks."""
        return self

    def setup(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self._launcher = self._launcher or trainer.strategy.launcher

    def on_train_start(self, *_: Any) -> None:
        if self._is_ours and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signals.stop)

    def on_validation_start(self, *_: Any) -> None:
        self.on_train_start()

    def on_test_start(self, *_: Any) -> None:
        self.on_train_start()

    def on_train_batch_end(self, *_: Any) -> None:
        signals.stop_if_signalled()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        if isinstance(exception, signals.Stopped) and self._launcher:
            self._launcher.kill(signal.SIGTERM)


class Announce(Callback):
    """Prints what is about to train, and knows how to resume it."""

    def __init__(self, choices: str = "") -> None:
        self.choices = choices
        self._trainer: Trainer | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._trainer = trainer
        if trainer.is_global_zero and pl_module.data.fold:
            print(f"Fold {pl_module.data.fold.index + 1} of {pl_module.data.folds}.", flush=True)
        elif trainer.is_global_zero:
            for said in filter(None, (self.choices, pl_module.choices)):
                print(said)
            terminal.print_plan(trainer, pl_module, pl_module.data)

    def how_to_resume(self) -> str:
        if self._trainer and not self._trainer.is_global_zero:
            return ""
        for callback in self._trainer.checkpoint_callbacks if self._trainer else []:
            if isinstance(callback, LastCheckpoint) and (last := Path(str(callback.dirpath), "last.ckpt")).exists():
                flags = allowing(self._trainer.lightning_module.run_config)  # type: ignore[union-attr,arg-type]
                return f"To resume: {printing.command('uq-nlp', 'fit', '--ckpt_path', str(last), *flags)}"
        return "No epoch was saved, so give the same command to start again."


def with_callbacks(options: dict[str, Any], *callbacks: Callback) -> dict[str, Any]:
    return options | {"callbacks": [*as_list(options.get("callbacks")), *callbacks]}


def allowing(config: dict[str, Any]) -> list[str]:
    """The flag that lets a later command import a run's own classes."""
    modules = outside_modules(config)
    return ["--allow_import", *modules] if modules else []
