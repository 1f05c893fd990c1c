"""A table of predictions, from a file or from memory, as lists and arrays of checked values."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
from datasets import Dataset

from uq_nlp.data.readers.tables import Table, as_label, as_name, as_plain, as_text, dataset_table, open_table
from uq_nlp.data.readers.text import File
from uq_nlp.errors import InputError, quoted, require
from uq_nlp.results.storage import FORMAT_VERSION


@dataclass
class Sheet:
    """A table in memory.

    Attributes:
        table: Its records.
        metadata: What one of our own prediction files says of itself.
        decimal_comma: Whether a probability was written as ``0,75``, so that a score's comma is a decimal one too.
    """

    table: Table
    metadata: dict[str, Any] = field(default_factory=dict)
    decimal_comma: bool = False

    @classmethod
    def read(cls, source: Any, name: str, wanted: Sequence[str], encoding: str) -> "Sheet":
        """Read a path, a `datasets.Dataset`, a pandas or Arrow table, or a mapping of columns."""
        if isinstance(source, str | os.PathLike):
            file = File.at(Path(source).expanduser(), encoding)
            sheet = cls(open_table(file, wanted).loaded(), _own_metadata(file))
        else:
            title = f"Table {name!r}"
            sheet = cls(dataset_table(source, title).loaded() if isinstance(source, Dataset) else _table(source, title))
        require(sheet.table.records, f"{sheet.table.name} holds no rows. Check it.")
        return sheet

    def cells(self, column: str) -> list[tuple[Any, str]]:
        """Each value of a column, with where it stands."""
        return [(record.get(column), f"{self.table.name}, {place}") for place, record in self.table.records]

    def where(self, row: int) -> str:
        return f"{self.table.name}, {list(self.table.records)[row][0]}"

    def names(self, column: str | None) -> list[str | None]:
        """Ids. A column that is not there has none."""
        return [as_name(*cell) if column else None for cell in self.cells(column or "")]

    def labels(self, column: str | None) -> list[str | None]:
        return [as_label(*cell) if column else None for cell in self.cells(column or "")]

    def texts(self, column: str | None) -> list[str]:
        return [(as_text(*cell) if column else None) or "" for cell in self.cells(column or "")]

    def numbers(self, column: str, are_probabilities: bool = False) -> np.ndarray:
        """``[rows]``."""
        return np.array([self._number(*cell, column, are_probabilities) for cell in self.cells(column)], dtype=float)

    def number_lists(self, column: str, labels: Sequence[str]) -> np.ndarray:
        """``[rows, labels]``, from lists, from their text as pandas and NumPy print it, or from mappings by label."""
        rows = []
        for value, where in self.cells(column):
            if isinstance(value, str):
                value = value.strip("[]() ").replace(",", " ").split()
            elif isinstance(value, Mapping):
                value = [value.get(label) or 0.0 for label in labels]
            if not isinstance(value, list) or len(value) != len(labels):
                raise InputError(f"{where}: {column!r} must list {len(labels)} numbers, one for each label.")
            rows.append(
                [one if one == one and type(one) is float else self._number(one, where, column) for one in value]
            )
        return np.array(rows, dtype=float)

    def _number(self, value: Any, where: str, column: str, is_probability: bool = False) -> float:
        text, scale = value, 1
        if isinstance(value, str):
            self.decimal_comma |= is_probability and "," in value
            text = value.replace(",", ".") if self.decimal_comma else value
            if text.rstrip().endswith("%"):
                text, scale = text.rstrip()[:-1], 100
        try:
            number = float(text) / scale
        except (TypeError, ValueError):
            number = np.nan
        if number != number:
            raise InputError(f"{where}: {column!r} must hold a number, not {quoted([value])}.")
        return number


def _table(source: Any, name: str) -> Table:
    columns = source.to_pydict() if isinstance(source, pyarrow.Table) else source
    require(
        hasattr(columns, "items"), f"{name} must be a path, a table or a mapping of columns, not {quoted([source])}."
    )
    pairs = [(as_text(key, name) or "", [as_plain(one) for one in as_plain(values)]) for key, values in columns.items()]
    require(len({len(values) for _, values in pairs}) == 1, f"{name} must have columns of one length.")
    names = [key for key, _ in pairs]
    rows = zip(*(values for _, values in pairs), strict=True)
    return Table(name, names, [(f"row {at}", dict(zip(names, row, strict=True))) for at, row in enumerate(rows, 1)])


def _own_metadata(file: File) -> dict[str, Any]:
    stored = (pyarrow.parquet.read_schema(file.path).metadata or {}) if file.ending == ".parquet" else {}
    if not {b"format_version", b"labels", b"task"} <= stored.keys():
        return {}
    keys = ("format_version", "labels", "task", "settings", "num_truncated")
    metadata = {key: json.loads(stored[key.encode()]) for key in keys if key.encode() in stored}
    version = metadata["format_version"]
    require(version <= FORMAT_VERSION, f"{file} has format {version}, which is newer than this uq_nlp. Upgrade uq_nlp.")
    return metadata
