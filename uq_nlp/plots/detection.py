"""How scores tell an OOD set from the test set."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from uq_nlp.metrics.detection import DetectionCurve
from uq_nlp.plots.style import BLUE, ORANGE, REFERENCE, finish, line_styles, new_figure


def roc(curves: Mapping[str, DetectionCurve], title: str = "ROC") -> Figure:
    """A receiver operating characteristic for each score."""
    figure = new_figure(title)
    axes = figure.subplots()
    for (name, curve), style in zip(curves.items(), line_styles(), strict=False):
        x, y = (np.append(0, rates.numpy()) for rates in (curve.false_positive_rate, curve.recall))
        axes.plot(x, y, label=f"{name} (AUROC {curve.auroc():.3f})", **style)
    axes.plot([0, 1], [0, 1], label="chance", **REFERENCE)
    finish(axes, "share of test sentences flagged", "share of OOD sentences flagged", legend="lower right")
    return figure


def precision_recall(curves: Mapping[str, DetectionCurve], title: str = "Precision and recall") -> Figure:
    """A precision-recall curve for each score, in the steps whose area is the average precision."""
    figure = new_figure(title)
    axes = figure.subplots()
    for (name, curve), style in zip(curves.items(), line_styles(), strict=False):
        recall = curve.recall.numpy()
        precision = curve.precision.numpy()
        label = f"{name} (AUPR {curve.aupr():.3f})"
        axes.step(np.append(0, recall), np.append(precision[0], precision), where="pre", label=label, **style)
    axes.axhline(precision[-1], label="chance", **REFERENCE)
    axes.set_ylim(0, 1.03)
    finish(axes, "recall: share of OOD sentences flagged", "precision: share of flagged that are OOD", legend="best")
    return figure


def score_histograms(
    test: Mapping[str, np.ndarray], ood: Mapping[str, np.ndarray], ood_name: str = "ood", test_name: str = "test"
) -> Figure:
    """A panel for each score, with its distribution over the test sentences and over the OOD ones."""
    rows = math.ceil(len(test) / 3)
    figure = new_figure(f"Scores of sentences: {test_name} against {ood_name}", width=9, height=0.4 + 2.5 * rows)
    for index, name in enumerate(test):
        axes = figure.add_subplot(rows, 3, index + 1)
        inside, outside = (values[np.isfinite(values)] for values in map(np.asarray, (test[name], ood[name])))
        edges = _edges(np.concatenate([inside, outside]))
        shares = [np.histogram(values, edges)[0] / max(len(values), 1) for values in (inside, outside)]
        axes.stairs(shares[0], edges, fill=True, color=BLUE, alpha=0.55, label=test_name)
        axes.stairs(shares[1], edges, color=ORANGE, linewidth=1.6, label=ood_name)
        axes.locator_params(axis="x", nbins=5)
        axes.ticklabel_format(axis="x", scilimits=(-2, 4))  # Ticks such as 0.00005 would run into each other.
        finish(axes, name, "" if index % 3 else "share of sentences", legend=None if index else "upper right")
    return figure


def _edges(values: np.ndarray, bins: int = 30) -> np.ndarray:
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    if (values == values.round()).all():  # Whole numbers get bins of whole widths, which hold equally many values.
        width = (high - low) // bins + 1
        return np.arange(low - 0.5, high + width, width)
    return np.linspace(low, high, bins + 1) if high > low else np.array([low - 0.5, high + 0.5])
