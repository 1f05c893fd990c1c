"""The label set of the user's own data: one spelling for each label, and notices of labels that may not be meant."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from datasets import Dataset

from uq_nlp.data.readers.columns import is_number, label_key, label_name
from uq_nlp.data.readers.tables import as_label
from uq_nlp.errors import quoted, warn_of_data
from uq_nlp.tasks import Task

NO_LABEL_MARKS = ("-1", "-100")


def label_mapping(names: Mapping[Any, Any] | Sequence[Any] | None) -> dict[str, str | None]:
    """The option ``label_names`` as a mapping from labels. A list names the labels 0, 1 and so on."""
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names or [])
    return {label_name(str(label)): as_label(name, "label_names") for label, name in pairs}


def labels_in(split: Dataset) -> Counter[str]:
    return Counter(filter(None, chain.from_iterable(split["labels"][:])))


def respellings(labels: Iterable[str | None], known: Collection[str], where: str) -> dict[str, str]:
    """For labels that differ from another only in case or spacing: the ``known`` spelling, or else the commonest."""
    counts = Counter(filter(None, labels))
    alike = defaultdict(list)
    for label in [*known, *sorted(counts.keys() - set(known), key=lambda label: (-counts[label], label))]:
        alike[label_key(label)].append(label)
    changes = {
        label: usual for label in counts if label not in known and label != (usual := alike[label_key(label)][0])
    }
    if changes:
        warn_of_data(
            f"In {where}, labels that differ only in case or spacing are one class: {quoted(changes, 5)} as "
            f"{quoted(changes.values(), 5)}."
        )
    return changes


def respelled(split: Dataset, known: Collection[str], where: str) -> Dataset:
    """A split under its `respellings`."""
    labels = split["labels"][:]
    changes = respellings(chain.from_iterable(labels), known, f"{where} (unless case_sensitive_labels is true)")
    if not changes:
        return split
    columns = split[:] | {"labels": [[changes.get(label, label) for label in row] for row in labels]}
    return Dataset.from_dict(columns, features=split.features)


def note_doubtful_labels(labels: Collection[str], task: Task) -> None:
    """Point out labels that are classes now, but that the user may mean otherwise."""
    for mark in NO_LABEL_MARKS:
        if mark in labels and "0" in labels:
            warn_of_data(
                f'The label {mark} counts as a class. If it means "no label", set label_names to '
                f"""'{{"{mark}": null}}'. If it is a class, give it a name there."""
            )
    if not task.items_are_words or task.has_entities(list(labels)):
        return
    unread = "There will be no entity measures or entities"
    if all(map(is_number, labels)):
        warn_of_data(
            f"The tags are numbers. {unread} unless label_names names them in order, as in '[O, B-PER, I-PER]'."
        )
    elif "O" in labels:
        warn_of_data(
            f"The tags ({quoted(labels, 4)}) are in no known scheme of entities. {unread} unless label_names renames "
            """them, as in '{"PER": "I-PER"}'."""
        )
