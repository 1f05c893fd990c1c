"""CoNLL columns and CoNLL-U: a word on each line, and blank lines between sentences."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice, takewhile
from typing import NamedTuple

from uq_nlp.errors import InputError, quoted, require
from uq_nlp.io.columns import (
    NO_COLUMN,
    USUAL_LABEL_NAMES,
    USUAL_WORD_NAMES,
    Columns,
    column_index,
    column_key,
    label_name,
)
from uq_nlp.io.limits import MAX_WORDS, check_words
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.text import File
from uq_nlp.tasks.tags import are_entity_tags

CONLLU_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
# Where the words come first only this form is a comment, since "#" and "#tag" are words.
METADATA = re.compile(r"# ([\w. ]+?) = ([^\t]*)")
QUOTED_BY_SPREADSHEET = re.compile(r'"(?=.*[",].*")(?:[^"]|"")*+"')
"""A spreadsheet puts quotes around a cell that holds a quote or a comma. Any other quotes are the word's."""
ANSWER_LINE = re.compile(r"[^\t]+\t[^\t]+\t[01]\.[0-9]{4}(\t(answer|abstain))?")
"""A word as ``predict`` writes it."""


class Line(NamedTuple):
    number: int
    cells: list[str]
    has_tabs: bool


def read_conll(file: File, columns: Columns, labelled: bool, tags: Collection[str] | None = None) -> Iterator[Row]:
    """Yield the sentences of a file whose columns are separated by tabs or by spaces.

    Given a model's ``tags``, it reads the words alone.
    """
    first_is_read = columns.text is None or "0" in (str(columns.text), str(columns.label))
    blocks = _cell_blocks(file, first_is_read)
    if (first := next(blocks, None)) is None:
        return
    _check_not_numbered(file, first, columns)
    are_answers = all(ANSWER_LINE.fullmatch("\t".join(line.cells)) for line in first)
    if are_answers and columns.label is None:
        columns = replace(columns, label=1)
    word, label = _word_and_label(file, columns, first[0].cells, labelled, tags is None)
    from_end = 0
    if str(columns.label).startswith("-") and not str(columns.text).startswith("-"):
        from_end = int(str(columns.label))
    shown_as_words = len(first[0].cells) == 1
    for block in chain([first], blocks):
        for line in block:
            _check_width(file, line, first[0], word + 1 - from_end if from_end else None)
        shown_as_words = shown_as_words or _are_words(file, block, word, tags or ())
        words = [(at, cells[word], "" if label is None else cells[from_end or label]) for at, cells, _ in block]
        row = _sentence(file, words, labelled)
        yield replace(row, origin=Origin.CHEAP) if are_answers and label == 1 else row


def _cell_blocks(file: File, first_is_read: bool) -> Iterator[list[Line]]:
    """Each sentence's lines as cells, without comments or a header."""
    width = 0
    for lines in _blocks(file):
        comments = (_is_comment(line, lines[-1][1], first_is_read) for _, line in lines)
        lines = lines[sum(takewhile(bool, comments)) :]
        lines = [(number, line) for number, line in lines if not METADATA.fullmatch(line)]
        if lines and not width:
            width = len(first := _cells(lines[0][1]))
            lines = lines[_is_header(first) :]
        if lines:
            yield [Line(number, _plain_cells(line, width), "\t" in line) for number, line in lines]


def _is_comment(line: str, last: str, first_is_read: bool) -> bool:
    """For a line before a sentence, whose ``last`` line shows what a word's looks like."""
    if not (first_is_read and line.startswith("#")):
        return line.startswith("#")
    cells = _cells(line)
    usual = _cells(last)
    # A line that ends in a tag is the word # in a file of ragged lines.
    return line.startswith("# ") and (
        "\t" in line or (len(cells) != len(usual) and not are_entity_tags([cells[-1], "B"]))
    )


def _check_width(file: File, line: Line, first: Line, least: int | None) -> None:
    """Lines may differ in width if the label is counted from their end, and they have the ``least`` columns."""
    narrower = min(len(line.cells), len(first.cells))
    # Without tabs, a word that holds a space would pass for a word and one more column.
    if least and not line.has_tabs:
        least += 1
    if len(line.cells) == len(first.cells) or (least and narrower >= least):
        return
    raise InputError(
        f"{file}, line {line.number} has {len(line.cells)} columns ({quoted(line.cells)}), but line {first.number} has "
        f"{len(first.cells)}. Give every word the same columns, with tabs between them if words hold spaces."
    )


def _check_not_numbered(file: File, block: list[Line], columns: Columns) -> None:
    numbers = [cells[0] for _, cells, _ in block if len(cells) > 1 and not cells[0].startswith("#")]
    counted = len(numbers) > 1 and any(numbers == [*map(str, range(at, at + len(numbers)))] for at in (0, 1))
    require(
        columns.text is not None or not counted,
        f"The first column of {file} numbers the words. Set text_column to theirs, counting from 0.",
    )


def _are_words(file: File, block: list[Line], column: int, tags: Collection[str]) -> bool:
    """Whether a sentence shows that a column holds the words. If it shows that it holds the tags, that is an error."""
    cells = [line.cells[column] for line in block]
    if len(cells) == 1 or set(cells) == {"O"}:
        return False
    if (are_entity_tags(cells) and max(map(len, cells)) > 1) or all(cell in tags for cell in cells):
        raise InputError(
            f"{file}, line {block[0].number}: column {column} holds tags ({quoted(cells, 3)}), not words. "
            "Set text_column to the words' index, from 0."
        )
    return True


def _word_and_label(
    file: File, columns: Columns, cells: list[str], labelled: bool, with_labels: bool
) -> tuple[int, int | None]:
    width = len(cells)
    if width == 1:
        require(not labelled, f"{file} has one column, so no labels. Put a tab and its label after each word.")
        return 0, None
    usual = 1 if width == 2 and str(columns.label) == "0" else 0
    word = _index(usual if columns.text is None else columns.text, width, "text_column", file)
    if columns.label == NO_COLUMN or not with_labels:
        return word, None
    require(
        width == 2 or columns.label is not None,
        f"{file} has {width} columns ({quoted(cells)}). Set label_column to the label's index, from 0.",
    )
    label = _index(1 - word if columns.label is None else columns.label, width, "label_column", file)
    require(label != word, "label_column must not be the text_column.")
    return word, label


def read_conllu(file: File, columns: Columns, labelled: bool) -> Iterator[Row]:
    """Yield the sentences of a CoNLL-U file: its syntactic words, without multiword ranges and empty nodes."""
    word = _conllu_index("form" if columns.text is None else columns.text, "text_column", file)
    label = _conllu_index("upos" if columns.label in (None, NO_COLUMN) else str(columns.label), "label_column", file)
    for block in _blocks(file):
        words: list[tuple[int, str, str]] = []
        name = None
        for number, line in block:
            if line.startswith("#"):
                if (comment := METADATA.fullmatch(line)) and comment[1] == "sent_id":
                    name = comment[2].strip()
                continue
            cells = _cells(line)
            if len(cells) != len(CONLLU_FIELDS) or not re.fullmatch(r"[0-9]+([-.][0-9]+)?", cells[0]):
                raise InputError(
                    f"{file}, line {number}: CoNLL-U needs ten tab-separated columns, the first a word's number. "
                    "For plain columns, end the file's name in .conll."
                )
            if cells[0].isdigit():
                if cells[0] == "1" and words:
                    raise InputError(f"{file}, line {number}: a new sentence begins. Put a blank line before it.")
                words.append((number, cells[word], "" if cells[label] == "_" else cells[label]))
        if words:
            yield _sentence(file, words, labelled, name)


def _blocks(file: File) -> Iterator[list[tuple[int, str]]]:
    def is_break(numbered: tuple[int, str]) -> bool:
        return not numbered[1].strip() or numbered[1].lstrip().startswith("-DOCSTART-")

    for gap, lines in groupby(file.lines(), is_break):
        if not gap:
            block = list(islice(lines, MAX_WORDS + 1))
            check_words(len(block), f"{file}, line {block[0][0]}")
            yield block


def _cells(line: str) -> list[str]:
    line = line.rstrip(" \t")
    return [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else re.split(" +", line.lstrip(" "))


def _plain_cells(line: str, width: int) -> list[str]:
    cells = _cells(line)
    if len(cells) < width and line.rstrip(" ").endswith("\t"):  # Its last cell is empty, and not left out.
        cells.append("")
    if "\t" in line and '"' in line:
        return [cell[1:-1].replace('""', '"') if QUOTED_BY_SPREADSHEET.fullmatch(cell) else cell for cell in cells]
    return cells


def _is_header(cells: list[str]) -> bool:
    keys = {column_key(cell) for cell in cells}
    return bool(keys & USUAL_WORD_NAMES and keys & USUAL_LABEL_NAMES)


def _index(column: int | list[str] | str, width: int, option: str, file: File) -> int:
    if (index := column_index(str(column), width)) is None:
        raise InputError(
            f"{file} has {width} columns, so {option} must be an index from 0 to {width - 1}, not {column!r}."
        )
    return index


def _conllu_index(column: int | list[str] | str, option: str, file: File) -> int:
    if (key := column_key(str(column))) in CONLLU_FIELDS:
        return CONLLU_FIELDS.index(key)
    return _index(column, len(CONLLU_FIELDS), option, file)


def _sentence(file: File, words: list[tuple[int, str, str]], labelled: bool, name: str | None = None) -> Row:
    """A sentence from each word's line number, text and label."""
    labels = [label_name(label) or None for _, _, label in words]
    if labelled and None in labels:
        raise InputError(f"{file}, line {words[labels.index(None)][0]}: a label is missing. Fill it in.")
    return Row([word for _, word, _ in words], labels, name, places=[f"line {at}" for at, _, _ in words])
