"""What a model and its data must agree on."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from datasets import Dataset

from uq_nlp.data.tokenizer import Tokenizer
from uq_nlp.errors import quoted, require, warn_of_data

Task = Literal["classification", "tagging"]


@dataclass(frozen=True)
class Schema:
    """The task, the labels in the order of their ids, and the tokenizer. Checkpoints keep it as it was at `fit`."""

    task: Task
    labels: tuple[str, ...]
    tokenizer: Tokenizer

    def to_dict(self) -> dict[str, Any]:
        """Plain values, which ``torch.load(weights_only=True)`` accepts."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Schema":
        return cls(stored["task"], tuple(stored["labels"]), Tokenizer(**stored["tokenizer"]))


def label_set(splits: Iterable[Dataset]) -> tuple[str, ...]:
    """The labels in the splits, sorted: by value if all are whole numbers, so that 0, 1, 2 keep those ids."""
    counts = Counter(label for split in splits for row in split["labels"][:] for label in row if label is not None)
    labels = sorted(counts)
    require(len(labels) > 1, f"The training data has only the label {quoted(labels)}. Check label_column.")
    if all(re.fullmatch(r"-?[0-9]+", label) for label in labels):
        labels.sort(key=int)
    if len(labels) >= 30 and len(labels) > 0.8 * counts.total():
        warn_of_data(
            f"Nearly every item has a label of its own ({quoted(labels, 3)}). Is label_column the right column?"
        )
    spellings = defaultdict(list)
    for label in labels:
        spellings[" ".join(label.casefold().split())].append(label)
    for alike in spellings.values():
        if len(alike) > 1:
            warn_of_data(f"The labels {quoted(alike)} differ only in case or spacing, and count as separate classes.")
    return tuple(labels)
