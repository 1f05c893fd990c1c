"""What to label next: the familiar rows that the model is least sure of, and random ones for its promises."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from uq_nlp.analysis.shortlist import Shortlist
from uq_nlp.calibration import Calibrator, Decisions
from uq_nlp.calibration.familiarity import sentence_scores
from uq_nlp.errors import quoted, require
from uq_nlp.io.near_copies import NearCopies, Sketch
from uq_nlp.io.origins import AT_RANDOM
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.arrays import per_sentence
from uq_nlp.outputs.probabilities import margins

Strategy = Literal["margin", "mutual_information"]


class Pick(NamedTuple):
    """A row for a sheet, why it is there, and its margin, mutual information or OOD score."""

    row: Any
    reason: str
    score: float


class _Entry(NamedTuple):
    number: int
    text: str
    row: Any
    score: float


class Suggestions:
    """Takes a pool's outputs some at a time, and keeps only the best rows.

    Under ``max_error`` or ``min_recall``, half of the picks are random. Only those calibrate, and a model that learns
    without them can certify no more than before.

    Args:
        calibrator: The model's, which tells unfamiliar rows apart.
        count: How many rows to pick.
        strategy: The smallest margin between the two likeliest labels, or the highest mutual information. A tagged
            sentence goes by its least certain word.
        labelled: Texts that have labels already. No near copy of one is picked.

    Attributes:
        num_rows: How many sentences it has seen.
        num_unfamiliar: How many of those are unfamiliar.
    """

    def __init__(
        self, calibrator: Calibrator, count: int, strategy: Strategy = "margin", labelled: Iterable[str] = ()
    ) -> None:
        require(count >= 1, f"count must be at least 1, not {count}.")
        require(strategy in get_args(Strategy), f"strategy must be one of {quoted(get_args(Strategy))}.")
        known = NearCopies()
        for text in labelled:
            known.add(Sketch.of(text))
        self.calibrator = calibrator
        self.strategy = strategy
        self._familiar = Shortlist(count, known)
        self._unfamiliar = Shortlist(count, known)
        self._random = Shortlist(count // 2, known) if calibrator.options.may_abstain and count > 1 else None
        self._generator = np.random.default_rng(0)
        self.num_rows = self.num_unfamiliar = 0

    def add(self, outputs: Outputs, rows: Sequence[Any] | None = None) -> None:
        """``rows`` has what stands for each sentence in the results. Unset: its index among all that were added."""
        outputs = self.calibrator.scale(outputs)
        decisions = self.calibrator.decide(outputs)
        first = outputs.sentence_starts
        rows = range(self.num_rows, self.num_rows + len(first)) if rows is None else rows
        is_unfamiliar = decisions.unfamiliar[first]
        texts = outputs.sentence_texts
        strangeness = sentence_scores(outputs, self.calibrator.ood_score)[first]
        priority = per_sentence(self._priority(decisions), outputs.sentence, "max")
        entries = [
            _Entry(self.num_rows + at, texts[at], rows[at], abs(priority[at].item())) for at in range(len(first))
        ]
        self._familiar.add(np.where(is_unfamiliar, -np.inf, priority), texts, entries)
        self._unfamiliar.add(np.where(is_unfamiliar, strangeness, -np.inf), texts, entries)
        if self._random is not None:
            self._random.add(self._generator.random(len(first)), texts, entries)
        self.num_rows += len(first)
        self.num_unfamiliar += int(is_unfamiliar.sum())

    def _priority(self, decisions: Decisions) -> np.ndarray:
        if self.strategy == "margin":
            return -margins(decisions.scaled.probs, decisions.scaled.task)
        require(
            self.strategy in decisions.scaled.scores,
            "This model has one sample, and so no mutual_information. Pick by margin, or use an ensemble.",
        )
        return decisions.scaled.scores[self.strategy]

    def picks_with_reasons(self) -> list[Pick]:
        """The most urgent first. Random picks take every second place, so that any first part has its share of them."""
        drawn = self._drawn()
        chosen = [entry for _, entry in self._best_beside(self._familiar, drawn)][: self._familiar.count - len(drawn)]
        pairs = zip_longest(
            (Pick(entry.row, self.strategy, entry.score) for entry in chosen),
            (Pick(entry.row, AT_RANDOM, entry.score) for entry in drawn),
        )
        return [pick for pair in pairs for pick in pair if pick is not None]

    def picks(self) -> list[tuple[Any, float]]:
        """Each row of `picks_with_reasons` with its margin or mutual information."""
        return [(pick.row, pick.score) for pick in self.picks_with_reasons()]

    def unfamiliar(self) -> list[tuple[Any, float]]:
        """The most unfamiliar rows with their OOD scores. They may be off topic, or a class that the model lacks."""
        return [(entry.row, score) for score, entry in self._best_beside(self._unfamiliar, self._drawn())]

    def _drawn(self) -> list[_Entry]:
        return [] if self._random is None else [entry for _, entry in self._random.best()]

    @staticmethod
    def _best_beside(shortlist: Shortlist, drawn: Sequence[_Entry]) -> list[tuple[float, _Entry]]:
        numbers = {entry.number for entry in drawn}
        best = shortlist.best([entry.text for entry in drawn])
        return [(priority, entry) for priority, entry in best if entry.number not in numbers]
