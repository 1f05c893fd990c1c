"""What every task has. The defaults are those of a task whose items are whole texts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from uq_nlp.errors import InputError

IGNORE_INDEX = -100
"""The label id of a position that has no label, as in PyTorch and Hugging Face."""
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


class Words(Protocol):
    """What a task reads of the words behind an answer."""

    @property
    def effects(self) -> np.ndarray: ...

    def strongest(self, weights: np.ndarray) -> list[Result]: ...


class Task(str):
    """An item is what gets a label: a whole sentence, or in tagging each of its words.

    A sentence's segments are its texts, one for each text column, or its words. A task is also its own name, so
    ``Task("tagging")`` is ``Task.TAGGING``, and equals ``"tagging"``.
    """

    CLASSIFICATION: ClassVar["Task"]
    TAGGING: ClassVar["Task"]
    MULTI_LABEL: ClassVar["Task"]
    _by_name: ClassVar[dict[str, "Task"]] = {}

    def __init_subclass__(cls, name: str) -> None:
        Task._by_name[name] = str.__new__(cls, name)
        setattr(Task, name.upper(), Task._by_name[name])

    def __new__(cls, name: str) -> Self:
        if name not in Task._by_name:
            raise InputError(f"task must be one of {', '.join(Task._by_name)}, not {name!r}.")
        return Task._by_name[name]  # type: ignore[return-value]

    # How messages speak of it

    item_name = "texts"
    part_of_input = ""
    renaming_example = """{"good": "POSITIVE"}"""

    def answer_name(self, labels: Sequence[str]) -> str:
        """The unit of error, in the plural."""
        return self.item_name

    def covered(self, share: str, labels: Sequence[str]) -> str:
        """What prediction sets hold, if their coverage is this share."""
        return f"the label of {share} of the {self.item_name}"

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

    has_label_sets = False
    """Whether an item may have any number of labels."""

    def tidied(self, labels: list[str | None]) -> list[str | None]:
        """A row's labels in their one form, once they have their names."""
        return labels

    def named(self, labels: Iterable[str]) -> list[str]:
        """Those of some rows' labels that a model can have."""
        return list(labels)

    def choices(self, labels: Sequence[str]) -> Sequence[str]:
        """What a sheet offers for a model with these labels."""
        return labels

    def item_labels(self, labels: Sequence[str | None]) -> list[str | None]:
        """From a row's labels to the gold label of each of its items."""
        return list(labels)

    def row_labels(self, gold: Sequence[str | None]) -> list[str | None]:
        """The reverse of `item_labels`."""
        return list(gold)

    def cell_of(self, gold: str | None) -> Any:
        """An item's gold label, as a table with typed columns holds it."""
        return gold

    def gold_of(self, cell: Any) -> str | None:
        """The reverse of `cell_of`."""
        return None if cell is None else str(cell)

    def targets(self, labels: Sequence[str | None], ids: Mapping[str | None, int]) -> list[Any]:
        """What a network is to give for each of a row's items, given the id of each of its labels."""
        return [ids.get(label, IGNORE_INDEX) for label in labels]

    def distributions(self, probs: np.ndarray) -> np.ndarray:
        """From ``[items, labels]`` to ``[items, choices, outcomes]``, in which each choice's outcomes sum to 1."""
        return probs[:, None]

    def text_labels(self, labels: Sequence[str]) -> Sequence[str]:
        """Those of a model's labels that speak of a whole text."""
        return self.text_classes(labels)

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
    conformal_scores: ClassVar[tuple[str, ...]] = ("lac", "aps", "raps")

    def usual_logit(self, num_labels: int) -> float:
        """Where the bias of a new head starts."""
        return 0.0

    def readout(self, pooling: str) -> Any:
        """How a network reads an item from its tokens' states, if it would read a text by this pooling."""
        return pooling

    def batch_labels(self, batch: Mapping[str, np.ndarray]) -> np.ndarray:
        """The targets in the shape that Hugging Face's models take."""
        return batch["target"].copy()

    # Its answers

    answer_key = "label"
    """Where a result has an item's answer."""

    def evidence(self, words: Words, answer: Any, labels: Sequence[str], probs: np.ndarray) -> list[Result]:
        """The words that add most to the answer's log odds against the other labels, which count by their ``probs``."""
        label = labels.index(answer)
        others = np.where(np.arange(len(probs)) == label, 0, probs + np.finfo(float).tiny)
        return words.strongest(words.effects[:, label] - words.effects @ (others / others.sum()))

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
