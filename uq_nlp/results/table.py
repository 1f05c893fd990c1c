"""Everything that was predicted for one split."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from uq_nlp.calibration import Calibration
from uq_nlp.data.schema import Task
from uq_nlp.metrics.spans import Entities
from uq_nlp.scores import Aggregation, per_sentence
from uq_nlp.tags import are_entity_tags
from uq_nlp.tensors import IGNORE_INDEX

LENGTH = "length"
"""The baseline of OOD detection: a sentence's number of words."""
SCORE = "score/"
"""What begins the name of a score's column."""


@dataclass(frozen=True)
class PredictionTable:
    """One row for each item of a split, in input order, on the CPU.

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
        num_truncated: How many items lost pieces to ``max_length``.
        calibrated: The same items with the ``probs`` and ``nll`` of temperature scaling, if there is any.
    """

    task: Task
    labels: Sequence[str]
    sentence: Tensor
    position: Tensor
    text: Sequence[str]
    id: Sequence[str | None]
    gold: Sequence[str | None]
    probs: Tensor
    nll: Tensor
    scores: Mapping[str, Tensor]
    num_truncated: int = 0
    calibrated: "PredictionTable | None" = None

    def with_calibrated(self, probs: Tensor, nll: Tensor) -> "PredictionTable":
        """A copy that has `calibrated`."""
        return replace(self, calibrated=replace(self, probs=probs, nll=nll))

    def calibration(self, temperature: float) -> Calibration:
        """The labelled items as calibration items, given the temperature behind `calibrated`."""
        assert self.calibrated is not None
        # Not `uniform_draws`: a checkpoint keeps these items, and a draw that its text seeds is a hash of that text.
        draws = torch.from_numpy(np.random.default_rng(0).random(len(self.sentence)))
        columns = (self.calibrated.probs, self.target, self.sentence, draws)
        return Calibration.of(temperature, *(column[self.labelled] for column in columns))

    @cached_property
    def sentence_lengths(self) -> list[int]:
        """The number of items in each sentence."""
        return self.sentence.unique_consecutive(return_counts=True)[1].tolist()

    @cached_property
    def sentence_texts(self) -> list[str]:
        """Each sentence's text, with a line for each word in tagging."""
        texts = iter(self.text)
        return ["\n".join(islice(texts, count)) for count in self.sentence_lengths]

    @cached_property
    def uniform_draws(self) -> Tensor:
        """``[items]``, for APS. A sentence's text seeds them, so it gets the same sets in any file and order."""
        table = hashlib.sha256(self.confidence.numpy().tobytes()).hexdigest()  # Stands in where there is no text.
        draws = (
            hashlib.shake_128((text if text.strip() else f"{table}{row}").encode()).digest(4 * count)
            for row, (text, count) in enumerate(zip(self.sentence_texts, self.sentence_lengths, strict=True))
        )
        return torch.from_numpy((np.frombuffer(b"".join(draws), "<u4") + 0.5) / 2**32)

    @cached_property
    def all_labels(self) -> list[str]:
        """The model's labels, then the gold labels that it lacks."""
        return [*self.labels, *sorted({label for label in self.gold if label is not None} - set(self.labels))]

    @cached_property
    def target(self) -> Tensor:
        """``[items]``, ids into `all_labels`; -100 where there is no label."""
        ids: dict[str | None, int] = {label: index for index, label in enumerate(self.all_labels)}
        return torch.tensor([ids.get(label, IGNORE_INDEX) for label in self.gold])

    @cached_property
    def prediction(self) -> Tensor:
        """``[items]``, the id of the likeliest label."""
        return self.probs.argmax(-1)

    @cached_property
    def confidence(self) -> Tensor:
        """``[items]``, the probability of the likeliest label."""
        return self.probs.amax(-1)

    @property
    def labelled(self) -> Tensor:
        """``[items]``, whether there is a gold label."""
        return self.target != IGNORE_INDEX

    @property
    def known(self) -> Tensor:
        """``[items]``, whether the gold label is one of the model's."""
        return self.labelled & (self.target < len(self.labels))

    @property
    def correct(self) -> Tensor:
        """``[items]``, whether the likeliest label is the gold one."""
        return self.prediction == self.target

    @cached_property
    def entities(self) -> tuple[Entities, Entities, Tensor] | None:
        """For entity tags, in wholly labelled sentences: predicted entities, gold ones, and the former's confidence."""
        whole = ~torch.isin(self.sentence, self.sentence[~self.labelled])
        if self.task != "tagging" or not are_entity_tags(self.labels) or not whole.any():
            return None
        predicted, gold = (
            Entities.of(tags[whole], self.sentence[whole], self.all_labels) for tags in (self.prediction, self.target)
        )
        return predicted, gold, predicted.least(self.confidence[whole])

    def sentence_scores(self, aggregation: Aggregation) -> dict[str, Tensor]:
        """Each score, then the baseline `LENGTH` if there is text, as ``[sentences]``."""
        scores = {name: per_sentence(values, self.sentence, aggregation) for name, values in self.scores.items()}
        if self.task == "tagging":
            return {**scores, LENGTH: self.sentence.unique(return_counts=True)[1].double()}
        lengths = torch.tensor([len(text.split()) for text in self.text]).double()
        return {**scores, LENGTH: lengths} if lengths.any() else scores
