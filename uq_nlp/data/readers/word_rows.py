"""Sentences from a CSV or TSV table with a row for each word, as a spreadsheet holds tagged text."""

import re
from collections.abc import Iterator
from itertools import islice

from uq_nlp.data.limits import check_words
from uq_nlp.data.readers.columns import TEXT_NAMES, Columns, column_key
from uq_nlp.data.readers.tables import Table, as_label, as_name
from uq_nlp.data.readers.text import File, filled
from uq_nlp.data.sentences import Sentence
from uq_nlp.errors import require

SENTENCE_COLUMNS = ("sentence_id", "sentence id", "sent_id", "sentence #", "sentence")
LIST = re.compile(r"""\[(['"].*['"]|[0-9]+([, ]+[0-9]+)+)\]""", re.DOTALL)


def names_sentences(file: File) -> bool:
    """Whether a TSV begins with a header that has a column of words and one of sentences, which CoNLL has not."""
    cells = {column_key(cell) for _, line in islice(filled(file.lines()), 1) for cell in line.split("\t")}
    return bool(cells & {*TEXT_NAMES["tagging"]} and cells & {*SENTENCE_COLUMNS})


def read_word_rows(table: Table, columns: Columns, labelled: bool, grouped: bool) -> Iterator[Sentence]:
    """Yield sentences. One ends where the id or the group changes, or without an id column at a blank row."""
    word = table.need("text_column", *columns.text_names("tagging")[0])
    label_names = columns.label_names("tagging")
    label = table.need("label_column", *label_names) if labelled else table.find(*label_names)
    require(label != word, "label_column must not be the text_column.")
    row_id = table.need("id_column", columns.id) if columns.id and labelled else None
    row_id = row_id or table.find(columns.id, *(name for name in SENTENCE_COLUMNS if table.find(name) != word))
    group = table.need("group_column", columns.group) if columns.group and grouped else table.find(columns.group)
    sentence, ended = Sentence([], []), 0
    for place, record in table.records:
        where = f"{table.name}, {place}"
        # Spreadsheets often name a sentence on its first row alone.
        name, in_group = (as_name(record.get(one), where) if one else None for one in (row_id, group))
        tag = as_label(record.get(label), where) if label else None
        names = (name or sentence.id, in_group or sentence.group)
        if names != (sentence.id, sentence.group) or not (record or row_id):
            if sentence.segments:
                ended += 1
                yield sentence
            sentence = Sentence([], [], *names)
        if record:
            text = record.get(word, "").strip(" ")
            require(text, f"{where}: no value for {word!r}. Fill it in, or remove the row.")
            require(tag or not labelled, f"{where}: a label is missing. Fill it in.")
            require(not LIST.fullmatch(text), f"{where}: a cell holds a list. Save lists as JSON Lines or Parquet.")
            sentence.segments.append(text)
            sentence.labels.append(tag)
            check_words(len(sentence.segments), where)
    if sentence.segments:
        require(
            ended or row_id or not labelled,
            f"{table.name} has no breaks between sentences. Tagging needs a row for each word, and either a blank row "
            "after each sentence or an id_column that names it.",
        )
        yield sentence
