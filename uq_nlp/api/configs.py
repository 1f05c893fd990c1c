"""From a checkpoint's stored config, config files and flags, in that order, to a method, its data and options."""

import argparse
import json
import pkgutil
import re
import warnings
from collections.abc import Mapping
from typing import Any

import yaml
from pytorch_lightning import Trainer
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI

from uq_nlp.api.calibrating import NO_MODEL, NO_ROWS
from uq_nlp.api.config_errors import Parser, ParserError, explain, own_cause
from uq_nlp.api.defaults import DEFAULT_METHODS
from uq_nlp.api.new_text import ALLOW_IMPORT
from uq_nlp.api.precision import named_precision
from uq_nlp.api.trainers import DEFAULTS
from uq_nlp.checkpoints.checkpoint import Checkpoint, class_config, class_path
from uq_nlp.checkpoints.imports import require_allowed, stored_config
from uq_nlp.data import TextDataModule
from uq_nlp.data.detection import datamodule_for
from uq_nlp.data.own_files import FileDataModule
from uq_nlp.errors import InputError, require
from uq_nlp.methods import Method
from uq_nlp.tasks import Task

NO_DATA = (
    "No data is named. Give --data.train_file, --data.labels, --config, or a class, as in --data ClincPlusDataModule."
)
TEXT_FLAG = r"--(model|data)\.(?:init_args\.)?(template|\w+_column)"
TRAINING_FLAG = (
    r"--(model\.(init_args\.)?(\w*learning_rate|frozen_layers|dropout|weight_decay)|trainer\.max_(epochs|steps))"
)
OUTPUTS = {
    "fit": "The run's folder. Unset: a new one.",
    "test": "The folder for the results. Unset: the run's own.",
    "calibrate": "The new run's folder. Unset: a new one.",
}


class Command(LightningCLI):
    """A LightningCLI that parses one command's flags, or a whole config, and runs nothing.

    Attributes:
        checkpoint: That of ``--ckpt_path``, which also gives the model and the data.
        allowed_modules: What it may have imported.
        choices: What it has chosen for the user, if it ``may_choose`` the classes that are not named.
        trainer_options: For the Trainer that the API makes.
    """

    model: Method
    datamodule: TextDataModule
    trainer_options: dict[str, Any]

    def __init__(
        self, name: str, args: list[str] | dict[str, Any], may_choose: bool = False, description: str = ""
    ) -> None:
        self.name = name
        self.may_choose = may_choose
        self.choices = ""
        self.checkpoint: Checkpoint | None = None
        self.allowed_modules: list[str] = []
        super().__init__(
            Method,
            TextDataModule,
            args=args,
            run=False,
            subclass_mode_model=True,
            subclass_mode_data=True,
            seed_everything_default=0,
            parser_class=Parser,
            parser_kwargs={"prog": f"uq-nlp {name}", "description": description},
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--ckpt_path",
            type=str | None,
            help="A run's checkpoints/last.ckpt, to resume it."
            if self.name == "fit"
            else "The checkpoint, usually a run's checkpoints/best.ckpt. Other flags win over its settings.",
        )
        parser.add_argument("--allow_import", nargs="+", type=str, metavar="MODULE", help=ALLOW_IMPORT)
        if self.name in OUTPUTS:
            parser.add_argument("--output", type=str | None, help=OUTPUTS[self.name])
        # Not required here, since a checkpoint can name them.
        parser.add_lightning_class_args(Method, "model", subclass_mode=True, required=False)
        parser.add_lightning_class_args(TextDataModule, "data", subclass_mode=True, required=False)
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults({f"trainer.{name}": value for name, value in DEFAULTS.items()})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        """Parse the checkpoint's config first, and the flags after it."""
        path, self.allowed_modules = (None, []) if isinstance(args, Mapping) else _early_flags(args)
        if path is None and self.may_choose:
            self._parse_and_choose(parser, args)
            path = self.config.get("ckpt_path")
        elif path is None:
            self._parse(parser, args)
            path = self.config.get("ckpt_path")
        if path is not None:
            self.checkpoint = Checkpoint.read(path)
            self._parse(parser, ["--config", self._stored_config(self.checkpoint), *args])
        require(
            self.checkpoint or self.name in ("fit", "calibrate"),
            f"{self.name} needs a trained model. Give --ckpt_path the path that fit printed.",
        )
        require(self.config.get("model"), "No model is named. Give --config, or a class, as in --model LSTM.")
        require(self.config.get("data"), NO_DATA)

    def _parse_and_choose(self, parser: LightningArgumentParser, args: list[str]) -> None:
        """The file decides its task, and the task its method. The model's flags can be read only once that is known."""
        texts, words = (DEFAULT_METHODS[task] for task in (Task.CLASSIFICATION, Task.TAGGING))
        try:
            self._parse_with_default(parser, method := texts, args)
        except InputError as error:
            try:
                self._parse_with_default(parser, method := words, args)
            except InputError:
                raise error from None
        data = self.config.get("data")
        if not data or self.config.get("ckpt_path"):
            return
        said = []
        chosen = pkgutil.resolve_name(data.class_path)
        if chosen is FileDataModule:
            options = data.init_args.as_dict()
            require(self.name == "fit" or not self.config["model"].class_path.endswith(f".{method}"), NO_MODEL)
            has_rows = any(options[name] for name in ("train_file", "cheap_file", "val_file", "dataset", "labels"))
            require(has_rows, NO_DATA if self.name == "fit" else NO_ROWS)
            chosen = datamodule_for(**options)
            said.append(f"The rows are read for {chosen.task}, by --data {chosen.__name__}.")
        if (default := DEFAULT_METHODS[getattr(chosen, "task", Task.CLASSIFICATION)]) != method:
            self._parse_with_default(parser, default, args)
        self.config["data"].class_path = class_path(chosen) if said else data.class_path
        if not any(re.match("(--model|--config|-c)(=|$)", arg) for arg in args):
            said += _about_the_default(default, args)
        self.choices = "\n".join(said)

    def _parse_with_default(self, parser: LightningArgumentParser, method: str, args: list[str]) -> None:
        """The defaults go first, so that a flag or a config can name other classes."""
        self._parse(parser, [f"--model={method}", f"--data={FileDataModule.__module__}.FileDataModule", *args])

    def _parse(self, parser: LightningArgumentParser, args: Any) -> None:
        try:
            if isinstance(args, dict):
                self.config = parser.parse_object(args)
            else:
                self.config = parser.parse_args(_keeping(_as_text(args)))
        except ParserError as error:
            raise explain(error, self.name) from error

    def _stored_config(self, checkpoint: Checkpoint) -> str:
        config = stored_config(checkpoint.config, with_trainer=self.name == "fit")
        if self.name != "fit":
            config["trainer"]["precision"] = named_precision(checkpoint.entry["calibrated_in"])
        require_allowed(config, self.allowed_modules, "--allow_import {}")
        if self.name == "fit" and isinstance(checkpoint.config.get("trainer", {}).get("logger"), dict | list):
            warnings.warn(
                "A checkpoint brings no logger. For the run's own, add --config with its config.", stacklevel=2
            )
        return yaml.safe_dump(config, default_flow_style=True)

    def instantiate_classes(self) -> None:
        try:
            made = self.parser.instantiate(self.config)
        except ValueError as error:
            if cause := own_cause(error):
                raise InputError(str(cause)) from error
            raise
        self.model = made["model"]
        self.datamodule = made["data"]
        self.trainer_options = made["trainer"].as_dict()

    @property
    def seed(self) -> int | None:
        return None if self.config["seed_everything"] is False else self.config["seed_everything"]

    def plain_config(self, skip_default: bool = False) -> dict[str, Any]:
        """The parsed config, with what the model and the data have made of it, such as absolute paths."""
        config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False, skip_default=skip_default))
        for key in ("ckpt_path", "allow_import", "output"):
            config.pop(key, None)
        return config | {
            "model": class_config(self.model, config["model"]),
            "data": class_config(self.datamodule, config["data"]),
        }


def _keeping(args: list[str]) -> list[str]:
    """A new class keeps the options before it that it also has, which jsonargparse wants to be told.

    >>> _keeping(["--model", "LSTM", "--model.dropout=0", "--data=mine.Data"])
    ['--model:keep', 'LSTM', '--model.dropout=0', '--data:keep=mine.Data']
    """
    return [re.sub("^--(model|data)(?==|$)", r"--\1:keep", arg) for arg in args]


def _as_text(args: list[str]) -> list[str]:
    """jsonargparse reads a class's flag as YAML, in which a prompt or a column's name with a colon is a mapping.

    >>> _as_text(["--data.label_column", "Q1: topic", "--data.text_column=[a, b]"])
    ['--data.init_args={"label_column": "Q1: topic"}', '--data.text_column=[a, b]']
    """
    result: list[str] = []
    for arg in args:
        result.append(f"{result.pop()}={arg}" if result and re.fullmatch(TEXT_FLAG, result[-1]) else arg)
        if found := re.fullmatch(TEXT_FLAG + r"=(?!\[)(.*[:{].*)", result[-1], re.DOTALL):
            section, option, text = found.groups()
            result[-1] = f"--{section}.init_args={json.dumps({option: text}, ensure_ascii=False)}"
    return result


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


def _about_the_default(method: str, args: list[str]) -> list[str]:
    if method != DEFAULT_METHODS[Task.CLASSIFICATION]:
        return [f"The method is --model {method}, the default for tagging."]
    said = [
        f"The method is --model {method}. Fine-tuning, by --model FewShotTransformer, takes minutes. "
        "It is worth trying among dozens of similar classes, such as intents, where it gains up to a point."
    ]
    if idle := [found.group() for arg in args if (found := re.match(TRAINING_FLAG, arg))]:
        said.append(f"This method trains no encoder, so it makes no use of {', '.join(idle)}.")
    return said
