"""What a model and its data must agree on."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from uq_nlp.data.tokenizer import Tokenizer
from uq_nlp.errors import quoted, require, warn_of_data
from uq_nlp.tasks import Task

if TYPE_CHECKING:
    from datasets import Dataset


@dataclass(frozen=True)
class Schema:
    """The task, the labels in the order of their ids, and the tokenizer. Checkpoints keep it as it was at `fit`.

    Attributes:
        max_tokens: A classified text is read in windows, up to this many tokens. None: it is cut to one row.
        tag_scheme: The one that entities are converted to as the user's files are read. None: they stay as they are.
    """

    task: Task
    labels: tuple[str, ...]
    tokenizer: Tokenizer
    max_tokens: int | None = None
    tag_scheme: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", Task(self.task))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, which ``torch.load(weights_only=True)`` accepts."""
        return asdict(self) | {"task": str(self.task)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Schema":
        later = {name: stored.get(name) for name in ("max_tokens", "tag_scheme")}  # Formats before 4 have neither.
        return cls(stored["task"], tuple(stored["labels"]), Tokenizer(**stored["tokenizer"]), **later)

    @cached_property
    def label_ids(self) -> dict[str | None, int]:
        return {label: index for index, label in enumerate(self.labels)}

    def length_limit(self, max_length: int) -> str:
        """What cuts an item, in the words of a message."""
        return f"max_length ({max_length} tokens)" if self.max_tokens is None else f"max_tokens ({self.max_tokens:,})"


def label_set(splits: Iterable["Dataset"], task: Task) -> tuple[str, ...]:
    """The labels in the splits, sorted: by value if all are whole numbers, so that 0, 1, 2 keep those ids."""
    counts = Counter(label for split in splits for row in split["labels"][:] for label in row if label is not None)
    labels = sorted(task.named(counts))
    require(len(labels) > 1, f"The training data has only the label {quoted(labels)}. Check label_column.")
    if all(re.fullmatch(r"-?[0-9]+", label) for label in labels):
        labels.sort(key=int)
    if len(labels) >= 30 and len(labels) > 0.8 * counts.total():
        warn_of_data(
            f"Nearly every item has a label of its own ({quoted(labels, 3)}). Is label_column the right column?"
        )
    return tuple(labels)
