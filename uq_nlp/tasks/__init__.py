"""The two tasks, and what follows from each."""

from collections.abc import Sequence
from enum import StrEnum

from uq_nlp.tasks.tags import are_entity_tags


class Task(StrEnum):
    """An item is what gets a label: a whole sentence in classification, and each of its words in tagging.

    A sentence's segments are its texts, one for each text column, or its words.
    """

    CLASSIFICATION = "classification"
    TAGGING = "tagging"

    @property
    def items_are_words(self) -> bool:
        return self is Task.TAGGING

    def item_texts(self, segments: Sequence[str]) -> Sequence[str]:
        """The text of each of a sentence's items."""
        return segments if self.items_are_words else ["\n".join(segments)]

    def has_entities(self, labels: Sequence[str]) -> bool:
        """Whether runs of items make entities under these labels."""
        return self.items_are_words and are_entity_tags(labels)
