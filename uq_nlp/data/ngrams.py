"""A trigram language model, to say how unlike the training text another text is."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

START = "\n<"
END = "\n>"
"""No word has a line break."""
DISCOUNT = 0.75
Gram = tuple[str, ...]


class KneserNey:
    """Interpolated Kneser-Ney smoothing (Chen and Goodman 1999), down to a uniform distribution.

    That has the training words, the end of a sentence and one class for all unseen words, so no perplexity is infinite.
    """

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        trigrams = Counter(gram for words in sentences for gram in _trigrams(words))
        # Below the top order, what counts is how many different words a gram has followed. None comes before START.
        bigrams = Counter(gram[1:] for gram in trigrams if gram[1] != START)
        bigrams.update({gram[1:]: count for gram, count in trigrams.items() if gram[1] == START})
        unigrams = Counter(gram[1:] for gram in bigrams)
        self._counts: Counter[Gram] = trigrams + bigrams + unigrams
        self._totals: Counter[Gram] = Counter()
        for gram, count in self._counts.items():
            self._totals[gram[:-1]] += count
        self._kinds = Counter(gram[:-1] for gram in self._counts)
        self._uniform = 1 / (len(unigrams) + 1)

    def probability(self, gram: Gram) -> float:
        """That of the last word, after the others."""
        lower = self.probability(gram[1:]) if len(gram) > 1 else self._uniform
        if not (total := self._totals[gram[:-1]]):
            return lower
        return (max(self._counts[gram] - DISCOUNT, 0) + DISCOUNT * self._kinds[gram[:-1]] * lower) / total

    def perplexity(self, sentences: Iterable[Sequence[str]]) -> float:
        """Over all words and sentence ends."""
        logs = [math.log(self.probability(gram)) for words in sentences for gram in _trigrams(words)]
        return math.exp(-math.fsum(logs) / len(logs))


def _trigrams(words: Sequence[str]) -> Iterator[Gram]:
    padded = [START, START, *words, END]
    return zip(padded, padded[1:], padded[2:], strict=False)
