"""Which columns of a file to read, and how their names and labels are compared."""

import re
import unicodedata
from dataclasses import dataclass

from uq_nlp.errors import require
from uq_nlp.tasks import Task

NO_COLUMN = ""
"""As the label column: read no labels."""
USUAL_WORD_NAMES = {*Task.TAGGING.text_columns, "form", "text"}
USUAL_LABEL_NAMES = {*Task.TAGGING.label_columns, "ner", "ner_tag", "ner_tags", "pos", "upos"}
USUAL_NAMES = USUAL_WORD_NAMES | USUAL_LABEL_NAMES
"""Where columns are given by index, these show that the first row is a header."""


@dataclass(frozen=True)
class Columns:
    """Column names, or indices from 0. An unset text or label column means the format's default.

    A list of label columns has a 0 or 1 for each label of a multi-label text.
    """

    text: int | list[str] | str | None = None
    label: int | list[str] | str | None = None
    id: str | None = None
    group: str | None = None

    def text_names(self, task: Task) -> list[tuple[str, ...]]:
        """For each text of a row, the names that its column may have."""
        if self.text is None:
            return [task.text_columns]
        names = self.text if isinstance(self.text, list) else [self.text]
        require(names, "text_column is an empty list. Name a column.")
        require(len(names) <= (task.most_text_columns or len(names)), f"In {task}, text_column must name one column.")
        return [(str(name),) for name in names]

    def label_names(self, task: Task) -> tuple[str, ...]:
        """The names that the label's column may have."""
        return task.label_columns if self.label is None or self.flags else (str(self.label),)

    @property
    def flags(self) -> list[str]:
        """The columns of 0 or 1, if the labels are given so."""
        return self.label if isinstance(self.label, list) else []

    @property
    def _given(self) -> list[str]:
        texts = self.text if isinstance(self.text, list) else [self.text]
        labels = self.label if isinstance(self.label, list) else [self.label]
        given = (*texts, *labels, self.id, self.group)
        return [str(column) for column in given if column not in (None, NO_COLUMN)]

    @property
    def numbers(self) -> list[str]:
        """The columns that are given by index."""
        return [column for column in self._given if is_number(column)]

    @property
    def are_named(self) -> bool:
        """Whether any column is given by name, so that a file must have a header."""
        return self.numbers != self._given


@dataclass(frozen=True)
class Needs:
    """What a file must have, which follows from what its rows are for.

    Attributes:
        labels: Every item has a label, and every row its id if there is an id column.
        groups: The group column is there, if one is named.
        is_cheap: The labels are a machine's. Only then may they be our own answers.
    """

    labels: bool = True
    groups: bool = False
    is_cheap: bool = False


def is_number(text: str) -> bool:
    """Whether it is a whole one."""
    return bool(re.fullmatch("-?[0-9]{1,100}", text))


def column_index(column: str, width: int) -> int | None:
    """The index from 0 that a column's name stands for, if it is one. -1 is the last."""
    return int(column) % width if is_number(column) and -width <= int(column) < width else None


def clean(name: str) -> str:
    """A label or name without what cannot be seen: surrounding space, and the choice of Unicode composition."""
    return unicodedata.normalize("NFC", name).strip().strip("\u200b\ufeff")


def label_name(text: str) -> str:
    """`clean`, and ``1.0`` as ``1``, since pandas writes whole numbers so once a column has a gap."""
    return re.sub(r"^(-?[0-9]+)\.0$", r"\1", clean(text))


def label_key(label: str) -> str:
    """What the spellings of one label share."""
    return " ".join(label.casefold().split())


def column_key(name: str) -> str:
    """What a column's name is matched by, so that ``Text`` and `` text `` are ``text``."""
    return clean(name).casefold()
