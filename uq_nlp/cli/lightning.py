"""``fit``, ``validate`` and ``test``: LightningCLI, with runs that need only their checkpoint."""

import gc
import math
import signal
import threading
import warnings
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.plugins.io import CheckpointIO
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from uq_nlp.callbacks import BestCheckpoint, Figures, LastCheckpoint, ResultFiles, WholeCheckpointIO
from uq_nlp.checkpoint import own_entry
from uq_nlp.cli import signals, terminal
from uq_nlp.cli.parsing import CheckpointFirstCLI
from uq_nlp.cli.precision import usable_precision
from uq_nlp.cli.run_folder import (
    folder_to_resume_in,
    holds_config,
    new_run_folder,
    refuse_slurm_checkpoints,
    run_folder_of,
)
from uq_nlp.data import TextDataModule
from uq_nlp.errors import InputError, first_line, require
from uq_nlp.files import local_path, write_text
from uq_nlp.methods import Method
from uq_nlp.methods.trainers import check_strategy, check_trainer
from uq_nlp.trust import outside_modules

# The imported libraries stay to the end. Searching their objects for garbage takes half a second each time.
gc.freeze()


def run(command: str, args: list[str]) -> "CLI":
    """Run one of the three commands."""
    terminal.quieten_libraries()
    return CLI(command, args)


class StopOnSignal(Callback):
    """Takes SIGTERM back from Lightning, whose handler waits for the other ranks, and ends with the status 0."""

    def __init__(self) -> None:
        self._is_ours = signal.getsignal(signal.SIGTERM) is signals.stop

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
        if isinstance(exception, signals.Stopped) and (launcher := trainer.strategy.launcher):
            launcher.kill(signal.SIGTERM)


class CLI(CheckpointFirstCLI):
    """Runs one command. All input is read and checked before a run's folder is made."""

    model: Method
    datamodule: TextDataModule

    folder: Path | None = None
    """Where the run's files, or the test's, go."""
    is_resumable = True
    _stored_entry: dict[str, Any]
    """This package's part of the checkpoint, if there is one."""

    # Preparing

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        options = {**self._get(self.config_init, "trainer").as_dict(), **kwargs}
        options["default_root_dir"] = local_path(options["default_root_dir"] or ".")
        check_strategy(options["strategy"])
        self._prepare_data_and_model()
        options["precision"] = usable_precision(options["precision"], options["accelerator"])
        options["logger"] = None if options["logger"] is True else options["logger"]
        self._own_logger = options["logger"] is None and self.command != "validate"
        options["logger"] = options["logger"] or False
        options["enable_autolog_hparams"] &= self.command == "fit"
        options["callbacks"] = _as_list(options["callbacks"])
        options["callbacks"] = [*self._callbacks(options), *options["callbacks"], StopOnSignal()]
        plugins = _as_list(options["plugins"])
        has_own_io = any(isinstance(one, CheckpointIO) for one in plugins)
        options["plugins"] = plugins if has_own_io else [*plugins, WholeCheckpointIO()]
        try:
            trainer = Trainer(**options)
        except Exception as error:  # Lightning checks its arguments with several kinds of error.
            raise InputError(f"The trainer's settings do not work: {first_line(error)}.") from error
        check_trainer(trainer)
        if not (self.command == "fit" and self._option("ckpt_path")):
            refuse_slurm_checkpoints(Path(trainer.default_root_dir))
        return trainer

    def _prepare_data_and_model(self) -> None:
        model, datamodule = self.model, self.datamodule
        datamodule.tokenizer_name = datamodule.tokenizer_name or model.tokenizer_for(datamodule)
        if self.checkpoint is not None:
            model.on_load_checkpoint(self.checkpoint)
            model.load_state_dict(self.checkpoint["state_dict"])
            model.connect(datamodule)
            if state := self.checkpoint.get(type(datamodule).__qualname__):
                datamodule.load_state_dict(state)
            self._stored_entry = own_entry(self.checkpoint)
            stored = self._stored_entry["config"].get("data", {}).get("init_args", {}).get("tokenizer")
            require(
                datamodule.hparams["tokenizer"] in (None, stored, datamodule.tokenizer.name),
                f"A trained model keeps its tokenizer, {datamodule.tokenizer.name!r}. Leave data.tokenizer out.",
            )
            self.checkpoint = None  # It can be gigabytes.
        datamodule.setup(self.command)
        model.connect(datamodule)

    def _callbacks(self, options: dict[str, Any]) -> list[Callback]:
        if options["fast_dev_run"] or self.command == "validate":
            return []
        if self.command == "test":
            self.folder = local_path(self._option("output") or run_folder_of(self._option("ckpt_path")))
            return [ResultFiles(self.folder), Figures()]
        if options["enable_checkpointing"] is False:
            return [Figures()]
        return [*self._best_checkpoint(options["callbacks"]), LastCheckpoint(), Figures()]

    def _best_checkpoint(self, callbacks: list[Callback]) -> list[Callback]:
        """It goes by what the user's first checkpoint callback monitors. Their own `BestCheckpoint` takes its place."""
        own = next((one for one in callbacks if isinstance(one, ModelCheckpoint) and one.monitor), None)
        if isinstance(own, BestCheckpoint):
            callbacks.remove(own)
            return [own]
        return [BestCheckpoint() if own is None else BestCheckpoint(None, own.monitor, own.mode)]  # type: ignore[arg-type]

    def _log_to_folder(self) -> None:
        if self._own_logger and self.folder is not None:
            self.trainer.logger = TensorBoardLogger(self.folder, name="", version="", default_hp_metric=False)

    def _start_run(self) -> None:
        """Give a fit its folder. Only the first rank writes, and Lightning tells the others where checkpoints are."""
        trainer, resumed = self.trainer, self._option("ckpt_path")
        self.model.run_config = self._run_config()
        self.folder = Path(trainer.default_root_dir)
        if resumed and (folder := folder_to_resume_in(resumed, self._stored_entry)):
            self.folder = folder
        elif trainer.is_global_zero:
            self.folder = self._new_folder()
        for callback in trainer.checkpoint_callbacks:
            if getattr(callback, "dirpath", "") is None:
                callback.dirpath = str((self.folder / "checkpoints").absolute())  # type: ignore[attr-defined]
        if trainer.is_global_zero:
            path = self.folder / "config.yaml"
            if resumed and path.exists() and not holds_config(path, self._stored_entry["config"]):
                warnings.warn(f"{path} is not as fit wrote it, and stays as it is.", stacklevel=2)
            else:
                write_text(path, yaml.safe_dump(self.model.run_config, sort_keys=False, allow_unicode=True))
        self._log_to_folder()

    def _new_folder(self) -> Path:
        return new_run_folder(Path(self.trainer.default_root_dir), self.datamodule.corpus, type(self.model).__name__)

    def _run_config(self) -> dict[str, Any]:
        """The parsed config, with what the run itself settled: absolute paths, the backbone, the epochs."""
        config = self.settled_config()
        config["trainer"] |= {"max_epochs": self.trainer.max_epochs, "precision": self.trainer.precision}
        return config

    # Running

    def fit(self, model: Method, datamodule: TextDataModule) -> None:
        trainer = self.trainer
        require(
            0 not in (trainer.max_epochs, trainer.max_steps, trainer.limit_train_batches),
            "The trainer's settings allow no training step. Raise max_epochs, max_steps or limit_train_batches.",
        )
        for split in ("train", "val", *datamodule.test_splits):
            datamodule.encoded(split)
        if trainer.max_epochs is None and trainer.max_steps == -1:
            rows_a_step = datamodule.batch_size * trainer.world_size * trainer.accumulate_grad_batches
            steps = math.ceil(len(datamodule.encoded("train")) / rows_a_step)
            trainer.fit_loop.max_epochs = max(model.epochs, math.ceil(model.min_steps / steps))
        if not trainer.fast_dev_run:  # type: ignore[attr-defined]
            self._start_run()
        if trainer.is_global_zero:
            terminal.print_plan(trainer, model, datamodule)
        resumed = self._option("ckpt_path")
        try:
            with signals.if_stopped(self._how_to_resume):
                path = resumed and Path(resumed).expanduser()
                trainer.fit(model, datamodule=datamodule, ckpt_path=path, weights_only=True)
        except MisconfigurationException as error:  # Such as a monitor that names no figure.
            raise InputError(f"The trainer's settings do not work: {first_line(error)[:200]}.") from error
        if trainer.is_global_zero:
            if model.calibrator:
                terminal.print_calibrator(model.calibrator)
            terminal.print_checkpoint(trainer, self._allowing(with_trainer=False))

    def _allowing(self, with_trainer: bool) -> list[str]:
        """The flag that lets a later command import this run's own classes."""
        config = self.model.run_config
        modules = outside_modules(config if with_trainer else config | {"trainer": None})
        return ["--allow_import", *modules] if modules else []

    def _how_to_resume(self) -> str:
        if not (self.trainer.is_global_zero and self.is_resumable):
            return ""
        if self.folder and (last := self.folder / "checkpoints" / "last.ckpt").exists():
            flags = self._allowing(with_trainer=True)
            return f"To resume: {terminal.command('uq-nlp', 'fit', '--ckpt_path', str(last), *flags)}"
        return "No epoch was saved, so give the same command to start again."

    def validate(self, model: Method, datamodule: TextDataModule) -> None:
        self.trainer.validate(model, datamodule=datamodule, verbose=False)
        self._print_evaluation()

    def test(self, model: Method, datamodule: TextDataModule) -> None:
        if self.folder is not None:  # Before the Trainer does, since by then it has begun an event file.
            ResultFiles(self.folder).check(self.trainer, model, datamodule.test_dataloader())
        self._log_to_folder()
        self.trainer.test(model, datamodule=datamodule, verbose=False)
        self._print_evaluation()
        if self.trainer.is_global_zero and self.folder is not None:
            print(f"Results: {self.folder / 'metrics.json'} and {self.folder / 'predictions'}")
            if self._own_logger:
                print(f"Calibration curves: {terminal.command('tensorboard', '--logdir', str(self.folder))}")

    def _print_evaluation(self) -> None:
        if self.trainer.is_global_zero and self.model.evaluation is not None:
            terminal.print_evaluation(self.model.evaluation)


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]
