"""The rows that ``count`` looks at: each with a model's answer, from a checkpoint or from a column."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uq_nlp.api.new_rows import Labelling, open_new_rows
from uq_nlp.api.new_text import TextOptions, is_path, name_of
from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.io.columns import Columns, Needs
from uq_nlp.io.header import HeaderRule
from uq_nlp.io.label_cells import LABEL_CELLS
from uq_nlp.io.labels import joined_labels
from uq_nlp.io.memory import table_in_memory
from uq_nlp.io.reader import Reader
from uq_nlp.io.row_columns import RowColumns
from uq_nlp.io.rows import Row
from uq_nlp.io.tables import Table, as_text, open_table
from uq_nlp.io.text import File
from uq_nlp.tasks import Task


@dataclass(frozen=True)
class AnsweredRows:
    """A file's.

    Attributes:
        reader: How their labels are read.
        rows: With any person's labels.
        answers: The model's labels for each.
        confidences: How sure it is of each, if that is known.
        classes: Those that the model knows.
        num_empty: How many more rows had no text.
    """

    reader: Reader
    rows: Sequence[Row]
    answers: Sequence[Sequence[str | None]]
    confidences: Sequence[float] | None
    classes: Sequence[str]
    num_empty: int = 0


def of_checkpoint(
    ckpt_path: str | Path, source: Any, label_column: str | None, options: Mapping[str, Any]
) -> AnsweredRows:
    rows: list[Row] = []
    answers = []
    confidences = []
    num_empty = 0
    with open_new_rows(source, ckpt_path, None, False, options, Labelling(label_column, None)) as new:
        task = new.calibrator.task
        require(
            task.text_labels(new.calibrator.labels), "count is for the classes of texts, and this model tags words."
        )
        for chunk in new.chunks:
            num_empty += chunk.num_empty
            if chunk.outputs is not None:
                served = new.calibrator.decide(chunk.outputs).scaled
                rows += chunk.rows
                answers += [task.row_labels([answer]) for answer in served.predicted]
                confidences += served.confidence.tolist()
    return AnsweredRows(new.reader, rows, answers, confidences, new.calibrator.labels, num_empty)


def of_column(column: str, source: Any, label_column: str | None, task: Task, options: TextOptions) -> AnsweredRows:
    """Such a table needs no text."""
    name = name_of(source)
    if is_path(source):
        file = File.at(Path(source).expanduser(), options.encoding)
        file = replace(file, ending=f".{options.format}") if options.format else file
        table = open_table(file, HeaderRule([column], others=[label_column or "label"]))
    else:
        table = table_in_memory(source, name)
    has_header = table.has_header
    table = replace(table.loaded(), has_header=has_header)
    column = table.need("--prediction_column", column)
    label_names = [table.need("--label_column", label_column)] if label_column else task.label_columns
    own = RowColumns.of(
        table, Columns(), [one for one in label_names if table.find(one) != column], Needs(labels=False)
    )
    texts = [table.need("--text_column", one) for one in options.text_column or []]
    texts = texts or list(filter(None, [table.find("text")]))

    def rows_by(cell_column: str | None) -> Iterator[Row]:
        for place, record in table.records:
            where = f"{name}, {place}"
            segments = [as_text(record.get(text), where) or "" for text in texts]
            yield own.row(record, segments, LABEL_CELLS[task](record.get(cell_column or ""), where, 1), place, where)

    reader = Reader(task, Columns(list(options.text_column) if options.text_column else None, label_column))
    rows = reader.with_labels_settled(list(rows_by(own.label)), [], name)
    given = task.named({label for row in rows for label in row.labels if label})
    answers = reader.with_labels_settled([Row([], row.labels) for row in rows_by(column)], given, name)
    classes = sorted(task.named({label for row in answers for label in row.labels if label}))
    require(classes, f"The column {column!r} of {name} holds no answer.")
    names = [*classes, *given]
    if task.text_classes(names) and (
        joined := [*joined_labels(names), *(one for one in names if one.startswith('["'))]
    ):
        raise InputError(f"{name} has several labels in a cell, as in {quoted(joined, 1)}. Add --multi_label.")
    if num_missing := sum(not any(row.labels) for row in answers):
        warn_of_data(
            f"The column {column!r} is empty in {num_missing:,} rows. They have no raw class, and count as wrong."
        )
    if given and (unknown := [label for label in classes if label not in given]):
        warn_of_data(f"No person has given the model's answers {quoted(unknown)}. Check their spelling.")
    return AnsweredRows(reader, rows, [row.labels for row in answers], _confidences(table), classes)


def _confidences(table: Table) -> list[float] | None:
    with suppress(TypeError, ValueError, KeyError):
        return [float(record[str(table.find("confidence"))] or 0) for _, record in table.records]
    return None
