"""The encoder for a user who has named none, and whether any encoder can read a text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from uq_nlp.data import TextDataModule, Tokenizer
from uq_nlp.errors import require, warn_of_data

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
ENGLISH_TOKENS = "intfloat/e5-small-v2"
"""Its tokens tell more of tone and form. Among many classes, `ENGLISH` is as accurate and finds new ones better."""
UNKNOWN_TO_WARN = 0.05
UNKNOWN_TO_STOP = 1 / 3
"""Shares of the training text's characters that the backbone's vocabulary lacks."""
CHECKED_TEXTS = 2000
FEW_CLASSES = 30
"""Among more classes, such as intents, the whole sentence decides, and a head on the tokens would only cost time."""
MULTILINGUAL = "distilbert/distilbert-base-multilingual-cased"
MOST_SCRIPTS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TEXTS, CHARACTERS = 300, 500
"""How many texts are looked at, and how much of each."""
ODDS = 100
"""A text is foreign if another language is this much likelier than English. Short English texts often seem so a bit."""
FOREIGN_SHARE = 0.1
"""The share of foreign texts that rules an English encoder out."""
UNKNOWN_SHARE = 0.25
"""So does this share of texts with characters that its vocabulary lacks, unless n-grams read those."""
UNKNOWN_CHARACTERS = 0.05
"""With n-grams, it takes this share of all the characters."""


@dataclass(frozen=True)
class Choice:
    """A backbone, and why if the text has decided it."""

    backbone: str
    reason: str = ""


def choose_backbone(data: TextDataModule, reads_tokens: bool = False) -> Choice:
    """By the training text. A multilingual sentence encoder reads texts best, and a cased one words."""
    if data.tokenizer_name in (ENGLISH, ENGLISH_TOKENS, MULTILINGUAL, MOST_SCRIPTS):
        return Choice(data.tokenizer_name)
    if data.language != "en":
        return Choice(MULTILINGUAL)
    texts = [text[:CHARACTERS] for text in data.some_texts(TEXTS) if text.strip()]
    if not texts:
        return Choice(ENGLISH)
    reads_texts = data.task.readout("mean") == "mean"
    languages = foreign_languages(texts)
    if languages.total() >= FOREIGN_SHARE * len(texts):
        [(language, _)] = languages.most_common(1)
        reason = f"{languages.total() / len(texts):.0%} of the text is not English, and mostly {language!r}"
        return Choice(MOST_SCRIPTS if reads_texts else MULTILINGUAL, reason)
    if reads_texts and _lacks_characters(texts, reads_tokens and not data.task.has_label_sets):
        return Choice(MOST_SCRIPTS, "many texts have emoji or other characters that the English vocabulary lacks")
    reason = "the text is not clearly in another language than English"
    if not (reads_texts and reads_tokens):
        return Choice(ENGLISH, reason)
    if len(data.read_labels()) > FEW_CLASSES:
        return Choice(ENGLISH, f"{reason}, and there are more than {FEW_CLASSES} classes")
    return Choice(ENGLISH_TOKENS, reason)


def foreign_languages(texts: Sequence[str]) -> Counter[str]:
    """For each other language than English, by its ISO 639 code, how many of the texts are clearly in it."""
    languages: Counter[str] = Counter()
    for text in texts:
        probs = dict(_identifier().rank(text))
        likeliest = next(iter(probs))
        if probs[likeliest] > ODDS * probs["en"] and any(map(str.isalpha, text)):
            languages[likeliest] += 1
    return languages


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _lacks_characters(texts: Sequence[str], reads_ngrams: bool) -> bool:
    """The English encoders share one vocabulary."""
    unusual = [text for text in texts if not text.isascii()]
    if len(unusual) < UNKNOWN_SHARE * len(texts):  # The tokenizer need not be loaded.
        return False
    tokenizer = Tokenizer.from_pretrained(ENGLISH)
    if reads_ngrams:
        return tokenizer.unknown_share(texts) >= UNKNOWN_CHARACTERS
    return sum(tokenizer.unknown_share([text]) > 0 for text in unusual) >= UNKNOWN_SHARE * len(texts)


def check_vocabulary(backbone: str, tokenizer: Tokenizer, rows: Iterable[Sequence[str]]) -> None:
    """Refuse an encoder that cannot read much of some rows' texts."""
    share = tokenizer.unknown_share([" ".join(segments)[:500] for segments in rows])
    other = "a backbone for its language, or an LSTM" if backbone == MOST_SCRIPTS else f"the backbone {MOST_SCRIPTS}"
    message = f"{share:.0%} of the training text is unknown to the vocabulary of {backbone!r}. Use {other}."
    require(share < UNKNOWN_TO_STOP, message)
    if share >= UNKNOWN_TO_WARN:
        warn_of_data(message)
