"""A tagger's sheet in the order of its sentences, however a spreadsheet has sorted its rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from uq_nlp.errors import InputError, require
from uq_nlp.io.columns import is_number, label_name
from uq_nlp.io.tables import Record, Table
from uq_nlp.io.words import word_spans

POSITION = "position"
Word = tuple[str, Record]
"""Its place in the file, and its cells."""


def in_word_order(table: Table, word: str, label: str | None, sentence: str | None) -> Table:
    """Words go by their ``position``. Without that column, they go by where they stand in the sentence's ``text``."""
    naming = [name for name in (table.find("row"), sentence) if name]
    position = table.find(POSITION)
    text = table.find("text")
    if not naming:
        return table
    sentences: dict[tuple[str, ...], list[Word]] = defaultdict(list)
    key: tuple[str, ...] = ()
    for place, record in table.records:
        if record:
            names = tuple(record.get(name, "").strip() for name in naming)
            key = names if any(names) else key
            sentences[key].append((place, record))
    records = []
    words: Sequence[Word]
    for words in sentences.values():
        if position:
            words = _by_position(words, position, table.name)
        elif text and text != word:
            words = _by_text(words, text, word, label, table.name)
        records += [*words, (words[-1][0], {})]
    return replace(table, records=records)


def _by_position(words: Sequence[Word], column: str, file: str) -> list[Word]:
    by_position: dict[int, Word] = {}
    for place, record in words:
        cell = label_name(record.get(column, ""))
        require(is_number(cell), f"{file}, {place}: {column!r} must hold the word's number in its sentence. Mend it.")
        require(int(cell) not in by_position, f"{file}, {place}: another word of its sentence has this {column!r}.")
        by_position[int(cell)] = (place, record)
    return [by_position[position] for position in sorted(by_position)]


def _by_text(words: Sequence[Word], text_column: str, word: str, label: str | None, file: str) -> Sequence[Word]:
    text = words[0][1].get(text_column, "")
    typed = [record.get(word, "").strip() for _, record in words]
    if not text.strip() or "".join("".join(typed).split()) == "".join(text.split()):
        return words
    where = f"{file}, {words[0][0]}"
    cure = f"Put the rows in the sentence's order, or number them in a column {POSITION!r}."
    splittings = (text.split(), [text[start:end] for start, end in word_spans(text, where)])
    due = next((one for one in splittings if sorted(one) == sorted(typed)), None)
    if due is None:
        require(_stand_in_order(typed, text), f"{where}: the sentence's words are not in the order of its text. {cure}")
        return words
    alike: dict[str, list[Word]] = defaultdict(list)
    for name, one in zip(typed, words, strict=True):
        alike[name].append(one)
    for name, own in alike.items():
        if len({record.get(label or "", "").strip() for _, record in own}) > 1:
            raise InputError(f"{where}: the words are sorted, and {name!r} stands twice with different tags. {cure}")
    return [alike[name].pop() for name in due]


def _stand_in_order(words: Sequence[str], text: str) -> bool:
    """As they do if a person has only removed some."""
    end = 0
    for word in words:
        start = text.find(word, end)
        if start < 0:
            return False
        end = start + len(word)
    return True
