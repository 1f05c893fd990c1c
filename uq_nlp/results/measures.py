"""Every figure of ``metrics.json``, from the pure functions that also lie under the torchmetrics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import get_args

import torch
from torch import Tensor

from uq_nlp.calibration import DecisionRule, Decisions
from uq_nlp.errors import require
from uq_nlp.metrics.calibration import calibration_error, classwise_calibration_error
from uq_nlp.metrics.classification import macro_f1, squared_errors
from uq_nlp.metrics.detection import DetectionCurve
from uq_nlp.metrics.ranking import aurc, kendall_tau
from uq_nlp.metrics.sets import mass_sets
from uq_nlp.metrics.spans import span_counts, span_f1
from uq_nlp.results.table import PredictionTable
from uq_nlp.scores import Aggregation, per_sentence
from uq_nlp.tensors import row_chunks

Figures = Iterator[tuple[str, Tensor | float | None]]


@dataclass(frozen=True)
class Settings:
    """The choices that the measures depend on.

    Args:
        num_bins: The number of bins in ECE, SCE, ACE and reliability diagrams.
        alpha: Coverage and width are those of the sets that hold 1 - alpha of the probability.
        aggregation: How a tagged sentence's score comes from its words' scores.
    """

    num_bins: int = 15
    alpha: float = 0.05
    aggregation: Aggregation = "mean"

    def __post_init__(self) -> None:
        require(self.num_bins >= 1, f"num_bins must be at least 1, not {self.num_bins}.")
        require(0 < self.alpha < 1, f"alpha must lie between 0 and 1, not {self.alpha}.")
        require(
            self.aggregation in get_args(Aggregation), f"aggregation must be mean or max, not {self.aggregation!r}."
        )


@dataclass(frozen=True)
class Evaluation:
    """The tables of some splits, and what is measured on them.

    Beside ``test``, every other split is an OOD set. Without it, ``ood_val`` is one beside ``val``.

    Attributes:
        tables: The predictions for each split, by its name.
        settings: Bins, alpha, and how a sentence's score comes from its words'.
        headline_score: The score that tables and figures show first.
        rule: The thresholds for sets and abstention, if the tables have calibrated probabilities.
    """

    tables: Mapping[str, PredictionTable]
    settings: Settings
    headline_score: str
    rule: DecisionRule | None = None

    @cached_property
    def metrics(self) -> dict[str, float | int | None]:
        """Each figure under ``<split>/<measure>``. An undefined one is None."""
        figures = {split: self._figures(split) for split in self.tables} | {"fitted": _fitted(self.rule)}
        return {f"{split}/{key}": _plain(value) for split in figures for key, value in figures[split]}

    def task_score(self, split: str) -> float | None:
        """Span F1 if the split has entities, and otherwise accuracy."""
        return self.metrics.get(
            f"{split}/span_f1" if self.metrics.get(f"{split}/num_entities") else f"{split}/accuracy"
        )

    @cached_property
    def decisions(self) -> dict[str, Decisions]:
        """The prediction sets and abstentions of each split, if there is a rule."""
        return {
            split: self.rule.decide(table.calibrated.probs, table.uniform_draws)
            for split, table in self.tables.items()
            if self.rule and table.calibrated
        }

    @property
    def score_names(self) -> list[str]:
        """The headline score, the other scores, and last the baseline."""
        names = next(iter(self.sentence_scores.values()), {})
        return sorted(names, key=lambda name: name != self.headline_score)

    @cached_property
    def sentence_scores(self) -> dict[str, dict[str, Tensor]]:
        """For each split and score, ``[sentences]``."""
        return {split: table.sentence_scores(self.settings.aggregation) for split, table in self.tables.items()}

    @cached_property
    def detection(self) -> dict[str, dict[str, DetectionCurve]]:
        """For each OOD set and score, how it tells that set from ``test``, or ``ood_val`` from ``val``."""
        scores = self.sentence_scores
        against = dict.fromkeys(scores, "test") if "test" in scores else {"ood_val": "val"}
        return {
            ood: {
                name: _detection_curve(scores[usual][name], values)
                for name, values in scores[ood].items()
                if name in scores[usual]
            }
            for ood, usual in against.items()
            if ood != usual and {ood, usual} <= scores.keys()
        }

    def _figures(self, split: str) -> Figures:
        table = self.tables[split]
        yield from _counts(table)
        if table.labelled.any():
            yield from _task_and_calibration(table, self.settings)
            yield from _mass_sets(table, self.settings)
            yield from _spans(table, self.settings)
            yield from _ranking(table, self.settings)
        if table.calibrated and split in self.decisions:
            yield from _calibrated(table.calibrated, self.settings)
            yield from _decided(table.calibrated, self.decisions[split])
        for name, values in table.scores.items():
            yield f"mean/{name}", values.mean()
        for name, curve in self.detection.get(split, {}).items():
            yield f"auroc/{name}", curve.auroc()
            yield f"aupr/{name}", curve.aupr()
            yield f"fpr95/{name}", curve.fpr95()


def _counts(table: PredictionTable) -> Figures:
    yield "num_sentences", len(table.sentence.unique())
    yield "num_items", len(table.sentence)
    yield "num_labelled", table.labelled.sum()
    yield "num_unknown_labels", (table.labelled & ~table.known).sum()
    yield "num_truncated", table.num_truncated


def _task_and_calibration(table: PredictionTable, settings: Settings) -> Figures:
    labelled = table.labelled
    probs = table.probs if labelled.all() else table.probs[labelled]
    target, correct = table.target[labelled], table.correct[labelled]
    yield "accuracy", correct.double().mean()
    yield "macro_f1", macro_f1(table.prediction[labelled], target)
    yield "nll", table.nll[table.known].mean()
    yield "brier", torch.cat([squared_errors(*part) for part in row_chunks(probs, target)]).mean()
    yield "ece", calibration_error(table.confidence[labelled], correct, settings.num_bins)
    yield "sce", classwise_calibration_error(probs, target, settings.num_bins)
    yield "ace", classwise_calibration_error(probs, target, settings.num_bins, equal_mass=True)


def _mass_sets(table: PredictionTable, settings: Settings) -> Figures:
    parts = (mass_sets(probs, target, settings.alpha) for probs, target in row_chunks(table.probs, table.target))
    covered, width = (torch.cat(values)[table.labelled] for values in zip(*parts, strict=True))
    yield "coverage", covered.double().mean()
    yield "width", width.double().mean()


def _spans(table: PredictionTable, settings: Settings) -> Figures:
    if table.entities is None:
        return
    predicted, gold, confidence = table.entities
    exact = predicted.found_in(gold)
    yield "num_entities", len(gold)
    yield "span_f1", span_f1(span_counts(predicted, gold))
    yield "span_ece", calibration_error(confidence, exact, settings.num_bins)
    yield "span_aurc", aurc(-confidence, ~exact)


def _ranking(table: PredictionTable, settings: Settings) -> Figures:
    labelled, known = table.labelled, table.known
    sentence, nll = table.sentence[known], table.nll[known]
    sentence_nll = per_sentence(nll, sentence)
    for name, values in table.scores.items():
        if table.task == "tagging":
            yield f"token_tau/{name}", kendall_tau(values[known], nll)
        sentence_values = per_sentence(values[known], sentence, settings.aggregation)
        yield f"sequence_tau/{name}", kendall_tau(sentence_values, sentence_nll)
        yield f"aurc/{name}", aurc(values[labelled], ~table.correct[labelled])


def _calibrated(table: PredictionTable, settings: Settings) -> Figures:
    if table.labelled.any():
        figures = chain(_task_and_calibration(table, settings), _spans(table, settings))
        yield from ((f"calibrated/{key}", value) for key, value in figures if not key.startswith("num_"))


def _decided(table: PredictionTable, decisions: Decisions) -> Figures:
    labelled = table.labelled
    if labelled.any():
        covered = decisions.sets.gather(1, (table.target * table.known)[:, None])[:, 0] & table.known
        yield "conformal/coverage", covered[labelled].double().mean()
        if table.task == "tagging":
            missed = per_sentence((~covered).double()[labelled], table.sentence[labelled], "max")
            yield "conformal/sentence_coverage", 1 - missed.mean()
    yield "conformal/width", decisions.sets.sum(-1).double().mean()
    yield "conformal/empty", (~decisions.sets.any(-1)).double().mean()
    if decisions.abstain is not None:
        yield "selective/answered", (~decisions.abstain).double().mean()
        if labelled.any():
            yield "selective/error", (~table.correct[labelled & ~decisions.abstain]).double().mean()


def _fitted(rule: DecisionRule | None) -> Figures:
    if rule is None:
        return
    yield "num_calibration_items", len(rule.calibration.target)
    yield "temperature", rule.calibration.temperature
    if rule.promises.conformal_scope != "class":
        yield "conformal_threshold", rule.set_thresholds[0]
    if rule.promises.max_error is not None:
        yield "abstention_threshold", rule.certificate.threshold if rule.certificate else None
        yield "error_bound", rule.certificate.error_bound if rule.certificate else None


def _detection_curve(usual: Tensor, ood: Tensor) -> DetectionCurve:
    return DetectionCurve.of(torch.cat([usual, ood]), torch.arange(len(usual) + len(ood)) >= len(usual))


def _plain(value: Tensor | float | None) -> float | int | None:
    if isinstance(value, Tensor):
        return value.item() if value.isfinite() else None
    return value
