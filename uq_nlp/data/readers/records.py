"""Sentences from formats with named columns: CSV, TSV, JSON Lines, JSON and Parquet."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
from datasets import ClassLabel, Features

from uq_nlp.data.readers.columns import Columns, clean, column_key
from uq_nlp.data.readers.delimited import read_delimited
from uq_nlp.data.readers.text import numbered_lines, parse_json, read_text
from uq_nlp.data.schema import Task
from uq_nlp.data.sentences import Sentence
from uq_nlp.errors import DataWarning, InputError, first_line, quoted, require

Table = tuple[list[str], list[tuple[str, dict[str, Any]]]]
"""The column names, and for each record its place in the file and its values."""


def read_records(
    path: Path, task: Task, columns: Columns, encoding: str, labelled: bool, grouped: bool
) -> Iterator[Sentence]:
    """Yield a sentence for each record of a file."""
    default_text, default_label = ("words", "labels") if task == "tagging" else ("text", "label")
    given = default_text if columns.text is None else columns.text
    text_names = [str(name) for name in (given if isinstance(given, list) else [given])]
    label_name = default_label if columns.label is None else str(columns.label)
    require(text_names, "text_column is an empty list. Name a column.")
    require(task != "tagging" or len(text_names) == 1, "In tagging, text_column must name one column of word lists.")
    require(column_key(label_name) not in map(column_key, text_names), "label_column must not be a text_column.")
    names, records = RECORD_READERS[path.suffix.lower()](path, encoding, [*text_names, label_name])
    require(names, f"{path} holds no rows. Check the file.")

    def find(name: str | None, option: str, needed: bool) -> str | None:
        if name is None:
            return None
        matches = [found for found in names if found == name] or [
            found for found in names if column_key(found) == column_key(name)
        ]
        require(len(matches) < 2, f"{path} has {len(matches)} columns named {name!r}. Rename all but one.")
        fix = f"Set {option}" + ", or add a header line" * (path.suffix.lower() in (".csv", ".tsv", ".txt"))
        require(matches or not needed, f"{path} has no column {name!r}, only {quoted(names)}. {fix}.")
        return matches[0] if matches else None

    texts = [str(find(name, "text_column", True)) for name in text_names]
    label = find(label_name, "label_column", labelled)
    row_id, group = find(columns.id, "id_column", labelled), find(columns.group, "group_column", grouped)
    empty = []
    for place, record in records:
        where = f"{path}, {place}"
        for name in texts:
            require(record.get(name) is not None, f"{where}: no value for {name!r}. Fill it in, or remove the row.")
        gold = record.get(label) if label else None
        if task == "tagging":
            segments, labels = _words_and_labels(record[texts[0]], gold, where)
        else:
            segments, labels = [_scalar(record[name], where) or "" for name in texts], [_name(gold, where)]
            if not "".join(segments).strip():
                empty.append(place)
        require(not labelled or None not in labels, f"{where}: a label is missing. Fill it in, or remove the row.")
        yield Sentence(
            segments, labels, *(_name(record.get(name), where) if name else None for name in (row_id, group))
        )
    if empty:
        warnings.warn(f"{path} has rows with no text, which are kept: {quoted(empty)}.", DataWarning, stacklevel=2)


def _words_and_labels(words: Any, labels: Any, where: str) -> tuple[list[str], list[str | None]]:
    require(
        isinstance(words, list) and words, f"{where}: tagging needs a list of one or more words. Check text_column."
    )
    labels = [None] * len(words) if labels is None else labels
    require(
        isinstance(labels, list) and len(labels) == len(words),
        f"{where}: {len(words)} words need a list of as many labels. Check the row, and label_column.",
    )
    return [_scalar(word, where) or "" for word in words], [_name(label, where) for label in labels]


def _scalar(value: Any, where: str) -> str | None:
    """A value as text. pandas stores whole numbers as floats, and gaps as NaN, once a column has a gap."""
    if isinstance(value, list | dict | bytes):
        raise InputError(f"{where}: found {quoted([value])} where one text or label is due. Check the columns.")
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return None if value is None else str(value)


def _name(value: Any, where: str) -> str | None:
    return clean(_scalar(value, where) or "") or None


def _delimited(path: Path, encoding: str, wanted: Sequence[str]) -> Table:
    header, rows = read_delimited(read_text(path, encoding), path, wanted)
    return header, [(f"line {number}", dict(zip(header, cells, strict=False))) for number, cells in rows]


def _json(path: Path, encoding: str, _: Sequence[str]) -> Table:
    text = read_text(path, encoding)
    lines = [(number, line) for number, line in numbered_lines(text) if line.strip()]
    # datasets and pandas write JSON Lines under either ending, so the content decides.
    if all(line.strip().startswith("{") and line.strip().endswith("}") for _, line in lines[:1]):
        records = [(f"line {number}", parse_json(line, path, number)) for number, line in lines]
    else:
        content = parse_json(text, path)
        require(isinstance(content, list), f"{path} must hold a list of objects, or one object on each line.")
        records = [(f"record {number}", record) for number, record in enumerate(content, start=1)]
    for place, record in records:
        require(isinstance(record, dict), f"{path}, {place}: each record must be an object with named fields.")
    return list(dict.fromkeys(name for _, record in records for name in record)), records


def _parquet(path: Path, _: str, __: Sequence[str]) -> Table:
    try:
        table = pyarrow.parquet.read_table(path)
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet: {first_line(error)}.") from error
    records = table.to_pylist()
    if b"huggingface" in (table.schema.metadata or {}):
        for name, feature in Features.from_arrow_schema(table.schema).items():
            if isinstance(classes := getattr(feature, "feature", feature), ClassLabel):
                for record in records:
                    record[name] = _class_names(record[name], classes)
    return table.column_names, [(f"row {number}", record) for number, record in enumerate(records, start=1)]


def _class_names(value: Any, classes: ClassLabel) -> Any:
    if isinstance(value, list):
        return [_class_names(entry, classes) for entry in value]
    return None if value is None or value < 0 else classes.int2str(value)


RECORD_READERS: dict[str, Callable[[Path, str, Sequence[str]], Table]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".jsonl": _json,
    ".ndjson": _json,
    ".json": _json,
    ".parquet": _parquet,
}
