"""Suggested rows as a table to be labelled, which ``fit`` then reads beside the first training file."""

from collections.abc import Iterator, Sequence
from itertools import chain

from uq_nlp.analysis.selection import Pick
from uq_nlp.io.columns import Columns, column_key
from uq_nlp.io.origins import SUGGESTED, without_answers
from uq_nlp.io.table_files import Cells, beside
from uq_nlp.io.word_order import POSITION
from uq_nlp.io.word_rows import SENTENCE_COLUMN
from uq_nlp.io.workbook_files import Choices
from uq_nlp.tasks import Task

LONGEST_REPEATED = 300
"""A longer value, such as a long sentence's text, stands only beside its first word."""


def label_choices(task: Task, columns: Columns, labels: Sequence[str]) -> Choices:
    """The model's labels, for the column that `label_sheet` leaves empty."""
    column = (Columns() if columns.numbers else columns).label_names(task)[0]
    return Choices(column, task.choices(labels), task.has_label_sets)


def label_sheet(picks: Sequence[Pick], score: str, task: Task, columns: Columns, holds_lists: bool) -> Iterator[Cells]:
    """The input's columns, ``row``, the reason and its score, then an empty label under the fit's name for it.

    No prediction stands beside it, since a person would lean towards that. Unless the format ``holds_lists``, a tagged
    sentence has a row for each word, with its position, so that the sheet may be sorted.
    """
    columns = Columns() if columns.numbers else columns
    texts = [names[0] for names in columns.text_names(task)]
    label = columns.label_names(task)[0]
    for sentence, reason, value in picks:
        own: Cells = {"row": sentence.source[1], SUGGESTED: reason, score: value}
        given = without_answers(sentence.columns)
        reserved = [column_key(name) for name in (*texts, label)]
        if not task.place_columns:
            has_texts = [given.get(name) for name in texts] == sentence.segments
            missing = {} if has_texts else dict(zip(texts, sentence.segments, strict=True))
            yield beside(given, {**missing, **own, label: None}, reserved[-1:] if has_texts else reserved)
            continue
        reserved += chain(
            task.text_columns, task.label_columns, filter(SENTENCE_COLUMN.fullmatch, map(column_key, given))
        )
        if holds_lists:
            yield beside(given, {**own, texts[0]: sentence.segments, label: [None] * len(sentence.segments)}, reserved)
            continue
        row_id = columns.id or "sentence_id"
        named = {row_id: given.pop(row_id, None) or f"row {sentence.source[1]}"}
        short = {name: value if len(str(value)) <= LONGEST_REPEATED else None for name, value in given.items()}
        for position, word in enumerate(sentence.segments):
            of_word = {**own, **named, POSITION: position, texts[0]: word, label: None}
            yield beside(short if position else given, of_word, reserved)
