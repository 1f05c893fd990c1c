"""Records with named columns, one at a time: from a file in any table's format, or from a `datasets.Dataset`."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from uq_nlp.errors import InputError, SeveralLabelsError, quoted, require, warn_of_data
from uq_nlp.io.columns import clean, column_index, column_key, label_name
from uq_nlp.io.delimited import read_delimited
from uq_nlp.io.files import without_guard
from uq_nlp.io.header import HeaderRule, Rows, is_blank
from uq_nlp.io.json_records import json_records
from uq_nlp.io.labelled_texts import fasttext_records, is_fasttext, rasa_records
from uq_nlp.io.limits import check_characters
from uq_nlp.io.origins import Marks
from uq_nlp.io.text import File
from uq_nlp.io.workbook import read_workbook

if TYPE_CHECKING:
    from datasets import Dataset

Record = dict[str, Any]
FOR_SEVERAL = "For several labels a text, fit with --data MultiLabelDataModule."


@dataclass(frozen=True)
class Table:
    """A table that can be read once.

    Attributes:
        name: What messages call it.
        columns: The columns' names. In JSON they are the first record's, and later ones may have others.
        records: Each record's place and values. A blank row has no values.
        has_header: Whether the names came from a row of text, which a user may have left out.
        numbered: Whether a column may also be asked for by its index.
    """

    name: str
    columns: list[str]
    records: Iterable[tuple[str, Record]]
    has_header: bool = False
    numbered: bool = False

    def loaded(self) -> "Table":
        """The table in memory, without blank rows, and with the columns of every record."""
        records = [(place, record) for place, record in self.records if record]
        columns = dict.fromkeys(chain(self.columns, *(record for _, record in records)))
        require(columns, f"{self.name} holds no rows. Check the file.")
        return Table(self.name, list(columns), records)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for name in self.columns:
            columns.setdefault(column_key(name), []).append(name)
        return columns

    def find(self, *names: str | None) -> str | None:
        """The column that has the first of the names that any has, whatever its case and spacing."""
        for name in filter(None, names):
            alike = self._by_key.get(column_key(name), [])
            if not alike and self.numbered and (index := column_index(name, len(self.columns))) is not None:
                name = self.columns[index]
                alike = self._by_key[column_key(name)]
            matches = [found for found in alike if found == name] or alike
            require(len(matches) < 2, f"{self.name} has {len(matches)} columns named {name!r}. Rename all but one.")
            if matches:
                return matches[0]
        return None

    def need(self, option: str, *names: str) -> str:
        """`find`, or an error that points to the option which names the column."""
        if (found := self.find(*names)) is None:
            row = " in its first row" if self.has_header else ""
            header = "or if that row is data, add a header line that names the columns, with the rows' own delimiter"
            fix = f"Set {option}, {header}" if self.has_header else f"Set {option}"
            raise InputError(f"{self.name} has no column {names[0]!r}, only {quoted(self.columns)}{row}. {fix}.")
        return found


def open_table(file: File, rule: HeaderRule) -> Table:
    """Open a file by its ending, or by fastText's labels."""
    if not rule.numbers and is_fasttext(file):
        return Table(file.name, ["text", "label"], fasttext_records(file))
    require(file.ending in TABLE_READERS, f"{file} has an unknown ending. Use one of {', '.join(TABLE_READERS)}.")
    return TABLE_READERS[file.ending](file, rule)


def dataset_table(dataset: "Dataset", name: str) -> Table:
    """A data set's rows. Images and sound stay undecoded."""
    from uq_nlp.io.arrow import dataset_records

    return Table(name, dataset.column_names, dataset_records(dataset))


def as_plain(value: Any) -> Any:
    """NumPy's arrays and numbers, and pandas' gaps, as Python's own."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value)):
        return None
    return list(value) if isinstance(value, tuple) else value


def as_text(value: Any, where: str) -> str | None:
    """A value as text. pandas stores whole numbers as floats, and gaps as NaN, once a column has a gap."""
    if isinstance(value, list | tuple | dict | bytes):
        raise InputError(f"{where}: found {quoted([value])} where one text or label is due. Check the columns.")
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if value is None:
        return None
    check_characters(len(text := str(value)), where)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{where}: the text holds half a character, {text[error.start]!r}. Remove it.") from error
    return text


def as_name(value: Any, where: str) -> str | None:
    """An id or a group; None if it is empty."""
    return clean(as_text(value, where) or "") or None


def as_label(value: Any, where: str) -> str | None:
    """A label, or the only one in a list; None if it is empty."""
    if isinstance(value, list):
        if len(value) > 1:
            raise SeveralLabelsError(f"{where}: found {quoted([value])} where one label is due. {FOR_SEVERAL}")
        value = value[0] if value else None
    return label_name(as_text(value, where) or "") or None


def _of_rows(read: Callable[[File, HeaderRule], tuple[list[str], Rows]], file: File, rule: HeaderRule) -> Table:
    header, rows = read(file, rule)
    keys = distinct_names(header)
    is_ours = Marks.of(header).is_ours  # Ours have an apostrophe before text that looks like a formula.
    unit = "row" if read is read_workbook else "line"

    def records() -> Iterator[tuple[str, Record]]:
        for number, cells in rows:
            cells = [*map(without_guard, cells)] if is_ours else cells
            if len(cells) == len(header) > 1 and all(
                map(_is_same_name, cells, header)
            ):  # As in exports that were joined.
                warn_of_data(f"{file}, {unit} {number} repeats the header, and is left out.")
            else:
                yield f"{unit} {number}", {} if is_blank(cells) else dict(zip(keys, cells, strict=False))

    return Table(file.name, header, records(), has_header=True, numbered=bool(rule.numbers))


def distinct_names(names: Iterable[str]) -> list[str]:
    """The keys of a table's records, so that no column is lost to another of its name.

    >>> distinct_names(["note", "text", "note"])
    ['note', 'text', 'note_']
    """
    distinct: dict[str, None] = {}
    for name in names:
        while name in distinct:
            name += "_"
        distinct[name] = None
    return list(distinct)


def _is_same_name(cell: str, name: str) -> bool:
    return cell.strip().casefold() == name.strip().casefold()


def _json(file: File, rule: HeaderRule) -> Table:
    records = json_records(file, rule.names)
    first = list(islice(records, 1))
    return Table(file.name, [name for _, record in first for name in record], chain(first, records))


def _parquet(file: File, _: HeaderRule) -> Table:
    from uq_nlp.io.arrow import parquet_records, parquet_schema  # Arrow is slow to import.

    return Table(file.name, parquet_schema(file).names, parquet_records(file))


TABLE_READERS: dict[str, Callable[[File, HeaderRule], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), partial(_of_rows, read_delimited)),
    ".xlsx": partial(_of_rows, read_workbook),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _json),
    ".parquet": _parquet,
    **dict.fromkeys((".yml", ".yaml"), lambda file, _: Table(file.name, ["text", "label"], rasa_records(file))),
}
TYPED_ENDINGS = (".jsonl", ".ndjson", ".json", ".parquet")
"""Of the formats whose values can be lists."""
