"""One spelling for each label."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain

from uq_nlp.errors import quoted, warn_of_data
from uq_nlp.io.columns import label_key
from uq_nlp.io.rows import Row
from uq_nlp.tasks.tags import are_entity_tags, read_tags


def respellings(labels: Iterable[str | None], known: Collection[str], where: str) -> dict[str, str]:
    """For labels that differ only in case, spaces or underscores: the ``known`` spelling, or else the commonest."""
    counts = Counter(filter(None, labels))
    alike = defaultdict(list)
    for label in [*known, *sorted(counts.keys() - set(known), key=lambda label: (-counts[label], label))]:
        alike[spelling_key(label)].append(label)
    changes = {
        label: usual for label in counts if label not in known and label != (usual := alike[spelling_key(label)][0])
    }
    if are_entity_tags(tags := [*known, *counts]):
        changes |= _one_spelling_of_each_type({label: changes.get(label, label) for label in tags}, counts, known)
    if changes:
        warn_of_data(
            f"In {where}, labels that differ only in case or spacing are one class: {quoted(changes, 5)} as "
            f"{quoted(changes.values(), 5)}."
        )
    return changes


def spelling_key(label: str) -> str:
    """What the spellings of one label share."""
    return label_key(label.replace("_", " "))


def as_spelled(label: str, known: Iterable[str]) -> str:
    """In the spelling of a known one, if it is one of them."""
    return {spelling_key(one): one for one in known}.get(spelling_key(label), label)


def _one_spelling_of_each_type(labels: dict[str, str], counts: Counter[str], known: Collection[str]) -> dict[str, str]:
    """``I-Loc`` would not continue ``B-LOC``. ``labels`` gives each one's spelling so far."""
    types = {label: tag.type for label, tag in zip(labels, read_tags(list(labels.values())), strict=True) if tag}
    usual: dict[str, str] = {}
    for label in sorted(types, key=lambda label: (label not in known, -counts[label], label)):
        usual.setdefault(types[label].casefold(), types[label])
    return {
        label: labels[label].replace(own, usual[own.casefold()])
        for label, own in types.items()
        if label not in known and own != usual[own.casefold()]
    }


def respelled(rows: list[Row], known: Collection[str], where: str) -> list[Row]:
    """Rows under their `respellings`."""
    labels = chain.from_iterable(row.labels for row in rows)
    changes = respellings(labels, known, f"{where} (unless case_sensitive_labels is true)")
    if not changes:
        return rows
    return [replace(row, labels=[label and changes.get(label, label) for label in row.labels]) for row in rows]
