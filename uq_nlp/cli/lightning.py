"""``fit``, ``validate``, ``test`` and ``calibrate``: parse, call the API, and print."""

import gc

from pytorch_lightning.loggers import TensorBoardLogger

from uq_nlp import api
from uq_nlp.api import signals
from uq_nlp.api.announcing import Announce, StopOnSignal, allowing, with_callbacks
from uq_nlp.api.configs import Command
from uq_nlp.cli import COMMANDS
from uq_nlp.methods import Method
from uq_nlp.report import printing, terminal

# The imported libraries stay to the end. Searching their objects for garbage takes half a second each time.
gc.freeze()


def run(name: str, args: list[str]) -> None:
    terminal.quieten_libraries()
    command = Command(name, args, may_choose=name in ("fit", "calibrate"), description=COMMANDS[name][1])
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


def _print_checkpoint(done: api.Run, name: str) -> None:
    method: Method = done.method
    terminal.print_held_out(method)
    if method.calibrator:
        terminal.print_calibrator(method.calibrator)
    if done.checkpoint:
        flags = allowing(method.run_config | {"trainer": None})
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
