import io

import numpy as np
import pytest
import torch

from uq_nlp import plots
from uq_nlp.metrics.detection import DetectionCurve

CURVE = DetectionCurve.of(torch.tensor([0.1, 0.2, 0.3, 0.7, 0.6, 0.9]).double(), torch.arange(6) > 3)


def points(axes, label):
    [line] = [line for line in axes.lines if line.get_label().startswith(label)]
    return line.get_xydata()


def test_a_reliability_diagram_shows_each_bins_accuracy_and_count():
    confidence = torch.tensor([0.55, 0.59, 0.92, 1.0, 0.96]).double()
    figure = plots.reliability_diagram(confidence, torch.tensor([1, 0, 1, 0, 1]).bool(), 10)
    top, bottom = figure.axes
    assert points(top, "accuracy") == pytest.approx(np.array([[0.57, 1 / 2], [0.96, 2 / 3]]))
    assert [bar.get_height() for bar in bottom.patches] == [2, 3]
    assert "ECE 0.2040" in figure.get_suptitle()


def test_the_areas_under_the_drawn_curves_are_the_metrics():
    x, y = points(plots.roc({"s": CURVE}).axes[0], "s").T
    assert np.trapezoid(y, x) == pytest.approx(0.875)
    x, y = points(plots.precision_recall({"s": CURVE}).axes[0], "s").T
    assert np.diff(x) @ y[1:] == pytest.approx(5 / 6)


def test_risk_runs_from_the_most_certain_item():
    figure = plots.risk_coverage({"s": torch.tensor([3.0, 1, 2, 4]).double()}, torch.tensor([1, 0, 0, 0]).bool())
    assert points(figure.axes[0], "s") == pytest.approx(np.array([[0.25, 0], [0.5, 0], [0.75, 1 / 3], [1, 0.25]]))


@pytest.mark.parametrize("values", [[0.5, 0.5], [1.0, 1.0], [1.0, 90.0], [0.1, 0.7], [0.3, 0.3 + 1e-16], [1e300, 0.5]])
def test_histograms_hold_every_sentence_and_show_names_as_text(values):
    scores = {"$\\bad{$": torch.tensor(values, dtype=torch.float64)}
    figure = plots.score_histograms(scores, scores, "$\\worse{$")
    figure.savefig(io.BytesIO())
    assert [steps.get_data().values.sum() for steps in figure.axes[0].patches] == [1, 1]
