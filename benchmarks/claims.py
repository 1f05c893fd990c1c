"""The tables of docs/results.md: the original study's three claims, tested on finished studies."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from uq_nlp.study.report import formats, measures
from uq_nlp.study.report.measures import Measure, available, entropy_parts, summary
from uq_nlp.study.report.runs import Corpus, RunResult, read_study
from uq_nlp.study.report.tables import Cell, StudyTable, by_method
from uq_nlp.study.significance import ALPHA, holm, permutation_p

BASELINE = "lstm"
Pairs = Mapping[str, tuple[Sequence[RunResult], Sequence[RunResult]]]
"""For each row of a table, the runs before a change and those after it."""


def headline_measures(corpus: Corpus) -> list[Measure]:
    """The task score, calibration, how well uncertainty finds the errors, and detection."""
    on_test = available([measures.ECE, measures.SPAN_ECE, measures.SEQUENCE_TAU, measures.AURC], "test", corpus.results)
    return [measures.task_score(corpus), *on_test, *available(measures.DETECTION, "ood", corpus.results)]


def ood_measures(corpus: Corpus) -> list[Measure]:
    chosen = [measures.ECE, measures.SPAN_ECE, measures.TOKEN_TAU, measures.SEQUENCE_TAU, measures.AUROC]
    return available([measures.task_score(corpus), *chosen], "ood", corpus.results)


def scaled(measure: Measure) -> Measure:
    """The same measure after temperature scaling."""
    return replace(measure, key=f"calibrated/{measure.key}")


def changes(title: str, pairs: Pairs, columns: Sequence[Measure]) -> StudyTable:
    """Differences of means. † marks those that the permutation test finds, with Holm's correction in each column."""
    cells = []
    for measure in columns:
        values = [(measure.values(before), measure.values(after)) for before, after in pairs.values()]
        found = holm([permutation_p(before, after) for before, after in values]) <= ALPHA
        differences = [f"{np.mean(after) - np.mean(before):+.{measure.decimals}f}" for before, after in values]
        cells.append([Cell(text, confirmed=bool(mark)) for text, mark in zip(differences, found, strict=True)])
    rows = [[Cell(name), *row] for name, *row in zip(pairs, *cells, strict=True)]
    return StudyTable(title, ["Method", *(one.title + one.arrow for one in columns)], rows, 1)


def end_sizes(corpus: Corpus) -> list[int]:
    return list(dict.fromkeys([corpus.sizes[0], corpus.sizes[-1]]))


def against_baseline(corpus: Corpus, size: int) -> StudyTable:
    methods = corpus.at(size)
    pairs = {name: (methods[BASELINE], runs) for name, runs in methods.items() if name != BASELINE}
    return changes(f"{corpus.name}: {size:,} sentences, against {BASELINE}", pairs, headline_measures(corpus))


def with_more_data(corpus: Corpus) -> Iterator[StudyTable]:
    least, most = corpus.sizes[0], corpus.sizes[-1]
    pairs = {name: (runs, corpus.at(most)[name]) for name, runs in corpus.at(least).items() if name in corpus.at(most)}
    title = f"{corpus.name}: from {least:,} to {most:,} sentences"
    yield changes(f"{title}, test", pairs, [one for one in headline_measures(corpus) if one.split == "test"])
    yield changes(f"{title}, OOD", pairs, ood_measures(corpus))
    columns = [
        replace(one, title=f"{one.title}, {name}")
        for split, name in (("test", "test"), ("ood", "OOD"))
        for one in available(map(scaled, (measures.ECE, measures.SPAN_ECE)), split, corpus.results)
    ]
    yield changes(f"{title}, after temperature scaling", pairs, columns)


def settings(corpora: Sequence[Corpus]) -> dict[str, Mapping[str, Sequence[RunResult]]]:
    """Each method's runs, for each corpus at its least and greatest size."""
    return {f"{corpus.name}, {size:,}": corpus.at(size) for corpus in corpora for size in end_sizes(corpus)}


def method_names(corpora: Sequence[Corpus]) -> list[str]:
    return list(dict.fromkeys(name for corpus in corpora for name in corpus.methods))


def scaled_ece(corpora: Sequence[Corpus]) -> StudyTable:
    columns, ece = settings(corpora), scaled(measures.ECE).on("test")
    rows = [
        [Cell(name), *(Cell(summary(ece.values(runs.get(name, [])), ece.decimals)) for runs in columns.values())]
        for name in method_names(corpora)
    ]
    return StudyTable("ECE after temperature scaling", ["Method", *columns], rows, 1)


def model_shares(corpora: Sequence[Corpus]) -> StudyTable:
    """Mutual information's share of the mean entropy, on the test set and on the OOD set."""
    columns = settings(corpora)
    rows = []
    for name in method_names(corpora):
        parts = [[entropy_parts(runs.get(name, []), split) for split in ("test", "ood")] for runs in columns.values()]
        texts = [" / ".join(f"{one[1] / sum(one):.0%}" for one in both if one) for both in parts]
        if any(texts):
            rows.append([Cell(name), *map(Cell, texts)])
    return StudyTable("Model uncertainty, test / OOD", ["Method", *columns], rows, 1)


def tables(corpora: Sequence[Corpus]) -> Iterator[StudyTable]:
    for corpus in corpora:
        for size in end_sizes(corpus):
            yield by_method(f"{corpus.name}: {size:,} sentences", corpus.at(size), headline_measures(corpus))
        if len(corpus.sizes) > 1:
            yield from (against_baseline(corpus, size) for size in end_sizes(corpus))
            yield from with_more_data(corpus)
    yield scaled_ece(corpora)
    yield model_shares(corpora)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.claims", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="The --output of each study.")
    corpora = [corpus for folder in parser.parse_args().folders for corpus in read_study(folder).corpora]
    print(formats.markdown(list(tables(corpora)), []), end="")


if __name__ == "__main__":
    main()
