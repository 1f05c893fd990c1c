"""What a fit has in place of labelled rows: a list of the labels, and unlabelled text."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from uq_nlp.data.label_texts import label_texts
from uq_nlp.data.overlap import originals_of
from uq_nlp.errors import quoted, require, warn_of_data
from uq_nlp.io.columns import label_name
from uq_nlp.io.limits import MAX_LABELS
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.spelling import spelling_key
from uq_nlp.tasks import Task

MOST_ROWS = 10_000
"""More would teach little more, and finding each row's neighbours takes quadratic time."""

ListedLabels = Mapping[str, str | None] | Sequence[str]


def described_labels(given: ListedLabels | None) -> dict[str, str]:
    """Each name with its description, which may be empty."""
    if given is None:
        return {}
    require(not isinstance(given, str), f"Give labels as a list, as in '[refund, delivery]', not {given!r}.")
    pairs = given.items() if isinstance(given, Mapping) else [(name, None) for name in given]
    described = {label_name(str(name)): str(description or "").strip() for name, description in pairs}
    require(1 < len(given) <= MAX_LABELS, f"labels must name from 2 to {MAX_LABELS:,} classes, not {len(given):,}.")
    are_distinct = len({spelling_key(name) for name in described if name}) == len(given)
    require(are_distinct, f"Each of labels needs a name of its own, case and spacing aside: {quoted(given, 30)}.")
    return described


def name_rows(described: Mapping[str, str]) -> list[Row]:
    """A cheap row for each label, for a fit that has no other."""
    texts = {row.labels[0]: row.segments for row in reversed(label_texts(list(described), described))}
    if silent := [label for label in described if label not in texts]:
        warn_of_data(f"The names {quoted(silent)} say nothing of their classes. Describe those, or label some rows.")
    return [Row(texts.get(label, [label]), [label], origin=Origin.CHEAP) for label in described]


def usable_pool(rows: Sequence[Row], labelled: Sequence[Row], seed: int) -> list[Row]:
    """A sample of the rows that have text, each once. Copies of labelled rows would flatter their held-out figures."""
    filled = [row for row in rows if row.text.strip()]
    drawn = random.Random(seed).sample(filled, min(len(filled), MOST_ROWS))
    blank = [Row(row.segments, [None]) for row in (*labelled, *drawn)]
    firsts = originals_of(blank, Task.CLASSIFICATION)
    taken = set(firsts[: len(labelled)])
    groups = {row.group for row in labelled} - {None}
    pool = []
    for row, first in zip(drawn, firsts[len(labelled) :], strict=True):
        if first not in taken and row.group not in groups:
            taken.add(first)
            pool.append(replace(row, labels=[None]))
    return pool
