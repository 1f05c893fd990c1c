"""Sentences from a table with a row for each word, as a spreadsheet holds tagged text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from uq_nlp.errors import InputError, require
from uq_nlp.io.columns import Columns, Needs, column_key
from uq_nlp.io.limits import check_words
from uq_nlp.io.row_columns import RowColumns, columns_for
from uq_nlp.io.rows import Row
from uq_nlp.io.tables import Table, as_label, as_name
from uq_nlp.io.word_order import in_word_order
from uq_nlp.tasks import Task

SENTENCE_COLUMN = re.compile(r"sent(ence)?[ _.-]*(#|id|idx|index|no\.?|nr|num|number)|sentence")
LIST = re.compile(r"""\[(['"].*['"]|[0-9]+([, ]+[0-9]+)+)\]""", re.DOTALL)


def sentence_column(names: Iterable[str]) -> str | None:
    """The one whose name says that it holds sentence ids. A plain ``sentence`` may hold their text, and comes last."""
    found = [name for name in names if SENTENCE_COLUMN.fullmatch(column_key(name))]
    return min(found, key=lambda name: column_key(name) == "sentence", default=None)


def read_word_rows(table: Table, columns: Columns, needs: Needs) -> Iterator[Row]:
    """Yield sentences. One ends where the id or the group changes, or without an id column at a blank row.

    An id may come again only in another group, or where the numbering starts over after whole sentences.
    """
    columns = columns_for(table, columns)
    word = table.need("text_column", *columns.text_names(Task.TAGGING)[0])
    own = RowColumns.of(table, columns, columns.label_names(Task.TAGGING), needs)
    require(own.label != word, "label_column must not be the text_column.")
    if own.id is None:
        own = replace(own, id=sentence_column(name for name in table.columns if name != word))
    if own.id is None and own.marks.is_ours:
        own = replace(own, id=table.find("row"))
    if own.marks.is_sheet:
        table = in_word_order(table, word, own.label, own.id)
    sentences = own.marks.settled(_sentences(table, word, own, needs), table.name)
    return sentences if own.marks.is_sheet else _each_id_once(sentences, table)


def _each_id_once(sentences: Iterable[Row], table: Table) -> Iterator[Row]:
    seen: dict[str, None] = {}
    group = None
    words = 0
    for sentence in sentences:
        starts_over = sentence.id == next(iter(seen), None) and words > len(seen)
        if sentence.group != group or starts_over:
            seen = {}
            group = sentence.group
            words = 0
        if sentence.id in seen:
            raise InputError(
                f"{table.name}, {sentence.places[0]}: the sentence id {sentence.id!r} recurs after other sentences. "
                "Sort the rows by sentence, or give each sentence an id of its own."
            )
        if sentence.id is not None:
            seen[sentence.id] = None
            words += len(sentence.segments)
        yield sentence


def _sentences(table: Table, word: str, own: RowColumns, needs: Needs) -> Iterator[Row]:
    sentence = Row([], [])
    ended = 0
    ends_at_blank = own.id is None or own.marks.is_sheet
    for place, record in table.records:
        where = f"{table.name}, {place}"
        # Spreadsheets often name a sentence on its first row alone.
        name = (as_name(record.get(own.id), where) if own.id else None) or sentence.id
        group = (as_name(record.get(own.group), where) if own.group else None) or sentence.group
        if (name, group) != (sentence.id, sentence.group) or (ends_at_blank and not record):
            if sentence.segments:
                ended += 1
                yield sentence
            sentence = Row([], [], name, group)
        if not record:
            continue
        if not sentence.segments:
            others = {column: value for column, value in record.items() if column not in (word, own.label)}
            sentence = replace(sentence, origin=own.origin(record), columns=others)
        elif varying := {column for column, value in sentence.columns.items() if record.get(column) not in ("", value)}:
            shared = {column: value for column, value in sentence.columns.items() if column not in varying}
            sentence = replace(sentence, columns=shared)
        text = record.get(word, "").strip(" ")
        tag = as_label(record.get(own.label), where) if own.label else None
        require(text, f"{where}: no value for {word!r}. Fill it in, or remove the row.")
        require(not LIST.fullmatch(text), f"{where}: a cell holds a list. Save lists as JSON Lines or Parquet.")
        sentence.segments.append(text)
        sentence.labels.append(tag)
        sentence.places.append(place)
        check_words(len(sentence.segments), where)
    if sentence.segments:
        require(
            ended or own.id or not needs.labels,
            f"{table.name} has no breaks between sentences. Tagging needs a row for each word, and either a blank row "
            "after each sentence or an id_column that names it.",
        )
        yield sentence
