"""``fit``, ``validate``, ``test`` and ``calibrate``: parse, call the API, and print."""

import gc
import signal
import threading
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import TensorBoardLogger

from uq_nlp import api
from uq_nlp.api.trainers import as_list
from uq_nlp.callbacks import LastCheckpoint
from uq_nlp.checkpoints.imports import outside_modules
from uq_nlp.cli import printing, signals, terminal
from uq_nlp.cli.parsing import Command
from uq_nlp.methods import Method

# The imported libraries stay to the end. Searching their objects for garbage takes half a second each time.
gc.freeze()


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
            if self.choices:
                print(self.choices)
            terminal.print_plan(trainer, pl_module, pl_module.data)

    def how_to_resume(self) -> str:
        if self._trainer and not self._trainer.is_global_zero:
            return ""
        for callback in self._trainer.checkpoint_callbacks if self._trainer else []:
            if isinstance(callback, LastCheckpoint) and (last := Path(str(callback.dirpath), "last.ckpt")).exists():
                flags = _allowing(self._trainer.lightning_module.run_config)  # type: ignore[union-attr,arg-type]
                return f"To resume: {printing.command('uq-nlp', 'fit', '--ckpt_path', str(last), *flags)}"
        return "No epoch was saved, so give the same command to start again."


def run(name: str, args: list[str]) -> None:
    terminal.quieten_libraries()
    command = Command(name, args, may_choose=name in ("fit", "calibrate"))
    options = with_callbacks(command.trainer_options, StopOnSignal()) | {"seed": command.seed}
    if name == "fit":
        options = with_callbacks(options, announce := Announce(command.choices))
        with signals.if_stopped(announce.how_to_resume):
            done = api.fit(
                command.model,
                command.datamodule,
                ckpt_path=command.checkpoint,
                config=command.plain_config(),
                output=command.config["output"],
                **options,
            )
    else:
        options |= {"method": command.model, "allow_import": command.allowed_modules}
        if name != "validate":
            options["output"] = command.config["output"]
        if name == "calibrate":
            options["config"] = command.plain_config()
        done = getattr(api, name)(command.checkpoint, command.datamodule, **options)
    if done.trainer.is_global_zero:
        (_print_checkpoint if name in ("fit", "calibrate") else _print_evaluation)(done, name)


def with_callbacks(options: dict[str, Any], *callbacks: Callback) -> dict[str, Any]:
    return options | {"callbacks": [*as_list(options.get("callbacks")), *callbacks]}


def _allowing(config: dict[str, Any]) -> list[str]:
    """The flag that lets a later command import a run's own classes."""
    modules = outside_modules(config)
    return ["--allow_import", *modules] if modules else []


def _print_checkpoint(done: api.Run, name: str) -> None:
    method: Method = done.method
    terminal.print_held_out(method)
    if method.calibrator:
        terminal.print_calibrator(method.calibrator)
    if done.checkpoint:
        flags = _allowing(method.run_config | {"trainer": None})
        if not done.data.has_test and not method.out_of_fold:
            flags += ["--data.test_file", "YOUR_TEST_FILE"]
        terminal.print_checkpoint(done.checkpoint, done.trainer, flags)


def _print_evaluation(done: api.Run, name: str) -> None:
    if done.method.evaluation is not None:
        terminal.print_evaluation(done.method.evaluation)
    if name == "test" and not done.trainer.fast_dev_run:  # type: ignore[attr-defined]
        print(f"Results: {done.folder / 'metrics.json'} and {done.folder / 'predictions'}")
        print(f"Report: {done.folder / 'report.html'}")
        if isinstance(logger := done.trainer.logger, TensorBoardLogger):
            print(f"Calibration curves: {printing.command('tensorboard', '--logdir', logger.save_dir)}")
