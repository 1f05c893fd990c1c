"""Rows from a table with a record for each text or sentence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.io.columns import Columns, Needs, column_key, label_name
from uq_nlp.io.label_cells import LABEL_CELLS
from uq_nlp.io.limits import check_words
from uq_nlp.io.offsets import EntityError, tagged_words
from uq_nlp.io.origins import TURNED_DOWN
from uq_nlp.io.row_columns import RowColumns, columns_for
from uq_nlp.io.rows import Row
from uq_nlp.io.tables import Record, Table, as_label, as_text
from uq_nlp.tasks import Task

Items = tuple[list[str], list[str | None]]
"""A sentence's segments, and its items' labels."""


def read_text_records(table: Table, columns: Columns, needs: Needs, task: Task) -> Iterator[Row]:
    """Yield a row for each record, which has one or more texts and its labels."""
    table, columns = _ready(table, columns)
    empty = []

    def items(texts: list[Any], gold: Any, place: str) -> Items:
        where = f"{table.name}, {place}"
        segments = [as_text(text, where) or "" for text in texts]
        if not "".join(segments).strip():
            empty.append(place)
        return segments, LABEL_CELLS[task](gold, where, 1)

    yield from _rows(table, columns, columns.text_names(task), columns.label_names(task), needs, items)
    if empty:
        warn_of_data(f"{table.name} has rows with no text, which are kept: {quoted(empty)}.")


def read_tagged_records(table: Table, columns: Columns, needs: Needs) -> Iterator[Row]:
    """Yield a row for each record, which has lists of words and tags, or a text and its entities' offsets."""
    table, columns = _ready(table, columns)
    text_names = columns.text_names(Task.TAGGING)
    label_names = columns.label_names(Task.TAGGING)
    if _has_offsets(table, columns):
        text_names = [("text",)] if columns.text is None else text_names
        if columns.label is None:
            # A tool may export several of these columns, and fill one.
            filled = {column_key(name) for _, record in table.records for name, value in record.items() if value}
            label_names = tuple(sorted((*label_names, *Task.TAGGING.span_columns), key=lambda name: name not in filled))
        table = _with_all_spans(table, text_names[0], label_names, needs)
    cut: list[str] = []

    def items(texts: list[Any], gold: Any, place: str) -> Items:
        where = f"{table.name}, {place}"
        if isinstance(texts[0], str):
            words, labels, cut_words = tagged_words(as_text(texts[0], where) or "", gold, where)
            cut.extend(cut_words)
        else:
            words, labels = _words_and_labels(texts[0], gold, where)
        require(words, f"{where}: tagging needs one or more words. Fill them in, or remove the row.")
        check_words(len(words), where)
        return words, labels

    yield from _rows(table, columns, text_names, label_names, needs, items)
    if cut:
        warn_of_data(
            f"In {table.name}, entities begin or end inside {len(cut):,} words, which are cut there: {quoted(cut, 3)}. "
            "If that is not meant, check that offsets count code points from 0, and leave out the end."
        )


def _with_all_spans(table: Table, text_names: Sequence[str], label_names: Sequence[str], needs: Needs) -> Table:
    """Prodigy leaves the key out where an accepted text has no entity. A blank text has no word to tag."""
    text = table.find(*text_names)
    label = table.find(*label_names)
    if text is None or label is None:
        return table
    lists = (record[label] for _, record in table.records if isinstance(record.get(label), list))
    has_entities = any(isinstance(entity, list | dict) for entities in lists for entity in entities)
    records = []
    blank = 0
    for place, record in table.records:
        if isinstance(record.get(text), str) and not record[text].strip() and not record.get(label):
            blank += 1
            continue
        answer = record.get("answer")
        if needs.labels and label not in record and answer not in ("accept", *TURNED_DOWN) and has_entities:
            raise EntityError(
                f"{table.name}, {place}: it has no {label!r}. Make that [] if the text has no entity, or null if it is "
                "not labelled yet."
            )
        records.append((place, {**record, label: []} if answer == "accept" and record.get(label) is None else record))
    if blank:
        warn_of_data(f"{blank:,} rows of {table.name} have no text, and are left out.")
    return replace(table, records=records)


def _ready(table: Table, columns: Columns) -> tuple[Table, Columns]:
    if not table.has_header:  # With one, a missing column is named before any fault in the rows.
        table = table.loaded()
    return table, columns_for(table, columns)


def _rows(
    table: Table,
    columns: Columns,
    text_names: Sequence[Sequence[str]],
    label_names: Sequence[str],
    needs: Needs,
    items: Callable[[list[Any], Any, str], Items],
) -> Iterator[Row]:
    texts = [table.need("text_column", *names) for names in text_names]
    own = RowColumns.of(table, columns, label_names, needs)
    require(own.label not in texts, "label_column must not be a text_column.")

    def row_of(place: str, record: Record) -> Row:
        where = f"{table.name}, {place}"
        for name in texts:
            require(record.get(name) is not None, f"{where}: no value for {name!r}. Fill it in, or remove the row.")
        segments, labels = items([record[name] for name in texts], own.gold(record), place)
        return own.row(record, segments, labels, place, where)

    records = _unshifted(table, own.label) if table.has_header and own.label else table.records
    return own.marks.settled((row_of(place, record) for place, record in records if record), table.name)


def _has_offsets(table: Table, columns: Columns) -> bool:
    """Whether tagged records have a text and its entities, and no list of words."""
    column = table.find(*columns.text_names(Task.TAGGING)[0])
    words = next((record.get(column or "") for _, record in table.records), None)
    if isinstance(words, list) and not any(isinstance(word, dict) for word in words):
        return False
    return isinstance(words, str) if columns.text is not None else table.find("text") is not None


def _unshifted(table: Table, label: str) -> Iterator[tuple[str, Record]]:
    """The records. One whose label is the rest of a text after a comma, with its own in the next cell, is refused."""
    following = table.columns[table.columns.index(label) + 1 :][:1]
    labels = set()
    spaced = []
    for place, record in table.records:
        if (cell := record.get(label, "")).startswith(" "):
            spaced += [(place, cell, record.get(name, "")) for name in following]
        elif cell:
            labels.add(label_name(cell))
        yield place, record
    for place, cell, beside in spaced:
        if label_name(beside) in labels and label_name(cell) not in labels:
            raise InputError(
                f"{table.name}, {place}: the label is {cell!r}, and the label {beside!r} stands in the next column. "
                "Put a text that holds the delimiter in double quotes."
            )


def _words_and_labels(words: Any, labels: Any, where: str) -> tuple[list[str], list[str | None]]:
    require(isinstance(words, list), f"{where}: tagging needs a list of words, or a text. Check text_column.")
    labels = [None] * len(words) if labels is None else labels
    require(
        isinstance(labels, list) and len(labels) == len(words),
        f"{where}: {len(words)} words need a list of as many labels. Check the row, and label_column.",
    )
    return [as_text(word, where) or "" for word in words], [as_label(label, where) for label in labels]
