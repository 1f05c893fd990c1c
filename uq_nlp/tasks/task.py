"""What every task has. The defaults are those of a task whose items are whole texts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from uq_nlp.errors import InputError

IGNORE_INDEX = -100
Result = dict[str, Any]
"""An answer, as ``predict`` gives it."""


class Input(Protocol):
    """What a task reads of a text that is to be answered."""

    @property
    def head(self) -> Result: ...

    @property
    def segments(self) -> list[str]: ...

    @property
    def spans(self) -> list[tuple[int, int]]: ...


class Task(str):
    """An item is what gets a label: a whole sentence in classification, and each of its words in tagging.

    A sentence's segments are its texts, one for each text column, or its words. A task is also its own name, so
    ``Task("tagging")`` is ``Task.TAGGING``, and equals ``"tagging"``.
    """

    CLASSIFICATION: ClassVar["Task"]
    TAGGING: ClassVar["Task"]
    _by_name: ClassVar[dict[str, "Task"]] = {}

    def __init_subclass__(cls, name: str) -> None:
        Task._by_name[name] = str.__new__(cls, name)
        setattr(Task, name.upper(), Task._by_name[name])

    def __new__(cls, name: str) -> Self:
        if name not in Task._by_name:
            raise InputError(f"task must be {' or '.join(Task._by_name)}, not {name!r}.")
        return Task._by_name[name]  # type: ignore[return-value]

    # How messages speak of it

    item_name = "texts"
    part_of_input = ""
    renaming_example = """{"good": "POSITIVE"}"""

    def answer_name(self, labels: Sequence[str]) -> str:
        """The unit of error, in the plural."""
        return self.item_name

    def covered_name(self, labels: Sequence[str]) -> str:
        """The items whose coverage counts, in the plural."""
        return self.item_name

    def sizes(self, sentences: Sequence[Sequence[str]]) -> dict[str, int]:
        """How much some sentences hold, given the segments of each."""
        return {"sentences": len(sentences)}

    # Its files

    text_columns: ClassVar[tuple[str, ...]] = ("text",)
    label_columns: ClassVar[tuple[str, ...]] = ("label",)
    span_columns: ClassVar[tuple[str, ...]] = ()
    place_columns: ClassVar[tuple[str, ...]] = ()
    most_text_columns: ClassVar[int | None] = None

    # Its items

    def item_texts(self, segments: Sequence[str]) -> Sequence[str]:
        """The text of each of a sentence's items."""
        return ["\n".join(segments)]

    def segments_of(self, words: Sequence[str], num_texts: int) -> list[str]:
        """Those of a made-up sentence, for a model that reads so many text columns."""
        return [" ".join(words)] * num_texts

    def sentence_indices(self, names: Any, num_items: int) -> np.ndarray:
        """``[items]``, each one's sentence from 0, given a name for it or None."""
        return np.arange(num_items)

    def word_counts(self, item_texts: Sequence[str], sentence_lengths: Sequence[int]) -> Sequence[int]:
        """The number of words in each sentence."""
        return [len(text.split()) for text in item_texts]

    # Its labels

    def text_classes(self, labels: Sequence[str]) -> Sequence[str]:
        """Those of a model's labels that are the one class of a whole text."""
        return []

    def class_of(self, labels: Sequence[str | None]) -> str | None:
        """The one class of a whole text, given its items' labels."""
        return None

    def has_entities(self, labels: Sequence[str]) -> bool:
        """Whether runs of items make entities under these labels."""
        return False

    def entity_types(self, labels: Sequence[str]) -> dict[str, str]:
        """The type of each of the labels that has one."""
        return {}

    def stray_labels(self, counts: Counter[str]) -> list[str]:
        """Those that cannot stand beside the others."""
        return []

    def doubt_about(self, labels: Sequence[str]) -> str | None:
        """Why these labels may not be read as the user means them."""
        return None

    # Its models

    vocab_size = 8000
    keeps_case = False  # In a vocabulary from scarce data, case mostly thins out the counts.
    own_measures: ClassVar[tuple[str, ...]] = ()

    def readout(self, pooling: str) -> Any:
        """How a network reads an item from its tokens' states, if it would read a text by this pooling."""
        return pooling

    def batch_labels(self, batch: Mapping[str, np.ndarray]) -> np.ndarray:
        """The targets in the shape that Hugging Face's models take."""
        return batch["target"].copy()

    # Its answers

    def table_part(self, labels: Sequence[str]) -> str | None:
        """The list in a result of which a table has a row for each entry. None for one row."""
        return None

    def results(
        self,
        inputs: Sequence[Input],
        items: Sequence[Result],
        uncertainties: Sequence[Result],
        labels: Sequence[str],
        undecided: Result,
    ) -> list[Result]:
        """One for each input.

        Args:
            inputs: Those that are empty have no items.
            items: The answers for the others' items, in order.
            uncertainties: The scores of those sentences.
            labels: The model's.
            undecided: What stands for the decision on an empty input.
        """
        raise NotImplementedError
