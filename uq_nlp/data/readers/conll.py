"""CoNLL columns and CoNLL-U: a word on each line, and blank lines between sentences."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice

from uq_nlp.data.limits import MAX_WORDS, check_words
from uq_nlp.data.readers.columns import NO_COLUMN, Columns, column_key, label_name
from uq_nlp.data.readers.delimited import QUOTED_CELL
from uq_nlp.data.readers.text import File
from uq_nlp.data.sentences import Sentence
from uq_nlp.errors import InputError, quoted, require

CONLLU_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
# In plain CoNLL only this form is a comment, since "#" and "#tag" are words.
METADATA = re.compile(r"# ([\w. ]+?) = ([^\t]*)")
HEADER_WORDS = {"word", "words", "token", "tokens", "form", "text"}
HEADER_LABELS = {"label", "labels", "tag", "tags", "ner", "ner_tag", "ner_tags", "pos", "upos"}


def read_conll(file: File, columns: Columns, labelled: bool) -> Iterator[Sentence]:
    """Yield the sentences of a file whose columns are separated by tabs or by spaces."""
    blocks = _cell_blocks(file)
    if (first := next(blocks, None)) is None:
        return
    start, width = first[0][0], len(first[0][1])
    if columns.text is None and width > 1:
        numbers = [cells[0] for _, cells in first]
        counted = len(numbers) > 1 and any(numbers == [*map(str, range(at, at + len(numbers)))] for at in (0, 1))
        require(
            not counted, f"The first column of {file} numbers the words. Set text_column to theirs, counting from 0."
        )
    word, label = _word_and_label(file, columns, first[0][1], labelled)
    for block in chain([first], blocks):
        for number, cells in block:
            if len(cells) != width:
                raise InputError(
                    f"{file}, line {number} has {len(cells)} columns ({quoted(cells)}), but line {start} has {width}. "
                    "Give every word the same columns, with tabs between them if words hold spaces."
                )
        yield _sentence(
            file, [(at, cells[word], "" if label is None else cells[label]) for at, cells in block], labelled
        )


def _cell_blocks(file: File) -> Iterator[list[tuple[int, list[str]]]]:
    """Each sentence's lines as cells, without comments or a header."""
    begun = False
    for lines in _blocks(file):
        block = [(number, _cells(line)) for number, line in lines if not METADATA.fullmatch(line)]
        if block and not begun:
            begun, block = True, block[_is_header(block[0][1]) :]
        if block:
            yield block


def _word_and_label(file: File, columns: Columns, cells: list[str], labelled: bool) -> tuple[int, int | None]:
    width = len(cells)
    if width == 1:
        require(not labelled, f"{file} has one column, so no labels. Put a tab and its label after each word.")
        return 0, None
    word = _index(columns.text or 0, width, "text_column", file)
    if columns.label == NO_COLUMN:
        return word, None
    require(
        width == 2 or columns.label is not None,
        f"{file} has {width} columns ({quoted(cells)}). Set label_column to the label's index, from 0.",
    )
    label = _index(1 - word if columns.label is None else columns.label, width, "label_column", file)
    require(label != word, "label_column must not be the text_column.")
    return word, label


def read_conllu(file: File, columns: Columns, labelled: bool) -> Iterator[Sentence]:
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
    if "\t" not in line:
        return re.split(" +", line.lstrip(" "))
    cells = [cell.strip(" ") for cell in line.split("\t")]
    return [_unquoted(cell) for cell in cells] if '"' in line else cells


def _unquoted(cell: str) -> str:
    """A spreadsheet puts quotes around a cell that holds a quote or a comma. Any other quotes are the word's."""
    by_spreadsheet = QUOTED_CELL.fullmatch(cell) and re.search('[",]', cell[1:-1])
    return cell[1:-1].replace('""', '"') if by_spreadsheet else cell


def _is_header(cells: list[str]) -> bool:
    keys = {column_key(cell) for cell in cells}
    return bool(keys & HEADER_WORDS and keys & HEADER_LABELS)


def _index(column: int | list[str] | str, width: int, option: str, file: File) -> int:
    if not re.fullmatch(r"-?[0-9]+", str(column)) or not -width <= int(str(column)) < width:
        raise InputError(
            f"{file} has {width} columns, so {option} must be an index from 0 to {width - 1}, not {column!r}."
        )
    return int(str(column)) % width


def _conllu_index(column: int | list[str] | str, option: str, file: File) -> int:
    if (key := column_key(str(column))) in CONLLU_FIELDS:
        return CONLLU_FIELDS.index(key)
    return _index(column, len(CONLLU_FIELDS), option, file)


def _sentence(file: File, words: list[tuple[int, str, str]], labelled: bool, name: str | None = None) -> Sentence:
    """A sentence from each word's line number, text and label."""
    labels = [label_name(label) or None for _, _, label in words]
    if labelled and None in labels:
        raise InputError(f"{file}, line {words[labels.index(None)][0]}: a label is missing. Fill it in.")
    return Sentence([word for _, word, _ in words], labels, name)
