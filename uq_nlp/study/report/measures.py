"""The measures that a report compares methods on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uq_nlp.results.directions import BY_SCORE, RANKS_ERRORS, Direction, direction, measure_of
from uq_nlp.study.report.runs import Corpus, RunResult
from uq_nlp.study.significance import Comparison, compare


@dataclass(frozen=True)
class Measure:
    """A figure of each run.

    Attributes:
        title: What tables call it.
        key: Its key in ``metrics.json`` after the split, where ``{}`` is the score; or the name of a time.
        decimals: How many are shown.
        split: What it is measured on. None for a time.
        score: Unset: each method's own, for errors or for detection.
    """

    title: str
    key: str
    decimals: int = 3
    split: str | None = None
    score: str | None = None

    def on(self, split: str, score: str | None = None) -> "Measure":
        return replace(self, split=split, score=score)

    @property
    def better(self) -> Direction | None:
        return direction(self.key)

    @property
    def arrow(self) -> str:
        return {"higher": " ↑", "lower": " ↓"}.get(self.better or "", "")

    def of(self, run: RunResult) -> float | None:
        if self.split is None:
            return run.times[self.key]
        return run.metrics.get(f"{self.split}/{self.key.format(self.score or self.own_score(run))}")

    def own_score(self, run: RunResult) -> str:
        return run.error_score if measure_of(self.key) in RANKS_ERRORS else run.headline

    def values(self, runs: Iterable[RunResult]) -> list[float]:
        """Those that are defined."""
        return [value for run in runs if (value := self.of(run)) is not None]

    def mean(self, runs: Iterable[RunResult]) -> float | None:
        return float(np.mean(values)) if (values := self.values(runs)) else None

    def compare(self, methods: Mapping[str, Sequence[RunResult]]) -> Comparison | None:
        """None without a direction, or without two methods that have the measure."""
        if self.better is None:
            return None
        merits = {
            name: [self._merit(value, run) for run in runs if (value := self.of(run)) is not None]
            for name, runs in methods.items()
        }
        merits = {name: values for name, values in merits.items() if values}
        return compare(merits) if len(merits) > 1 else None

    def _merit(self, value: float, run: RunResult) -> float:
        if self.better in ("higher", "lower"):
            return value if self.better == "higher" else -value
        return -abs(value - 1 + run.metrics[f"settings/{self.better}"])


SPAN_F1 = Measure("Span F1", "span_f1")
MICRO_F1 = Measure("Micro F1", "micro_f1")
LABEL_ECE = Measure("Label ECE", "label_ece")
ACCURACY = Measure("Accuracy", "accuracy")
ECE = Measure("ECE", "ece", 4)
SPAN_ECE = Measure("Span ECE", "span_ece")
COVERAGE = Measure("Top-p coverage", "coverage")
WIDTH = Measure("Top-p width", "width", 2)
TOKEN_TAU = Measure("Token tau", "token_tau/{}")
SEQUENCE_TAU = Measure("Sequence tau", "sequence_tau/{}")
AURC = Measure("AURC", "aurc/{}", 4)
AUROC = Measure("AUROC", "auroc/{}")
AUPR = Measure("AUPR", "aupr/{}")
FPR95 = Measure("FPR95", "fpr95/{}")

QUALITY = (
    SPAN_F1,
    MICRO_F1,
    ACCURACY,
    Measure("Macro F1", "macro_f1"),
    ECE,
    SPAN_ECE,
    LABEL_ECE,
    Measure("ACE", "ace", 4),
)
SETS = (COVERAGE, WIDTH)
RANKING = (TOKEN_TAU, SEQUENCE_TAU, AURC)
DETECTION = (AUROC, AUPR)
COST = (Measure("Fit (s)", "fit_seconds", 1), Measure("Test (s)", "test_seconds", 1))
AFTER_TRAINING = (
    Measure("NLL before", "nll"),
    Measure("NLL", "calibrated/nll"),
    Measure("ECE", "calibrated/ece", 4),
    Measure("Conformal coverage", "conformal/coverage"),
    Measure("Conformal recall", "conformal/recall"),
    Measure("Conformal width", "conformal/width", 2),
    Measure("Entity coverage", "conformal/entity_coverage"),
    Measure("Unfamiliar", "unfamiliar"),
    Measure("Answered", "selective/answered"),
    Measure("Error if answered", "selective/error"),
    Measure("Entities answered", "selective/entity_answered"),
    Measure("Entity error if answered", "selective/entity_error"),
    Measure("Error among applied labels", "selective/label_error"),
    Measure("Labels found by applied ones", "selective/label_recall"),
)


def column(key: str, title: str) -> Measure:
    """One that a study's file names. A measure by score may end in a score's name."""
    split, _, rest = key.partition("/")
    if not rest:
        return Measure(title, key, 1)
    name, _, score = rest.partition("/")
    rest = f"{name}/{{}}" if name in BY_SCORE else rest
    usual = {one.key: one.decimals for one in (*QUALITY, *SETS, *RANKING, *AFTER_TRAINING)}
    return Measure(title, rest, usual.get(rest, 3), split, (score or None) if name in BY_SCORE else None)


def available(measures: Iterable[Measure], split: str, runs: Sequence[RunResult]) -> list[Measure]:
    """The measures, on a split, that some run has a value for."""
    return [one for measure in measures if (one := measure.on(split)).values(runs)]


def task_score(corpus: Corpus) -> Measure:
    """Span F1 for entities, micro F1 for several labels a text, and otherwise accuracy."""
    return available([SPAN_F1, MICRO_F1, ACCURACY], "test", corpus.results)[0]


def calibration(corpus: Corpus, split: str = "test") -> Measure:
    """That of predicted entities or labels if there are any, since easy noes swamp that of all."""
    return (available([SPAN_ECE, LABEL_ECE], split, corpus.results) or [ECE.on(split)])[0]


def spread(values: Sequence[float]) -> float | None:
    """The sample standard deviation, which one run does not have."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def summary(values: Sequence[float], decimals: int) -> str:
    """The mean and the standard deviation.

    >>> summary([0.1, 0.2, 0.3], 2), summary([0.1], 2), summary([], 2)
    ('0.20 ± 0.10', '0.10', '')
    """
    figures = [np.mean(values), spread(values)] if values else []
    return " ± ".join(f"{figure:.{decimals}f}" for figure in figures if figure is not None)


def entropy_parts(runs: Sequence[RunResult], split: str) -> tuple[float, float] | None:
    """The mean data and model uncertainty over items and runs. None for a method with one sample."""
    parts = [[run.mean_score(split, name) for name in ("expected_entropy", "mutual_information")] for run in runs]
    means = [(data, model) for data, model in parts if data is not None and model is not None]
    return tuple(np.mean(means, 0).tolist()) if means else None
