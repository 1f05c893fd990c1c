"""Sizes far above real use. Input beyond them is almost surely a mistake, and is refused before it fills the memory."""

from uq_nlp.errors import InputError

MAX_LABELS = 2_000
MAX_WORDS = 10_000
"""In a tagged sentence."""
MAX_CHARACTERS = 1_000_000
"""In a line of a file, or in a text."""


def check_words(count: int, where: str) -> None:
    if count > MAX_WORDS:
        raise InputError(
            f"{where}: a sentence has more than {MAX_WORDS:,} words, which is the limit. "
            "Are the blank lines, or other breaks, between sentences missing?"
        )


def check_characters(count: int, where: str) -> None:
    if count > MAX_CHARACTERS:
        raise InputError(
            f"{where}: a line or text has more than {MAX_CHARACTERS:,} characters, which is the limit. "
            "Are the line breaks missing, or is the file in another format than its ending says?"
        )
