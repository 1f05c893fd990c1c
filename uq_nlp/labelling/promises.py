"""A job's promises: what each would cost a person, and which texts the check lets the model keep under it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from uq_nlp.calibration.whole_file import Ranking, sample_sizes
from uq_nlp.labelling.model_answers import ModelAnswers
from uq_nlp.labelling.settings import JobSettings
from uq_nlp.labelling.state import Answer, State
from uq_nlp.tasks import Task

USUAL_ERRORS = (0.75,)
POSSIBLE_ERRORS = (0.55, 0.75, 1.0, 1.3)
"""How many errors a model makes, for each that it expects. Picked rows calibrate it only roughly."""


@dataclass(frozen=True)
class Promise:
    """A bound on one kind of error among the rows that the model labels.

    Attributes:
        label: The class of a ``min_recall``, for which an error is a row of it that is not given it. None for
            ``max_error``, for which any wrong answer is one.
        risk: ``[texts]``, the probability of an error. It is infinite where the model may not answer.
        budget: How many rows may be errors.
        likely_budget: What that will probably be in the end.
    """

    label: str | None
    risk: np.ndarray
    budget: int
    likely_budget: int


@dataclass(frozen=True)
class Plan:
    """The size of a check, in rows, and how many texts a person would probably read in it and after it."""

    sample_size: int
    in_check: float
    after_check: float

    @property
    def reading(self) -> float:
        return self.in_check + self.after_check


@dataclass(frozen=True)
class Promises:
    """Those of a job, for one model's answers. They share the probability of failing equally."""

    settings: JobSettings
    state: State
    answers: ModelAnswers

    @cached_property
    def each(self) -> list[Promise]:
        promises = [self._of_recall(index, label) for index, label in enumerate(self.settings.min_recall)]
        if self.settings.max_error is not None:
            budget = math.floor(Fraction(str(self.settings.max_error)) * int(self.state.texts.copies.sum()))
            promises.append(Promise(None, 1 - self.answers.confidence, budget, budget))
        return promises

    def _of_recall(self, index: int, label: str) -> Promise:
        """With F rows of the class found by people, F (1 - R) / R may be missed.

        F may be counted at any time. Whenever the promise fails, this is below the budget that the class's true size
        would give, so the bound for that fixed budget covers it.
        """
        copies = self.state.texts.copies
        recall = Fraction(str(self.settings.min_recall[label]))
        found = sum(int(copies[text]) for text, labels in self.state.labelled.items() if label in labels)
        probs = self.answers.recall_probs[:, index]
        likely = found + (probs * copies)[self.state.is_open()].sum() / 2
        # Nothing would bound the wrong ones among the model's answers of the class, unless max_error does.
        risk = np.where(self.gives(label), math.inf if self.settings.max_error is None else 0, probs)
        odds = (1 - recall) / recall
        return Promise(label, risk, math.floor(found * odds), math.floor(likely * odds))

    def gives(self, label: str) -> np.ndarray:
        """``[texts]``, whether the model's answer has a label."""
        answers, index = np.unique(self.answers.predicted, return_inverse=True)
        return np.array([label in self._task.row_labels([str(answer)]) for answer in answers])[index]

    @property
    def _task(self) -> Task:
        return Task(self.settings.task)

    @property
    def _delta(self) -> float:
        return (1 - self.settings.confidence) / len(self.each)

    def _ranked(self, promise: Promise, texts: np.ndarray) -> tuple[np.ndarray, Ranking]:
        """Keeping a text saves one reading, and risks as many errors as it has rows."""
        copies = self.state.texts.copies
        order = texts[np.argsort((promise.risk * copies)[texts], kind="stable")]
        return order, Ranking(promise.risk[order], copies[order])

    def plan(self, texts: np.ndarray, is_final: bool = False) -> Plan:
        """The cheapest check of some texts. It reads no label of theirs.

        A check that is too small can cost far more than one that is too large, so a final plan allows for bad luck.
        """
        scales = POSSIBLE_ERRORS if is_final else USUAL_ERRORS
        if not len(texts):
            return Plan(0, 0, 0)
        copies = self.state.texts.copies
        num_rows = int(copies[texts].sum())
        rankings = [self._ranked(promise, texts) for promise in self.each]
        places = np.zeros((len(rankings), len(copies)), int)
        for own, (order, _) in zip(places, rankings, strict=True):
            own[order] = np.arange(len(order))
        places = places[:, texts]

        costs = {}
        for size in sample_sizes(num_rows):
            not_sampled = (1 - size / num_rows) ** copies[texts]
            cuts = [
                ranking.likely_kept(size, promise.likely_budget, self._delta, scales)
                for promise, (_, ranking) in zip(self.each, rankings, strict=True)
            ]
            after = [not_sampled @ (places >= cut[:, None]).any(0) for cut in np.array(cuts).T]
            plan = Plan(size, float((1 - not_sampled).sum()), float(np.mean(after)))
            costs[plan] = plan.reading + is_final * float(np.std(after)) / 2
            if plan.in_check > min(costs.values()):
                break
        return min(costs, key=costs.__getitem__)

    def to_read(self, checked: Mapping[int, Sequence[Answer]]) -> list[int]:
        """The texts of the check's population that the model may not keep, the riskiest first.

        ``checked`` has the answers for the sample.
        """
        check = self.state.check
        assert check is not None
        texts = np.setdiff1d(np.arange(len(self.state.texts)), check.outside)
        sampled = np.bincount(self.state.texts.text_of[check.sample], minlength=len(self.state.texts))
        to_read: dict[int, None] = {}
        for promise in self.each:
            is_error = self.errors(promise.label, checked)
            order, ranking = self._ranked(promise, texts)
            kept = ranking.kept(sampled[order], is_error[order], promise.budget, self._delta)
            to_read |= dict.fromkeys(order[kept:][::-1].tolist())
        return list(to_read)

    def errors(self, label: str | None, checked: Mapping[int, Sequence[Answer]]) -> np.ndarray:
        """``[texts]``, under the promise of a label, or of None. A skip is one, and any one answer that differs."""
        is_error = np.zeros(len(self.state.texts), bool)
        for text, answers in checked.items():
            is_error[text] = any(self._is_error(label, text, answer) for answer in answers)
        return is_error

    def _is_error(self, label: str | None, text: int, answer: Answer) -> bool:
        predicted = str(self.answers.predicted[text])
        if label is None:
            return answer is None or [predicted] != self._task.item_labels(answer)
        return (answer is None or label in answer) and label not in self._task.row_labels([predicted])
