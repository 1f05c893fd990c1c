"""A table of predictions, from a file or from memory, as columns of checked values.

It is read a batch of rows at a time, and numbers go straight into arrays, so it costs little more than they do.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from uq_nlp.errors import InputError, quoted, require
from uq_nlp.io.arrow import BATCH_ROWS
from uq_nlp.io.columns import column_key
from uq_nlp.io.header import HeaderRule
from uq_nlp.io.memory import table_in_memory
from uq_nlp.io.origins import Marks
from uq_nlp.io.tables import (
    Record,
    Table,
    as_name,
    as_text,
    open_table,
)
from uq_nlp.io.text import File

LISTS = "probs"
TEXT_COLUMNS = ("text", "id", "sentence")
CLASS_PREFIXES = [word + mark for word in ("prob", "proba", "probability") for mark in "/_:"]


@dataclass
class Numbers:
    """Cells as numbers, which may be text with a decimal comma or a percent sign.

    Attributes:
        batches: The numbers, with NaN for a cell that holds none.
        fault: The row and the value of the first such cell.
        comma: Those of the first number with a comma.
    """

    batches: list[np.ndarray] = field(default_factory=list)
    fault: tuple[int, Any] | None = None
    comma: tuple[int, Any] | None = None

    def parse(self, cells: list[Any], rows: Sequence[int]) -> np.ndarray:
        with suppress(TypeError, ValueError, OverflowError):
            if (numbers := np.array(cells, dtype=float)).ndim == 1 and not np.isnan(numbers).any():
                return numbers
        return np.array([self._number(cell, row) for cell, row in zip(cells, rows, strict=True)], dtype=float)

    def _number(self, cell: Any, row: int) -> float:
        text = cell
        scale = 1
        if isinstance(cell, str):
            self.comma = self.comma or ((row, cell) if "," in cell else None)
            text = cell.replace(",", ".").rstrip()
            if text.endswith("%"):
                text = text[:-1]
                scale = 100
        with suppress(TypeError, ValueError, OverflowError):
            if not np.isnan(number := float(text)):
                return number / scale
        self.fault = self.fault or (row, cell)
        return np.nan


class PredictionColumns:
    """A table in memory.

    Attributes:
        table: Its name, and those of its columns.
        places: Where each row stands.
        marks: What its columns say of who wrote it.
    """

    def __init__(self, table: Table, text_columns: Sequence[str]) -> None:
        self.places: list[str] = []
        self.marks = Marks.of(table.columns)
        self._text_keys = {column_key(name) for name in (*text_columns, *TEXT_COLUMNS, *self.marks.columns)}
        self._texts: dict[str, list[Any]] = {}
        self._numbers: dict[str, Numbers] = {}
        self._list_keys: list[tuple[str, ...] | None] = []
        self._decimal_comma = False
        columns = dict.fromkeys(table.columns)
        records = (row for row in table.records if row[1])
        while batch := dict(enumerate(islice(records, BATCH_ROWS), len(self.places))):
            if not table.has_header:
                columns |= dict.fromkeys(name for _, record in batch.values() for name in record)
            for column in columns:
                self._add(column, [record.get(column) for _, record in batch.values()], list(batch))
            self.places += [place for place, _ in batch.values()]
        require(self.places, f"{table.name} holds no rows. Check it.")
        later = (
            [name for name in columns if name not in set(table.columns)] if len(columns) > len(table.columns) else []
        )
        self.table = Table(table.name, [*table.columns, *later], [], table.has_header)

    @classmethod
    def read(
        cls,
        source: Any,
        name: str,
        label_columns: Sequence[str],
        labels: Sequence[str],
        encoding: str,
        group_column: str | None = None,
    ) -> "PredictionColumns":
        """Read a path, a `datasets.Dataset`, a pandas or Arrow table, or a mapping of columns."""
        texts = [*label_columns, *filter(None, [group_column])]
        if isinstance(source, str | os.PathLike):
            file = File.at(Path(source).expanduser(), encoding)
            classes = [prefix + label for label in labels for prefix in ("", *CLASS_PREFIXES)]
            table = open_table(
                file, HeaderRule([*label_columns, LISTS, *classes] if labels else label_columns, others=[LISTS])
            )
            return cls(table, texts)
        title = f"Table {name!r}"
        return cls(table_in_memory(source, title), texts)

    def _add(self, column: str, cells: list[Any], rows: list[int]) -> None:
        key = column_key(column)
        if key in self._text_keys:
            self._texts.setdefault(column, [None] * rows[0]).extend(cells)
            return
        numbers = self._numbers.setdefault(column, Numbers(fault=(0, None) if rows[0] else None))
        if key != LISTS:
            numbers.batches.append(numbers.parse(cells, rows))
            return
        for cell, row in zip(cells, rows, strict=True):
            keys = tuple(cell) if isinstance(cell, Mapping) else None
            # Rows with the same keys share one copy of them.
            self._list_keys.append(self._list_keys[-1] if self._list_keys[-1:] == [keys] else keys)
            if isinstance(cell, str):
                cell = cell.strip("[]() ").replace(",", " ").split()
            elif isinstance(cell, Mapping):
                cell = [value or 0.0 for value in cell.values()]
            listed = cell if isinstance(cell, list) else []
            numbers.batches.append(numbers.parse(listed, [row] * len(listed)))

    def where(self, row: int) -> str:
        return f"{self.table.name}, {self.places[row]}"

    def cells(self, column: str | None) -> Iterator[tuple[Any, str]]:
        """Each value of a column of text, with where it stands. A column that is not there has none."""
        values = self._texts[column] if column else [None] * len(self.places)
        return ((value, self.where(row)) for row, value in enumerate(values))

    def records(self, columns: Iterable[str | None]) -> Iterator[Record]:
        """Each row's values in some columns of text."""
        names = [name for name in columns if name in self._texts]
        return ({name: self._texts[name][row] for name in names} for row in range(len(self.places)))

    def names(self, column: str | None) -> list[str | None]:
        return [as_name(*cell) for cell in self.cells(column)]

    def texts(self, column: str | None) -> list[str]:
        return [as_text(*cell) or "" for cell in self.cells(column)]

    def numbers(self, column: str, are_probabilities: bool = False) -> np.ndarray:
        """``[rows]``. A comma is a decimal one only where probabilities show it, since ``1,234`` may be a thousand."""
        if column in self._texts:  # A class with the name of a column of text.
            numbers = Numbers()
            numbers.batches.append(numbers.parse(self._texts[column], range(len(self.places))))
        else:
            numbers = self._numbers[column]
        self._decimal_comma |= are_probabilities and numbers.comma is not None
        self._refuse(numbers.fault or (None if self._decimal_comma else numbers.comma), column)
        return np.concatenate(numbers.batches)

    def mapped_labels(self) -> list[str]:
        """The keys of the mappings in the column of lists."""
        return list(dict.fromkeys(key for keys in dict.fromkeys(self._list_keys) for key in keys or ()))

    def number_lists(self, column: str, labels: Sequence[str]) -> np.ndarray:
        """``[rows, labels]``, from lists, from their text as pandas and NumPy print it, or from mappings by label."""
        numbers = self._numbers[column]
        index = {label: at for at, label in enumerate(labels)}
        self._refuse(numbers.fault, column)
        table = np.zeros((len(self.places), len(labels)))
        for row, (values, keys) in enumerate(zip(numbers.batches, self._list_keys, strict=True)):
            if keys is None and len(values) != len(labels):
                raise InputError(f"{self.where(row)}: {column!r} must list {len(labels)} numbers, one for each label.")
            table[row, slice(None) if keys is None else [index[key] for key in keys]] = values
        return table

    def _refuse(self, cell: tuple[int, Any] | None, column: str) -> None:
        if cell is not None:
            raise InputError(f"{self.where(cell[0])}: {column!r} must hold a number, not {quoted(cell[1:])}.")
