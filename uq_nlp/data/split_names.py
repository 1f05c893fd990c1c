"""The names that an OOD set may have."""

import re

from uq_nlp.data.base import FIT_SPLITS
from uq_nlp.data.held_out import HELD_OUT
from uq_nlp.errors import quoted, require
from uq_nlp.outputs import OUT_OF_FOLD

# The other splits, and the other prefixes in metrics.json.
RESERVED_NAMES = (*FIT_SPLITS, "test", OUT_OF_FOLD, "validation", "selection", "settings", "fitted")


def check_ood_names(names: list[str], held_out: bool = False) -> None:
    """Refuse names that could not serve in keys and files. ``held_out``: whether `HELD_OUT` is taken too."""
    reserved = (*RESERVED_NAMES, *[HELD_OUT] * held_out)
    # Each names a file, and some file systems ignore case.
    folded = [name.casefold() for name in names]
    for name in names:
        require(
            re.fullmatch(r"[^\W_][\w.-]*", name) and name.casefold() not in reserved,
            f"{name!r} cannot name an OOD set. Use letters, digits, '_', '-' and '.', and none of {quoted(reserved)}.",
        )
        require(
            folded.count(name.casefold()) == 1, f"Two OOD sets are named {name!r}, or differ only in case. Rename one."
        )
