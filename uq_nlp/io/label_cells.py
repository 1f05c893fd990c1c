"""From a record's cell of labels to a row's labels, for each task."""

from collections.abc import Callable
from typing import Any

from uq_nlp.errors import require
from uq_nlp.io.label_sets import label_set_of
from uq_nlp.io.tables import as_label
from uq_nlp.tasks import Task


def _one_label(cell: Any, where: str, num_items: int) -> list[str | None]:
    return [as_label(cell, where)]


def _a_label_each(cell: Any, where: str, num_items: int) -> list[str | None]:
    if cell in (None, "", []):
        return [None] * num_items
    labels = [as_label(one, where) for one in (cell if isinstance(cell, list) else [cell])]
    require(len(labels) == num_items, f"{where}: {len(labels)} labels for {num_items} items.")
    return labels


LABEL_CELLS: dict[Task, Callable[[Any, str, int], list[str | None]]] = {
    Task.CLASSIFICATION: _one_label,
    Task.TAGGING: _a_label_each,
    Task.MULTI_LABEL: lambda cell, where, _: label_set_of(cell, where),
}
"""Each takes the cell, where it stands, and the row's number of items."""
