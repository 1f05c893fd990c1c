"""``test`` on the test and OOD sets, and its baselines."""

import os
from collections.abc import Iterable
from pathlib import Path

import torch

from benchmarks.race import Lap
from benchmarks.setting import Setting, ready_batches
from uq_nlp import api
from uq_nlp.api.configs import Command
from uq_nlp.api.measuring import test_in
from uq_nlp.api.restoring import prepare, restored
from uq_nlp.data import TextDataModule
from uq_nlp.io.rows import select
from uq_nlp.methods import Ensemble, Sampling, VariationalTransformer
from uq_nlp.networks.dropout import QuickDropout, replace_dropout
from uq_nlp.report import terminal

NUM_SAMPLES = 10


def whole_test(
    setting: Setting, config: str, step: int, lap: Lap, num_samples: int = NUM_SAMPLES, logs: bool = True
) -> None:
    """The command once its model and data are loaded: every score and measure, the files and the figures."""
    command = _tested(setting, config, step)
    if isinstance(command.model, Sampling):
        command.model.num_samples = num_samples
    options = command.trainer_options | ({} if logs else {"logger": False})
    while True:
        lap()
        test_in(Path(command.config["output"]), command.model, command.datamodule, options)
        assert command.model.evaluation is not None
        terminal.print_evaluation(command.model.evaluation)


def bare_passes(setting: Setting, config: str, step: int, lap: Lap) -> None:
    """The network alone, with PyTorch's dropout on, for ready-made batches of sorted rows, of the config's size."""
    _passes(setting, _tested(setting, config, step), True, lap)


def usual_recipe(setting: Setting, config: str, step: int, lap: Lap) -> None:
    """The same on batches in file order."""
    _passes(setting, _tested(setting, config, step), False, lap)


@torch.inference_mode()
def _passes(setting: Setting, command: Command, by_length: bool, lap: Lap) -> None:
    data, method = command.datamodule, command.model.to(setting.device)
    batches = [batch for split in data.test_splits for batch in ready_batches(data, split, by_length)]
    replace_dropout(method.train(isinstance(method, VariationalTransformer)), QuickDropout, torch.nn.Dropout)
    networks = list(method.network) if isinstance(method, Ensemble) else [method.network] * NUM_SAMPLES
    while True:
        lap()
        for batch in batches:
            batch = batch.to(setting.device)
            with setting.autocast():
                for network in networks:
                    network(batch)


def _tested(setting: Setting, config: str, step: int) -> Command:
    """The ``test`` command for every ``step``-th test sentence."""
    output = setting.folder / str(os.getpid())
    command = setting.command("test", f"--ckpt_path={_checkpoint(setting, config)}", f"--output={output}")
    assert command.checkpoint is not None
    restored(command.checkpoint, command.model, command.datamodule, None, (), {})
    prepare(command.model, command.datamodule, "test")
    _thin(command.datamodule, command.datamodule.test_splits, step)
    return command


def _checkpoint(setting: Setting, config: str) -> Path:
    """Of a very short fit, since speed does not depend on accuracy. Its statistics have their full size."""
    path = setting.folder / config / "best.ckpt"
    if not path.exists():
        command = setting.fit_command(config, "--trainer.max_steps=10")
        _thin(command.datamodule, ("val", "calibration"), 10)
        run = api.fit(command.model, command.datamodule, **command.trainer_options)
        path.parent.mkdir()
        Path(str(run.checkpoint)).rename(path)
    return path


def _thin(data: TextDataModule, splits: Iterable[str], step: int) -> None:
    for split in splits:
        data.splits[split] = select(data.splits[split], range(0, len(data.splits[split]), step))
