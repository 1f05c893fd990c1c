"""What a broken source of text leaves, and a test of distinct texts cannot see: one text repeated, or none at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from uq_nlp.io.near_copies import without_numbers

FEWEST_ROWS = 10
"""Fewer repeated or empty rows raise no alarm."""
REPEATED = 1 / 2
REPEATED_IF_UNFAMILIAR = 1 / 3
"""The shares of the rows from which one text is an alarm."""
MORE_EMPTY = 0.05
"""By how much the share of empty rows must exceed that of the training rows."""
COUNTERS = 1000


@dataclass
class Repeated:
    """A text, whatever its numbers and punctuation. ``count`` may be low by one in `COUNTERS` of all the rows."""

    text: str
    count: int = 0
    num_unfamiliar: int = 0

    def is_alarm(self, num_rows: int) -> bool:
        least = REPEATED_IF_UNFAMILIAR if self.num_unfamiliar > self.count / 2 else REPEATED
        return self.count >= max(FEWEST_ROWS, least * num_rows)


class Repeats:
    """The commonest text of a stream, in bounded memory (Misra and Gries 1982)."""

    def __init__(self) -> None:
        self._texts: dict[str, Repeated] = {}

    def add(self, texts: Sequence[str], is_unfamiliar: Sequence[bool]) -> None:
        for text, flagged in zip(texts, is_unfamiliar, strict=True):
            if not text.strip():  # A table of probabilities may have no text.
                continue
            repeated = self._texts.setdefault(without_numbers(text), Repeated(text))
            repeated.count += 1
            repeated.num_unfamiliar += flagged
            if len(self._texts) > COUNTERS:
                for other in self._texts.values():
                    other.count -= 1
                self._texts = {key: other for key, other in self._texts.items() if other.count}

    def commonest(self) -> Repeated | None:
        commonest = max(self._texts.values(), key=lambda repeated: repeated.count, default=None)
        return commonest if commonest and commonest.count > 1 else None


def are_too_many_empty(num_empty: int, num_rows: int, usual_share: float, level: float) -> bool:
    """Whether their share is clearly above the usual one plus `MORE_EMPTY`."""
    from scipy.special import bdtrc  # Slow to import.

    if num_empty == num_rows:
        return True
    return num_empty >= FEWEST_ROWS and bool(bdtrc(num_empty - 1, num_rows, min(usual_share + MORE_EMPTY, 1)) <= level)
