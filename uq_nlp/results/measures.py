"""Every figure of ``metrics.json``, from the pure functions that also lie under the torchmetrics."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, singledispatch
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

from uq_nlp.calibration import Calibrator, Decisions
from uq_nlp.calibration.cross_validation import cross_fitted
from uq_nlp.errors import require
from uq_nlp.metrics.calibration import calibration_error, classwise_calibration_error
from uq_nlp.metrics.classification import macro_f1, squared_errors
from uq_nlp.metrics.detection import DetectionCurve
from uq_nlp.metrics.multi_label import label_f1
from uq_nlp.metrics.ranking import aurc, kendall_tau
from uq_nlp.metrics.sets import mass_sets
from uq_nlp.outputs import OUT_OF_FOLD, MultiLabelOutputs, Outputs
from uq_nlp.outputs.arrays import Aggregation, per_sentence, row_chunks
from uq_nlp.results.intervals import Rate, auroc_interval
from uq_nlp.results.rates import class_rates, decided_rates, task_rates

CLASS = "class"
INTERVAL = "interval"
"""What follows the split in the keys of each class's figures, and in those of the ends of a 95% interval."""
TASK_SCORES = {"accuracy": "accuracy", "span_f1": "span F1", "micro_f1": "micro F1"}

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

    Beside ``test`` or ``out_of_fold``, every other split is an OOD set. Without either,
    ``ood_val`` is one beside ``val``.

    Attributes:
        tables: The predictions for each split, by its name.
        settings: Bins, alpha, and how a sentence's score comes from its words'.
        headline_score: The score that tables and figures show first.
        calibrator: What gave the tables their calibrated probabilities, if they have any.
    """

    tables: Mapping[str, Outputs]
    settings: Settings
    headline_score: str
    calibrator: Calibrator | None = None

    @cached_property
    def metrics(self) -> dict[str, float | int | None]:
        """Each figure under ``<split>/<measure>``. An undefined one is None."""
        figures = {split: self._figures(split) for split in self.tables} | {"fitted": _fitted(self.calibrator)}
        return {f"{split}/{key}": _plain(value) for split in figures for key, value in figures[split]}

    @property
    def scalars(self) -> dict[str, float]:
        """The `metrics` for a logger: those that are defined, without each class's and the intervals."""
        defined = {key: value for key, value in self.metrics.items() if value is not None}
        return {key: value for key, value in defined.items() if key.split("/")[1] not in (CLASS, INTERVAL)}

    @property
    def summary(self) -> dict[str, Any]:
        """`metrics`, and with a calibrator the one entry that is a word: whether its promises are exact."""
        return self.metrics | ({"fitted/guarantee": self.calibrator.guarantee} if self.calibrator else {})

    def task_score(self, split: str) -> float | None:
        """Span F1 if the split has entities, micro F1 if texts have several labels, and otherwise accuracy.

        Until a threshold for labels is fitted, average precision stands in for micro F1.
        """
        if self.metrics.get(f"{split}/num_entities"):
            return self.metrics.get(f"{split}/span_f1")
        keys = [f"{split}/micro_f1" if self.calibrator else f"{split}/average_precision", f"{split}/accuracy"]
        return next((self.metrics[key] for key in keys if key in self.metrics), None)

    @cached_property
    def decisions(self) -> dict[str, Decisions]:
        """The prediction sets and abstentions of each split, if there is a calibrator."""
        if self.calibrator is None:
            return {}
        return {
            split: cross_fitted(self.calibrator, table) if split == OUT_OF_FOLD else self.calibrator.decide(table)
            for split, table in self.tables.items()
        }

    @cached_property
    def unscaled(self) -> dict[str, Outputs]:
        """The tables, as the measures without ``calibrated/`` take them."""
        return dict(self.tables) | {split: own.unscaled(self.tables[split]) for split, own in self.decisions.items()}

    @property
    def tested(self) -> str | None:
        """The split that the OOD sets are told from, unless this is a validation."""
        return next((split for split in ("test", OUT_OF_FOLD) if split in self.tables), None)

    @property
    def score_names(self) -> list[str]:
        """The headline score, the other scores, and last the baseline."""
        names = next(iter(self.sentence_scores.values()), {})
        return sorted(names, key=lambda name: name != self.headline_score)

    @cached_property
    def sentence_scores(self) -> dict[str, dict[str, np.ndarray]]:
        """For each split and score, ``[sentences]``."""
        return {split: table.sentence_scores(self.settings.aggregation) for split, table in self.tables.items()}

    @cached_property
    def detection(self) -> dict[str, dict[str, DetectionCurve]]:
        """For each OOD set and score, how it tells that set from `tested`, or ``ood_val`` from ``val``."""
        scores = self.sentence_scores
        against = dict.fromkeys(scores, self.tested) if self.tested else {"ood_val": "val"}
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
        decisions = self.decisions.get(split)
        table = self.unscaled[split]
        rates = _rates(table, decisions)
        yield from _counts(table)
        yield from ((key, rate.value) for key, rate in rates.items())
        if table.labelled.any():
            yield from _probability_measures(table, self.settings)
            yield from _mass_sets(table, self.settings)
            yield from _ranking(table, self.settings)
        if decisions and table.labelled.any():
            figures = _probability_measures(decisions.scaled, self.settings)
            yield from ((f"calibrated/{key}", value) for key, value in figures if key != "num_entities")
        if decisions:
            yield "conformal/width", _mean(decisions.sets.sum(-1))
        for name, values in table.scores.items():
            yield f"mean/{name}", _mean(values)
        for name, curve in self.detection.get(split, {}).items():
            yield f"auroc/{name}", curve.auroc()
            yield f"aupr/{name}", curve.aupr()
            yield f"fpr95/{name}", curve.fpr95()
        if self.tested:  # A validation does without these, which only a test's files keep.
            yield from _classes(table, decisions)
            yield from self._intervals(split, rates)

    def _intervals(self, split: str, rates: Mapping[str, Rate]) -> Figures:
        intervals = {key: rate.interval for key, rate in rates.items() if rate.count}
        for name, curve in self.detection.get(split, {}).items():
            usual, strange = (self.sentence_scores[one][name] for one in (str(self.tested), split))
            intervals[f"auroc/{name}"] = auroc_interval(curve.auroc().item(), usual, strange)
        for key, (low, high) in intervals.items():
            yield f"{INTERVAL}/{key}/low", low
            yield f"{INTERVAL}/{key}/high", high


def _rates(table: Outputs, decisions: Decisions | None) -> dict[str, Rate]:
    """The figures that are shares, and so have an interval."""
    rates: dict[str, Rate] = {}
    if table.labelled.any():
        own = task_rates(table)
        rates = {
            key: own[key] for key in (*TASK_SCORES, "micro_precision", "micro_recall", "commonest_share") if key in own
        }
    if table.labelled.any() and decisions:
        served = task_rates(decisions.scaled)
        rates |= {f"calibrated/{key}": served[key] for key in TASK_SCORES if key in served}
    return rates | (decided_rates(decisions) if decisions else {})


def task_score(table: Outputs) -> tuple[str, float]:
    """The name and the value of the last of the `TASK_SCORES` that it has."""
    rates = task_rates(table)
    key = next(key for key in reversed(TASK_SCORES) if key in rates and rates[key].count)
    return TASK_SCORES[key], rates[key].value or 0.0


def _counts(table: Outputs) -> Figures:
    yield "num_sentences", len(table.sentence_lengths)
    yield "num_items", len(table.sentence)
    yield "num_labelled", int(table.labelled.sum())
    yield "num_unknown_labels", int((table.labelled & ~table.known).sum())
    yield "num_truncated", table.num_truncated


def _classes(table: Outputs, decisions: Decisions | None) -> Figures:
    if not table.labelled.any():
        return
    served = decisions.scaled if decisions else table
    for rates in sorted(class_rates(served, decisions), key=lambda rates: rates.label):
        for name in ("recall", "coverage", "answered_wrongly"):
            if (rate := getattr(rates, name)).count:
                yield f"{CLASS}/{rates.label}/{name}", rate.value


@singledispatch
def _probability_measures(table: Outputs, settings: Settings) -> Figures:
    columns = (table.probs, table.target, table.prediction, table.confidence, table.correct)
    # A slice spares a copy of all the probabilities.
    labelled = slice(None) if table.labelled.all() else table.labelled
    probs, target, prediction, confidence, correct = _tensors(*(column[labelled] for column in columns))
    yield "macro_f1", macro_f1(prediction, target)
    yield "nll", _mean(table.nll[table.known])
    yield "brier", torch.cat([squared_errors(*part) for part in row_chunks(probs, target)]).mean()
    yield "ece", calibration_error(confidence, correct, settings.num_bins)
    yield "sce", classwise_calibration_error(probs, target, settings.num_bins)
    yield "ace", classwise_calibration_error(probs, target, settings.num_bins, equal_mass=True)
    if table.entities is not None:
        predicted, gold, least = table.entities
        confidence, exact = _tensors(least, predicted.found_in(gold))
        yield "num_entities", len(gold)
        yield "span_ece", calibration_error(confidence, exact, settings.num_bins)
        yield "span_aurc", aurc(-confidence, ~exact)


@_probability_measures.register
def _of_labels(table: MultiLabelOutputs, settings: Settings) -> Figures:
    columns = (table.widened(table.probs), table.widened(table.prediction), table.target == 1)
    probs, is_predicted, is_true = _tensors(*(column[table.labelled] for column in columns))
    yield "macro_f1", label_f1(is_predicted, is_true, "macro")
    yield "average_precision", DetectionCurve.of(probs.ravel(), is_true.ravel()).aupr()
    yield "nll", _mean(table.nll[table.known])
    yield "brier", (probs - is_true.double()).square().mean()
    yield "ece", calibration_error(probs.ravel(), is_true.ravel(), settings.num_bins)
    yield "label_ece", calibration_error(probs[is_predicted], is_true[is_predicted], settings.num_bins)


def _mass_sets(table: Outputs, settings: Settings) -> Figures:
    if "coverage" not in table.task.own_measures:
        return
    chunks = row_chunks(*_tensors(table.probs, table.target))
    parts = (mass_sets(probs, target, settings.alpha) for probs, target in chunks)
    covered, width = (np.concatenate(values)[table.labelled] for values in zip(*parts, strict=True))
    yield "coverage", _mean(covered)
    yield "width", _mean(width)


def _ranking(table: Outputs, settings: Settings) -> Figures:
    labelled = table.labelled
    known = table.known
    sentence = table.sentence[known]
    nll = table.nll[known]
    sentence_nll = per_sentence(nll, sentence)
    for name, values in table.scores.items():
        if "token_tau" in table.task.own_measures:
            yield f"token_tau/{name}", kendall_tau(*_tensors(values[known], nll))
        sentence_values = per_sentence(values[known], sentence, settings.aggregation)
        yield f"sequence_tau/{name}", kendall_tau(*_tensors(sentence_values, sentence_nll))
        yield f"aurc/{name}", aurc(*_tensors(values[labelled], ~table.correct[labelled]))


def _fitted(calibrator: Calibrator | None) -> Figures:
    if calibrator is None:
        return
    thresholds = calibrator.thresholds
    certificate = thresholds.certificate
    yield "num_calibration_items", len(calibrator.items)
    yield "temperature", calibrator.scaling.temperature
    if calibrator.scaling.bias is not None:
        yield "largest_bias", float(abs(calibrator.scaling.bias).max())
    yield from calibrator.own_figures.items()
    if calibrator.has_entities:
        yield "obeys_scheme", int(calibrator.obeys_scheme)
    if calibrator.guarantee != "none":
        yield "promised_coverage", thresholds.coverage
        yield "unseen_share", calibrator.unseen_share
        yield "has_equal_classes", int(calibrator.has_equal_classes)
    if thresholds.others_coverage is not None:
        yield "background/others_coverage", thresholds.others_coverage
    if thresholds.background_rate is not None:
        yield "background/threshold", thresholds.background_cut
        yield "background/rate", thresholds.background_rate
    for cut in thresholds.recall_cuts:
        yield f"min_recall/{calibrator.labels[cut.label]}/promised", cut.recall
        yield f"min_recall/{calibrator.labels[cut.label]}/threshold", cut.probability
    if calibrator.options.conformal_scope != "class":
        yield "conformal_threshold", float(calibrator.thresholds.sets[0])
    if calibrator.options.max_error is not None:
        yield "abstention_threshold", certificate.threshold if certificate else None
        yield "error_bound", certificate.error_bound if certificate else None


def _detection_curve(usual: np.ndarray, ood: np.ndarray) -> DetectionCurve:
    return DetectionCurve.of(*_tensors(np.append(usual, ood), np.arange(len(usual) + len(ood)) >= len(usual)))


def _tensors(*arrays: np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(values) for values in arrays]


def _mean(values: np.ndarray) -> Tensor:
    """NaN if there are none."""
    return torch.from_numpy(values).double().mean()


def _plain(value: Tensor | float | None) -> float | int | None:
    number = value.item() if isinstance(value, Tensor) else value
    return number if number is not None and math.isfinite(number) else None
