"""Whether the promises hold on a rare class, near copies, missing classes and our own advice, over repeated draws."""

import argparse
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.frozen_rows import EmbeddedRow, Frozen, Served
from uq_nlp.analysis import Suggestions, doubtful_labels
from uq_nlp.calibration import ConformalOptions, Decisions
from uq_nlp.calibration.cross_validation import cross_fitted
from uq_nlp.io.origins import AT_RANDOM
from uq_nlp.io.rows import Origin, Row
from uq_nlp.methods.backbones import ENGLISH
from uq_nlp.report import terminal
from uq_nlp.results.rates import task_rates
from uq_nlp.tasks import Task

MAX_ERROR = 0.05
OPTIONS = ConformalOptions(max_error=MAX_ERROR)
Rows = Sequence[EmbeddedRow]
Figures = dict[str, float]


@dataclass(frozen=True)
class Corpus:
    """A file of ``text`` and ``label``. Its features are kept in the ``cache`` folder, if there is one."""

    path: Path
    cache: Path | None

    @cached_property
    def _given(self) -> list[Row]:
        table = pd.read_csv(self.path, dtype=str, keep_default_na=False)
        return [Row([text], [label]) for text, label in zip(table.text, table.label, strict=True)]

    @cached_property
    def frozen(self) -> Frozen:
        return Frozen(ENGLISH, Task.CLASSIFICATION, sorted({str(row.labels[0]) for row in self._given}))

    @cached_property
    def rows(self) -> list[EmbeddedRow]:
        kept = self.cache and self.cache / f"{self.path.stem}.pt"
        if kept and kept.exists():
            return [*map(EmbeddedRow, self._given, torch.load(kept).split(1))]
        rows = self.frozen.embed(self._given)
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            torch.save(torch.cat([row.features for row in rows]), kept)
        return rows

    def shuffled(self, random: np.random.Generator, num_classes: int | None = None) -> list[EmbeddedRow]:
        labels = sorted({str(row.labels[0]) for row in self._given})
        chosen = set(random.permutation(labels)[:num_classes].tolist())
        return [row for at in random.permutation(len(self.rows)) if (row := self.rows[at]).sentence.labels[0] in chosen]

    def decide(self, served: Served, fresh: Rows) -> Decisions:
        self.frozen.labels = list(served.calibrator.labels)
        return served.calibrator.decide(self.frozen.outputs(served.head, fresh))


def _answered(decisions: Decisions) -> np.ndarray:
    assert decisions.abstain is not None
    return ~decisions.abstain


def _covered(decisions: Decisions) -> np.ndarray:
    return decisions.scaled.of_gold(decisions.sets, False)


def _is_broken(decisions: Decisions) -> bool:
    answered = _answered(decisions)
    return bool((answered & ~decisions.scaled.correct).sum() > MAX_ERROR * answered.sum())


def rare_class(corpus: Corpus, rare: str, count: int, random: np.random.Generator) -> Figures:
    """The rows that are not drawn are the fresh ones."""
    rows = corpus.shuffled(random)
    served = corpus.frozen.served(rows[:count], OPTIONS)
    decisions = corpus.decide(served, rows[count:])
    is_rare = np.array(decisions.scaled.gold) == rare
    is_set_aside = _answered(decisions) & (decisions.scaled.prediction != served.calibrator.labels.index(rare))
    with_recall = replace(served.calibrator, options=replace(OPTIONS, min_recall={rare: 0.9}))
    recalled = corpus.decide(replace(served, calibrator=with_recall), rows[count:])
    is_lost = _answered(recalled) & ~recalled.scaled.correct
    wrong = doubtful_labels(served.calibrator.scale(served.out_of_fold).calibrated or served.out_of_fold)
    return {
        "rare answered as the background": is_set_aside[is_rare].mean(),
        "set aside": is_set_aside.mean(),
        "answered": _answered(decisions).mean(),
        "rare covered": _covered(decisions)[is_rare].mean(),
        "max_error broken": _is_broken(decisions),
        "min_recall .9 certified": with_recall.thresholds.recall_cuts[0].probability is not None,
        "broken": is_lost[is_rare].mean() > 0.1,
        "broken by the label alone": with_recall.thresholds.recall_cuts[0].probability is not None
        and recalled.scaled.correct[is_rare].mean() < 0.9,
        "answered under it": _answered(recalled).mean(),
        "rare labels that audit would change": sum(one["given"] == rare != one["suggested"] for one in wrong),
    }


def near_copies(corpus: Corpus, random: np.random.Generator) -> Figures:
    """Five rows a class: alone, each with two other endings, and each with a doubled letter or a word more."""
    rows, counts, drawn = corpus.shuffled(random), dict[str | None, int](), []
    for index, row in enumerate(rows):
        counts[row.sentence.labels[0]] = counts.get(row.sentence.labels[0], 0) + 1
        drawn += [index] if counts[row.sentence.labels[0]] <= 5 else []
    own, fresh = [rows[index] for index in drawn], [rows[index] for index in sorted({*range(len(rows))} - {*drawn})]
    changes: dict[str, list[Callable[[str], str]]] = {
        "alone": [],
        "punctuation": [lambda text: f"{text}.", lambda text: f"{text}?"],
        "reworded": [lambda text: text[:5] + text[4:], lambda text: f"hi {text}"],
    }
    figures = {}
    for name, edits in changes.items():
        copies = [Row([edit(row.sentence.text)], row.sentence.labels) for row in own for edit in edits]
        served = corpus.frozen.served([*own, *corpus.frozen.embed(copies)], OPTIONS)
        decisions = corpus.decide(served, fresh)
        figures[f"{name}: reported accuracy"] = served.out_of_fold.correct.mean()
        figures[f"{name}: true"] = decisions.scaled.correct.mean()
        figures[f"{name}: covered"] = _covered(decisions).mean()
    return figures


def missing_classes(corpus: Corpus, count: int, random: np.random.Generator) -> Figures:
    rows = corpus.shuffled(random)
    served = corpus.frozen.served(rows[:count], OPTIONS)
    decisions = corpus.decide(served, rows[count:])
    reported = task_rates(cross_fitted(served.calibrator, served.out_of_fold).scaled)["accuracy"]
    accuracy, (low, high) = decisions.scaled.correct.mean(), reported.interval
    return {
        "reported accuracy": reported.value or 0,
        "true": accuracy,
        "the interval holds it": low <= accuracy <= high,
        "stated coverage": served.calibrator.thresholds.coverage,
        "true coverage": _covered(decisions).mean(),
        "stated unseen share": served.calibrator.unseen_share or 0,
        "true unseen share": (~decisions.scaled.known).mean(),
    }


def audit(corpus: Corpus, random: np.random.Generator) -> Figures:
    """400 rows of 12 classes."""
    rows = corpus.shuffled(random, 12)
    clean, fresh = rows[:400], rows[400:]
    labels = sorted({str(row.sentence.labels[0]) for row in rows})
    noisy = [
        row.labelled([str(random.choice([label for label in labels if label != row.sentence.labels[0]]))])
        for row in clean[:20]
    ]
    figures: Figures = {}
    for name, given in (("clean", clean), ("5% wrong", noisy + clean[20:])):
        served, mended = corpus.frozen.served(given, OPTIONS), list(given)
        for finding in doubtful_labels(served.calibrator.scale(served.out_of_fold).calibrated or served.out_of_fold):
            mended[finding["row"]] = given[finding["row"]].labelled([finding["suggested"]])
        before, after = (corpus.decide(one, fresh) for one in (served, corpus.frozen.served(mended, OPTIONS)))
        figures[f"{name}: answered"] = _answered(before).mean()
        figures[f"{name}: broken"] = _is_broken(before)
        figures[f"{name}: changed"] = sum(old.sentence != new.sentence for old, new in zip(given, mended, strict=True))
        figures[f"{name}, accepted: answered"] = _answered(after).mean()
        figures[f"{name}, accepted: broken"] = _is_broken(after)
    return figures


def suggest(corpus: Corpus, num_classes: int, random: np.random.Generator) -> Figures:
    """Three rounds of 100 after 250 random rows. A quarter of the rows are the fresh ones."""
    rows = corpus.shuffled(random, num_classes)
    fresh, pool = rows[: len(rows) // 4], rows[len(rows) // 4 :]
    labelled = pool[:250]
    first = served = corpus.frozen.served(labelled, OPTIONS)
    for _ in range(3):
        suggestions = Suggestions(served.calibrator, 100, labelled=[row.sentence.text for row in labelled])
        suggestions.add(corpus.frozen.outputs(served.head, pool), pool)
        for row, reason, _ in suggestions.picks_with_reasons():
            origin = Origin.RANDOM if reason == AT_RANDOM else Origin.PICKED
            labelled.append(replace(row, sentence=replace(row.sentence, origin=origin)))
        served = corpus.frozen.served(labelled, OPTIONS)
    figures = {}
    for name, one in (("first", first), ("suggest", served), ("random", corpus.frozen.served(pool[:550], OPTIONS))):
        decisions = corpus.decide(one, fresh)
        figures[f"{name}: accuracy"] = decisions.scaled.correct.mean()
        figures[f"{name}: answered"] = _answered(decisions).mean()
        figures[f"{name}: broken"] = _is_broken(decisions)
    return figures


Situation = tuple[str, int, Callable[[np.random.Generator], Figures]]


def situations(folder: Path, cache: Path | None) -> Iterator[Situation]:
    """Each one's name, its number of draws, and one draw."""
    screening, spam, banking = (Corpus(folder / f"{name}.csv", cache) for name in ("screening", "spam", "banking77"))
    yield "screening", 100, lambda random: rare_class(screening, "include", 600, random)
    yield "spam", 100, lambda random: rare_class(spam, "spam", 400, random)
    yield "near_copies", 10, lambda random: near_copies(banking, random)
    yield "missing_100", 100, lambda random: missing_classes(banking, 100, random)
    yield "missing_200", 100, lambda random: missing_classes(banking, 200, random)
    yield "audit", 100, lambda random: audit(banking, random)
    yield "suggest_12", 100, lambda random: suggest(banking, 12, random)
    yield "suggest_30", 50, lambda random: suggest(banking, 30, random)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.real_files", description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds screening.csv, spam.csv and banking77.csv.")
    parser.add_argument("only", nargs="*", help="Run only the situations whose names begin so.")
    parser.add_argument("--cache", type=Path, help="A folder that keeps the features from run to run.")
    parser.add_argument("--draws", type=int, help="Unset: each situation's own number.")
    parser.add_argument("--first_seed", type=int, default=0, help="Try ideas on other draws than the reported ones.")
    options = parser.parse_args()
    terminal.quieten_libraries()
    warnings.simplefilter("ignore")
    for name, count, draw in situations(options.folder, options.cache):
        if name.startswith(tuple(options.only or [""])):
            seeds = range(options.first_seed, options.first_seed + (options.draws or count))
            means = pd.DataFrame([draw(np.random.default_rng(seed)) for seed in seeds]).astype(float).mean()
            print(f"{name}, {len(seeds)} draws:", *(f"  {key}: {mean:.3f}" for key, mean in means.items()), sep="\n")
            print(flush=True)


if __name__ == "__main__":
    main()
