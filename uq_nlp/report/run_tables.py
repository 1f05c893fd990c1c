"""The tables on the page of one run."""

import math

import numpy as np
import torch

from uq_nlp.analysis import confused_pairs
from uq_nlp.metrics.calibration import Bins
from uq_nlp.report.pages import Cell, PageTable
from uq_nlp.report.tested import Split, Tested
from uq_nlp.results.intervals import Rate, Z, auroc_interval
from uq_nlp.results.rates import ClassRates

RATES = {
    "accuracy": "Accuracy",
    "commonest_share": "The commonest class's share",
    "span_f1": "Span F1",
    "span_precision": "Span precision",
    "span_recall": "Span recall",
    "micro_f1": "Micro F1",
    "micro_precision": "Micro precision",
    "micro_recall": "Micro recall",
    "coverage": "Conformal coverage",
    "answered": "Answered",
    "error": "Error if answered",
    "settled": "Texts with no label open",
    "unfamiliar": "Flagged as unfamiliar",
}
CONFUSIONS = 15


def _estimate(value: float | None, low: float, high: float) -> Cell:
    return Cell("" if value is None else f"{value:.3f} ({low:.3f} to {high:.3f})")


def _rate(rate: Rate | None) -> Cell:
    return _estimate(rate.value, *rate.interval) if rate else Cell("")


def measures(tested: Tested) -> PageTable:
    splits = [tested.main, *tested.others]
    bins = tested.metrics["settings/num_bins"]
    rows = {title: [_rate(split.rates.get(name)) for split in splits] for name, title in RATES.items()}
    rows["Labels in a set"] = [
        _mean(one.decisions.sets.sum(-1), one.outputs.unit) if one.decisions else Cell("") for one in splits
    ]
    rows["NLL"] = [_mean(one.served.nll[one.served.known], one.outputs.unit[one.served.known]) for one in splits]
    rows["ECE (and by chance alone)"] = [_calibration_error(split, bins) for split in splits]
    rows[f"AUROC by {tested.ood_score}"] = [Cell(""), *(_auroc(tested, split) for split in tested.others)]
    filled = [[Cell(title), *cells] for title, cells in rows.items() if any(cell.text for cell in cells)]
    return PageTable("With 95% intervals", ["Measure", *(split.name for split in splits)], filled, 1)


def _mean(values: np.ndarray, unit: np.ndarray) -> Cell:
    if not len(values) or not np.isfinite(mean := values.mean()):
        return Cell("")
    error = Z * math.sqrt((np.bincount(unit, values - mean) ** 2).sum()) / len(values)
    return _estimate(mean, max(mean - error, 0), mean + error)


def _calibration_error(split: Split, num_bins: int) -> Cell:
    """ECE is biased upwards, so an interval would mislead. Beside it stands what a calibrated model would score."""
    answers = split.answers
    if not len(answers.confidence):
        return Cell("")
    bins = Bins.of(torch.from_numpy(answers.confidence), torch.from_numpy(answers.is_right), num_bins)
    chance = (2 / math.pi * bins.count * bins.confidence * (1 - bins.confidence)).sqrt().nansum() / bins.count.sum()
    return Cell(f"{bins.error():.3f} ({chance:.3f})")


def _auroc(tested: Tested, split: Split) -> Cell:
    value = tested.metrics.get(f"{split.name}/auroc/{tested.ood_score}")
    if value is None:
        return Cell("")
    aggregation = tested.metrics["settings/aggregation"]
    usual, strange = (one.outputs.sentence_scores(aggregation)[tested.ood_score] for one in (tested.main, split))
    return _estimate(value, *auroc_interval(value, usual, strange))


def classes(title: str, chosen: list[ClassRates], split: Split) -> PageTable:
    columns = {"Recall": "recall"}
    if split.decisions is not None:
        columns["Coverage"] = "coverage"
    columns |= {"Answered wrongly": "answered_wrongly", "Precision": "precision"}
    if split.decisions is not None and split.decisions.abstain is not None:
        columns["Answered"] = "answered"
    rows = [
        [
            Cell(one.label),
            Cell(f"{one.recall.count:,}"),
            *(_short_rate(getattr(one, name)) for name in columns.values()),
        ]
        for one in chosen
    ]
    return PageTable(title, ["Class", "True", *columns], rows, 1)


def _short_rate(rate: Rate) -> Cell:
    low, high = rate.interval
    return Cell("" if rate.value is None else f"{rate.value:.3f} ({low:.2f} to {high:.2f})")


def confusions(split: Split) -> PageTable:
    rows = [
        [Cell(given), Cell(taken), Cell(f"{count:,}"), Cell(f"{share:.1%}")]
        for given, taken, count, share in confused_pairs(split.served)[:CONFUSIONS]
    ]
    counted = split.outputs.task.item_name
    return PageTable(f"The commonest, in {counted}", ["Label", "Taken for", "Times", "Share of the label"], rows, 2)
