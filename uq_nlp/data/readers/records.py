"""Sentences from a table with a record for each sentence."""

from collections.abc import Iterator
from typing import Any

from uq_nlp.data.limits import check_words
from uq_nlp.data.readers.columns import Columns
from uq_nlp.data.readers.tables import Table, as_label, as_name, as_text
from uq_nlp.data.schema import Task
from uq_nlp.data.sentences import Sentence
from uq_nlp.errors import quoted, require, warn_of_data


def read_records(table: Table, task: Task, columns: Columns, labelled: bool, grouped: bool) -> Iterator[Sentence]:
    """Yield a sentence for each record."""
    if not table.has_header:  # With one, a missing column is named before any fault in the rows.
        table = table.loaded()
    texts = [table.need("text_column", *names) for names in columns.text_names(task)]
    label_names = columns.label_names(task)
    label = table.need("label_column", *label_names) if labelled else table.find(*label_names)
    require(label not in texts, "label_column must not be a text_column.")
    row_id = table.need("id_column", columns.id) if columns.id and labelled else table.find(columns.id)
    group = table.need("group_column", columns.group) if columns.group and grouped else table.find(columns.group)
    empty = []
    for place, record in (row for row in table.records if row[1]):
        where = f"{table.name}, {place}"
        for name in texts:
            require(record.get(name) is not None, f"{where}: no value for {name!r}. Fill it in, or remove the row.")
        gold = record.get(label) if label else None
        if task == "tagging":
            segments, labels = _words_and_labels(record[texts[0]], gold, where)
        else:
            segments, labels = [as_text(record[name], where) or "" for name in texts], [as_label(gold, where)]
            if not "".join(segments).strip():
                empty.append(place)
        require(not labelled or None not in labels, f"{where}: a label is missing. Fill it in, or remove the row.")
        yield Sentence(
            segments, labels, *(as_name(record.get(name), where) if name else None for name in (row_id, group))
        )
    if empty:
        warn_of_data(f"{table.name} has rows with no text, which are kept: {quoted(empty)}.")


def _words_and_labels(words: Any, labels: Any, where: str) -> tuple[list[str], list[str | None]]:
    require(
        isinstance(words, list) and words, f"{where}: tagging needs a list of one or more words. Check text_column."
    )
    check_words(len(words), where)
    labels = [None] * len(words) if labels is None else labels
    require(
        isinstance(labels, list) and len(labels) == len(words),
        f"{where}: {len(words)} words need a list of as many labels. Check the row, and label_column.",
    )
    return [as_text(word, where) or "" for word in words], [as_label(label, where) for label in labels]
