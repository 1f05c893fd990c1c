"""Copies of a text, and texts that differ in little more than case, punctuation, numbers or a word among many."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uq_nlp.io.columns import clean

SIMILARITY = 0.8
"""The Jaccard similarity of their runs of characters from which two texts are near copies."""
RUN = 4
BANDS = 32
BAND_SIZE = 8
"""Texts at `SIMILARITY` share a band of their MinHash with probability 0.997, and those at 0.5 with 0.12."""
BAND_TEXTS = 4
"""A band leads to no more texts than this, which keeps the time linear where all rows follow a template."""
HASHED_AT_ONCE = 10_000
FEWEST_GROUPS = 3
"""A class whose near copies would leave it fewer groups follows a template."""


class _Kept(dict[int, str]):
    """For `str.translate`: characters of some of Unicode's categories stay, and the others become spaces."""

    def __init__(self, categories: str) -> None:
        self.categories = categories

    def __missing__(self, code: int) -> str:
        self[code] = chr(code) if unicodedata.category(chr(code))[0] in self.categories else " "
        return self[code]


# Python's own expressions know no combining marks, which are the vowels of many scripts.
_LETTERS = _Kept("LMN")
_LETTERS_AND_SYMBOLS = _Kept("LMNS")


def text_key(text: str) -> str:
    """What a text shares with its copies: all but case and spacing."""
    return " ".join(clean(text).casefold().split())


def letters_and_digits(text: str) -> str:
    """
    >>> letters_and_digits("Where's card no. 7?")
    'where s card no 7'
    """
    return " ".join(clean(text).casefold().translate(_LETTERS).split())


def without_punctuation(text: str) -> str:
    """Its letters, digits and symbols, such as emoji. A text of none stays as it is."""
    key = text_key(text)
    return key.translate(_LETTERS_AND_SYMBOLS).replace(" ", "") or key


def without_numbers(text: str) -> str:
    """Its words, with 0 for each number. A text of no letter or digit stays as it is."""
    return re.sub(r"\d+", "0", letters_and_digits(text)) or text_key(text)


@dataclass(frozen=True)
class Sketch:
    """What a text is compared by.

    Attributes:
        words: The text `without_numbers`.
        symbols: Its emoji and the like. One can turn a text's meaning, so texts that are only similar must share them.
    """

    words: str
    symbols: frozenset[str]

    @classmethod
    def of(cls, text: str) -> "Sketch":
        symbols = () if text.isascii() else (one for one in set(text) if unicodedata.category(one) == "So")
        return cls(without_numbers(text), frozenset(symbols))

    @property
    def letters(self) -> str:
        return self.words.replace(" ", "")

    @cached_property
    def runs(self) -> set[str]:
        return runs_of(self.words)


def runs_of(words: str) -> set[str]:
    return {words[start : start + RUN] for start in range(max(len(words) - RUN, 0) + 1)}


def are_similar(first: set[str], second: set[str]) -> bool:
    shared = len(first & second)
    return shared >= SIMILARITY * (len(first) + len(second) - shared)


class NearCopies:
    """Some texts, among which a near copy of another is found in constant time, by MinHash (Broder 1997).

    A text that the hash proposes is compared in full, so none is a near copy by chance. Only texts of one ``kind`` are
    near copies of one another.
    """

    def __init__(self) -> None:
        from datasketch import MinHash  # Slow to import.

        self._minhash = MinHash(BANDS * BAND_SIZE, hashfunc=zlib.crc32)
        self._words: list[str] = []
        self._by_letters: dict[tuple[Hashable, str], int] = {}
        self._by_band: dict[int, tuple[int, ...]] = {}
        self._kinds: dict[Hashable, int] = {}
        self._latest: tuple[str, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self._words)

    def add(self, sketch: Sketch, kind: Hashable = None) -> int:
        """Keep a text, and give its number."""
        number = len(self._words)
        self._words.append(sketch.words)
        self._by_letters.setdefault((kind, sketch.letters), number)
        for band in self._bands(sketch, kind):
            known = self._by_band.get(band, ())
            if len(known) < BAND_TEXTS:
                self._by_band[band] = (*known, number)
        return number

    def find(self, sketch: Sketch, kind: Hashable = None) -> int | None:
        """The number of a kept text that this is a near copy of."""
        if (kind, sketch.letters) in self._by_letters:
            return self._by_letters[kind, sketch.letters]
        if not self._words:
            return None
        proposed = Counter(number for band in self._bands(sketch, kind) for number in self._by_band.get(band, ()))
        for number, _ in proposed.most_common(BANDS):
            if are_similar(sketch.runs, runs_of(self._words[number])):
                return number
        return None

    def _bands(self, sketch: Sketch, kind: Hashable) -> list[int]:
        """A number for each band of the text's MinHash, which is another for each band and kind."""
        if self._latest is None or self._latest[0] != sketch.words:
            runs = [run.encode(errors="surrogatepass") for run in sketch.runs]
            self._minhash.clear()
            for start in range(0, len(runs), HASHED_AT_ONCE):
                self._minhash.update_batch(runs[start : start + HASHED_AT_ONCE])
            bands = (self._minhash.hashvalues.astype(np.uint64) * _MIXERS).reshape(BANDS, BAND_SIZE).sum(1)
            self._latest = (sketch.words, bands)
        number = self._kinds.setdefault((kind, sketch.symbols), len(self._kinds))
        return (self._latest[1] + np.uint64(number)).tolist()


_MIXERS = np.random.default_rng(0).integers(2**64, size=BANDS * BAND_SIZE, dtype=np.uint64) | np.uint64(1)


def originals(texts: Sequence[str], kinds: Sequence[Hashable]) -> list[int]:
    """For each text, the index of the one that it is a copy or a near copy of, or else its own.

    Shorter texts come first, and each joins a first one directly, never along a chain. So the order of the texts makes
    no difference. Copies are joined whatever their kind, and near copies within one.

    >>> originals(["Is it open?", "is it open", "Is it shut?", "IS IT SHUT?"], ["a", "a", "a", "b"])
    [1, 1, 2, 2]
    """
    keys = [text_key(text) for text in texts]
    first_of_key: dict[str, int] = {}
    kinds_of_key: dict[str, dict[Hashable, None]] = {}
    for index in sorted(range(len(keys)), key=lambda index: (len(keys[index]), keys[index], str(kinds[index]))):
        first_of_key.setdefault(keys[index], index)
        kinds_of_key.setdefault(keys[index], {})[kinds[index]] = None
    known = NearCopies()
    firsts: list[int] = []
    joined: dict[int, int] = {}
    for key, index in first_of_key.items():
        sketch = Sketch.of(key)
        found = (known.find(sketch, kind) for kind in kinds_of_key[key])
        joined[index] = next((firsts[number] for number in found if number is not None), index)
        if joined[index] == index:
            for kind in kinds_of_key[key]:
                known.add(sketch, kind)
                firsts.append(index)
    groups = Counter(kind for index in set(firsts) for kind in kinds_of_key[keys[index]])
    of_templates: dict[tuple[Hashable, str], int] = {}
    for key, index in first_of_key.items():
        if groups[kinds[index]] < FEWEST_GROUPS:
            joined[index] = of_templates.setdefault((kinds[index], without_punctuation(key)), index)
    return [joined[first_of_key[key]] for key in keys]
