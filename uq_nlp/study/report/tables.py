"""A report's tables, before they are given a format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from uq_nlp.outputs import LENGTH
from uq_nlp.report.pages import Cell, PageTable
from uq_nlp.study.layout import TableLayout
from uq_nlp.study.report import measures
from uq_nlp.study.report.measures import Measure, available, summary
from uq_nlp.study.report.runs import Corpus, RunResult
from uq_nlp.study.significance import Comparison

Methods = Mapping[str, Sequence[RunResult]]


@dataclass(frozen=True)
class StudyTable(PageTable):
    """With the tests behind its marks."""

    comparisons: Mapping[Measure, Comparison] = field(default_factory=dict)


def legend(results: Sequence[RunResult]) -> str:
    """How to read the main tables of some runs."""
    alphas = sorted({run.metrics["settings/alpha"] for run in results if "settings/alpha" in run.metrics})
    text = (
        "Cells give the mean ± the standard deviation over seeds. Tau and AURC are by each method's score for errors, "
        "and AUROC and AUPR by its headline score. Bold: by Almost Stochastic Order (ASO) it beats every other method, "
        "of those with five seeds or more. †: the permutation test tells it from every other method."
    )
    if alphas:
        mass = " or ".join(f"{1 - alpha:g}" for alpha in alphas)
        text += (
            f" A top-p set is the likeliest labels that hold {mass} of the probability, and is not conformal. Its "
            f"coverage is judged by each seed's distance from {mass}."
        )
    return text


def across_sizes(corpus: Corpus, layout: TableLayout) -> StudyTable | None:
    """A row for each size and method. The marks compare the methods at one size."""
    if layout.columns:
        columns = [
            one for key, title in layout.columns.items() if (one := measures.column(key, title)).values(corpus.results)
        ]
    else:
        detection = (replace(measures.AUROC.on(split), title=f"AUROC, {split}") for split in corpus.splits[1:])
        columns = [measures.task_score(corpus), measures.calibration(corpus), *detection]
    rows = []
    header = []
    for size in corpus.sizes:
        runs = corpus.at(size)
        methods = (
            {shown: runs[name] for name, shown in layout.methods.items() if name in runs} if layout.methods else runs
        )
        part = by_method("", methods, columns)
        rows += [[Cell("" if at else f"{size:,}"), *row] for at, row in enumerate(part.rows)]
        header = ["Sentences", *part.header]
    return StudyTable(f"{corpus.name}, by training size", header, rows, 2) if rows and columns else None


def main_tables(corpus: Corpus, size: int) -> list[StudyTable]:
    """For each split, the task score with calibration, and how well uncertainty ranks. Cost goes with test."""
    methods = corpus.at(size)
    runs = [run for own in methods.values() for run in own]
    tables = []
    for split in corpus.splits:
        title = f"{corpus.name}, {size:,} training sentences, {split}"
        quality = available([*measures.QUALITY, *measures.SETS], split, runs)
        ranking = available([*measures.DETECTION, *measures.RANKING], split, runs)
        cost = [time for time in measures.COST if split == "test" and time.values(runs)]
        if quality:
            tables.append(by_method(f"{title}: task and calibration", methods, quality))
        if ranking or cost:
            subject = "uncertainty and cost" if cost else "uncertainty"
            tables.append(by_method(f"{title}: {subject}", methods, [*ranking, *cost], scored=True))
    return tables


def after_training(corpus: Corpus, size: int) -> Iterator[StudyTable]:
    """The figures under the temperature, the conformal sets and abstention."""
    methods = corpus.at(size)
    for split in corpus.splits:
        columns = available(measures.AFTER_TRAINING, split, [run for own in methods.values() for run in own])
        if len(columns) > 1:
            yield by_method(f"{split}: after temperature scaling", methods, columns)


def by_method(title: str, methods: Methods, columns: list[Measure], scored: bool = False) -> StudyTable:
    """A row for each method. Its second cell is the number of seeds or, if ``scored``, the columns' scores."""
    comparisons = {measure: found for measure in columns if (found := measure.compare(methods))}
    rows = []
    for name, runs in methods.items():
        about = ", ".join(_scores(runs, columns)) if scored else str(len(runs))
        rows.append([Cell(name), Cell(about), *(_cell(one, name, runs, comparisons.get(one)) for one in columns)])
    everyone = [run for runs in methods.values() for run in runs]
    baseline = [one.on(one.split, LENGTH).values(everyone)[:1] if one.split and scored else [] for one in columns]
    if any(baseline):
        rows.append([Cell("(baseline)"), Cell(LENGTH), *(Cell(summary(values, 3)) for values in baseline)])
    header = ["Method", "Score" if scored else "Seeds", *(one.title + one.arrow for one in columns)]
    return StudyTable(title, header, rows, 2 if scored else 1, comparisons)


def _scores(runs: Sequence[RunResult], columns: Sequence[Measure]) -> Iterable[str]:
    return dict.fromkeys(one.own_score(run) for one in columns if "{}" in one.key for run in runs)


def _cell(measure: Measure, name: str, runs: Sequence[RunResult], comparison: Comparison | None = None) -> Cell:
    values = measure.values(runs)
    text = summary(values, measure.decimals) + f" (of {len(values)})" * (0 < len(values) < len(runs))
    if comparison is None:
        return Cell(text)
    confirmed = name == comparison.best and len(comparison.rejected) == len(comparison.p_values)
    return Cell(text, name == comparison.winner, confirmed)


def every_score(corpus: Corpus, size: int) -> Iterator[StudyTable]:
    """All of each method's scores. Nothing is marked, since the best of them would be picked on the test set."""
    methods = corpus.at(size)
    for split in corpus.splits:
        every = [*measures.DETECTION, measures.FPR95, *measures.RANKING]
        columns = available(every, split, [run for own in methods.values() for run in own])
        rows = []
        for name, runs in methods.items():
            starts = tuple(f"{split}/{one.key.format('')}" for one in columns)
            scores = dict.fromkeys(
                key.split("/", 2)[2] for run in runs for key in run.metrics if key.startswith(starts)
            )
            for score in sorted(scores, key=lambda score: score != runs[0].headline):
                cells = (_cell(one.on(split, score), name, runs) for one in columns)
                rows.append([Cell(name), Cell(score + " (headline)" * (score == runs[0].headline)), *cells])
        if rows:
            yield StudyTable(
                f"{split}: every score", ["Method", "Score", *(one.title + one.arrow for one in columns)], rows, 2
            )


def significance(tables: Sequence[StudyTable]) -> StudyTable:
    """The tests behind the marks in some tables: the best mean against each other method."""
    rows = []
    for table in tables:
        for measure, comparison in table.comparisons.items():
            for other, p in comparison.p_values.items():
                eps_min = comparison.eps_min[comparison.best, other]
                names = (measure.split or "", measure.title, comparison.best, other)
                aso = Cell(
                    "too few seeds" if eps_min is None else f"{eps_min:.3f}", comparison.beats(comparison.best, other)
                )
                test = Cell(f"{p:.4f}" if comparison.can_reject else "too few seeds", other in comparison.rejected)
                rows.append([*map(Cell, names), aso, test])
    header = ["Split", "Measure", "Best mean", "Against", "ASO's eps_min", "Holm's p"]
    return StudyTable("Bold: eps_min is below 0.2, or p at most 0.05", header, rows, 4)
