"""Which row of a CSV, a TSV or a worksheet names its columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from uq_nlp.errors import quoted, warn_of_data
from uq_nlp.io.columns import USUAL_NAMES, column_index, column_key

SEARCHED_ROWS = 50
Rows = Iterator[tuple[int, list[str]]]
"""Each row's number and cells, blank rows included."""


@dataclass(frozen=True)
class HeaderRule:
    """The header is the first row that can be one. Rows above it are titles.

    Attributes:
        names: A header has one of these,
        least: and at least this many names in all.
        numbers: The columns that were given by their index. If there are any, the table needs no header.
        others: The names of the other columns that are looked for.
    """

    names: Sequence[str]
    least: int = 1
    numbers: Sequence[str] = ()
    others: Sequence[str] = ()

    @cached_property
    def _keys(self) -> set[str]:
        return {column_key(name) for name in self.names if name not in self.numbers}

    def _count_known(self, keys: Sequence[str]) -> int:
        return len({*self._keys, *map(column_key, self.others), *USUAL_NAMES, "id"}.intersection(keys))

    def fits(self, cells: Sequence[str], above: Sequence[Sequence[str]] = ()) -> bool:
        """Below a row that is as wide, one known name could be a value, so it takes two."""
        keys = _filled_keys(cells)
        if len(keys) < self.least or self._keys.isdisjoint(keys):
            return False
        return all(len(_filled_keys(row)) < max(len(keys), 2) for row in above) or self._count_known(keys) > 1

    def is_data(self, first: Sequence[str]) -> bool:
        """Whether a table begins without a header."""
        keys = _filled_keys(first)
        indices = [column_index(number, len(first)) for number in self.numbers]
        is_from_pandas = keys == [str(index) for index in range(len(keys))]
        if not indices or None in indices or self.fits(first) or is_from_pandas:
            return False
        return self._count_known(keys) < 2 and column_key(first[indices[0] or 0]) not in USUAL_NAMES


def _filled_keys(cells: Sequence[str]) -> list[str]:
    return [key for cell in cells if (key := column_key(cell))]


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def note_titles(name: str, titles: Sequence[str]) -> None:
    """Say what is left out above a header, unless it is Excel's line that names the delimiter."""
    if titles := [title for title in titles if re.search(r"\w", re.sub('^"?sep=', "", title))]:
        warn_of_data(f"{name} has rows above its header, which are left out as titles: {quoted(titles, 3)}.")
