"""What the commands that do without LightningCLI share in reading their flags."""

import argparse
import dataclasses
import inspect
import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Any, Literal, NoReturn, get_args, get_origin

from uq_nlp.api.new_text import TextOptions
from uq_nlp.calibration import ConformalOptions
from uq_nlp.cli import COMMANDS
from uq_nlp.errors import InputError


class CommandParser(argparse.ArgumentParser):
    """Raises where argparse would print its usage and exit."""

    def __init__(self, command: str) -> None:
        super().__init__(f"uq-nlp {command}", description=COMMANDS[command][1], allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}.\nFor the options: {self.prog} --help")

    def add_fields(self, cls: type, unset: str, prefix: str = "model") -> None:
        """A flag for each field of a dataclass, also under the name that ``fit`` and ``test`` know it by."""
        group = self.add_argument_group(re.sub("(?<=.)(?=[A-Z])", " ", cls.__name__).lower(), unset)
        described = dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(cls) or "", re.MULTILINE))
        for field in dataclasses.fields(cls):
            flags = (f"--{field.name}", f"--{prefix}.{field.name}")
            description = described[field.name].replace("%", "%%")
            group.add_argument(*flags, **_parsing_of(field.type), default=argparse.SUPPRESS, help=description)

    def add_new_text_flags(self) -> None:
        """Those of the commands that run a model over new text."""
        # transformers' tips would stand among the warnings about the data.
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        # PyTorch's CPU kernels are cached by shape, up to 1,024 of them, and a long input keeps bringing new shapes.
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
        self.add_fields(TextOptions, "How the input is read, and where the model runs.", "data")
        self.add_fields(
            ConformalOptions, "Each is as it was at fit, unless given. --max_error null turns abstention off."
        )

    def add_new_rows_flags(self) -> None:
        """Those of the commands that take text with a model, or probabilities with a calibrator."""
        add = self.add_mutually_exclusive_group(required=True).add_argument
        add("--ckpt_path", help="A run's checkpoints/best.ckpt, or a folder that export wrote.")
        add("--calibrator", help="Or the calibrator.json of evaluate. The input is then a table of probabilities.")
        self.add_argument("--input", required=True, help="A text on each line, or any file that predict reads.")
        self.add_argument("--normalize", action="store_true", help="Divide each row's probabilities by their sum.")
        self.add_new_text_flags()


def _parsing_of(annotation: Any) -> dict[str, Any]:
    """How argparse reads a flag of some type."""
    may_be_null = NoneType in get_args(annotation)
    kind = get_args(annotation)[0] if may_be_null else annotation
    if get_origin(kind) is Literal:
        return {"choices": get_args(kind)}
    if kind is bool:
        return {"action": "store_true"}
    if get_origin(kind) is Sequence:
        return {"nargs": "+"}
    if get_origin(kind) is Mapping:
        return {"type": shares_or_null}
    return {"type": _number_or_null if kind is float and may_be_null else kind}


def given_fields(options: argparse.Namespace, cls: type) -> dict[str, Any]:
    """The flags of `CommandParser.add_fields` that the user gave."""
    return {field.name: getattr(options, field.name) for field in dataclasses.fields(cls) if field.name in options}


def at_least(least: int, kind: type = int) -> Callable[[str], Any]:
    """The type of a flag that takes a number."""

    def number(text: str) -> Any:
        if not least <= (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"give at least {least}, not {text}")
        return value

    return number


def _number_or_null(text: str) -> float | None:
    try:
        return None if text == "null" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a number, such as 0.05, or null, not {text!r}") from None


def shares_or_null(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"""give JSON, such as '{{"include": 0.95}}', or null, not {text!r}"""
        ) from None
