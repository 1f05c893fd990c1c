"""One input of a prediction, in any of the forms that users have it, as the texts or words that the model reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from uq_nlp.errors import quoted, require
from uq_nlp.io.limits import check_words
from uq_nlp.io.tables import as_plain, as_text
from uq_nlp.io.words import Span, joined, word_spans
from uq_nlp.tasks import Task

TEXT_KEYS = ("words", "tokens", "text")


@dataclass(frozen=True)
class Query:
    """An input.

    Attributes:
        head: What its result begins with: ``id``, if it has one, and ``text``.
        segments: Its words in tagging, and otherwise its texts. There are none if it is empty.
        spans: Where each word stands in ``text``.
    """

    head: dict[str, Any]
    segments: list[str]
    spans: list[Span] = field(default_factory=list)

    @classmethod
    def of(cls, given: Any, where: str, task: Task, num_texts: int, pretokenized: bool) -> "Query":
        if isinstance(given, Query):
            return given
        make = cls.to_tag if task.place_columns else cls.to_classify
        return make(given, where, num_texts, pretokenized)

    @classmethod
    def to_classify(cls, given: Any, where: str, num_texts: int, pretokenized: bool) -> "Query":
        """From a text, or from as many as the model has text columns."""
        head, value = _id_and_value(given, where, TEXT_KEYS[-1:])
        texts = [as_text(one, where) or "" for one in (value if isinstance(value, list) else [value])]
        empty = not "".join(texts).strip()
        require(
            empty or len(texts) == num_texts,
            f"{where}: the model reads {num_texts} text column(s), but this has {len(texts)}. "
            "Give a list with a text for each, in the order of the fit's text_column.",
        )
        return cls(head | {"text": "\n".join(texts)}, [] if empty else texts)

    @classmethod
    def to_tag(cls, given: Any, where: str, num_texts: int, pretokenized: bool) -> "Query":
        """From raw text or a list of words."""
        head, value = _id_and_value(given, where, TEXT_KEYS)
        if isinstance(value, list):
            text, spans = joined([as_text(word, where) or "" for word in value])
        else:
            text = as_text(value, where) or ""
            spans = word_spans(text, where, pretokenized)
        check_words(len(spans), where)
        return cls(head | {"text": text}, [text[start:end] for start, end in spans], spans)


def _id_and_value(given: Any, where: str, keys: tuple[str, ...]) -> tuple[dict[str, Any], Any]:
    if not isinstance(given, Mapping):
        return {}, as_plain(given)
    key = next((key for key in keys if key in given), None)
    require(key, f"{where} has no 'text', only {quoted(given)}.")
    return {"id": as_plain(given["id"])} if "id" in given else {}, as_plain(given[key])
