"""A package's public names, imported on first use."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, names: Sequence[str], modules: Sequence[str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The package's ``__getattr__`` and ``__dir__``. A name comes from the first of its ``modules`` that has it."""

    def find(name: str) -> Any:
        for module in modules if name in names else []:
            if hasattr(imported := import_module(f"{package}.{module}"), name):
                return getattr(imported, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: list(names)
