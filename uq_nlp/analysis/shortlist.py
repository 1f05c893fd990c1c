"""The most urgent rows of a stream, in bounded memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from uq_nlp.io.near_copies import NearCopies, Sketch

WAITING = 2000


class Shortlist:
    """The ``count`` rows of the highest priority, without near copies of one another or of the ``excluded`` texts."""

    def __init__(self, count: int, excluded: NearCopies | None = None) -> None:
        self.count = count
        self._excluded = excluded
        self._rows: list[tuple[float, str, Any]] = []
        self._floor = -math.inf

    def add(self, priority: np.ndarray, texts: Sequence[str], rows: Sequence[Any]) -> None:
        """A row of priority -inf is never listed. Of rows that tie, the earlier is."""
        self._rows += [
            (float(priority[at]), texts[at], rows[at]) for at in np.flatnonzero(priority > self._floor).tolist()
        ]
        # More are kept than are wanted, since one later row can turn out to be a near copy of several.
        if len(self._rows) > 4 * self.count + WAITING:
            self._rows = self._distinct(2 * self.count)
            if len(self._rows) == 2 * self.count:
                self._floor = self._rows[-1][0]

    def best(self, beside: Sequence[str] = ()) -> list[tuple[float, Any]]:
        """Each priority and row, from the highest down. None is a near copy of the texts ``beside``."""
        return [(priority, row) for priority, _, row in self._distinct(self.count, beside)]

    def _distinct(self, count: int, beside: Sequence[str] = ()) -> list[tuple[float, str, Any]]:
        kept = []
        seen = NearCopies()
        for text in beside:
            seen.add(Sketch.of(text))
        for row in sorted(self._rows, key=lambda row: -row[0]):
            if row[1].strip():  # A table of probabilities may have no text.
                sketch = Sketch.of(row[1])
                if seen.find(sketch) is not None or (self._excluded and self._excluded.find(sketch) is not None):
                    continue
                seen.add(sketch)
            kept.append(row)
            if len(kept) == count:
                break
        return kept
