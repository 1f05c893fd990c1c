"""From a checkpoint's stored config, config files and flags, in that order, to one config."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import Trainer
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI

from uq_nlp.checkpoint import class_path, own_entry, read_checkpoint, require_finished
from uq_nlp.cli import COMMANDS
from uq_nlp.cli.mistakes import Parser, ParserError, explain, own_cause
from uq_nlp.cli.options import ALLOW_IMPORT
from uq_nlp.data import TextDataModule
from uq_nlp.errors import InputError, require
from uq_nlp.methods import Method
from uq_nlp.trust import require_allowed, stored_config


class CheckpointFirstCLI(LightningCLI):
    """A LightningCLI for one command, to which a checkpoint gives the model and the data."""

    def __init__(self, command: str, args: list[str]) -> None:
        self.command = command
        self.checkpoint: dict[str, Any] | None = None
        super().__init__(
            Method,
            TextDataModule,
            args=[command, *args],
            subclass_mode_model=True,
            subclass_mode_data=True,
            seed_everything_default=0,
            trainer_defaults={
                "default_root_dir": "runs",
                "num_sanity_val_steps": 0,
                "log_every_n_steps": 10,
                "enable_model_summary": False,
            },
            parser_class=Parser,
            parser_kwargs={"prog": "uq-nlp", command: {"description": COMMANDS[command][1]}},
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        return {self.command: LightningCLI.subcommands()[self.command] | {"ckpt_path", "weights_only", "verbose"}}

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--ckpt_path",
            type=str | None,
            help="A run's checkpoints/last.ckpt, to resume it."
            if self.command == "fit"
            else "The checkpoint, usually a run's checkpoints/best.ckpt. Other flags win over its settings.",
        )
        parser.add_argument("--allow_import", nargs="+", type=str, metavar="MODULE", help=ALLOW_IMPORT)
        if self.command == "test":
            parser.add_argument("--output", type=str | None, help="The folder for the results. Unset: the run's own.")
        # Not required here, since a checkpoint can name them.
        parser.add_lightning_class_args(Method, "model", subclass_mode=True, required=False)
        parser.add_lightning_class_args(TextDataModule, "data", subclass_mode=True, required=False)
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults({f"trainer.{name}": value for name, value in self.trainer_defaults.items()})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        """Parse the checkpoint's config first, and the flags after it."""
        path, allowed = _early_flags(args)
        if path is None:
            self._parse(parser, args)
            path = self._option("ckpt_path")
        if path is not None:
            self.checkpoint = read_checkpoint(Path(path).expanduser())
            self._parse(
                parser, [self.command, "--config", self._stored_config(Path(path).expanduser(), allowed), *args[1:]]
            )
        require(
            self.checkpoint or self.command == "fit",
            f"{self.command} needs a trained model. Give --ckpt_path the path that fit printed.",
        )
        require(self._option("model"), "No model is named. Give --config, or a class, as in --model LSTM.")
        require(self._option("data"), "No data is named. Give --config, or a class, as in --data ClincPlusDataModule.")

    def _parse(self, parser: LightningArgumentParser, args: list[str]) -> None:
        try:
            self.config = parser.parse_args(args)
        except ParserError as error:
            raise explain(error, self.command) from error

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except ValueError as error:
            if cause := own_cause(error):
                raise InputError(str(cause)) from error
            raise

    def settled_config(self, skip_default: bool = False) -> dict[str, Any]:
        """The parsed config, with what the model and the data have made of it, such as absolute paths."""
        parser = self._parser(self.command)
        config = yaml.safe_load(parser.dump(self.config[self.command], skip_none=False, skip_default=skip_default))
        for key in ("ckpt_path", "allow_import"):
            config.pop(key, None)
        for key, module in (("model", self.model), ("data", self.datamodule)):
            arguments = config[key].get("init_args", {})
            settled = {name: value for name, value in module.hparams.items() if isinstance(value, str | dict)}
            arguments |= {name: settled[name] for name in arguments.keys() & settled.keys()}
            config[key] |= {"class_path": class_path(type(module)), "init_args": arguments}
        return config

    def _stored_config(self, path: Path, allowed: list[str]) -> str:
        assert self.checkpoint is not None
        entry, can_resume = own_entry(self.checkpoint), "optimizer_states" in self.checkpoint
        require(can_resume or self.command != "fit", "This checkpoint has no optimiser state. Resume from last.ckpt.")
        if self.command == "test" and not can_resume:
            require_finished(path, entry)
        # The devices and callbacks that trained a model are no part of it.
        config = stored_config(entry["config"], with_trainer=self.command == "fit")
        require_allowed(config, allowed, "--allow_import {}")
        if self.command == "fit" and isinstance(entry["config"].get("trainer", {}).get("logger"), dict | list):
            warnings.warn(
                "A checkpoint brings no logger. For the run's own, add --config with its config.", stacklevel=2
            )
        return yaml.safe_dump(config, default_flow_style=True)

    def _parse_ckpt_path(self) -> None:
        """Lightning's own reading of the checkpoint would let stored values override the flags."""

    def _option(self, name: str) -> Any:
        return self.config[self.command].get(name)


def _early_flags(args: list[str]) -> tuple[str | None, list[str]]:
    """What must be known before the other flags can be understood: the checkpoint, and what it may import.

    To name a class as ``--model`` or ``--data`` is to allow its module.
    """
    scanner = argparse.ArgumentParser("uq-nlp", add_help=False)
    for flag in ("--ckpt_path", "--model", "--data"):
        scanner.add_argument(flag, nargs="?")
    scanner.add_argument("--allow_import", nargs="*", action="extend", default=[])
    found = scanner.parse_known_args(args)[0]
    named = [path.rpartition(".")[0] for path in (found.model, found.data) if path]
    return None if found.ckpt_path == "null" else found.ckpt_path, [*found.allow_import, *named]
