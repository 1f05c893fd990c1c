"""New text to predict for, read as it comes: lines, or any format that training reads."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from uq_nlp.data.readers import read_word_lines
from uq_nlp.data.readers.columns import NO_COLUMN, Columns, column_key
from uq_nlp.data.readers.conll import HEADER_LABELS, METADATA
from uq_nlp.data.readers.delimited import DELIMITERS, HEADER_SEARCH_LINES
from uq_nlp.data.readers.tables import TABLE_READERS, TYPED_ENDINGS, Record, Table, open_table
from uq_nlp.data.readers.text import File, filled
from uq_nlp.data.schema import Schema
from uq_nlp.errors import InputError, require

LINES = ".lines"
UNTOLD_ENDINGS = ("", ".txt", ".text")
"""These say nothing of a format, and are read as lines unless they look like something else."""
FORMATS = ("lines", "csv", "tsv", "jsonl", "json", "parquet", "conll", "conllu")


def read_inputs(file: File, schema: Schema, given: Columns, at_fit: Columns) -> Iterator[Record]:
    """Yield the ``text`` of each input, and its ``id`` if it has one.

    A column that is ``given`` must be there. Otherwise the one named ``at_fit`` serves, or the default.
    """
    if file.ending in (LINES, *UNTOLD_ENDINGS):
        require(not given.are_named, f"{file} is read as lines, which have no columns. Give --format.")
        return _lines(file, schema, at_fit)
    tagging = schema.task == "tagging"
    require(
        tagging or file.ending in TABLE_READERS,
        f"{file} has an unknown ending. Give --format lines, or one of {', '.join(FORMATS[1:6])}.",
    )
    text_names = (given if given.text is not None else at_fit).text_names(schema.task)
    if given.text is None and len(text_names) == 1:
        text_names = [
            (*(text_names[0] if at_fit.are_named or not tagging else ()), *Columns().text_names(schema.task)[0], "text")
        ]
    wanted = [*chain(*text_names), given.id or at_fit.id or "id"]
    if file.ending in TABLE_READERS and (
        not tagging or file.ending in TYPED_ENDINGS or _has_raw_text(file, text_names[0], given, at_fit)
    ):
        return _records(open_table(file, wanted), text_names, given.id, at_fit.id)
    return _word_lines(file, given, at_fit)


def _lines(file: File, schema: Schema, at_fit: Columns) -> Iterator[Record]:
    lines = (line for _, line in file.lines())
    first = list(islice(lines, 1))
    if first and file.ending != LINES and (kind := _format_shown(first[0], schema, at_fit)):
        raise InputError(f"{file} looks like {kind}. Give --format {kind}, or --format lines for a text on each line.")
    return ({"text": line} for line in chain(first, lines))


def _format_shown(line: str, schema: Schema, at_fit: Columns) -> str | None:
    """The format that a first line gives away, if it is not plain text."""
    if line.lstrip().startswith(('{"', '[{"')):
        return "jsonl" if line.lstrip().startswith("{") else "json"
    names = {column_key(name) for name in (*at_fit.names(schema.task), "text")}
    for delimiter in DELIMITERS:
        cells = next(csv.reader([line[:1000]], delimiter=delimiter), [])
        if len(cells) > 1 and names & set(map(column_key, cells)) and all(len(cell.split()) < 3 for cell in cells):
            return "tsv" if delimiter == "\t" else "csv"
    if schema.task != "tagging":
        return None
    if line.startswith(("# sent_id", "# newdoc", "# text =")) or line.count("\t") == 9:
        return "conllu"
    cells = line.split()
    return "conll" if line.startswith("-DOCSTART-") or (1 < len(cells) < 6 and cells[-1] in schema.labels) else None


def _has_raw_text(file: File, names: Sequence[str], given: Columns, at_fit: Columns) -> bool:
    """Whether a tagger's CSV or TSV input has a sentence in each row, and not a word."""
    lines = [line for _, line in islice(filled(file.lines()), HEADER_SEARCH_LINES)]
    if file.ending == ".tsv" and not {*map(column_key, names)} & {*map(column_key, "".join(lines[:1]).split("\t"))}:
        # No header names a column, so this is CoNLL, unless its cells hold more than words.
        cells = [cell for line in lines if not METADATA.fullmatch(line) for cell in line.split("\t") if "\t" in line]
        return given.are_named or any(len(cell.split()) > 2 for cell in cells)
    table = open_table(file, names)
    found = table.need("--text_column", *names)
    texts = [record.get(found, "") for _, record in islice(table.records, HEADER_SEARCH_LINES) if record]
    if sum(len(text.split()) > 1 for text in texts) > len(texts) / 4:
        return True
    word_names = {column_key(name) for name in (*Columns().text_names("tagging")[0], *at_fit.text_names("tagging")[0])}
    return column_key(found) not in word_names - {"text"} and not table.find(*HEADER_LABELS)


def _records(
    table: Table, text_names: list[tuple[str, ...]], given_id: str | None, id_at_fit: str | None
) -> Iterator[Record]:
    def columns(table: Table) -> tuple[list[str], str | None]:
        row_id = table.need("--id_column", given_id) if given_id else table.find(id_at_fit, "id")
        return [table.need("--text_column", *names) for names in text_names], row_id

    shared, gaps = table.has_header and columns(table), 0
    for place, record in table.records:
        if not record:  # Where text is the only column, a blank row before the last text is an empty text.
            gaps += len(table.columns) == 1
            continue
        yield from ({"text": ""} for _ in range(gaps))
        gaps = 0
        texts, row_id = shared or columns(Table(f"{table.name}, {place}", list(record), []))
        values = [record.get(name) for name in texts]
        yield {**({"id": record.get(row_id)} if row_id else {}), "text": values if len(values) > 1 else values[0]}


def _word_lines(file: File, given: Columns, at_fit: Columns) -> Iterator[Record]:
    # What fit was told serves only where columns are told apart in the same way: by name, or by index.
    by_name = file.ending == ".csv" or (file.ending == ".tsv" and (given.are_named or at_fit.are_named))
    stored = at_fit if file.ending != ".conllu" and by_name == at_fit.are_named else Columns()
    columns = Columns(stored.text if given.text is None else given.text, NO_COLUMN, given.id or stored.id)
    for sentence in read_word_lines(file, columns, labelled=False):
        yield {**({"id": sentence.id} if sentence.id else {}), "text": sentence.segments}
