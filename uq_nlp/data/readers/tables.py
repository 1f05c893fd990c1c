"""Records with named columns, one at a time: from CSV, TSV, JSON Lines, JSON, Parquet or a `datasets.Dataset`."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import pyarrow
import pyarrow.parquet
from datasets import ClassLabel, Dataset, Features

from uq_nlp.data.limits import check_characters
from uq_nlp.data.readers.columns import clean, column_key, label_name
from uq_nlp.data.readers.delimited import is_blank, read_delimited
from uq_nlp.data.readers.text import File, filled, parse_json
from uq_nlp.errors import InputError, first_line, quoted, require

Record = dict[str, Any]
BATCH_ROWS = 1024


@dataclass(frozen=True)
class Table:
    """A table that can be read once.

    Attributes:
        name: What messages call it.
        columns: The columns' names. In JSON they are the first record's, and later ones may have others.
        records: Each record's place and values. A blank row has no values.
        has_header: Whether the names came from a line of text, which a user may have left out.
    """

    name: str
    columns: list[str]
    records: Iterable[tuple[str, Record]]
    has_header: bool = False

    def loaded(self) -> "Table":
        """The table in memory, without blank rows, and with the columns of every record."""
        records = [(place, record) for place, record in self.records if record]
        later = dict.fromkeys(name for _, record in records for name in record if name not in self.columns)
        require(self.columns or later, f"{self.name} holds no rows. Check the file.")
        return Table(self.name, [*self.columns, *later], records, self.has_header)

    def find(self, *names: str | None) -> str | None:
        """The column that has the first of the names that any has, whatever its case and spacing."""
        for name in filter(None, names):
            matches = [found for found in self.columns if found == name] or [
                found for found in self.columns if column_key(found) == column_key(name)
            ]
            require(len(matches) < 2, f"{self.name} has {len(matches)} columns named {name!r}. Rename all but one.")
            if matches:
                return matches[0]
        return None

    def need(self, option: str, *names: str) -> str:
        """`find`, or an error that points to the option which names the column."""
        if (found := self.find(*names)) is None:
            fix = f"Set {option}" + ", or add a header line" * self.has_header
            raise InputError(f"{self.name} has no column {names[0]!r}, only {quoted(self.columns)}. {fix}.")
        return found


def open_table(file: File, wanted: Sequence[str]) -> Table:
    """Open a file by its ending. In CSV and TSV, the header is the line with the most ``wanted`` names."""
    require(file.ending in TABLE_READERS, f"{file} has an unknown ending. Use one of {', '.join(TABLE_READERS)}.")
    return TABLE_READERS[file.ending](file, wanted)


def dataset_table(dataset: Dataset, name: str) -> Table:
    """A data set's rows. Images and sound stay undecoded."""
    batches = dataset.with_format("arrow").iter(BATCH_ROWS)
    return Table(name, dataset.column_names, _arrow_records(batches, dataset.features))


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
    """A label; None if it is empty."""
    return label_name(as_text(value, where) or "") or None


def _delimited(file: File, wanted: Sequence[str]) -> Table:
    header, rows = read_delimited(file, wanted)
    records = (
        (f"line {number}", {} if is_blank(cells) else dict(zip(header, cells, strict=False))) for number, cells in rows
    )
    return Table(file.name, header, records, has_header=True)


def _json(file: File, _: Sequence[str]) -> Table:
    records = _json_records(file)
    first = list(islice(records, 1))
    return Table(file.name, [name for _, record in first for name in record], chain(first, records))


def _json_records(file: File) -> Iterator[tuple[str, Record]]:
    lines = filled(file.lines(limited=file.ending != ".json"))
    first = list(islice(lines, 1 + (file.ending == ".json")))
    values: Iterable[tuple[str, Any]]
    values = ((f"line {number}", parse_json(line, file, number)) for number, line in chain(first, lines))
    # datasets and pandas write JSON Lines under either ending, so the content decides.
    on_lines = all(line.strip()[0] + line.strip()[-1] == "{}" for _, line in first[:1])
    if file.path and (not on_lines or (file.ending == ".json" and len(first) == 1)):
        values = _listed(file.json(), file)
    for place, record in values:
        require(isinstance(record, dict), f"{file}, {place}: each record must be an object with named fields.")
        require(record, f"{file}, {place}: the record is empty. Fill it in, or remove it.")
        yield place, record


def _listed(content: Any, file: File) -> list[tuple[str, Any]]:
    """The records of a list, of pandas' object of columns, of an object with one list of them, or a lone one."""
    if isinstance(content, dict) and content:
        values = list(content.values())
        lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
        if all(isinstance(column, dict) and column.keys() == values[0].keys() for column in values):
            content = [{name: column[row] for name, column in content.items()} for row in values[0]]
        else:
            wrapped = len(lists) == 1 and not content.keys() & {"text", "words", "tokens"}
            content = lists[0] if wrapped else [content]
    require(isinstance(content, list), f"{file} must hold a list of objects, or one object on each line.")
    return [(f"record {number}", record) for number, record in enumerate(content, start=1)]


def _parquet(file: File, _: Sequence[str]) -> Table:
    def failure(error: Exception) -> InputError:
        return InputError(f"Cannot read {file} as Parquet: {first_line(error)}.")

    def batches() -> Iterator[pyarrow.RecordBatch]:
        try:
            with pyarrow.parquet.ParquetFile(file.path) as opened:
                yield from opened.iter_batches(BATCH_ROWS)
        except (OSError, pyarrow.ArrowException) as error:
            raise failure(error) from error

    try:
        schema = pyarrow.parquet.read_schema(file.path)
    except (OSError, pyarrow.ArrowException) as error:
        raise failure(error) from error
    features = Features.from_arrow_schema(schema) if b"huggingface" in (schema.metadata or {}) else Features()
    return Table(file.name, schema.names, _arrow_records(batches(), features))


def _arrow_records(batches: Iterable[Any], features: Features) -> Iterator[tuple[str, Record]]:
    inner = {name: getattr(feature, "feature", feature) for name, feature in features.items()}
    classes = {name: feature for name, feature in inner.items() if isinstance(feature, ClassLabel)}
    for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), start=1):
        yield f"row {number}", record | {name: _class_names(record[name], classes[name]) for name in classes}


def _class_names(value: Any, classes: ClassLabel) -> Any:
    if isinstance(value, list):
        return [_class_names(entry, classes) for entry in value]
    return None if value is None or value < 0 else classes.int2str(value)


TABLE_READERS: dict[str, Callable[[File, Sequence[str]], Table]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".jsonl": _json,
    ".ndjson": _json,
    ".json": _json,
    ".parquet": _parquet,
}
TYPED_ENDINGS = (".jsonl", ".ndjson", ".json", ".parquet")
"""Of the formats whose values can be lists."""
