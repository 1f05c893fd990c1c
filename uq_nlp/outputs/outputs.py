"""`Outputs`: a row for each item, as NumPy arrays."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, ClassVar, Self

import numpy as np

from uq_nlp.outputs.arrays import IGNORE_INDEX, Aggregation, is_labelled, per_sentence
from uq_nlp.tasks import Task
from uq_nlp.tasks.entities import Entities, span_f1

LENGTH = "length"
"""The baseline of OOD detection: a sentence's number of words."""
OUT_OF_FOLD = "out_of_fold"
"""The name of the training rows as a split, each with the output of the model that did not train on it."""
SCORE = "score/"
"""What begins the name of a score's column."""
ITEM_COLUMNS = (
    *("sentence", "position", "text", "id", "gold", "probs", "nll"),
    *("group", "places", "logits", "fold", "is_unseen", "chosen"),
)


@dataclass(frozen=True)
class Outputs:
    """One row for each item of a split, in input order. It knows nothing of what made it.

    A task whose items have no single class names a subclass, which `Outputs` then makes in its own place.

    Attributes:
        task: Whether an item is a sentence or a word.
        labels: The model's labels, in the order of the columns of ``probs``.
        sentence: ``[items]``, the index in the split of each item's sentence.
        position: ``[items]``, each word's index in its sentence; 0 in classification.
        text: Each item's sentence or word.
        id: The user's name for each item's sentence, or None.
        gold: Each item's label, which the model may lack, or None.
        probs: float64 ``[items, classes]``.
        nll: float64 ``[items]``; NaN where the gold label is none of the model's.
        scores: Uncertainty scores by name, each float64 ``[items]``.
        num_truncated: How many items were not read to their end.
        group: For each item, the name that its sentence shares with those it is not independent of, or None.
        places: If the items are a table's words, each one's row there, and its sentence's name.
        logits: ``[items, samples, classes]``, if the samples behind ``probs`` were kept.
        fold: ``[items]``, the fold that held each one out, if they are cross-validated.
        calibrated: The same items with the ``probs`` and ``nll`` of a calibrator's scaling, if there is any.
        is_unseen: ``[items]``, whether each is the only row of its class. It then stands for new text of a class that
            the model lacks, and so counts as wrong and uncovered.
        chosen: ``[items]``, each one's label id, if ``min_recall`` gives some another than their likeliest.
        scaled_by: The scaling that made ``calibrated``, if that is known.
    """

    task: Task
    labels: Sequence[str]
    sentence: np.ndarray
    position: np.ndarray
    text: Sequence[str]
    id: Sequence[str | None]
    gold: Sequence[str | None]
    probs: np.ndarray
    nll: np.ndarray
    scores: Mapping[str, np.ndarray]
    num_truncated: int = 0
    group: Sequence[str | None] | None = None
    places: Sequence[tuple[int, str]] | None = None
    logits: np.ndarray | None = None
    fold: np.ndarray | None = None
    calibrated: "Outputs | None" = None
    is_unseen: np.ndarray | None = None
    chosen: np.ndarray | None = None
    scaled_by: Any = None

    _by_task: ClassVar[dict[Task, type]] = {}

    def __init_subclass__(cls, task: Task) -> None:
        Outputs._by_task[task] = cls

    def __new__(cls, task: Any = None, *_: Any, **__: Any) -> Self:
        return object.__new__(cls._by_task.get(task, cls))

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        """The items of several, which share no sentence, in input order."""
        first = parts[0]
        columns: dict[str, Any] = {
            name: _joined([getattr(part, name) for part in parts])
            for name in ITEM_COLUMNS
            if all(getattr(part, name) is not None for part in parts)
        }
        scores = {name: np.concatenate([part.scores[name] for part in parts]) for name in first.scores}
        truncated = sum(part.num_truncated for part in parts)
        columns = dict.fromkeys(ITEM_COLUMNS) | columns
        whole = replace(first, **columns, scores=scores, num_truncated=truncated, calibrated=None)
        return whole.rows(np.argsort(whole.sentence, kind="stable"))

    def rows(self, chosen: np.ndarray) -> "Outputs":
        """Some items, by a mask or by their indices. They are not `calibrated`."""
        indices = np.arange(len(self.sentence))[chosen]
        columns: dict[str, Any] = {
            name: values[indices] if isinstance(values, np.ndarray) else [values[at] for at in indices.tolist()]
            for name in ITEM_COLUMNS
            if (values := getattr(self, name)) is not None
        }
        scores = {name: values[indices] for name, values in self.scores.items()}
        return replace(self, **columns, scores=scores, calibrated=None)

    def with_calibrated(self, probs: np.ndarray, nll: np.ndarray, scaled_by: Any = None) -> "Outputs":
        """A copy that has `calibrated`."""
        calibrated = replace(self, probs=probs, nll=nll, logits=None, calibrated=None, chosen=None)
        return replace(self, calibrated=calibrated, scaled_by=scaled_by)

    def with_labels(
        self, labels: Sequence[Sequence[str | None]], groups: Sequence[str | None] | None = None
    ) -> "Outputs":
        """A copy with gold labels, given those of each sentence and perhaps its group."""
        gold = [self.task.item_labels(own) for own in labels]
        group = None if groups is None else [name for name, own in zip(groups, gold, strict=True) for _ in own]
        labelled = replace(self, gold=list(chain(*gold)), group=group, is_unseen=None, calibrated=None)
        labelled = labelled.with_nll_of_probs()
        if self.calibrated is None:
            return labelled
        return replace(labelled, calibrated=self.calibrated.with_labels(labels, groups))

    def labelled_only(self, kept: np.ndarray) -> "Outputs":
        """A copy in which only some ``[items]`` keep their labels."""
        gold = [label if keeps else None for label, keeps in zip(self.gold, kept.tolist(), strict=True)]
        return replace(self, gold=gold, nll=np.where(kept, self.nll, np.nan), calibrated=None)

    def with_nll_of_probs(self) -> "Outputs":
        """A copy whose ``nll`` is that of its gold labels. One that fits stays: it is exact, and ``probs`` round."""
        probs = self.likelihood
        with np.errstate(divide="ignore"):
            return replace(self, nll=np.where(abs(probs - np.exp(-self.nll)) < 1e-9, self.nll, -np.log(probs)))

    @property
    def likelihood(self) -> np.ndarray:
        """``[items]``, exp(-NLL) by ``probs``."""
        return self.of_gold(self.probs, np.nan)

    def sample_logits(self) -> np.ndarray:
        """``[items, samples, classes]``. Where only probabilities are known, their logarithms are one sample."""
        with np.errstate(divide="ignore"):
            return np.log(self.probs)[:, None] if self.logits is None else self.logits

    @property
    def folds(self) -> list[int]:
        """The folds that have items here, in rising order."""
        return [] if self.fold is None else np.unique(self.fold).tolist()

    @cached_property
    def sentence_lengths(self) -> list[int]:
        """The number of items in each sentence."""
        return np.unique(self.sentence, return_counts=True)[1].tolist()

    @cached_property
    def sentence_starts(self) -> np.ndarray:
        """The index of each sentence's first item."""
        return np.unique(self.sentence, return_index=True)[1]

    @cached_property
    def sentence_texts(self) -> list[str]:
        """Each sentence's text, with a line for each word in tagging."""
        texts = iter(self.text)
        return ["\n".join(islice(texts, count)) for count in self.sentence_lengths]

    @cached_property
    def unit(self) -> np.ndarray:
        """``[items]``, a number for each one's independent unit: its group if it has one, or else its sentence."""
        numbers: dict[str | int, int] = {}
        pairs = zip(self.group or [None] * len(self.sentence), self.sentence.tolist(), strict=True)
        return np.array([numbers.setdefault(group or sentence, len(numbers)) for group, sentence in pairs], int)

    @cached_property
    def uniform_draws(self) -> np.ndarray:
        """``[items]``, for APS. A sentence's text seeds them, so it gets the same sets in any file and order."""
        table = hashlib.sha256(self.confidence.tobytes()).hexdigest()  # Stands in where there is no text.
        draws = (
            hashlib.shake_128((text if text.strip() else f"{table}{row}").encode()).digest(4 * count)
            for row, (text, count) in enumerate(zip(self.sentence_texts, self.sentence_lengths, strict=True))
        )
        return (np.frombuffer(b"".join(draws), "<u4") + 0.5) / 2**32

    @cached_property
    def all_labels(self) -> list[str]:
        """The model's labels, then the gold labels that it lacks, and again those of unseen items."""
        lacking = {label for label in self.gold if label is not None} - set(self.labels)
        return [*self.labels, *sorted(lacking | {str(self.gold[item]) for item in self._unseen_items})]

    @cached_property
    def _unseen_items(self) -> list[int]:
        items = [] if self.is_unseen is None else np.flatnonzero(self.is_unseen).tolist()
        return [item for item in items if self.gold[item] is not None]

    @cached_property
    def target(self) -> np.ndarray:
        """``[items]``, ids into `all_labels`; -100 where there is no label."""
        last_ids: dict[str | None, int] = {label: index for index, label in enumerate(self.all_labels)}
        ids = last_ids | {label: index for index, label in enumerate(self.labels)}
        target = np.array([ids.get(label, IGNORE_INDEX) for label in self.gold], int)
        target[self._unseen_items] = [last_ids[self.gold[item]] for item in self._unseen_items]
        return target

    @cached_property
    def prediction(self) -> np.ndarray:
        """``[items]``, the id of the likeliest label, unless another is `chosen`."""
        return self.probs.argmax(-1) if self.chosen is None else self.chosen

    @property
    def predicted(self) -> list[Any]:
        """Each item's `prediction` by name, in the form of ``gold``."""
        return [self.labels[label] for label in self.prediction.tolist()]

    @property
    def sentence_predictions(self) -> list[np.ndarray]:
        """The ids of the labels that each sentence is given."""
        return np.split(self.prediction, self.sentence_starts[1:])

    @cached_property
    def confidence(self) -> np.ndarray:
        """``[items]``, the probability of that label."""
        return self.probs.max(-1) if self.chosen is None else self.probs[np.arange(len(self.probs)), self.chosen]

    @property
    def labelled(self) -> np.ndarray:
        """``[items]``, whether there is a gold label."""
        return is_labelled(self.target)

    @property
    def wholly_labelled(self) -> np.ndarray:
        """``[items]``, whether every item of its sentence has a gold label."""
        return ~np.isin(self.sentence, self.sentence[~self.labelled])

    @property
    def known(self) -> np.ndarray:
        """``[items]``, whether the gold label is one of the model's."""
        return self.labelled & (self.target < len(self.labels))

    @property
    def correct(self) -> np.ndarray:
        """``[items]``, whether the predicted label is the gold one."""
        return self.prediction == self.target

    def of_gold(self, values: np.ndarray, otherwise: float | bool) -> np.ndarray:
        """``[items]`` from ``[items, classes]``, with ``otherwise`` where the gold label is none of the model's."""
        return np.where(self.known, values[np.arange(len(values)), self.target * self.known], otherwise)

    @cached_property
    def entities(self) -> tuple[Entities, Entities, np.ndarray] | None:
        """For entity tags, in wholly labelled sentences: predicted entities, gold ones, and the former's confidence."""
        whole = self.wholly_labelled
        if not self.task.has_entities(self.labels) or not whole.any():
            return None
        predicted, gold = (
            Entities.of(tags[whole], self.sentence[whole], self.all_labels) for tags in (self.prediction, self.target)
        )
        return predicted, gold, predicted.least(self.confidence[whole])

    def confidences(self) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
        """Each kind whose calibration counts: its figure's name, a note for its title, its values and outcomes."""
        if self.labelled.any():
            yield "reliability", "", self.confidence[self.labelled], self.correct[self.labelled]
        if self.entities and len(self.entities[0]):
            predicted, gold, confidence = self.entities
            yield "span_reliability", ", predicted entities", confidence, predicted.found_in(gold)

    @property
    def span_f1(self) -> float | None:
        """That of `entities`, if any is true."""
        if self.entities is None or not len(self.entities[1]):
            return None
        predicted, gold, _ = self.entities
        return span_f1(predicted.counts(gold))

    def sentence_scores(self, aggregation: Aggregation) -> dict[str, np.ndarray]:
        """Each score, then the baseline `LENGTH` if there is text, as ``[sentences]``."""
        scores = {name: per_sentence(values, self.sentence, aggregation) for name, values in self.scores.items()}
        words = self.task.word_counts(self.text, self.sentence_lengths)
        return {**scores, LENGTH: np.array(words, float)} if any(words) else scores


def _joined(columns: Sequence[Any]) -> Any:
    return np.concatenate(columns) if isinstance(columns[0], np.ndarray) else list(chain(*columns))
