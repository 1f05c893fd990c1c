"""The look that all figures share. Lines differ in dashes as well as in colour."""

import warnings
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from uq_nlp.io.files import whole_file

# Okabe and Ito's colours, which stay apart without colour vision, and two darker ones for methods with many scores.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#666666"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255", "#999933")
DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
REFERENCE: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.2}


def new_figure(title: str, width: float = 5.5, height: float = 5.0) -> Figure:
    figure = Figure(figsize=(width, height), dpi=100)
    # Margins in inches. A layout engine would draw each figure twice more.
    figure.subplots_adjust(0.8 / width, 0.55 / height, 1 - 0.15 / width, 1 - 0.45 / height, wspace=0.25, hspace=0.35)
    figure.suptitle(title, y=1 - 0.1 / height, fontsize=min(11, 115 * width / len(title or " ")), parse_math=False)
    return figure


def line_styles() -> Iterator[dict[str, Any]]:
    for colour, dashes in zip(cycle(COLOURS), cycle(DASHES)):
        yield {"color": colour, "linestyle": dashes, "linewidth": 1.6}


def finish(axes: Axes, xlabel: str, ylabel: str, legend: str | None = None) -> None:
    """Label the axes, and put a legend in the named place. Names are shown as they are, never as mathematics."""
    axes.set_xlabel(xlabel, parse_math=False)
    axes.set_ylabel(ylabel, parse_math=False)
    axes.set_title("", y=1)  # A title without a place is placed by measuring every tick, even if it is empty.
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    if legend:
        for text in axes.legend(loc=legend, fontsize=8).get_texts():  # type: ignore[call-overload]
            text.set_parse_math(False)


def save(figure: Figure, stem: Path) -> Path:
    """Write a PDF and a PNG, and give the latter's path."""
    # Publishers refuse the default font type, 3.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings(record=True) as caught:
        for kind in ("pdf", "png"):
            path = stem.with_name(f"{stem.name}.{kind}")
            with whole_file(path) as scratch:
                figure.savefig(scratch, format=kind, dpi=150, metadata={"CreationDate": None})
    lacking = f"The font lacks characters of {path}. Name another as font.family in a matplotlibrc file."
    for message in dict.fromkeys(lacking if "font" in str(one.message) else str(one.message) for one in caught):
        warnings.warn(message, stacklevel=2)
    return path
