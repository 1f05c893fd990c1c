"""The distributions of length, label and word in some sets of sentences, beside those of the first."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from uq_nlp.data.shift import Profile
from uq_nlp.plots.comparison import marker_styles
from uq_nlp.plots.style import finish

MOST = 25
"""How many of the commonest labels and words are shown."""


def shift_figures(profiles: Mapping[str, Profile]) -> Iterator[tuple[str, Figure]]:
    """Each figure with its name."""
    yield "lengths", _lengths({name: one.lengths for name, one in profiles.items()})
    yield "labels", _commonest({name: one.labels for name, one in profiles.items()}, "labels")
    yield "words", _commonest({name: one.words for name, one in profiles.items()}, "words")


def _lengths(tallies: Mapping[str, Counter[int]]) -> Figure:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    longest = max(np.quantile([*tally.elements()], 0.99) for tally in tallies.values())
    for name, style in marker_styles(tallies).items():
        lengths = sorted(tallies[name])
        shares = np.cumsum([tallies[name][length] for length in lengths]) / tallies[name].total()
        axes.step([0, *lengths], [0, *shares], where="post", label=name, markevery=0.15, **style)
    axes.set(xlim=(0, longest + 1), ylim=(0, 1.02))
    finish(axes, "words in the sentence", "share of sentences up to that length", legend="lower right")
    return figure


def _commonest(tallies: Mapping[str, Counter[Any]], what: str) -> Figure:
    keys = [key for key, _ in next(iter(tallies.values())).most_common(MOST)]
    figure = Figure(figsize=(8, 1.3 + 0.3 * max(len(keys), 6)), layout="constrained")
    axes = figure.subplots()
    for at, (name, style) in enumerate(marker_styles(tallies).items()):
        if tally := tallies[name]:
            shares = [tally[key] / tally.total() or np.nan for key in keys]
            places = np.arange(len(keys)) + 0.6 * (at / max(len(tallies) - 1, 1) - 0.5)
            axes.plot(
                shares, places, label=name, color=style["color"], marker=style["marker"], markersize=4, linestyle=""
            )
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, high / 12), high * 1.2)  # Or balanced labels would look far apart.
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(keys)), [str(key)[:30] for key in keys], parse_math=False)
    axes.invert_yaxis()
    finish(axes, f"share of the set's {what} (no marker: none)", f"the commonest {what} in training")
    figure.legend(loc="outside right upper", fontsize=8, frameon=False)
    return figure
