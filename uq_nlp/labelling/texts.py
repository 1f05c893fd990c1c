"""A job's own copy of its input, and the distinct texts in it."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from uq_nlp.api.new_text import input_rows, is_path
from uq_nlp.errors import quoted, require
from uq_nlp.io.columns import Columns
from uq_nlp.io.inputs import NewText
from uq_nlp.io.near_copies import text_key
from uq_nlp.io.rows import Row
from uq_nlp.io.table_files import write_table
from uq_nlp.io.tables import Table
from uq_nlp.io.text import File
from uq_nlp.tasks import Task

NO_TEXT = -1
NO_TAGGING = "A job labels whole texts, and cannot tag words. To choose sentences to tag, use uq-nlp suggest."


@dataclass(frozen=True)
class Texts:
    """The rows of a file. A text's copies differ at most in case and spacing, and are asked once."""

    rows: Sequence[Row]

    @classmethod
    def read(cls, source: Any, text_column: list[str] | str | None, encoding: str) -> "Texts":
        """From a path, a table or a list of texts, as ``predict`` reads them."""
        if is_path(source):
            source = File.at(Path(source).expanduser(), encoding)
            require(source.ending not in (".conll", ".conllu"), NO_TAGGING)
        new = NewText(Task.CLASSIFICATION, [], Columns(text_column), Columns(text_column))
        return cls(list(input_rows(source, new)))

    def keep_in(self, folder: Path, source: Any) -> str:
        """Copy the file, or write the table, so that no later change of it can move a label. Give the copy's name."""
        if not is_path(source):
            write_table(folder / "input.jsonl", (row.columns for row in self.rows))
            return "input.jsonl"
        file = File.at(Path(source).expanduser())
        name = f"input{file.ending}{file.compression}"
        shutil.copyfile(str(file.path), folder / name)
        return name

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([row.segments for row in self.rows]).encode()).hexdigest()[:16]

    @cached_property
    def text_of(self) -> np.ndarray:
        """``[rows]``, the number of each one's text, or `NO_TEXT` if it is empty."""
        numbers: dict[tuple[str, ...], int] = {}
        keys = (tuple(map(text_key, row.segments)) for row in self.rows)
        return np.array([numbers.setdefault(key, len(numbers)) if any(key) else NO_TEXT for key in keys], int)

    @cached_property
    def first_row(self) -> np.ndarray:
        """``[texts]``, the row that is asked for each."""
        texts, rows = np.unique(self.text_of, return_index=True)
        return rows[texts != NO_TEXT]

    @cached_property
    def copies(self) -> np.ndarray:
        """``[texts]``, the number of each one's rows."""
        return np.bincount(self.text_of[self.text_of != NO_TEXT])

    @cached_property
    def segments(self) -> list[list[str]]:
        """Each text's, one for each text column."""
        return [self.rows[row].segments for row in self.first_row]

    def __len__(self) -> int:
        return len(self.first_row)

    def column(self, option: str, name: str) -> str:
        """The input's own spelling of a column that an option names."""
        names = dict.fromkeys(name for row in self.rows for name in row.columns)
        return Table("The input", list(names), []).need(option, name)

    def texts_at(self, rows: Sequence[Any]) -> list[int]:
        """From the rows' numbers, as a caller gives them."""
        known = range(len(self.rows))
        unknown = [row for row in rows if isinstance(row, bool) or row not in known]
        require(not unknown, f"The input has the rows 0 to {len(self.rows) - 1}, and not {quoted(unknown)}.")
        empty = [row for row in rows if self.text_of[int(row)] == NO_TEXT]
        require(not empty, f"The rows {quoted(empty)} have no text, and take no label.")
        return [int(self.text_of[int(row)]) for row in rows]
