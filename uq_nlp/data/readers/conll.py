"""CoNLL columns and CoNLL-U: a word on each line, and blank lines between sentences."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from uq_nlp.data.readers.columns import Columns, clean, column_key
from uq_nlp.data.readers.text import numbered_lines, read_text
from uq_nlp.data.sentences import Sentence
from uq_nlp.errors import InputError, quoted, require

CONLLU_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
# In plain CoNLL only this form is a comment, since "#" and "#tag" are words.
METADATA = re.compile(r"# ([\w. ]+?) = ([^\t]*)")
HEADER_WORDS = {"word", "words", "token", "tokens", "form", "text"}
HEADER_LABELS = {"label", "labels", "tag", "tags", "ner", "ner_tag", "ner_tags", "pos", "upos"}


def read_conll(path: Path, columns: Columns, encoding: str, labelled: bool) -> Iterator[Sentence]:
    """Yield the sentences of a file whose columns are separated by tabs or by spaces."""
    blocks = [
        [(number, _cells(line)) for number, line in block if not METADATA.fullmatch(line)]
        for block in _blocks(path, encoding)
    ]
    if blocks and blocks[0] and _is_header(blocks[0][0][1]):
        del blocks[0][0]
    blocks = [block for block in blocks if block]
    if not blocks:
        return
    first, width = blocks[0][0][0], len(blocks[0][0][1])
    for block in blocks:
        for number, cells in block:
            if len(cells) != width:
                raise InputError(
                    f"{path}, line {number} has {len(cells)} columns ({quoted(cells)}), but line {first} has {width}. "
                    "Give every word the same columns, with tabs between them if words hold spaces."
                )
    word = _index(columns.text or 0, width, "text_column", path)
    label = None
    if width > 1 or labelled:
        require(width > 1, f"{path} has one column, so no labels. Put a tab and its label after each word.")
        require(
            width == 2 or columns.label is not None,
            f"{path} has {width} columns ({quoted(blocks[0][0][1])}). Set label_column to the label's index, from 0.",
        )
        label = _index(1 - word if columns.label is None else columns.label, width, "label_column", path)
        require(label != word, "label_column must not be the text_column.")
    for block in blocks:
        yield _sentence(
            path, [(at, cells[word], "" if label is None else cells[label]) for at, cells in block], labelled
        )


def read_conllu(path: Path, columns: Columns, encoding: str, labelled: bool) -> Iterator[Sentence]:
    """Yield the sentences of a CoNLL-U file: its syntactic words, without multiword ranges and empty nodes."""
    word = _conllu_index("form" if columns.text is None else columns.text, "text_column", path)
    label = _conllu_index("upos" if columns.label is None else columns.label, "label_column", path)
    for block in _blocks(path, encoding):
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
                    f"{path}, line {number}: CoNLL-U needs ten tab-separated columns, the first a word's number. "
                    "For plain columns, end the file's name in .conll."
                )
            if cells[0].isdigit():
                if cells[0] == "1" and words:
                    raise InputError(f"{path}, line {number}: a new sentence begins. Put a blank line before it.")
                words.append((number, cells[word], "" if cells[label] == "_" else cells[label]))
        if words:
            yield _sentence(path, words, labelled, name)


def _blocks(path: Path, encoding: str) -> Iterator[list[tuple[int, str]]]:
    def is_break(numbered: tuple[int, str]) -> bool:
        return not numbered[1].strip() or numbered[1].lstrip().startswith("-DOCSTART-")

    return (list(block) for gap, block in groupby(numbered_lines(read_text(path, encoding)), is_break) if not gap)


def _cells(line: str) -> list[str]:
    line = line.rstrip(" \t")
    return [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else re.split(" +", line.lstrip(" "))


def _is_header(cells: list[str]) -> bool:
    keys = {column_key(cell) for cell in cells}
    return bool(keys & HEADER_WORDS and keys & HEADER_LABELS)


def _index(column: int | list[str] | str, width: int, option: str, path: Path) -> int:
    if not re.fullmatch(r"-?[0-9]+", str(column)) or not -width <= int(str(column)) < width:
        raise InputError(
            f"{path} has {width} columns, so {option} must be an index from 0 to {width - 1}, not {column!r}."
        )
    return int(str(column)) % width


def _conllu_index(column: int | list[str] | str, option: str, path: Path) -> int:
    if (key := column_key(str(column))) in CONLLU_FIELDS:
        return CONLLU_FIELDS.index(key)
    return _index(column, len(CONLLU_FIELDS), option, path)


def _sentence(path: Path, words: list[tuple[int, str, str]], labelled: bool, name: str | None = None) -> Sentence:
    """A sentence from each word's line number, text and label."""
    labels = [clean(label) or None for _, _, label in words]
    if labelled and None in labels:
        raise InputError(f"{path}, line {words[labels.index(None)][0]}: a label is missing. Fill it in.")
    return Sentence([word for _, word, _ in words], labels, name)
