"""The label set of the user's own data, with notices of labels that may not be meant."""

from collections import Counter
from itertools import chain
from typing import TYPE_CHECKING

from uq_nlp.errors import quoted, warn_of_data
from uq_nlp.io.columns import is_number
from uq_nlp.tasks import Task

if TYPE_CHECKING:
    from datasets import Dataset

NO_LABEL_MARKS = ("-1", "-100")


def labels_in(split: "Dataset") -> Counter[str]:
    return Counter(filter(None, chain.from_iterable(split["labels"][:])))


def note_doubtful_labels(labels: Counter[str], task: Task) -> None:
    """Point out labels that are classes now, but that the user may mean otherwise."""
    for mark in NO_LABEL_MARKS:
        if mark in labels and len(labels) > 2:
            warn_of_data(
                f'The label {mark} counts as a class. If it means "no label", set label_names to '
                f"""'{{"{mark}": null}}'. If it is a class, give it a name there."""
            )
    if lone := [label for label, count in labels.items() if count == 1]:
        warn_of_data(f"These labels stand only once in the training data, so check them: {quoted(lone)}.")
    if doubt := task.doubt_about(list(labels)):
        example = "'[O, B-PER, I-PER]'" if all(map(is_number, labels)) else """'{"PER": "I-PER"}'"""
        warn_of_data(f"{doubt} If they are to be entity tags, name them with label_names, as in {example}.")
