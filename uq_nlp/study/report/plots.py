"""A corpus's plots, from its runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.figure import Figure

from uq_nlp.metrics.calibration import Bins
from uq_nlp.metrics.ranking import risk_curve
from uq_nlp.outputs import LENGTH, Outputs
from uq_nlp.plots.comparison import Panel, Series, panels, stacked_bars
from uq_nlp.study.records import HISTORY_FILE, read_stored
from uq_nlp.study.report import measures
from uq_nlp.study.report.measures import Measure, available, entropy_parts, spread
from uq_nlp.study.report.runs import Corpus, RunResult

FIGURE_NAMES = ("size_*", "quality", "reliability", "risk_coverage", "training", "data_and_model")
ANSWERED = np.linspace(0.02, 1, 50)
FEWEST_IN_A_BIN = 10
OVER_TRAINING = {
    "val/task_score": "Task score",
    "val/token_tau/entropy": "Token tau",
    "val/sequence_tau/entropy": "Sequence tau",
    "ood_val/token_tau/entropy": "Token tau, OOD",
    "ood_val/sequence_tau/entropy": "Sequence tau, OOD",
    "ood_val/auroc/entropy": "AUROC",
    "ood_val/aupr/entropy": "AUPR",
}


@dataclass(frozen=True)
class Plot:
    """A figure, with the name of its files and what the page says of it."""

    name: str
    title: str
    caption: str
    figure: Figure


def corpus_plots(corpus: Corpus) -> Iterator[Plot]:
    """Every plot that the runs give something to show in."""
    size = f"At {corpus.main_size:,} training sentences."
    has_detection = any("ood_val/auroc/entropy" in row for run in corpus.results for row in _history(run))
    for name, title, caption, drawn in [
        *(
            (f"size_{split}", f"Against training size: {split}", "Bars are one standard deviation over seeds.", found)
            for split in corpus.splits
            if (found := _against_size(corpus, split))
        ),
        (
            "quality",
            "Uncertainty quality against task score",
            "A point is the mean over seeds at one size. Lines lead to the largest size, which has the big marker.",
            _against_task(corpus),
        ),
        (
            "reliability",
            "Reliability",
            f"{size} Seeds are pooled, before temperature scaling. A point below the diagonal is overconfident. Bins "
            f"of fewer than {FEWEST_IN_A_BIN} items are left out.",
            _reliability(corpus),
        ),
        (
            "risk_coverage",
            "Risk and coverage",
            f"{size} The error rate when only the items most certain by the score for errors are answered, as the "
            "mean over seeds.",
            _risk_coverage(corpus),
        ),
        (
            "training",
            "Over the course of training",
            f"{size} On validation data, by entropy, which every method has during a fit. "
            + ("" if has_detection else "Detection is missing, as it needs an OOD validation set."),
            _over_training(corpus),
        ),
    ]:
        if drawn := [panel for panel in drawn if _shows_something(panel, name == "quality")]:
            names = corpus.splits if name == "reliability" else corpus.methods
            yield Plot(name, title, caption.strip(), panels(drawn, names))
    if bars := _uncertainty_parts(corpus):
        caption = "Mean entropy in nats, as expected entropy and mutual information. The figure is the model's share."
        figure = stacked_bars(bars, ("data uncertainty", "model uncertainty"))
        yield Plot("data_and_model", "Data and model uncertainty", caption, figure)


def _shows_something(panel: Panel, compares_points: bool) -> bool:
    """A curve needs two points that are not both 0. A scatter plot needs two in all."""
    if compares_points:
        return sum(len(series.x) for series in panel.series.values()) > 1
    return any(len(series.x) > 1 and np.any(series.y) for series in panel.series.values())


def _series(points: Sequence[tuple[float, Sequence[float]]]) -> Series:
    kept = [(x, np.mean(values), spread(values) or 0) for x, values in points if len(values)]
    return Series(*np.array(kept, float).reshape(-1, 3).T)


def _by_size(corpus: Corpus, method: str) -> list[tuple[int, list[RunResult]]]:
    return [(size, runs) for size in corpus.sizes if (runs := corpus.at(size).get(method))]


def _against_size(corpus: Corpus, split: str) -> list[Panel]:
    chosen = available(
        [*measures.QUALITY, *measures.SETS, *measures.RANKING, *measures.DETECTION], split, corpus.results
    )
    chosen += [time for time in measures.COST[:1] if split == "test" and time.values(corpus.results)]
    drawn = []
    for measure in chosen if len(corpus.sizes) > 1 else []:
        series = {
            name: _series([(size, measure.values(runs)) for size, runs in _by_size(corpus, name)])
            for name in corpus.methods
        }
        baseline = measure.on(split, LENGTH).mean(corpus.results) if measure.split and "{}" in measure.key else None
        reference = None if baseline is None else ("length alone", corpus.sizes, [baseline] * len(corpus.sizes))
        drawn.append(Panel(measure.title + measure.arrow, "training sentences", "", series, reference, corpus.sizes))
    return drawn


def _against_task(corpus: Corpus) -> list[Panel]:
    task = measures.task_score(corpus)
    chosen: list[Measure] = [measures.calibration(corpus), *available(measures.RANKING, "test", corpus.results)]
    chosen += [one for split in corpus.splits[1:] for one in available(measures.DETECTION, split, corpus.results)]
    drawn = []
    for measure in chosen:
        series = {}
        for name in corpus.methods:
            means = [(task.mean(runs), measure.mean(runs)) for _, runs in _by_size(corpus, name)]
            series[name] = Series(*np.array([pair for pair in means if None not in pair], float).reshape(-1, 2).T)
        title = f"{measure.title}{measure.arrow}, {measure.split}"
        drawn.append(Panel(title, f"{task.title} on test", "", series, markers="growing"))
    return drawn


def _labelled(runs: Sequence[RunResult], split: str) -> list[tuple[RunResult, Outputs]]:
    return [(run, file) for run in runs if (file := run.predictions(split)) and file.labelled.any()]


def _reliability(corpus: Corpus) -> list[Panel]:
    drawn = []
    for name, runs in corpus.at(corpus.main_size).items():
        series = {}
        for split in corpus.splits:
            if files := [file for _, file in _labelled(runs, split)]:
                confidence = torch.from_numpy(np.concatenate([file.confidence[file.labelled] for file in files]))
                correct = torch.from_numpy(np.concatenate([file.correct[file.labelled] for file in files]))
                bins = Bins.of(confidence, correct, runs[0].metrics.get("settings/num_bins", 15))
                shown = bins.count >= FEWEST_IN_A_BIN
                series[split] = Series(bins.confidence[shown].numpy(), bins.accuracy[shown].numpy())
        if series:
            drawn.append(Panel(name, "confidence", "accuracy", series, ("perfect calibration", [0, 1], [0, 1])))
    return drawn


def _risk_coverage(corpus: Corpus) -> list[Panel]:
    drawn = []
    for split in corpus.splits:
        series = {}
        for name, runs in corpus.at(corpus.main_size).items():
            curves = []
            for run, file in _labelled(runs, split):
                if (score := file.scores.get(run.error_score)) is not None:
                    risk = risk_curve(*(torch.from_numpy(one[file.labelled]) for one in (score, ~file.correct))).numpy()
                    curves.append(risk[np.ceil(ANSWERED * len(risk)).astype(int) - 1])
            if curves:
                series[name] = Series(ANSWERED, np.mean(curves, 0))
        if series:
            drawn.append(Panel(split, "share of items answered", "error rate among them", series, markers="sparse"))
    return drawn


def _history(run: RunResult) -> list[dict[str, float | None]]:
    path = run.folder / HISTORY_FILE
    return read_stored(path)["validations"] if path.exists() else []


def _over_training(corpus: Corpus) -> list[Panel]:
    rows = {name: [row for run in runs for row in _history(run)] for name, runs in corpus.at(corpus.main_size).items()}
    drawn = []
    for key, title in OVER_TRAINING.items():
        series = {}
        for name, own in rows.items():
            points: dict[float, list[float]] = {}
            for row in own:
                if (value := row.get(key)) is not None:
                    points.setdefault(round(row["progress"] or 0, 3), []).append(value)
            if points:
                series[name] = Series(*np.array([(x, np.mean(values)) for x, values in sorted(points.items())]).T)
        if series:
            drawn.append(Panel(f"{title} ↑", "share of the training steps", "", series, markers="sparse"))
    return drawn


def _uncertainty_parts(corpus: Corpus) -> dict[str, dict[str, tuple[float, float]]]:
    bars = {
        split: {
            f"{name}, {size:,}": parts
            for name in corpus.methods
            for size, runs in _by_size(corpus, name)
            if (parts := entropy_parts(runs, split))
        }
        for split in corpus.splits
    }
    return {split: own for split, own in bars.items() if own}
