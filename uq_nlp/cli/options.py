"""What the commands that do without LightningCLI share in reading their flags."""

import argparse
import dataclasses
import inspect
import math
import re
from collections.abc import Callable
from typing import Any, Literal, NoReturn, get_args, get_origin

from uq_nlp.cli import COMMANDS
from uq_nlp.errors import InputError

ALLOW_IMPORT = "Modules outside uq_nlp and Lightning that the checkpoint may have imported, for a class of your own."


class CommandParser(argparse.ArgumentParser):
    """Raises where argparse would print its usage and exit."""

    def __init__(self, command: str) -> None:
        super().__init__(f"uq-nlp {command}", description=COMMANDS[command][1], allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}.\nFor the options: {self.prog} --help")

    def add_fields(self, cls: type, unset: str) -> None:
        """A flag for each field of a dataclass, also under the name that ``fit`` and ``test`` know it by."""
        group = self.add_argument_group(re.sub("(?<=.)(?=[A-Z])", " ", cls.__name__).lower(), unset)
        described = dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(cls) or "", re.MULTILINE))
        for field in dataclasses.fields(cls):
            options: dict[str, Any] = {"type": {int: int, float: float}.get(field.type, _number_or_null)}  # type: ignore[arg-type]
            if get_origin(field.type) is Literal:
                options = {"choices": get_args(field.type)}
            flags = (f"--{field.name}", f"--model.{field.name}")
            group.add_argument(
                *flags, **options, default=argparse.SUPPRESS, help=described[field.name].replace("%", "%%")
            )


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
