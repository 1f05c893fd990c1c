"""Raw text to words with their character offsets, as a tagger needs it."""

from itertools import accumulate

from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

Span = tuple[int, int]

LETTERS = r"[\p{L}\p{M}\p{N}_\u00ad\u200c\u200d]+"
CLITIC = r"['\u2019][sS](?![\p{L}\p{N}])"
PATTERNS = (
    r"(?:https?://|www\.)\S*[^\s.,;:!?)\]\"']",
    r"[\p{Han}\p{Hiragana}\p{Katakana}]",
    rf"(?<=[\p{{L}}\p{{N}}.]){CLITIC}",
    r"(?:\p{L}\.){2,}(?!\p{L})",
    rf"[@#]?{LETTERS}(?:(?:(?!{CLITIC})[-'\u2019&@]|(?<=\d)[.,:/](?=\d)|\.(?=\p{{Ll}})){LETTERS})*",
    r"\.{2,}|-{2,}",
    r"(?=\S)\X",
)
"""A link; a Chinese or Japanese character; 's; initials; a word or number; dots or dashes; any other character."""
# Python's own expressions know no combining marks, and would cut the words of many scripts to pieces.
WORDS = Split(Regex("|".join(PATTERNS)), "removed", invert=True)
BETWEEN_SPACES = Split(Regex(r"\S+"), "removed", invert=True)


def word_spans(text: str, pretokenized: bool = False) -> list[Span]:
    """Where each word starts and ends. Punctuation stands apart, unless the text is ``pretokenized`` by spaces.

    >>> text = "Oslo's 1,200 e-bikes (U.S.-made)."
    >>> [text[start:end] for start, end in word_spans(text)]
    ['Oslo', "'s", '1,200', 'e-bikes', '(', 'U.S.', '-', 'made', ')', '.']
    """
    return [span for _, span in (BETWEEN_SPACES if pretokenized else WORDS).pre_tokenize_str(text)]


def joined(words: list[str]) -> tuple[str, list[Span]]:
    """Words as one text with a space between each two, and where they stand in it."""
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return " ".join(words), [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
