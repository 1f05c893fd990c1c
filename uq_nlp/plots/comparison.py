"""Method beside method. Each has its own marker and dashes as well as its colour."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from uq_nlp.plots.style import BLUE, REFERENCE, finish, line_styles

MARKERS = "os^DvPX*<>h"
WIDTH = 3.0
HEIGHT = 2.6
"""A panel's, in inches."""


@dataclass(frozen=True)
class Series:
    """Points on a line, and the half height of each one's error bar."""

    x: np.ndarray
    y: np.ndarray
    error: np.ndarray | None = None


@dataclass(frozen=True)
class Panel:
    """One pair of axes.

    Attributes:
        title: What stands above it.
        xlabel: The label of x.
        ylabel: That of y.
        series: The lines, by name.
        reference: The name, x and y of a dotted line to compare with.
        ticks: Where x has ticks. Unset: at round values.
        markers: One on each point, on a few, or on each with a big one on the last.
    """

    title: str
    xlabel: str
    ylabel: str
    series: Mapping[str, Series]
    reference: tuple[str, Sequence[float], Sequence[float]] | None = None
    ticks: Sequence[int] | None = None
    markers: Literal["all", "sparse", "growing"] = "all"


def marker_styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A look for each name, by its place."""
    looks = zip(names, line_styles(), cycle(MARKERS), strict=False)
    return {name: {**style, "marker": marker, "markersize": 5} for name, style, marker in looks}


def panels(drawn: Sequence[Panel], names: Sequence[str]) -> Figure:
    """A grid of panels above one legend. The order of ``names`` fixes each line's style, in every figure."""
    styles = marker_styles(names)
    shown = {name: style for name, style in styles.items() if any(name in panel.series for panel in drawn)}
    shown |= {panel.reference[0]: REFERENCE for panel in drawn if panel.reference}
    figure, grid = _grid(len(drawn), {name: Line2D([], [], **style) for name, style in shown.items()})
    for axes, panel in zip(grid, drawn, strict=True):
        for name, series in panel.series.items():
            _line(axes, series, styles[name], panel.markers)
        if panel.reference:
            axes.plot(*panel.reference[1:], **REFERENCE)
        axes.locator_params(nbins=5)
        axes.ticklabel_format(useOffset=False)
        if panel.ticks:
            axes.set_xticks(panel.ticks, [f"{tick:,}" for tick in panel.ticks])
        _label(axes, panel.title, panel.xlabel, panel.ylabel)
    return figure


def _line(axes: Axes, series: Series, style: dict[str, Any], markers: str) -> None:
    every = max(len(series.x) // 8, 1) if markers == "sparse" else 1
    axes.plot(series.x, series.y, markevery=every, **style)
    if series.error is not None:
        axes.vlines(series.x, series.y - series.error, series.y + series.error, color=style["color"], linewidth=0.9)
    if markers == "growing":
        axes.plot(series.x[-1:], series.y[-1:], color=style["color"], marker=style["marker"], markersize=9)


def stacked_bars(groups: Mapping[str, Mapping[str, tuple[float, float]]], parts: tuple[str, str]) -> Figure:
    """A panel for each group, with a bar of two parts for each name, and the second part's share after it."""
    names = list(dict.fromkeys(name for bars in groups.values() for name in bars))
    columns = min(len(groups), 3)
    rows = math.ceil(len(groups) / columns)
    figure = Figure(figsize=(2.4 + 3.2 * columns, 0.4 + rows * (0.9 + 0.24 * len(names))), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flatten()
    for axes, (title, bars) in zip(grid, groups.items(), strict=False):
        places = [names.index(name) for name in bars]
        (first, second) = np.array([*bars.values()]).T
        lower = axes.barh(places, first, color=BLUE)
        upper = axes.barh(places, second, left=first, color="white", edgecolor="black", hatch="/////", linewidth=0.6)
        shares = np.divide(second, first + second, out=np.zeros_like(first), where=first + second > 0)
        axes.bar_label(upper, [f"{share:.0%}" for share in shares], padding=3, fontsize=8)
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set_ylim(len(names) - 0.4, -0.6)
        _label(axes, title, "entropy (nats)", "")
    for axes in grid[len(groups) :]:
        axes.remove()
    grid[0].set_xlim(0, 1.18 * max(sum(bar) for bars in groups.values() for bar in bars.values()) or 1)
    figure.legend([lower, upper], parts, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def _grid(count: int, legend: Mapping[str, Line2D]) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / 4)
    columns = math.ceil(count / rows)
    width = max(columns * WIDTH, 5) if columns > 2 else columns * 4.5
    across = max(int(width / (0.75 + 0.08 * max(map(len, legend)))), 1)
    below = 0.2 + 0.22 * math.ceil(len(legend) / across)
    height = rows * (HEIGHT if columns > 2 else 3.4) + below
    figure = Figure(figsize=(width, height))
    figure.subplots_adjust(0.75 / width, (below + 0.45) / height, 1 - 0.2 / width, 1 - 0.35 / height, 0.33, 0.5)
    box = figure.legend(
        legend.values(), [*legend], loc="lower center", ncols=across, frameon=False, fontsize=9, handlelength=3.5
    )
    for text in box.get_texts():
        text.set_parse_math(False)
    return figure, [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def _label(axes: Axes, title: str, xlabel: str, ylabel: str) -> None:
    finish(axes, xlabel, ylabel)
    axes.set_title(title, y=1, fontsize=10, parse_math=False)
    axes.tick_params(labelsize=8)
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set_fontsize(9)
