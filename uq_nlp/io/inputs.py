"""New text to predict for, read as it comes: lines, or any format that training reads."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, count, islice
from typing import Any

from uq_nlp.errors import InputError, require
from uq_nlp.io.annotation_tools import as_plain_table
from uq_nlp.io.columns import Columns, Needs, column_key, is_number
from uq_nlp.io.delimited import DELIMITERS
from uq_nlp.io.header import HeaderRule
from uq_nlp.io.label_cells import LABEL_CELLS
from uq_nlp.io.labelled_texts import is_fasttext
from uq_nlp.io.offsets import tagged_words
from uq_nlp.io.origins import Marks
from uq_nlp.io.queries import Query
from uq_nlp.io.row_columns import RowColumns, missing_groups
from uq_nlp.io.rows import Row
from uq_nlp.io.tables import TABLE_READERS, Record, Table, distinct_names, open_table
from uq_nlp.io.text import File
from uq_nlp.tasks import Task

LINES = ".lines"
UNTOLD_ENDINGS = ("", ".txt", ".text")
"""These say nothing of a format, and are read as lines unless they look like something else."""
FORMATS = ("lines", "csv", "tsv", "xlsx", "jsonl", "json", "parquet", "conll", "conllu")


@dataclass(frozen=True)
class NewText:
    """How to find the rows of a file of new text. A column that is ``given`` must be there.

    Attributes:
        task: The model's.
        labels: The model's.
        at_fit: The columns of its training file. They serve where none is given, and else the default ones do.
        given: The columns that the user has named.
        with_labels: Whether to read any labels too, and to insist on the group column.
        pretokenized: In tagging, split a text only at spaces.
    """

    task: Task
    labels: Sequence[str]
    at_fit: Columns = field(default_factory=Columns)
    given: Columns = field(default_factory=Columns)
    with_labels: bool = False
    pretokenized: bool = False

    @property
    def needs(self) -> Needs:
        return Needs(labels=False, groups=self.with_labels)

    def query(self, value: Any, where: str) -> Query:
        return Query.of(value, where, self.task, len(self.at_fit.text_names(self.task)), self.pretokenized)

    def no_labels(self, query: Query) -> list[str | None]:
        return [None] * len(self.task.item_texts(query.segments))


def read_text_inputs(file: File, new: NewText) -> Iterator[Row]:
    """Yield a row for each input, with its ``query``. An empty input has no segments."""
    new = settled(new)
    if file.ending != LINES and is_fasttext(file):
        return table_inputs(open_table(file, HeaderRule(["text"])), new)
    if file.ending in (LINES, *UNTOLD_ENDINGS):
        return line_inputs(file, new, format_shown)
    return table_inputs(input_table(file, new), new)


def input_table(file: File, new: NewText) -> Table:
    require(
        file.ending in TABLE_READERS,
        f"{file} has an unknown ending. Give --format lines, or one of {', '.join(FORMATS[1:7])}.",
    )
    names = text_names(new)
    numbers = [name for name in chain(*names) if is_number(name)]
    others = [*chain(*names[1:]), *new.at_fit.label_names(new.task), new.given.id or new.at_fit.id or ""]
    return open_table(file, HeaderRule(names[0], len(names), numbers, others))


def settled(new: NewText) -> NewText:
    at_fit = new.at_fit if new.given.label is None else replace(new.at_fit, label=new.given.label)
    return replace(new, at_fit=at_fit if new.with_labels else replace(at_fit, group=None))


def text_names(new: NewText) -> list[tuple[str, ...]]:
    names = (new.at_fit if new.given.text is None else new.given).text_names(new.task)
    if new.given.text is not None or len(names) > 1:
        return names
    # An index from the fit comes last, since this file may have a header.
    return [tuple(sorted((*names[0], *new.task.text_columns, "text"), key=is_number))]


def line_inputs(file: File, new: NewText, format_shown: Callable[[str, NewText], str | None]) -> Iterator[Row]:
    require(new.given == Columns(), f"{file} is read as lines, which have no columns. Give --format.")
    lines = (line for _, line in file.lines())
    first = list(islice(lines, 1))
    if first and file.ending != LINES and (kind := format_shown(first[0], new)):
        raise InputError(f"{file} looks like {kind}. Give --format {kind}, or --format lines for a text on each line.")
    if new.at_fit.group:
        raise missing_groups(f"{file} is read as lines, and", new.at_fit.group)

    def row(index: int, line: str) -> Row:
        query = new.query(line, f"{file}, line {index + 1}")
        return Row(query.segments, new.no_labels(query), columns={"text": line}, source=(file.name, index), query=query)

    return (row(index, line) for index, line in enumerate(chain(first, lines)))


def format_shown(line: str, new: NewText) -> str | None:
    """The format that a first line gives away, if it is not plain text."""
    if line.lstrip().startswith(('{"', '[{"')):
        return "jsonl" if line.lstrip().startswith("{") else "json"
    known = (*chain(*new.at_fit.text_names(new.task)), *new.at_fit.label_names(new.task), "text")
    names = {column_key(name) for name in known if not is_number(name)}
    for delimiter in DELIMITERS:
        cells = next(csv.reader([line[:1000]], delimiter=delimiter), [])
        is_spaced = any(cell.startswith(" ") for cell in cells)  # As prose is, so that one name may be a word of it.
        named = len({*names, "id"}.intersection(map(column_key, cells)))
        has_names = not names.isdisjoint(map(column_key, cells)) and named > is_spaced
        if len(cells) > 1 and has_names and all(len(cell.split()) < 3 for cell in cells):
            return "tsv" if delimiter == "\t" else "csv"
    return None


def table_inputs(table: Table, new: NewText) -> Iterator[Row]:
    """`read_text_inputs`, for a table with a record for each input."""
    table = as_plain_table(table, new.at_fit.label_names(new.task), new.with_labels)
    return Marks.of(table.columns).settled(_records(table, settled(new)), table.name)


def _records(table: Table, new: NewText) -> Iterator[Row]:
    columns_of = _column_finder(table, new)
    if table.has_header:  # A missing column is named before any fault in the rows.
        columns_of(())
    blank = dict.fromkeys(distinct_names(table.columns), "") if table.has_header else {}
    indices = count()
    gaps = 0
    for place, record in table.records:
        where = f"{table.name}, {place}"
        if not record:  # Where text is the only column, a blank row before the last text is an empty text.
            gaps += len(table.columns) == 1
            continue
        for _ in range(gaps):
            query = new.query("", where)
            yield Row([], new.no_labels(query), columns=blank, source=(table.name, next(indices)), query=query)
        gaps = 0
        try:
            texts, own = columns_of(() if table.has_header else tuple(record))
        except InputError as error:
            raise InputError(str(error).replace(table.name, where, 1)) from error
        yield replace(_row(blank | record, texts, own, new, place, where), source=(table.name, next(indices)))


def _column_finder(table: Table, new: NewText) -> Callable[[tuple[str, ...]], tuple[list[str], RowColumns]]:
    """Records without a header each have their own keys, which are mostly those of the record before."""
    label_names: tuple[str, ...] = ()
    if new.with_labels:
        label_names = (*new.at_fit.label_names(new.task), *new.task.label_columns, *new.task.span_columns)

    @lru_cache(maxsize=64)
    def columns_of(keys: tuple[str, ...]) -> tuple[list[str], RowColumns]:
        own = Table(table.name, list(keys), []) if keys else table
        if new.given.label is not None and not keys:
            own.need("--label_column", str(new.given.label))
        row_id = own.need("--id_column", new.given.id) if new.given.id else own.find(new.at_fit.id, "id")
        names = label_names if new.given.label is None else (str(new.given.label),)
        flags = new.at_fit.flags if new.with_labels else []
        found = RowColumns.of(own, Columns(label=flags or None, id=row_id, group=new.at_fit.group), names, new.needs)
        is_log = found.marks.is_answers and new.given.text is None and len(text_names(new)) == 1
        if is_log and keys and (text := own.find("text")):  # A tagger's log has other things under "words".
            return [text], found
        return [own.need("--text_column", *names) for names in text_names(new)], found

    return columns_of


def _row(record: Record, texts: list[str], own: RowColumns, new: NewText, place: str, where: str) -> Row:
    values = [record.get(name) for name in texts]
    value = values if len(values) > 1 else values[0]
    gold = own.gold(record)
    has_offsets = isinstance(gold, list) and all(isinstance(one, list | dict) for one in gold)
    if new.task.span_columns and isinstance(value, str) and has_offsets:
        value, gold, _ = tagged_words(value, gold, where)
    query = new.query({"text": value, **({"id": record.get(own.id)} if own.id else {})}, where)
    labels = new.no_labels(query)
    if query.segments:
        labels = LABEL_CELLS[new.task](gold, where, len(labels))
    row = replace(own, id=None).row(record, query.segments, labels, place, where)  # The query has the id as it is.
    return replace(row, query=query)
