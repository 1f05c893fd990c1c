"""Stratified draws of rows, in which copies stay together, and a row keeps its side as the file grows."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from uq_nlp.data.overlap import copy_keys, text_keys
from uq_nlp.data.sampling import sentences_wanted, take_units
from uq_nlp.io.columns import label_key
from uq_nlp.io.rows import select

if TYPE_CHECKING:
    from datasets import Dataset


def hold_out(split: Dataset, size: float, seed: int, option: str) -> tuple[Dataset, Dataset]:
    """Divide a split into what remains and a part of ``size``, a share or a count of its distinct texts.

    The part has each text once. Groups stay whole, so a text that stands in groups on both sides is left out of one.
    ``option`` is the name of the setting that ``size`` came from.
    """
    texts = copy_keys(split)
    units, order = _ordered_units(split, texts, f"{seed} {option}")
    sizes = [len({texts[row] for row in units[draw]}) for draw in order]
    wanted = sentences_wanted(size, len(set(texts)))
    is_taken = dict(zip(order, take_units(sizes, wanted, f"{option} {size}", "distinct sentences"), strict=True))
    side_of_text: dict[str, bool] = {}
    sides: dict[bool, list[int]] = {False: [], True: []}
    for draw in sorted(units):
        side = is_taken[draw]
        sides[side] += [row for row in units[draw] if side_of_text.setdefault(texts[row], side) == side]
    return select(split, sides[False]), without_copies(select(split, sides[True]), seed)


def stratified_units(split: Dataset, salt: str, pooled: Collection[str] = ()) -> list[list[int]]:
    """The rows that must stay together, in an order of which every stretch resembles the whole.

    The ``pooled`` labels make one stratum.
    """
    texts = copy_keys(split)
    units = _units(texts, split["group"][:], salt)
    labels = [[None if label in pooled else label for label in row] for row in split["labels"][:]]
    return [units[draw] for draw in _stratified(units, texts, labels, salt)]


def _ordered_units(split: Dataset, texts: Sequence[str], salt: str) -> tuple[dict[float, list[int]], list[float]]:
    units = _units(texts, split["group"][:], salt)
    return units, _stratified(units, texts, split["labels"][:], salt)


def without_copies(split: Dataset, seed: int) -> Dataset:
    """Each text once."""
    rows = one_of_each(split, seed)
    return split if len(rows) == len(split) else select(split, rows)


def one_of_each(split: Dataset, seed: int) -> list[int]:
    """A row for each text. Where copies differ, a draw picks one, whatever the rows' order."""
    labels = split["labels"][:]
    texts = text_keys(split)
    copies = defaultdict(list)
    for row, text in enumerate(copy_keys(split)):
        copies[text].append(row)
    if len(copies) == len(split):
        return list(range(len(split)))
    ordered = {text: sorted(rows, key=lambda row: (str(labels[row]), texts[row])) for text, rows in copies.items()}
    return [rows[int(_draw(f"{seed} copy", [text]) * len(rows))] for text, rows in ordered.items()]


def _draw(salt: str, texts: Iterable[str]) -> float:
    """A number from 0 to below 1 that is as good as random, but depends only on the arguments."""
    hashed = hashlib.blake2b("\n".join([salt, *texts]).encode(), digest_size=8).digest()
    return (int.from_bytes(hashed) >> 11) / 2**53


def _units(texts: Sequence[str], groups: Sequence[str | None], salt: str) -> dict[float, list[int]]:
    """The rows that must stay together, under a draw from their texts. So copies of a row or a group are one unit."""
    members = defaultdict(list)
    for row, group in enumerate(groups):
        members[row if group is None else group].append(row)
    units: dict[float, list[int]] = defaultdict(list)
    for rows in members.values():
        units[_draw(salt, sorted({texts[row] for row in rows}))] += rows
    return units


def _stratified(
    units: dict[float, list[int]], texts: Sequence[str], labels: Sequence[list[str | None]], salt: str
) -> list[float]:
    """The units in an order of which every prefix has about the whole's share of each one's rarest label."""
    keys = {label: label_key(label or "") for row in labels for label in row}
    own = {draw: {(texts[row], keys[label]) for row in rows for label in labels[row]} for draw, rows in units.items()}
    frequency = Counter(label for pairs in own.values() for _, label in pairs)
    strata = defaultdict(list)
    for draw in sorted(units):
        strata[min((frequency[label], label) for _, label in own[draw])[1]].append(draw)
    turns = {}
    for label, draws in strata.items():
        offset = _draw(f"{salt} stratum", [label])
        turns.update({draw: (rank + offset) / len(draws) for rank, draw in enumerate(draws)})
    return sorted(turns, key=turns.__getitem__)
