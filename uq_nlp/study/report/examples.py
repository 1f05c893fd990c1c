"""Sentences to look at: where each method is uncertain."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from uq_nlp.outputs import Outputs
from uq_nlp.report.mistakes import item_names
from uq_nlp.study.report.runs import Corpus

LONGEST = 30
"""Sentences of more words are shown only if there are no others."""


@dataclass(frozen=True)
class Item:
    """A word, or a classified sentence. ``uncertainty`` is its entropy as a share of the most there can be."""

    text: str
    uncertainty: float
    prediction: str
    label: str | None


@dataclass(frozen=True)
class Example:
    """One sentence as each method sees it."""

    title: str
    methods: Mapping[str, list[Item]]


def first_runs(corpus: Corpus, split: str) -> dict[str, Outputs]:
    """Each method's run with the lowest seed, at the main size."""
    files = {name: runs[0].predictions(split) for name, runs in corpus.at(corpus.main_size).items()}
    return {name: file for name, file in files.items() if file and any(file.text)}


def _most_entropy(file: Outputs) -> float:
    _, choices, outcomes = file.task.distributions(file.probs[:1]).shape
    return choices * math.log(outcomes)


def examples(corpus: Corpus) -> Iterator[Example]:
    """For each split, three sentences that a fixed rule picks."""
    for split in corpus.splits:
        files = first_runs(corpus, split)
        if not files:
            continue
        first = next(iter(files.values()))
        sentence = first.sentence
        text = item_names(first)[0]
        files = {name: file for name, file in files.items() if file.text == first.text}
        shares = {name: file.scores["entropy"] / _most_entropy(file) for name, file in files.items()}
        _, index, counts = np.unique(sentence, return_inverse=True, return_counts=True)
        ranks = np.array([rankdata(np.bincount(index, share) / counts) for share in shares.values()])
        words = np.bincount(index, [len(one.split()) for one in text])
        fit = np.flatnonzero((words >= 4) & (words <= LONGEST))
        fit = fit if len(fit) else np.arange(len(counts))
        by_uncertainty = fit[ranks.mean(0)[fit].argsort(kind="stable")]
        picks = {by_uncertainty[len(fit) // 2]: "of median uncertainty"}
        if len(files) > 1:
            picks[fit[ranks.std(0)[fit].argmax()]] = "that the methods rank most differently"
        picks[by_uncertainty[-1]] = "of the highest uncertainty"
        for row, reason in picks.items():
            own = index == row
            columns = {name: (text, shares[name], *item_names(file)[1:]) for name, file in files.items()}
            items = {name: list(map(Item, *(one[own] for one in four))) for name, four in columns.items()}
            yield Example(f"{split}: the sentence {reason}", items)
