"""The folds of a cross-validation: stratified, with groups and copies kept whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from uq_nlp.data.labels import labels_in
from uq_nlp.data.overlap import copy_keys
from uq_nlp.data.splitting import one_of_each, stratified_units
from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.io.rows import Origin, select

if TYPE_CHECKING:
    from datasets import Dataset


@dataclass(frozen=True)
class Fold:
    """Indices into the training split, in rising order.

    Attributes:
        index: Its number, from 0.
        train: The rows that the fold's model trains on.
        held_out: The rows that it predicts. Each text is among those of one fold, once.
    """

    index: int
    train: np.ndarray
    held_out: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        return {"index": self.index, "train": self.train.tolist(), "held_out": self.held_out.tolist()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Fold:
        return cls(stored["index"], np.array(stored["train"], int), np.array(stored["held_out"], int))


def make_folds(split: Dataset, count: int, seed: int) -> list[Fold]:
    """No fold's model trains on a group of its held-out rows, or on a copy of one in another group.

    Only fair rows are held out.
    """
    is_fair = np.array(split["origin"][:]) == Origin.RANDOM
    require(
        is_fair.any(), "No training row may calibrate, since a model picked or labelled them all. Unset data.folds."
    )
    return _folds_of(split, is_fair, count, seed)


def _folds_of(split: Dataset, is_fair: np.ndarray, count: int, seed: int) -> list[Fold]:
    if is_fair.all():
        return _fair_folds(split, count, seed)
    fair = np.flatnonzero(is_fair)
    texts = copy_keys(split)
    groups = split["group"][:]
    folds = []
    for fold in _fair_folds(select(split, fair), count, seed):
        held_out = fair[fold.held_out]
        own_texts, own_groups = ({column[row] for row in held_out} - {None} for column in (texts, groups))
        others = [
            row for row in np.flatnonzero(~is_fair) if texts[row] not in own_texts and groups[row] not in own_groups
        ]
        folds.append(Fold(fold.index, np.sort([*fair[fold.train], *others]), held_out))
    return folds


def folds_if_possible(split: Dataset, count: int, seed: int) -> list[Fold]:
    """For a choice that promises nothing. People's rows are held out, or else any, and of too few none."""
    may_be_held_out = np.array(split["origin"][:]) != Origin.CHEAP
    try:
        return _folds_of(split, may_be_held_out if may_be_held_out.any() else ~may_be_held_out, count, seed)
    except InputError:
        return []


def _fair_folds(split: Dataset, count: int, seed: int) -> list[Fold]:
    units = stratified_units(split, f"{seed} folds", _sparse_labels(split, count))
    kind = "groups" if any(split["group"][:]) else "distinct sentences"
    require(len(units) >= count, f"{count} folds need as many {kind}, and there are {len(units)}. Lower data.folds.")
    fold_of = np.empty(len(split), int)
    fold = -1
    dealt = 0
    for place, rows in enumerate(units):
        by_size = int(count * (dealt + len(rows) / 2) / len(split))
        # A large group must leave no fold empty, before it or after it.
        fold = max(min(by_size, fold + 1), fold, count - (len(units) - place))
        fold_of[rows] = fold
        dealt += len(rows)
    numbers: dict[str, int] = {}
    text = np.array([numbers.setdefault(key, len(numbers)) for key in copy_keys(split)])
    scored = np.array(sorted(one_of_each(split, seed)))
    folds = []
    for index in range(count):
        held_out = scored[fold_of[scored] == index]
        train = np.flatnonzero((fold_of != index) & ~np.isin(text, text[held_out]))
        require(len(train) and len(held_out), "The groups are mostly copies of one another's rows. Lower data.folds.")
        folds.append(Fold(index, train, held_out))
    return folds


def _sparse_labels(split: Dataset, count: int) -> set[str]:
    """In a file that lacks some classes, those with no more rows than there are folds.

    Dealt out evenly, each of their rows would meet a model that has all the rest of its class and only most of the
    others. That flatters the accuracy, by two points on 200 rows of 77 classes. So they are dealt out by chance.
    """
    if not any(split["is_unseen"][:]):
        return set()
    rows = select(split, one_of_each(split, 0))
    return {label for label, size in labels_in(rows).items() if size <= count}


def warn_of_unseen_labels(split: Dataset, folds: Sequence[Fold]) -> None:
    """Name the labels that a fold's model never meets, although they are not rare."""
    labels = split["labels"][:]
    common = {label for label, count in labels_in(split).items() if count > 2} - _sparse_labels(split, len(folds))
    unseen = {label for fold in folds for label in common.difference(*(labels[row] for row in fold.train.tolist()))}
    if unseen:
        warn_of_data(
            f"All examples of {quoted(sorted(unseen))} lie in one fold, as they share a group, a text or a sentence. "
            "Its model cannot know them, so the out-of-fold figures and the confidence come out too low."
        )
