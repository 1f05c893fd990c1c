"""jsonargparse's trees of causes, cut down to what the user must change."""

import contextlib
import inspect
import re
from pathlib import Path
from typing import Any, NoReturn

from pytorch_lightning import Trainer
from pytorch_lightning.cli import LightningArgumentParser

from uq_nlp import data, methods
from uq_nlp.errors import InputError, quoted
from uq_nlp.io.labels import QUOTE_LABELS
from uq_nlp.methods.trainers import PRECISIONS

NOISE = re.compile(
    r"Does not validate against|Subtypes:|Errors:|Given value|Expected a path but|Expected a <class 'None"
)
TYPE_NAMES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "text",
    "list": "a list",
    "dict": """a mapping, as in '{"name": "value"}'""",
}
CLASSES = {
    key: [
        name
        for name, cls in inspect.getmembers(package, inspect.isclass)
        if issubclass(cls, base) and not inspect.isabstract(cls)
    ]
    for key, package, base in [("model", methods, methods.Method), ("data", data, data.TextDataModule)]
}


class ParserError(ValueError):
    """jsonargparse's whole account of a mistake. A parser for a class's arguments passes it up to the command's."""


class Parser(LightningArgumentParser):
    """Raises where jsonargparse would print its usage and exit."""

    def error(self, message: str, ex: Any = None) -> NoReturn:
        raise ParserError(message) from ex

    def parse_path(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        """Read a config as UTF-8, as it is written, where jsonargparse would take the locale's encoding."""
        if str(path) == "-":
            return super().parse_path(path, *args, **kwargs)
        file = Path(path).expanduser()
        content = file.read_text("utf-8-sig")
        with contextlib.chdir(file.parent if file.is_file() else "."):  # The configs that it names lie beside it.
            return self.parse_string(content, file.name, *args, **kwargs)


def explain(error: ParserError, command: str) -> InputError:
    """The cause on one line, and the way to the options on a second."""
    message = re.sub(r"\{'class_path': '([^']*)', 'prior_init_args': 'keep'\}", r"\1", str(error))
    keys = re.findall(r'Parser key "(.*?)"', message)
    key = ".".join(keys)
    group = keys[0] if keys else ""
    lines = (re.sub(r'^Parser key ".*?":', "", line.strip(" -")).strip() for line in message.splitlines())
    causes = [line for line in lines if line and not NOISE.match(line)]
    gist = " ".join(dict.fromkeys(causes)).rstrip(".")
    given = re.search(r"(?:Given|Got) value: (?:NestedArg\(key=.*?, val=)?'?(.*?)(?:'\))?$", message, re.MULTILINE)
    if key in CLASSES and re.search("dot import path|is abstract", gist):
        cause = f"There is no class {given[1]!r}" if given and "dot import" in gist else f"{key} has no class"
        return InputError(
            f"{cause}. Use one of {', '.join(CLASSES[key])}, or the import path of your own.\n"
            f"Name it before its options: --{key} CLASS, or in YAML as class_path, with the options under init_args."
        )
    if key in CLASSES and gist == "Option 'class_path' is not accepted":
        gist = "Only init_args may stand beside class_path. Put the class's options under init_args"
    elif "label_names" in key or (key == "data" and "unsupported operand type(s) for +: 'int' and 'str'" in gist):
        gist = QUOTE_LABELS.rstrip(".")
    elif given and key == "trainer.precision":  # Lightning's own list holds many that the methods refuse.
        gist = f"{key} must be one of {quoted(PRECISIONS)}, not {given[1]!r}"
    elif given and (expected := re.findall(r"Expected an? (?:<class '(\w+)'>|typing.Literal\[(.*?)\])", gist)):
        kinds = dict.fromkeys(TYPE_NAMES.get(name, name) or f"one of {choices}" for name, choices in expected)
        gist = f"{key} must be {' or '.join(kinds)}, not {given[1]!r}"
    elif (flag := re.match(r"unrecognized arguments: --(\w+)\b(?!\.)", gist)) and (owner := _owner(flag[1])):
        gist += f". Write --{owner}.{flag[1]}"
    elif re.search(r"['\" ](seeds|corpora)\b", gist):
        gist = "This is a study's file. Give it to uq-nlp study, or give --config a run's config"
    elif gist == "Unexpected config:":
        gist = "The config file is empty"
    elif key:
        gist = f"{key}: {gist}"
    options = f"--{group}.help CLASS" if group in CLASSES else "--help"
    return InputError(f"{gist}.\nFor the options: uq-nlp {command} {options}")


def _owner(option: str) -> str | None:
    """The group of flags that has an option."""
    groups = {"model": methods.Transformer, "data": data.TextClassificationDataModule, "trainer": Trainer}
    for group, cls in groups.items():
        if any(option in inspect.signature(parent.__init__).parameters for parent in cls.__mro__):  # type: ignore[misc]
            return group
    return None


def own_cause(error: BaseException | None) -> InputError | None:
    """The `InputError` that a constructor raised, from under jsonargparse's own."""
    while error is not None and not isinstance(error, InputError):
        error = error.__cause__
    return error
