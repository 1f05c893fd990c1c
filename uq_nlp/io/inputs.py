"""New text to predict for, read as it comes: lines, or any format that training reads."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, count, islice, pairwise
from typing import Any

from uq_nlp.errors import InputError, require
from uq_nlp.io.columns import LABEL_NAMES, NO_COLUMN, SPAN_NAMES, TEXT_NAMES, Columns, Needs, column_key, is_number
from uq_nlp.io.delimited import DELIMITERS
from uq_nlp.io.formats import is_table_of_words, read_word_lines
from uq_nlp.io.header import SEARCHED_ROWS, HeaderRule
from uq_nlp.io.offsets import tagged_words
from uq_nlp.io.origins import Marks
from uq_nlp.io.queries import Query
from uq_nlp.io.row_columns import RowColumns, missing_groups
from uq_nlp.io.rows import Row
from uq_nlp.io.tables import TABLE_READERS, TYPED_ENDINGS, Record, Table, as_label, distinct_names, open_table
from uq_nlp.io.text import File, filled
from uq_nlp.io.word_rows import sentence_column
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


def read_inputs(file: File, new: NewText) -> Iterator[Row]:
    """Yield a row for each input, with its ``query``. An empty input has no segments."""
    given, task = new.given, new.task
    new = _settled(new)
    at_fit = new.at_fit
    if file.ending in (LINES, *UNTOLD_ENDINGS):
        require(given == Columns(), f"{file} is read as lines, which have no columns. Give --format.")
        return _lines(file, new)
    if task.items_are_words and (file.ending not in TABLE_READERS or _is_conll(file, new)):
        return _conll(file, new)
    require(
        file.ending in TABLE_READERS,
        f"{file} has an unknown ending. Give --format lines, or one of {', '.join(FORMATS[1:7])}.",
    )
    text_names = _text_names(new)
    numbers = [name for name in chain(*text_names) if is_number(name)]
    others = [*chain(*text_names[1:]), *at_fit.label_names(task), given.id or at_fit.id or ""]
    rule = HeaderRule(text_names[0], len(text_names), numbers, others)
    if task.items_are_words and file.ending not in TYPED_ENDINGS:
        table = open_table(file, rule)
        column = table.need("--text_column", *text_names[0])
        if _has_a_word_in_each_row(table, column, given.id or at_fit.id, at_fit):
            label = at_fit.label if new.with_labels else NO_COLUMN
            return _words(file, new, Columns(column, label, given.id or at_fit.id, at_fit.group))
    return table_inputs(open_table(file, rule), new)


def _settled(new: NewText) -> NewText:
    at_fit = new.at_fit if new.given.label is None else replace(new.at_fit, label=new.given.label)
    return replace(new, at_fit=at_fit if new.with_labels else replace(at_fit, group=None))


def _text_names(new: NewText) -> list[tuple[str, ...]]:
    text_names = (new.at_fit if new.given.text is None else new.given).text_names(new.task)
    if new.given.text is not None or len(text_names) > 1:
        return text_names
    # An index from the fit comes last, since this file may have a header.
    return [tuple(sorted((*text_names[0], *TEXT_NAMES[new.task], "text"), key=is_number))]


def _lines(file: File, new: NewText) -> Iterator[Row]:
    lines = (line for _, line in file.lines())
    first = list(islice(lines, 1))
    if first and file.ending != LINES and (kind := _format_shown(first[0], new)):
        raise InputError(f"{file} looks like {kind}. Give --format {kind}, or --format lines for a text on each line.")
    if new.at_fit.group:
        raise missing_groups(f"{file} is read as lines, and", new.at_fit.group)

    def row(index: int, line: str) -> Row:
        query = new.query(line, f"{file}, line {index + 1}")
        return Row(query.segments, new.no_labels(query), columns={"text": line}, source=(file.name, index), query=query)

    return (row(index, line) for index, line in enumerate(chain(first, lines)))


def _format_shown(line: str, new: NewText) -> str | None:
    """The format that a first line gives away, if it is not plain text."""
    if line.lstrip().startswith(('{"', '[{"')):
        return "jsonl" if line.lstrip().startswith("{") else "json"
    known = (*chain(*new.at_fit.text_names(new.task)), *new.at_fit.label_names(new.task), "text")
    names = {column_key(name) for name in known if not is_number(name)}
    for delimiter in DELIMITERS:
        cells = next(csv.reader([line[:1000]], delimiter=delimiter), [])
        if len(cells) > 1 and names & set(map(column_key, cells)) and all(len(cell.split()) < 3 for cell in cells):
            return "tsv" if delimiter == "\t" else "csv"
    if not new.task.items_are_words:
        return None
    if line.startswith(("# sent_id", "# newdoc", "# text =")) or line.count("\t") == 9:
        return "conllu"
    cells = line.split()
    tagged = 1 < len(cells) < 6 and (cells[-1] in new.labels or (len(cells) == 2 and cells[0] in new.labels))
    return "conll" if line.startswith("-DOCSTART-") or tagged else None


def _is_conll(file: File, new: NewText) -> bool:
    """A tagger's TSV is CoNLL, as at fit, unless its header names a column of text, or its cells hold sentences."""
    at_fit = new.at_fit
    if file.ending != ".tsv" or is_table_of_words(file, new.given):
        return False
    rows = [line.split("\t") for _, line in islice(filled(file.lines()), SEARCHED_ROWS)]
    names = {column_key(name) for name in ("text", *(at_fit.text_names(Task.TAGGING)[0] if at_fit.are_named else ()))}
    if any(names.intersection(map(column_key, cells)) and not set(cells) & set(new.labels) for cells in rows[:1]):
        return False
    return not any(len(cell.split()) > 2 for cells in rows if len(cells) > 1 and cells[0][:1] != "#" for cell in cells)


def _has_a_word_in_each_row(table: Table, column: str, id_column: str | None, at_fit: Columns) -> bool:
    """So it has if few cells hold spaces, and the column is named for words or the rows are grouped in sentences."""
    records = [record for _, record in islice(table.records, SEARCHED_ROWS)]
    texts = [record.get(column, "") for record in records if record]
    if sum(len(text.split()) > 1 for text in texts) > len(texts) / 4:
        return False
    if column_key(column) in {*TEXT_NAMES[Task.TAGGING], column_key(str(at_fit.text))} - {"text"}:
        return True
    if sentence := table.find(id_column, sentence_column(name for name in table.columns if name != column)):
        ids = [record.get(sentence, "").strip() for record in records if record]
        return any(first and later in ("", first) for first, later in pairwise(ids))
    return len(table.columns) > 1 and any(later and not first for first, later in pairwise(records[1:]))


def table_inputs(table: Table, new: NewText) -> Iterator[Row]:
    """`read_inputs`, for a table with a record for each input."""
    return Marks.of(table.columns).settled(_records(table, _settled(new)), table.name)


def _records(table: Table, new: NewText) -> Iterator[Row]:
    columns_of = _column_finder(table, new)
    if table.has_header:  # A missing column is named before any fault in the rows.
        columns_of(())
    blank = dict.fromkeys(distinct_names(table.columns), "") if table.has_header else {}
    indices, gaps = count(), 0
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
        label_names = (*new.at_fit.label_names(new.task), *LABEL_NAMES[new.task])
        label_names += SPAN_NAMES if new.task.items_are_words else ()

    @lru_cache(maxsize=64)
    def columns_of(keys: tuple[str, ...]) -> tuple[list[str], RowColumns]:
        own = Table(table.name, list(keys), []) if keys else table
        if new.given.label is not None and not keys:
            own.need("--label_column", str(new.given.label))
        row_id = own.need("--id_column", new.given.id) if new.given.id else own.find(new.at_fit.id, "id")
        names = label_names if new.given.label is None else (str(new.given.label),)
        found = RowColumns.of(own, Columns(id=row_id, group=new.at_fit.group), names, new.needs)
        is_log = found.marks.is_answers and new.given.text is None and len(_text_names(new)) == 1
        if is_log and keys and (text := own.find("text")):  # A tagger's log has other things under "words".
            return [text], found
        return [own.need("--text_column", *names) for names in _text_names(new)], found

    return columns_of


def _row(record: Record, texts: list[str], own: RowColumns, new: NewText, place: str, where: str) -> Row:
    values = [record.get(name) for name in texts]
    value = values if len(values) > 1 else values[0]
    gold = record.get(own.label) if own.label else None
    has_offsets = isinstance(gold, list) and all(isinstance(one, list | dict) for one in gold)
    if new.task.items_are_words and isinstance(value, str) and has_offsets:
        value, gold, _ = tagged_words(value, gold, where)
    query = new.query({"text": value, **({"id": record.get(own.id)} if own.id else {})}, where)
    labels = new.no_labels(query)
    if gold not in (None, "", []) and query.segments:
        given = [as_label(one, where) for one in (gold if isinstance(gold, list) else [gold])]
        require(len(given) == len(labels), f"{where}: {len(given)} labels for {len(labels)} items.")
        labels = given
    row = replace(own, id=None).row(record, query.segments, labels, place, where)  # The query has the id as it is.
    return replace(row, query=query)


def _conll(file: File, new: NewText) -> Iterator[Row]:
    # What fit was told serves only if it was told indices.
    at_fit = replace(new.at_fit, group=None)
    columns = Columns() if file.ending == ".conllu" or at_fit.are_named else at_fit
    if new.given.text is not None:
        columns = replace(columns, text=new.given.text)
    if new.at_fit.group:
        raise missing_groups(f"{file} is CoNLL, and", new.at_fit.group)
    return _words(file, new, columns, None if new.with_labels else new.labels)


def _words(file: File, new: NewText, columns: Columns, tags: Sequence[str] | None = ()) -> Iterator[Row]:
    for index, row in enumerate(read_word_lines(file, columns, new.needs, tags)):
        row_id = {"id": row.id} if row.id else {}
        query = new.query({**row_id, "text": row.segments}, f"{file}, {row.places[0]}")
        yield replace(
            row, columns={**(row.columns or row_id), "text": row.text}, source=(file.name, index), query=query
        )
