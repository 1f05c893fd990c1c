"""How far a subsample, a test set or an OOD set lies from the whole training set."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from datasets import Dataset
from scipy.stats import entropy

from uq_nlp.data.ngrams import KneserNey
from uq_nlp.data.overlap import count_among, text_keys


@dataclass(frozen=True)
class Profile:
    """A split's sentences as lower-case words, cut at spaces, and how often each length, label and word occurs."""

    sentences: list[list[str]]
    lengths: Counter[int]
    labels: Counter[str]
    words: Counter[str]

    @classmethod
    def of(cls, split: Dataset) -> "Profile":
        sentences = [" ".join(segments).casefold().split() for segments in split["segments"][:]]
        labels = Counter(label for label in chain(*split["labels"][:]) if label is not None)
        return cls(sentences, Counter(map(len, sentences)), labels, Counter(chain(*sentences)))


def divergence(a: Mapping[Any, int], b: Mapping[Any, int]) -> float | None:
    """The Jensen-Shannon divergence of two tallies in bits: 0 if they are in proportion, 1 if they share nothing.

    >>> divergence({"a": 1, "b": 1}, {"a": 2, "b": 2}), round(divergence({"a": 1}, {"b": 5}), 6)
    (0.0, 1.0)
    """
    if not (a and b):
        return None
    counts = np.array([[a.get(key, 0), b.get(key, 0)] for key in {**a, **b}])
    shares = counts / counts.sum(0)
    # SciPy's jensenshannon takes the root, which is NaN where rounding leaves this just below 0.
    return max(float(entropy(shares, shares.mean(1, keepdims=True), base=2).mean()), 0.0)


def shift_table(train: Dataset, others: Mapping[str, Dataset]) -> dict[str, dict[str, float | None]]:
    """For ``train`` itself and each other set, by name, its figures against ``train``."""
    whole = Profile.of(train)
    trained_on = set(text_keys(train))
    model = KneserNey(whole.sentences)
    table: dict[str, dict[str, float | None]] = {}
    for name, split in {"train": train, **others}.items():
        profile = Profile.of(split)
        words = profile.words.total()
        unseen = sum(count for word, count in profile.words.items() if word not in whole.words)
        table[name] = {
            "sentences": len(split),
            "mean_length": words / len(split),
            "length_divergence": divergence(whole.lengths, profile.lengths),
            "label_divergence": divergence(whole.labels, profile.labels),
            "word_divergence": divergence(whole.words, profile.words),
            "unseen_words": unseen / words if words else None,
            "perplexity": model.perplexity(profile.sentences),
            "rows_in_train": count_among(split, trained_on),
        }
    return table
