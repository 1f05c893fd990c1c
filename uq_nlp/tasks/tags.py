"""Entity tags in the common schemes: IOB1, IOB2, BIOES, BILOU and BMES, written as ``B-LOC`` or as ``LOC-B``."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

FORMS = (
    re.compile(r"(?P<place>[BIMELSUW])(?:[-_](?P<type>.+))?", re.IGNORECASE),
    re.compile(r"(?P<type>.+)[-_](?P<place>[BIMELSUW])", re.IGNORECASE),
)
IN_BIOES = {"M": "I", "L": "E", "U": "S", "W": "S"}


@dataclass(frozen=True)
class Tag:
    """A word's place in its entity, as a letter of BIOES, and the entity's type. That is empty if the tag has none."""

    place: str
    type: str = ""


OUTSIDE = Tag("O")


def read_tags(labels: Sequence[str]) -> list[Tag | None]:
    """Each label as a tag, in the form that fits the most of them. None for a label that is no such tag.

    >>> read_tags(["O", "LOC-B", "LOC-M", "B+LOC"])
    [Tag(place='O', type=''), Tag(place='B', type='LOC'), Tag(place='I', type='LOC'), None]
    """
    return list(_read_tags(tuple(labels)))


@lru_cache(maxsize=16)
def _read_tags(labels: tuple[str, ...]) -> list[Tag | None]:
    return min(([_tag(label, form) for label in labels] for form in FORMS), key=lambda tags: tags.count(None))


def _tag(label: str, form: re.Pattern[str]) -> Tag | None:
    if label in ("O", "o"):
        return OUTSIDE
    if match := form.fullmatch(label):
        place = match["place"].upper()
        return Tag(IN_BIOES.get(place, place), match["type"] or "")
    return None


def entity_types(labels: Sequence[str]) -> list[str]:
    """Each label's type. It is empty for ``O``, and a label that is no tag stands for itself."""
    return [tag.type if tag else label for label, tag in zip(labels, read_tags(labels), strict=True)]


def are_entity_tags(labels: Sequence[str]) -> bool:
    """Whether every label is ``O`` or a tag such as ``B-LOC``, and they are more than letters that look like tags."""
    tags = read_tags(labels)
    known = [tag for tag in tags if tag is not None]
    if len(known) < len(tags):
        return False
    has_types = OUTSIDE in known and any(tag.type for tag in known)
    return has_types or any(tag.place in "BI" for tag in known)


def in_entity(ids: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Whether each of some ids into ``labels`` is any other than that of ``O``."""
    return ~np.isin(ids, [index for index, tag in enumerate(read_tags(labels)) if tag == OUTSIDE])


def stray_tags(counts: Counter[str]) -> list[str]:
    """If most words outside ``O`` have entity tags, the labels that are none."""
    tags = dict(zip(counts, read_tags(list(counts)), strict=True))
    strays = [label for label, tag in tags.items() if tag is None]
    inner = {label: tag for label, tag in tags.items() if tag not in (None, OUTSIDE)}
    # A few parts of speech are named by the same letters as tags without a type.
    typed = any(tag and tag.type for tag in inner.values())
    if not typed and not {"B", "I"} <= {tag.place for tag in inner.values() if tag}:
        return []
    inner_types = {tag.type.casefold() for tag in inner.values() if tag and tag.type}
    mostly = sum(counts[label] for label in inner) >= sum(counts[label] for label in strays)
    are_bare_types = typed and len(strays) <= len(inner_types)
    return strays if mostly or are_bare_types else []
