"""Tables that are in memory already."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from uq_nlp.errors import quoted, require
from uq_nlp.io.tables import Record, Table, as_plain, as_text, dataset_table

if TYPE_CHECKING:
    from pandas import DataFrame

BATCH_ROWS = 256


def table_in_memory(source: Any, name: str) -> Table:
    """From a `datasets.Dataset`, a pandas or Arrow table, or a mapping of columns."""
    if hasattr(source, "features") and hasattr(type(source), "with_format"):
        return dataset_table(source, name)
    if hasattr(type(source), "column_names"):
        source = dict(zip(source.column_names, source.columns, strict=True))
    require(
        hasattr(source, "items"), f"{name} must be a path, a table or a mapping of columns, not {quoted([source])}."
    )
    names = [as_text(key, name) or "" for key, _ in source.items()]
    columns = [values for _, values in source.items()]
    columns = [values.iloc if hasattr(values, "iloc") else values for values in columns]
    lengths = {len(values) for _, values in source.items()}
    require(len(lengths) == 1, f"{name} must have columns of one length.")

    def records(length: int) -> Iterator[tuple[str, Record]]:
        for start in range(0, length, BATCH_ROWS):
            parts = (values[start : start + BATCH_ROWS] for values in columns)
            lists = [part.to_pylist() if hasattr(part, "to_pylist") else as_plain(part) for part in parts]
            for number, row in enumerate(zip(*lists, strict=True), start + 1):
                cells = (cell if type(cell) is float and cell == cell else as_plain(cell) for cell in row)
                yield f"row {number}", dict(zip(names, cells, strict=True))

    return Table(name, names, records(*lengths))


def data_frame(rows: Iterable[Mapping[str, Any]]) -> "DataFrame":
    from pandas import DataFrame  # An environment for serving does without it.

    return DataFrame(list(rows))
