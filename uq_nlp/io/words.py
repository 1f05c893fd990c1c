"""Raw text to words with their character offsets, as a tagger needs it."""

from itertools import accumulate

from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from uq_nlp.errors import InputError

Span = tuple[int, int]

CHARACTER_WORDS = r"\p{Han}\p{Hiragana}\p{Katakana}\u3006\u30fc\uff70"
"""Chinese and Japanese characters, with the marks that Unicode gives to no one script."""
LETTERS = rf"[\p{{L}}\p{{M}}\p{{N}}_\u00ad\u200c\u200d&&[^{CHARACTER_WORDS}]]+"
CLITIC = r"['\u2019][sS](?![\p{L}\p{N}])"
NO_LINK = rf"\s\u3000-\u303f\uff00-\uffef{CHARACTER_WORDS}"
PATTERNS = (
    rf"(?:https?://|www\.)[^{NO_LINK}]*[^{NO_LINK}.,;:!?)\]\"']",
    rf"(?=[{CHARACTER_WORDS}])\X",
    rf"(?<=[\p{{L}}\p{{N}}.]){CLITIC}",
    rf"(?:[\p{{L}}&&[^{CHARACTER_WORDS}]]\.){{2,}}(?![\p{{L}}&&[^{CHARACTER_WORDS}]])",
    rf"[@#]?{LETTERS}(?:(?:(?!{CLITIC})[-'\u2019&@]|(?<=\d)[.,:/](?=\d)|\.(?=\p{{Ll}})){LETTERS})*",
    r"\.{2,}|-{2,}",
    r"(?=\S)\X",
)
"""A link; a Chinese or Japanese character; 's; initials; a word or number; dots or dashes; any other character."""
# Python's own expressions know no combining marks, and would cut the words of many scripts to pieces.
WORDS = Split(Regex("|".join(PATTERNS)), "removed", invert=True)
BETWEEN_SPACES = Split(Regex(r"\S+"), "removed", invert=True)
UNSPACED = Split(Regex(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{4,}"), "removed", invert=True)
"""Only a dictionary finds the words of these scripts. A few of their letters also serve in emoticons."""


def word_spans(text: str, where: str = "The text", pretokenized: bool = False) -> list[Span]:
    """Where each word starts and ends. Punctuation stands apart, unless the text is ``pretokenized`` by spaces.

    >>> text = "Oslo's 1,200 e-bikes (U.S.-made)."
    >>> [text[start:end] for start, end in word_spans(text)]
    ['Oslo', "'s", '1,200', 'e-bikes', '(', 'U.S.', '-', 'made', ')', '.']
    """
    if not pretokenized and sum(len(run) for run, _ in UNSPACED.pre_tokenize_str(text)) > len(text) / 3:
        raise InputError(
            f"{where}: this script has no spaces between words, so tagging needs lists of words. "
            "To predict, you can also put spaces between them and add --pretokenized."
        )
    return [span for _, span in (BETWEEN_SPACES if pretokenized else WORDS).pre_tokenize_str(text)]


def joined(words: list[str]) -> tuple[str, list[Span]]:
    """Words as one text with a space between each two, and where they stand in it."""
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return " ".join(words), [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
