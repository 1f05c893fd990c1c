"""Which reader a file's ending and its task call for."""

import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Any

from uq_nlp.errors import require
from uq_nlp.io.annotation_tools import ANNOTATION_COLUMNS, as_plain_table
from uq_nlp.io.columns import Columns, Needs, column_key
from uq_nlp.io.conll import read_conll, read_conllu
from uq_nlp.io.header import HeaderRule
from uq_nlp.io.memory import table_in_memory
from uq_nlp.io.records import read_tagged_records, read_text_records
from uq_nlp.io.row_columns import missing_groups
from uq_nlp.io.rows import Row
from uq_nlp.io.tables import TYPED_ENDINGS, Table, open_table
from uq_nlp.io.text import File, filled
from uq_nlp.io.word_rows import read_word_rows, sentence_column
from uq_nlp.tasks import Task

Opened = File | tuple[str, Any]
"""A file, or what messages call a table in memory, and that table."""


def read_texts(source: Opened, columns: Columns, needs: Needs, task: Task = Task.CLASSIFICATION) -> Iterator[Row]:
    return read_text_records(_table(source, columns, task, needs), columns, needs, task)


def read_tagged(source: Opened, columns: Columns, needs: Needs) -> Iterator[Row]:
    if isinstance(source, File) and source.ending not in TYPED_ENDINGS and not _is_of_label_studio(source):
        return read_word_lines(source, columns, needs)
    return read_tagged_records(_table(source, columns, Task.TAGGING, needs), columns, needs)


def _table(source: Opened, columns: Columns, task: Task, needs: Needs) -> Table:
    if isinstance(source, File):
        table = open_table(source, header_rule(columns, task, needs))
    else:
        table = table_in_memory(source[1], source[0])
    return as_plain_table(table, columns.label_names(task))


def _is_of_label_studio(file: File) -> bool:
    """Its CSV has a text and its entities in each row."""
    if file.ending not in (".csv", ".tsv"):
        return False
    first = (line for _, line in islice(filled(file.lines()), 1))
    return any(ANNOTATION_COLUMNS.issubset(re.split('[,\t"]', line)) for line in first)


def header_rule(columns: Columns, task: Task, needs: Needs) -> HeaderRule:
    """A header names the text's column, and has room for the other columns that must be there."""
    texts = columns.text_names(task)
    others = [*chain(*texts[1:]), *columns.label_names(task), *columns.flags, columns.id or "", columns.group or ""]
    return HeaderRule(texts[0], len(texts) + needs.labels, [] if columns.are_named else columns.numbers, others)


def is_table_of_words(file: File, columns: Columns) -> bool:
    """Whether tagged text is a table and not CoNLL. A TSV is if columns are named, or it names words and sentences."""
    if file.ending != ".tsv" or columns.are_named:
        return file.ending in (".csv", ".tsv", ".xlsx")
    first = [column_key(cell) for _, line in islice(filled(file.lines()), 1) for cell in line.split("\t")]
    return bool(set(first) & set(Task.TAGGING.text_columns) and sentence_column(first))


def read_word_lines(file: File, columns: Columns, needs: Needs, tags: Collection[str] | None = None) -> Iterator[Row]:
    """Yield the sentences of any file with a line for each word. ``tags`` are those of a model that is to tag them."""
    if is_table_of_words(file, columns):
        return read_word_rows(open_table(file, header_rule(columns, Task.TAGGING, needs)), columns, needs)
    if needs.groups and columns.group:
        raise missing_groups(f"{file} is CoNLL, and", columns.group)
    require(
        not (needs.labels and columns.id),
        f"{file} is CoNLL, which has no id_column. Unset it, or use CSV or JSON Lines.",
    )
    if file.ending == ".conllu":
        return read_conllu(file, columns, needs.labels)
    return read_conll(file, columns, needs.labels, tags)
