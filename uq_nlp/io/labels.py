"""A file's labels under the user's names for them, and the faults that only the labels as a whole can show."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from uq_nlp.errors import InputError, SeveralLabelsError, quoted, require, warn_of_data
from uq_nlp.io.columns import label_key, label_name
from uq_nlp.io.origins import Marks
from uq_nlp.io.rows import Row
from uq_nlp.io.tables import FOR_SEVERAL, as_label
from uq_nlp.tasks import Task
from uq_nlp.tasks.tags import stray_tags

JOINING_MARKS = "#;,|+"
QUOTE_LABELS = """Put each label and name of label_names in quotes, as in '{"-1": null, "0": "no"}'."""
"""YAML would read 007 as 7, 1.10 as 1.1 and no as false."""


@dataclass(frozen=True)
class LabelNames:
    """The option ``label_names``.

    Attributes:
        names: Each label's new name, or None for no label.
        is_list: Whether it was a list, which is meant to name every number from 0.
        key: What a label is looked up by.
        task: It says whether an entity type may stand for its tags.
    """

    names: Mapping[str, str | None]
    is_list: bool
    key: Callable[[str], str]
    task: Task

    @classmethod
    def of(
        cls, given: Mapping[str, str | None] | Sequence[str | None] | None, case_sensitive: bool, task: Task
    ) -> "LabelNames | None":
        if not given:
            return None
        pairs = given if isinstance(given, Mapping) else {str(number): name for number, name in enumerate(given)}
        require(all(isinstance(label, str) for label in pairs), QUOTE_LABELS)
        key = str if case_sensitive else label_key
        names = {key(label_name(label)): as_label(name, "label_names") for label, name in pairs.items()}
        return cls(names, not isinstance(given, Mapping), key, task)

    def _new_name(self, label: str, entity_type: str | None) -> str | None:
        if entity_type is None or self.key(label) in self.names or self.key(entity_type) not in self.names:
            return self.names.get(self.key(label), label)
        new_type = self.names[self.key(entity_type)]
        if new_type is None or new_type == "O":
            return "O"
        return label[:2] + new_type if label[2:] == entity_type else new_type + label[-2:]

    def with_empty_cells_named(self, rows: list[Row]) -> list[Row]:
        """The name under ``""`` is for an empty cell, but not in a sheet, or where no row has a label."""
        name = self.names.get("")
        if name is None or not any(any(row.labels) for row in rows) or Marks.of(rows[0].columns).is_sheet:
            return rows
        return [replace(row, labels=[label or name for label in row.labels]) for row in rows]

    def applied(self, rows: list[Row], labelled: bool, file: str) -> list[Row]:
        """If the rows must be ``labelled``, those that are left without a label are left out."""
        labels = dict.fromkeys(label for row in rows for label in row.labels if label)
        types = self.task.entity_types(list(labels))
        new = {label: self._new_name(label, types.get(label)) for label in labels}
        for label in new:
            if self.is_list and label.isdecimal() and label not in self.names:
                raise InputError(
                    f"{file}, {place_of(label, rows)}: label_names lists names for 0 to {len(self.names) - 1}, and the "
                    f"""label is {label}. Name each number, as in '{{"1": "bad", "2": "good"}}'."""
                )
        rows = [replace(row, labels=[label and new[label] for label in row.labels]) for row in rows]
        kept = [row for row in rows if any(row.labels) or not labelled]
        if len(kept) < len(rows):
            warn_of_data(f"{len(rows) - len(kept):,} rows of {file} have no label by label_names, and are left out.")
        return kept

    def note_unused(self, labels: Collection[str], file: str) -> None:
        """A name for a label that does not occur may be mistyped."""
        keys = set(map(self.key, [*labels, *self.task.entity_types(list(labels)).values()]))
        if unused := [label for label in self.names if label and label not in keys]:
            warn_of_data(f"label_names names {quoted(unused)}, but the labels of {file} are {quoted(sorted(labels))}.")


def place_of(label: str, rows: Sequence[Row]) -> str:
    """Where a label first stands."""
    return next(row.places[row.labels.index(label)] for row in rows if label in row.labels)


def check_tags(rows: Sequence[Row], counts: Counter[str], file: str) -> None:
    """Refuse swapped columns, and a label that is no tag among entity tags, which would leave no entities."""
    words = {word for row in rows for word in row.segments}
    if len(counts) >= 20 and len(counts) > 2 * len(words):
        raise InputError(
            f"{file} has {len(counts):,} distinct labels ({quoted(counts, 3)}) for {len(words)} distinct words. "
            "If the tags come first, set text_column and label_column."
        )
    if strays := stray_tags(counts):
        usual = next(label for label, _ in counts.most_common() if label not in strays and label.upper() != "O")
        raise InputError(
            f"{file}, {place_of(strays[0], rows)}: {strays[0]!r} is no entity tag like {usual!r}. "
            "Mend it, or rename it with label_names."
        )


def check_no_bare_types(rows: Sequence[Row], known_labels: Collection[str], task: Task) -> None:
    """Refuse a file of labels that are no tags beside one of entity tags, which alone would each pass."""
    by_file: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        by_file[row.source[0]].update(filter(None, row.labels))
    tags = next((sorted(own) for own in (known_labels, *by_file.values()) if task.has_entities(sorted(own))), None)
    if tags is None:
        return
    for file, labels in by_file.items():
        if bare := sorted(label for label in labels if not task.has_entities([*tags, label])):
            place = place_of(bare[0], [row for row in rows if row.source[0] == file])
            usual = next(iter(task.entity_types(tags)), tags[0])
            raise InputError(
                f"{file}, {place}: {bare[0]!r} is no entity tag like {usual!r}. Mend it, or rename it with label_names."
            )


def check_one_label_each(rows: Sequence[Row], counts: Counter[str], file: str) -> None:
    for label in joined_labels(counts):
        raise SeveralLabelsError(
            f"{file}, {place_of(label, rows)}: {label!r} joins labels, where one is due. {FOR_SEVERAL} If it is a "
            "class of its own, rename it with label_names."
        )


def joined_labels(cells: Iterable[str], marks: str = JOINING_MARKS) -> list[str]:
    """The cells whose parts are labels themselves: they also stand alone, or both first and later in such cells."""
    parts = {cell: [label_key(part.strip(" []'\"")) for part in re.split(f"[{marks}]", cell)] for cell in cells}
    alone = {own[0] for own in parts.values() if len(own) == 1}
    joined = {cell: own for cell, own in parts.items() if all(own) and len(set(own)) > 1}
    moving = {own[0] for own in joined.values()} & {part for own in joined.values() for part in own[1:]}
    # The other marks also stand within the names of classes and subclasses.
    return [
        cell
        for cell, own in joined.items()
        if all(part in alone or part in moving for part in own) or (";" in cell and alone.intersection(own))
    ]
