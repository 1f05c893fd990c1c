"""One entity, many ways to tag it: telling IOB1, IOB2 and BIOES apart, and writing tags in another of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from uq_nlp.tasks.entities import Entities
from uq_nlp.tasks.tags import OUTSIDE, Tag, are_entity_tags, read_tags

IOB1, IOB2, BIOES = "IOB1", "IOB2", "BIOES"
SLIPS = 0.02
Tagged = Sequence[Any]
"""A sentence's labels. One that lacks any is passed over."""


def scheme_of(sentences: Iterable[Tagged]) -> str | None:
    """That of most of their entities. None if they have no entity tags, or mark only their entities' ends."""
    tags = _tags_of(sentences := list(sentences))
    votes = Counter({IOB2: 0})
    for own in sentences:
        for first, last, follows_its_type in _entities(own, tags):
            places = {tags[own[first]].place, tags[own[last]].place}
            if places & {"E", "S"}:
                votes[BIOES] += 1
            elif not follows_its_type:
                votes[IOB2 if tags[own[first]].place == "B" else IOB1] += 1
    places = {tag.place for tag in tags.values()}
    return votes.most_common(1)[0][0] if votes.total() and ("E" not in places or places & {"B", "S"}) else None


def share_begun_inside(sentences: Sequence[Tagged]) -> float:
    """The share of the entities whose first tag is an ``I``."""
    tags = _tags_of(sentences)
    firsts = [tags[own[first]].place for own in sentences for first, _, _ in _entities(own, tags)]
    return firsts.count("I") / max(len(firsts), 1)


def in_scheme(sentences: Sequence[Tagged], scheme: str, known: Sequence[str]) -> list[list[Any]]:
    """The same entities in a scheme. A tag is spelt as among the ``known`` labels, or else as it mostly is here."""
    tags = _tags_of(sentences)
    spelling = {tag: label for label, tag in reversed(tags.items())}
    spelling |= {tag: label for label, tag in zip(known, read_tags(known), strict=True) if tag}
    converted = []
    for own in sentences:
        converted.append(labels := list(own))
        for first, last, follows_its_type in _entities(own, tags):
            places = ["B" if scheme != IOB1 or follows_its_type else "I", *["I"] * (last - first)]
            if scheme == BIOES:
                places[-1] = "S" if first == last else "E"
            kind = tags[own[first]].type
            for word, place in enumerate(places, start=first):
                labels[word] = spelling.get(Tag(place, kind), f"{place}-{kind}" if kind else place)
    return converted


def are_only_slips(given: Sequence[Tagged], converted: Sequence[Tagged]) -> bool:
    """Whether a conversion changes no more than a few ``B`` and ``I``. A benchmark's labels then stay as published."""
    tags = _tags_of(given)
    changed = [
        old
        for one, other in zip(given, converted, strict=True)
        for old, new in zip(one, other, strict=True)
        if old != new
    ]
    entities = sum(1 for own in given for _ in _entities(own, tags)) if changed else 0
    return len(changed) <= SLIPS * entities and all(tags[label].place in "BI" for label in changed)


def _tags_of(sentences: Sequence[Tagged]) -> dict[str, Tag]:
    """Each label's, from the commonest down. There are none unless all are entity tags."""
    labels = [label for label, _ in Counter(label for own in sentences for label in own if label).most_common()]
    if not are_entity_tags(labels):
        return {}
    return {label: tag for label, tag in zip(labels, read_tags(labels), strict=True) if tag}


def _entities(labels: Tagged, tags: dict[str, Tag]) -> Iterator[tuple[int, int, bool]]:
    """Each one's first and last word, and whether one of its type ends just before it."""
    if not tags or None in labels or all(tags[label] == OUTSIDE for label in labels):
        return
    names = list(tags)
    found = Entities.of(np.array([names.index(label) for label in labels]), np.zeros(len(labels), int), names)
    before = None
    for first, last, kind in zip(found.first.tolist(), found.last.tolist(), found.kind.tolist(), strict=True):
        yield first, last, before == (first - 1, kind)
        before = (last, kind)
