"""New text for a tagger, which may also come as CoNLL, or as a table with a row for each word."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

from uq_nlp.io.columns import NO_COLUMN, Columns, column_key
from uq_nlp.io.formats import is_table_of_words, read_word_lines
from uq_nlp.io.header import SEARCHED_ROWS
from uq_nlp.io.inputs import (
    LINES,
    UNTOLD_ENDINGS,
    NewText,
    format_shown,
    input_table,
    line_inputs,
    settled,
    table_inputs,
    text_names,
)
from uq_nlp.io.row_columns import missing_groups
from uq_nlp.io.rows import Row
from uq_nlp.io.tables import TABLE_READERS, TYPED_ENDINGS, Table
from uq_nlp.io.text import File, filled
from uq_nlp.io.word_rows import sentence_column
from uq_nlp.tasks import Task


def read_tagged_inputs(file: File, new: NewText) -> Iterator[Row]:
    """Yield a row for each input, with its ``query``."""
    new = settled(new)
    if file.ending in (LINES, *UNTOLD_ENDINGS):
        return line_inputs(file, new, _format_shown)
    if file.ending not in TABLE_READERS or _is_conll(file, new):
        return _conll(file, new)
    if file.ending not in TYPED_ENDINGS:
        table = input_table(file, new)
        id_column = new.given.id or new.at_fit.id
        column = table.need("--text_column", *text_names(new)[0])
        if _has_a_word_in_each_row(table, column, id_column, new.at_fit):
            label = new.at_fit.label if new.with_labels else NO_COLUMN
            return _words(file, new, Columns(column, label, id_column, new.at_fit.group))
    return table_inputs(input_table(file, new), new)


def _format_shown(line: str, new: NewText) -> str | None:
    if kind := format_shown(line, new):
        return kind
    if line.startswith(("# sent_id", "# newdoc", "# text =")) or line.count("\t") == 9:
        return "conllu"
    cells = line.split()
    ends_in_a_tag = 1 < len(cells) < 6 and cells[-1] in new.labels
    begins_with_a_tag = len(cells) == 2 and cells[0] in new.labels
    return "conll" if line.startswith("-DOCSTART-") or ends_in_a_tag or begins_with_a_tag else None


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
    if column_key(column) in {*Task.TAGGING.text_columns, column_key(str(at_fit.text))} - {"text"}:
        return True
    if sentence := table.find(id_column, sentence_column(name for name in table.columns if name != column)):
        ids = [record.get(sentence, "").strip() for record in records if record]
        return any(first and later in ("", first) for first, later in pairwise(ids))
    return len(table.columns) > 1 and any(later and not first for first, later in pairwise(records[1:]))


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
