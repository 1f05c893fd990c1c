"""The labels of a text that may have any number: as a list, joined in a cell, or as a 0 or 1 for each."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.io.columns import is_number, label_key, label_name
from uq_nlp.io.labels import JOINING_MARKS, joined_labels
from uq_nlp.io.origins import Marks
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.tables import as_label, as_plain
from uq_nlp.tasks.multi_label import NO_LABEL
from uq_nlp.tasks.tags import are_entity_tags

FLAGS = dict.fromkeys(("1", "true", "yes", "y", "x"), True) | dict.fromkeys(("0", "false", "no", "n"), False)
PRINTED_STRING = re.compile(r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
BRACKETS = ("[]", "{}")
TWO_FLAGS = "If those say whether each of two labels applies, give each a column, and list both as label_column."


class Cell(str):
    """Text that may join several labels. Only its whole file can tell, in `split_cells`."""


def label_set_of(value: Any, where: str) -> list[str | None]:
    """A row's labels, from its cell. An empty list is no label at all, and an empty cell is not labelled yet."""
    value = as_plain(value)
    if isinstance(value, str):
        value = _unprinted(value.strip())
    if isinstance(value, Mapping):
        return _flagged(value, where)
    if not isinstance(value, list | set | frozenset):
        label = as_label(value, where)
        return [label and Cell(label)]

    labels = [label for one in value if (label := as_label([one], where))]
    if set(labels) <= {"0", "1"} and len(labels) > 2:
        return _flagged(dict(enumerate(labels)), where)
    require(labels not in (["0", "0"], ["1", "1"]), f"{where}: found {value}. {TWO_FLAGS}")
    return [*dict.fromkeys(labels)] or [NO_LABEL]


def _unprinted(text: str) -> Any:
    """A list, a set or a mapping that a CSV holds as JSON, or as Python or NumPy prints it."""
    if text[:1] + text[-1:] not in BRACKETS:
        return text
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        return value.get("choices", value) if isinstance(value, dict) else value
    inner = text[1:-1]
    if inner.lstrip()[:1] not in ("'", '"'):
        words = inner.split()
        return words if all(is_number(label_name(word.rstrip("."))) for word in words) else inner.split(",")
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        if set(PRINTED_STRING.sub("", inner)) <= set(", \n"):  # NumPy prints no commas, and Python would join them.
            return [ast.literal_eval(string) for string in PRINTED_STRING.findall(inner)]
        return ast.literal_eval(text)
    return text


def _flagged(cells: Mapping[Any, Any], where: str) -> list[str | None]:
    """Among marks of yes alone, an empty cell is a no."""
    flags = {}
    for name, cell in cells.items():
        flag = as_label(as_plain(cell), where)
        if flag is not None:
            require(label_key(flag) in FLAGS, f"{where}: {name!r} must be 0 or 1, not {flag!r}.")
            flags[label_name(str(name))] = FLAGS[label_key(flag)]
    if cells and not flags:
        return [None]
    if len(flags) < len(cells) and not all(flags.values()):
        empty = [name for name in cells if label_name(str(name)) not in flags]
        raise InputError(f"{where}: {quoted(empty, 3)} is empty, where others are 0. Fill it in.")
    return [name for name, applies in flags.items() if applies] or [NO_LABEL]


def split_cells(found: Iterable[Row], known_labels: Collection[str]) -> list[Row]:
    """A semicolon always joins labels. Another mark does if `joined_labels` shows it, and a comma if none does."""
    rows = list(found)
    known = {label_key(label) for label in known_labels}
    labels = {label for row in rows for label in row.labels if label}
    cells = {label for row in rows for label in row.labels if isinstance(label, Cell) and label_key(label) not in known}
    pieces = {piece.strip() for label in labels for piece in label.split(";")} | set(known_labels)
    marks = [mark for mark in JOINING_MARKS if mark == ";" or joined_labels(pieces, mark)]
    if marks == [";"] and not any(";" in cell for cell in cells):
        marks += [",", "|"]

    parts = {cell: _parts(str(cell), sorted(marks, key=";".__ne__), known) for cell in cells}

    def parts_of(label: str | None) -> list[Any]:
        return parts.get(label, [label]) if isinstance(label, Cell) else [label]

    settled = []
    for row in rows:
        own = [part for label in row.labels for part in parts_of(label)]
        settled.append(replace(row, labels=[label and str(label) for label in own], places=row.places[:1] * len(own)))
    return settled


def _parts(cell: str, marks: Sequence[str], known: Collection[str]) -> list[Any]:
    """A label such as ``c++`` stays whole."""
    if not marks or label_key(cell) in known:
        return [cell]
    parts = [label_name(part) for part in cell.split(marks[0])]
    if marks[0] in "#+" and not all(parts):
        parts = [cell]
    return [label for part in parts if part for label in _parts(part, marks[1:], known)] or [None]


def check_label_sets(rows: Sequence[Row], counts: Counter[str], file: str) -> None:
    """Refuse what is rather a tag for each word, or a 0 or 1 for each of two labels."""
    require(
        not are_entity_tags(list(counts)) or len(counts) < 2,
        f"The labels of {file} ({quoted(counts, 4)}) are tags of words. To tag, give each text as a list of words.",
    )
    require(
        counts.keys() != {"0", "1"} or min(counts.values()) < len(rows),
        f"Every row of {file} has the labels 0 and 1. {TWO_FLAGS}",
    )


def note_empty_cells(rows: Sequence[Row], file: str) -> None:
    """A file that never says "no label" may mean just that by an empty cell."""
    has_empty = any(not any(row.labels) and row.origin != Origin.REJECTED for row in rows)
    if has_empty and not any(NO_LABEL in row.labels for row in rows) and not Marks.of(rows[0].columns).is_sheet:
        warn_of_data(
            f"In {file}, an empty cell means that a row is not labelled yet. If it means that no label applies, write "
            f"""[] there, or set label_names to '{{"": "{NO_LABEL}"}}'."""
        )
