"""The rules for which of the user's rows train, validate and test."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from datasets import Dataset

from uq_nlp.data.overlap import are_copies, copy_keys, originals_of, with_originals
from uq_nlp.data.sampling import sentences_wanted, split_off
from uq_nlp.data.splits import Halves, Splits
from uq_nlp.data.splitting import hold_out, without_copies
from uq_nlp.errors import require, warn_of_data
from uq_nlp.io.columns import Needs
from uq_nlp.io.near_copies import text_key
from uq_nlp.io.origins import accepted_rows, fair_rows
from uq_nlp.io.reader import Reader
from uq_nlp.io.rows import Origin, Row, digest, to_dataset
from uq_nlp.tasks import Task

INDEX = "index"
"""A column by which a row is known again after it has been drawn."""


@dataclass(frozen=True)
class Splitter:
    """Copies and near copies share a side, and only fair rows are held out.

    Attributes:
        task: The data's.
        seed: Picks the rows.
    """

    task: Task
    seed: int
    version: ClassVar[int] = 3
    reads_data_sets_as_files: ClassVar[bool] = True

    def reader(self, asked: Reader) -> Reader:
        """The one for these rules."""
        return asked

    def needs(self, split: str) -> Needs:
        """What a file for ``train``, ``val`` or ``test`` must have."""
        return Needs(groups=True)

    def usable(self, rows: Sequence[Row], split: str, file: str) -> list[Row]:
        """The rows of a file that serve for its split."""
        return accepted_rows(rows, file) if split == "train" else fair_rows(rows, file)

    def split(self, rows: Sequence[Row], sizes: Mapping[str, float], has_folds: bool, given: Sequence[Row]) -> Splits:
        """Divide the rows of the training files.

        Args:
            rows: Those that are `usable`.
            sizes: What each held-out split takes of them.
            has_folds: Whether the rest will be cross-validated.
            given: The held-out rows that have files of their own. No cheap copy of one trains.
        """
        originals = self.originals(rows)
        marked = with_originals(rows, originals)
        fair = [index for index, row in enumerate(rows) if row.is_fair]
        parts = self._fair_parts(_indexed(marked, fair), sizes, has_folds) if fair else {"train": []}
        held_out = [index for split in parts if split != "train" for index in parts[split]]
        parts["train"] += self._others_that_train(marked, held_out, given)
        digests = {split: digest(to_dataset(rows[index] for index in own)) for split, own in parts.items()}
        return Splits(
            digests=digests,
            parts=parts,
            originals=originals,
            unseen=self.unseen(marked, []),
            has_fair_rows=bool(fair),
            settings={"split_seed": self.seed, **sizes},
            split_version=self.version,
        )

    def originals(self, rows: Sequence[Row]) -> list[int]:
        return originals_of(rows, self.task)

    def unseen(self, rows: Sequence[Row], others: Sequence[Row]) -> list[int]:
        """The fair rows that are alone in their class. Their share is that of new rows in no known class (Good 1953).

        Where all classes have as many rows, someone has chosen them, and the estimate does not hold.
        """
        counts = Counter(self.task.class_of(row.labels) for row in rows if row.is_fair)
        if len(set(counts.values())) < 2:
            return []
        texts = defaultdict(set)
        for row in (*rows, *others):
            texts[row.labels[0]].add(row.original or text_key(row.text))
        return [index for index, row in enumerate(rows) if row.is_fair and len(texts[row.labels[0]]) == 1]

    def _fair_parts(self, rows: Dataset, sizes: Mapping[str, float], has_folds: bool) -> dict[str, list[int]]:
        parts = {"train": rows}
        for split, size in sizes.items():
            wanted = sentences_wanted(size, self.count(rows))
            parts["train"], parts[split] = self.divide(parts["train"], wanted, f"{split}_size")
            require(len(parts["train"]) and len(parts[split]), "The groups are all copies of one another's rows.")
        self._note_copies(rows, len(rows) - sum(map(len, parts.values())) if sizes else None, has_folds)
        return {split: list(part[INDEX][:]) for split, part in parts.items()}

    def count(self, rows: Dataset) -> int:
        """The number that a size is a share of."""
        return len(set(copy_keys(rows)))

    def divide(self, rows: Dataset, size: float, option: str) -> tuple[Dataset, Dataset]:
        """What remains, and a part of some size."""
        return hold_out(rows, size, self.seed, option)

    def _note_copies(self, rows: Dataset, left_out: int | None, has_folds: bool) -> None:
        copies = len(rows) - self.count(rows)
        if not copies:
            return
        said = f"{copies:,} of the {len(rows):,} training rows repeat another one's text, or nearly so."
        variants = set(zip(copy_keys(rows), map(tuple, rows["labels"][:]), strict=True))
        torn = sum(count > 1 for count in Counter(text for text, _ in variants).values())
        if torn:
            said += f" For {torn:,} of those texts the labels disagree, and a draw picks the one that is scored."
        if left_out is not None:
            warn_of_data(
                f"{said} Copies stay on one side of each split, and a held-out text counts once, which leaves out "
                f"{left_out:,}."
            )
        elif has_folds:
            warn_of_data(f"{said} Copies stay in one fold, and count once in the calibration.")

    def _others_that_train(self, rows: Sequence[Row], held_out: Sequence[int], given: Sequence[Row]) -> list[int]:
        """Picked and cheap rows train, unless they share their text or their group with a held-out row."""
        keys = [row.original or text_key(row.text) for row in rows]
        texts = {keys[index] for index in held_out}
        groups = {rows[index].group for index in held_out} - {None}
        others = [
            index
            for index, row in enumerate(rows)
            if not row.is_fair and keys[index] not in texts and row.group not in groups
        ]
        cheap = [index for index in others if rows[index].origin == Origin.CHEAP]
        of_people = {text_key(row.text) for row in rows if row.origin != Origin.CHEAP} if cheap else set()
        left_out = {index for index in cheap if text_key(rows[index].text) in of_people}  # A person's label wins.
        if cheap and given:
            given_texts = {text_key(row.text) for row in given}
            given_groups = {row.group for row in given} - {None}
            is_copy = are_copies([rows[index] for index in cheap], given, self.task)
            left_out |= {
                index
                for index, is_near in zip(cheap, is_copy, strict=True)
                if is_near or text_key(rows[index].text) in given_texts or rows[index].group in given_groups
            }
        return [index for index in others if index not in left_out]

    def halves(
        self, rows: Sequence[Row], size: float, fingerprint: str, is_given: bool, trained_on: Sequence[Row] = ()
    ) -> Halves:
        """Divide validation rows. Each text counts once, and none that the model is ``trained_on`` does.

        ``is_given``: whether they have a file of their own, or were split from the training rows.
        """
        if not is_given:
            selection, calibration = self.divide(_indexed(rows, range(len(rows))), size, "calibration_size")
            return Halves(fingerprint, list(selection[INDEX][:]), list(calibration[INDEX][:]))
        marked = with_originals(rows, self.originals(rows))
        new = _indexed(marked, self.not_trained_on(rows, trained_on))
        distinct = self.distinct(new)
        if copies := len(new) - len(distinct):
            warn_of_data(f"{copies:,} validation rows repeat another one's text, or nearly so. Each text counts once.")
        selection, calibration = split_off(distinct, size, self.seed, "calibration_size")
        unseen = self.unseen(marked, trained_on) if trained_on else []
        return Halves(fingerprint, list(selection[INDEX][:]), list(calibration[INDEX][:]), unseen)

    def distinct(self, rows: Dataset) -> Dataset:
        return without_copies(rows, self.seed)

    def not_trained_on(self, rows: Sequence[Row], trained_on: Sequence[Row]) -> list[int]:
        if not trained_on:
            return list(range(len(rows)))
        new = [index for index, is_copy in enumerate(are_copies(rows, trained_on, self.task)) if not is_copy]
        seen = len(rows) - len(new)
        require(
            seen <= len(new),
            f"The model trained on {seen:,} of the {len(rows):,} validation rows, or on near copies of them. Their "
            "confidence says nothing of new text. Give rows that have no part in the training.",
        )
        if seen:
            warn_of_data(
                f"{seen:,} of the {len(rows):,} validation rows are training rows or near copies of them, and are left "
                "out."
            )
        return new


def rows_at(rows: Sequence[Row], indices: Sequence[int], unseen: Sequence[int]) -> Dataset:
    """Some rows as a split. Those that are ``unseen`` are marked so."""
    marked = set(unseen)
    return to_dataset(replace(rows[index], is_unseen=True) if index in marked else rows[index] for index in indices)


def _indexed(rows: Sequence[Row], indices: Sequence[int]) -> Dataset:
    split = to_dataset(rows[index] for index in indices)
    return split.add_column(INDEX, list(indices), new_fingerprint=INDEX)
