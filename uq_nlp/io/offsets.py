"""Entities that are given by character offsets, as annotation tools export them, to words with IOB2 tags."""

from bisect import bisect_left
from itertools import pairwise
from typing import Any

from uq_nlp.errors import InputError, quoted, require
from uq_nlp.io.origins import TURNED_DOWN
from uq_nlp.io.tables import as_label
from uq_nlp.io.words import Span, word_spans


class EntityError(InputError):
    """A fault in entities that are given by offsets. Their file is for tagging, whatever else it fails to be."""


def tagged_words(text: str, entities: Any, where: str) -> tuple[list[str], list[str | None], list[str]]:
    """A text's words, their tags, and the words that had to be cut because an entity begins or ends inside them."""
    require(isinstance(entities, list | None), f"{where}: a text needs a list of entities. Check label_column.")
    found = sorted({_entity(entity, text, where) for entity in entities or [] if not _is_turned_down(entity)})
    for (start, end, _), (later, last, _) in pairwise(found):
        if later < end:
            raise EntityError(f"{where}: the entities {quoted([text[start:end], text[later:last]])} overlap. Keep one.")
    edges = sorted({edge for start, end, _ in found for edge in (start, end)})
    spans: list[Span] = []
    cut = []
    for start, end in word_spans(text, where):
        inner = edges[bisect_left(edges, start + 1) : bisect_left(edges, end)]
        spans += pairwise([start, *inner, end])
        if inner:
            cut.append(text[start:end])
    tags: list[str | None] = [None if entities is None else "O"] * len(spans)
    for start, end, kind in found:
        first = bisect_left(spans, (start,))
        after = bisect_left(spans, (end,))
        tags[first:after] = [f"B-{kind}", *[f"I-{kind}"] * (after - first - 1)]
    return [text[start:end] for start, end in spans], tags, cut


def _is_turned_down(entity: Any) -> bool:
    """Prodigy keeps such an entity, with its answer."""
    return isinstance(entity, dict) and entity.get("answer") in TURNED_DOWN


def _entity(given: Any, text: str, where: str) -> tuple[int, int, str]:
    """From ``[start, end, type]`` or an object with these, to an entity without spaces at its ends."""
    fields = given
    stated = None
    if isinstance(given, dict):
        names = (("start", "start_offset"), ("end", "end_offset"), ("label", "labels", "type"))
        fields = [next((given[name] for name in own if name in given), None) for own in names]
        stated = given.get("text")
    require(
        isinstance(fields, list) and [*map(type, fields[:2])] == [int, int] and len(fields) == 3,
        f"{where}: a text needs entities as [start, end, type], not {quoted([given])}. For a tag on each word, give a "
        "list of words.",
    )
    start = fields[0]
    end = fields[1]
    kind = as_label(fields[2], where)
    surface = text[start:end]
    is_stated = str(stated or surface).strip() == surface.strip()
    if not (0 <= start < end <= len(text) and surface.strip() and kind and is_stated):
        raise EntityError(
            f"{where}: the entity {quoted([stated or kind])} from {start} to {end} has no type, or does not fit its "
            "text. Offsets count Unicode code points from 0, and the end is not included. JavaScript counts an emoji "
            "twice."
        )
    return end - len(surface.lstrip()), start + len(surface.rstrip()), str(kind)
