"""Tables and commands on a terminal. It needs no PyTorch."""

import shlex
import shutil
import sysconfig
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

Say = Callable[[str], None]
"""Takes a line of progress."""


def silent(line: str) -> None:
    """A `Say` that drops it."""


def at_once(line: str) -> None:
    """A `Say` that prints it, also into a pipe."""
    print(line, flush=True)


def command(program: str, *args: str) -> str:
    """A line that runs a program of this environment, whether or not the environment is activated."""
    installed = shutil.which(program, path=sysconfig.get_path("scripts"))
    return shlex.join([program if installed in (None, shutil.which(program)) else str(installed), *args])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box  # An environment for serving prints no table.
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console().print(table, "")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 100 else f"{value:,.1f}"
    return "undefined" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def shown(values: Mapping[str, Any]) -> str:
    """Some options with their values."""
    return ", ".join(
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in values.items()
    )
