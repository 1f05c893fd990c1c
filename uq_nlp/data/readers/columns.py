"""Which columns of a file to read, and how their names and labels are compared."""

import re
import unicodedata
from dataclasses import dataclass

from uq_nlp.data.schema import Task
from uq_nlp.errors import require

NO_COLUMN = ""
"""As the label column: read no labels."""
TEXT_NAMES = {"classification": ("text",), "tagging": ("words", "tokens", "word", "token")}
LABEL_NAMES = {"classification": ("label",), "tagging": ("labels", "tags", "label", "tag")}


@dataclass(frozen=True)
class Columns:
    """Column names, or indices for CoNLL. An unset text or label column means the format's default."""

    text: int | list[str] | str | None = None
    label: int | str | None = None
    id: str | None = None
    group: str | None = None

    def text_names(self, task: Task) -> list[tuple[str, ...]]:
        """For each text of a row, the names that its column may have."""
        if self.text is None:
            return [TEXT_NAMES[task]]
        names = self.text if isinstance(self.text, list) else [self.text]
        require(names, "text_column is an empty list. Name a column.")
        require(task != "tagging" or len(names) == 1, "In tagging, text_column must name one column.")
        return [(str(name),) for name in names]

    def label_names(self, task: Task) -> tuple[str, ...]:
        """The names that the label's column may have."""
        return LABEL_NAMES[task] if self.label is None else (str(self.label),)

    def names(self, task: Task) -> list[str]:
        """Every name by which a header can be known."""
        return [name for names in (*self.text_names(task), self.label_names(task)) for name in names if name]

    @property
    def are_named(self) -> bool:
        """Whether any column is given by name, so that a file must have a header."""
        given = (self.text, self.label, self.id, self.group)
        return any(column and not str(column).lstrip("-").isdigit() for column in given)


def clean(name: str) -> str:
    """A label or name without what cannot be seen: surrounding space, and the choice of Unicode composition."""
    return unicodedata.normalize("NFC", name).strip().strip("\u200b\ufeff")


def label_name(text: str) -> str:
    """`clean`, and ``1.0`` as ``1``, since pandas writes whole numbers so once a column has a gap."""
    return re.sub(r"^(-?[0-9]+)\.0$", r"\1", clean(text))


def column_key(name: str) -> str:
    """What a column's name is matched by, so that ``Text`` and `` text `` are ``text``."""
    return clean(name).casefold()
