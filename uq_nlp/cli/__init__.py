"""The ``uq-nlp`` command. Each subcommand imports only what it needs."""

import argparse
import sys
import threading
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from uq_nlp import __version__
from uq_nlp.api.signals import stopping_on_signals
from uq_nlp.errors import InputError

COMMANDS = {
    "fit": ("lightning", "Train a method on a corpus or on your own files."),
    "validate": ("lightning", "Measure a checkpoint on its validation data."),
    "test": ("lightning", "Measure a checkpoint on the test and OOD sets, and write the results."),
    "calibrate": ("lightning", "Calibrate a checkpoint, or a model that you have, on labelled rows, without training."),
    "predict": ("predict", "Label new text, with calibrated confidence, prediction sets and abstention."),
    "export": ("export", "Write a checkpoint's whole decision as a folder that serves without PyTorch."),
    "label": ("label", "Label a whole file with a guarantee, starting from no labels."),
    "count": ("count", "Estimate each class's share of a file, from a model's answers and a few labels."),
    "audit": ("audit", "Rank the labelled rows by how likely their label is wrong."),
    "suggest": ("suggest", "Pick the rows of an unlabelled pool that are most worth a label."),
    "monitor": ("monitor", "Say whether new text has drifted, and whether the promises still hold."),
    "evaluate": ("evaluate", "Measure any other model, from a table of its probabilities."),
    "decide": ("decide", "Apply the calibrator that evaluate saved to new probabilities."),
    "inspect": ("inspect", "Check that a subsample resembles its corpus, and that an OOD set does not."),
    "study": ("study", "Run methods by training sizes by seeds, and report on them."),
    "search": ("search", "Tune a config on validation data."),
    "report": ("report", "Write the page of one tested run, or the tables, tests and plots of a study."),
    "demo": ("demo", "Show a fit, a labelling job and a small study, on the samples that ship with the package."),
}
"""The module and the description of each subcommand."""


def main(args: Sequence[str] | None = None) -> None:
    """Run a subcommand. A user's mistake ends in a short message and exit status 2."""
    args = list(sys.argv[1:] if args is None else args)
    parser = argparse.ArgumentParser(
        "uq-nlp",
        description="How far can a text classifier's or tagger's confidence be trusted?",
        epilog="uq-nlp COMMAND --help lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, (_, description) in COMMANDS.items():
        commands.add_parser(name, help=description)
    command = parser.parse_args(args[:1] or ["--help"]).command
    if "" not in sys.path:  # As under python -m, a class_path may name a module in the working folder.
        sys.path.append("")
    threading.excepthook = _show_thread_error
    try:
        with stopping_on_signals(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            import_module(f"{__name__}.{COMMANDS[command][0]}").run(command, args[1:])
    except ModuleNotFoundError as error:  # An environment for serving has few of the libraries.
        parser.exit(2, f"Error: This needs the module {error.name}, which is not installed.\n")
    except (InputError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")


def _show_thread_error(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard writes in a thread, and raises a failure to write in the main one too."""
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
