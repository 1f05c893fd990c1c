"""Which row of a CSV, a TSV or a worksheet names its columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from uq_nlp.data.readers.columns import USUAL_NAMES, column_index, column_key
from uq_nlp.errors import quoted, warn_of_data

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
    """

    names: Sequence[str]
    least: int = 1
    numbers: Sequence[str] = ()

    @cached_property
    def _keys(self) -> set[str]:
        return {column_key(name) for name in self.names if name not in self.numbers}

    def fits(self, cells: Sequence[str]) -> bool:
        keys = [key for cell in cells if (key := column_key(cell))]
        return len(keys) >= self.least and not self._keys.isdisjoint(keys)

    def is_data(self, first: Sequence[str]) -> bool:
        """Whether a table begins without a header."""
        keys = [key for cell in first if (key := column_key(cell))]
        if not self.numbers or self.fits(first) or USUAL_NAMES.intersection(keys):
            return False
        by_pandas = keys == [str(index) for index in range(len(keys))]
        return not by_pandas and all(column_index(number, len(first)) is not None for number in self.numbers)


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def note_titles(name: str, titles: Sequence[str]) -> None:
    """Say what is left out above a header, unless it is Excel's line that names the delimiter."""
    if titles := [title for title in titles if re.search(r"\w", re.sub('^"?sep=', "", title))]:
        warn_of_data(f"{name} has rows above its header, which are left out as titles: {quoted(titles, 3)}.")
