"""Which columns of a file to read, and how their names and labels are compared."""

import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True)
class Columns:
    """Column names, or indices for CoNLL. An unset text or label column means the format's default."""

    text: int | list[str] | str | None = None
    label: int | str | None = None
    id: str | None = None
    group: str | None = None


def clean(name: str) -> str:
    """A label or name without what cannot be seen: surrounding space, and the choice of Unicode composition."""
    return unicodedata.normalize("NFC", name).strip().strip("\u200b\ufeff")


def column_key(name: str) -> str:
    """What a column's name is matched by, so that ``Text`` and `` text `` are ``text``."""
    return clean(name).casefold()
