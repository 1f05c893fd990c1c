"""Whether confidence matches accuracy, and whether uncertainty finds the mistakes."""

from collections.abc import Mapping

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from torch import Tensor

from uq_nlp.metrics.calibration import Bins
from uq_nlp.metrics.ranking import risk_curve
from uq_nlp.plots.style import BLUE, GREY, ORANGE, REFERENCE, finish, line_styles, new_figure
from uq_nlp.results.intervals import wilson

Values = Tensor | np.ndarray


def reliability_diagram(confidence: Values, correct: Values, num_bins: int = 15, title: str = "Reliability") -> Figure:
    """Accuracy against confidence in the bins of ECE, with intervals and counts. Both inputs are ``[items]``."""
    bins = Bins.of(torch.as_tensor(confidence), torch.as_tensor(correct), num_bins)
    filled = (bins.count > 0).numpy()
    centres = ((np.arange(num_bins) + 0.5) / num_bins)[filled]
    count, mean, accuracy = (values.numpy()[filled] for values in (bins.count, bins.confidence, bins.accuracy))
    figure = new_figure(f"{title}: ECE {bins.error():.4f}, n = {len(confidence):,}", height=6)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1], gridspec_kw={"hspace": 0.08})
    top.plot([0, 1], [0, 1], label="perfect calibration", **REFERENCE)
    top.vlines(mean, *wilson(accuracy, count), color=BLUE, alpha=0.3, linewidth=5, label="95% interval")
    top.plot(mean, accuracy, "o", color=BLUE, markersize=5, label="accuracy in the bin", clip_on=False)
    top.set(xlim=(0, 1), ylim=(0, 1))
    finish(top, "", "accuracy", legend="best")
    bars = bottom.bar(centres, count, 0.92 / num_bins, color=GREY, log=True)
    # Powers of ten would be typeset as mathematics, which is slow.
    bottom.yaxis.set_major_formatter(EngFormatter(sep=""))
    if num_bins <= 30:
        bottom.bar_label(bars, count, fontsize=7, rotation=90 * (num_bins > 15))
    bottom.set_ylim(0.5, 8 * count.max(initial=1))
    bottom.minorticks_off()
    finish(bottom, "confidence", "count")
    return figure


def risk_coverage(
    scores: Mapping[str, Values],
    is_error: Values,
    title: str = "Risk and coverage",
    served: tuple[float, float] | None = None,
) -> Figure:
    """The error rate when only the most certain items are answered, for each of some ``[items]`` scores.

    ``served`` marks the share that a model does answer, and its error.
    """
    figure = new_figure(title)
    axes = figure.subplots()
    errors = torch.as_tensor(is_error)
    answered = np.arange(1, len(is_error) + 1) / len(is_error)
    for (name, values), style in zip(scores.items(), line_styles(), strict=False):
        risk = risk_curve(torch.as_tensor(values), errors)
        axes.plot(answered, risk.numpy(), label=f"{name} (AURC {risk.mean():.4f})", **style)
    best = risk_curve(errors.double(), errors)
    axes.plot(answered, best.numpy(), label=f"best possible ({best.mean():.4f})", **REFERENCE)
    if served:
        axes.plot(*served, "o", color=ORANGE, label="under max_error", clip_on=False)
    # One confident mistake among the first few items would otherwise set the scale.
    axes.set(xlim=(0, 1), ylim=(0, min(max(1.5 * best[-1].item(), 0.01, 1.1 * served[1] if served else 0), 1.02)))
    finish(axes, "share of items answered, most certain first", "error rate among them", legend="upper left")
    return figure
