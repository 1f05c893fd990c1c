"""Records from Parquet and from data sets, with the names of a data set's classes in place of their numbers."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import pyarrow
import pyarrow.parquet

from uq_nlp.errors import InputError, first_line, require
from uq_nlp.io.text import File

if TYPE_CHECKING:
    from datasets import Dataset

BATCH_ROWS = 256
Records = Iterator[tuple[str, dict[str, Any]]]


def dataset_records(dataset: "Dataset") -> Records:
    return _records(dataset.with_format("arrow").iter(BATCH_ROWS), dataset.features.arrow_schema)


def parquet_records(file: File) -> Records:
    try:
        with file.open() as binary:
            parquet = pyarrow.parquet.ParquetFile(binary)
            yield from _records(parquet.iter_batches(BATCH_ROWS), parquet.schema_arrow)
    except pyarrow.ArrowException as error:
        raise _no_parquet(file, error) from error


def parquet_schema(file: File) -> pyarrow.Schema:
    try:
        with file.open() as binary:
            return pyarrow.parquet.read_schema(binary)
    except pyarrow.ArrowException as error:
        raise _no_parquet(file, error) from error


def _no_parquet(file: File, error: Exception) -> InputError:
    return InputError(f"Cannot read {file} as Parquet: {first_line(error)}.")


def _records(batches: Iterable[Any], schema: pyarrow.Schema) -> Records:
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    # pandas keeps the metadata of a column that it has dropped, or has filled with the names.
    classes = {name: names for name in schema.names if (names := _class_names(features.get(name)))}
    for number, record in enumerate((record for batch in batches for record in _plain(batch)), start=1):
        yield f"row {number}", record | {name: _named(record[name], classes[name]) for name in classes}


def _plain(batch: Any) -> list[dict[str, Any]]:
    """Python's times end at microseconds, and Arrow needs pandas for more. A finer one becomes its text."""
    columns = []
    for column in batch.columns:
        if "[ns" in str(column.type):
            try:
                column = column.cast(_without_nanoseconds(column.type, as_text=False))
            except pyarrow.ArrowInvalid:
                column = column.cast(_without_nanoseconds(column.type, as_text=True))
        columns.append(column)
    return pyarrow.table(columns, names=batch.schema.names).to_pylist()


def _without_nanoseconds(kind: Any, as_text: bool) -> Any:
    types = pyarrow.types
    if types.is_struct(kind):
        return pyarrow.struct([own.with_type(_without_nanoseconds(own.type, as_text)) for own in kind])
    if types.is_list(kind) or types.is_large_list(kind):
        return pyarrow.large_list(_without_nanoseconds(kind.value_type, as_text))
    if getattr(kind, "unit", None) != "ns":
        return kind
    if as_text:
        return pyarrow.string()
    if types.is_timestamp(kind):
        return pyarrow.timestamp("us", kind.tz)
    return pyarrow.duration("us") if types.is_duration(kind) else pyarrow.time64("us")


def _class_names(feature: Any) -> list[str] | None:
    """Those of a ClassLabel, or of a list of them."""
    if not isinstance(feature, dict):
        return None
    return feature.get("names") if feature.get("_type") == "ClassLabel" else _class_names(feature.get("feature"))


def _named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(entry, names) for entry in value]
    if not isinstance(value, int):
        return value
    require(value < len(names), f"The data has the class {value}, but names only {len(names)}. Save it again.")
    return None if value < 0 else names[value]
