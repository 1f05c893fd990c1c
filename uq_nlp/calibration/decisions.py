"""What a calibrator makes of some items, and the same as plain objects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from uq_nlp.outputs import Outputs
from uq_nlp.outputs.arrays import likeliest
from uq_nlp.tasks.task import Result

ALTERNATIVES = 3


@dataclass(frozen=True)
class Decisions:
    """For each item of some outputs.

    Attributes:
        scaled: The outputs with their calibrated probabilities as ``probs``.
        sets: ``[items, classes]``, whether a label is in the item's set.
        familiarity: ``[items]``, the p-value of each one's sentence among the calibration sentences.
        unfamiliar: ``[items]``, whether that is at most ``unfamiliar_rate``.
        abstain: ``[items]``, if there is a ``max_error`` or a ``min_recall``.
    """

    scaled: Outputs
    sets: np.ndarray
    familiarity: np.ndarray
    unfamiliar: np.ndarray
    abstain: np.ndarray | None

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        """Those for the items of `Outputs.joined`."""
        order = np.argsort(np.concatenate([part.scaled.sentence for part in parts]), kind="stable")

        def column(name: str) -> np.ndarray:
            return np.concatenate([getattr(part, name) for part in parts])[order]

        scaled = Outputs.joined([part.scaled for part in parts])
        sets = column("sets")
        abstain = None if parts[0].abstain is None else column("abstain")
        return cls(scaled, sets, column("familiarity"), column("unfamiliar"), abstain)

    def rows(self, chosen: np.ndarray) -> "Decisions":
        """Those for `Outputs.rows`."""
        abstain = None if self.abstain is None else self.abstain[chosen]
        return Decisions(
            self.scaled.rows(chosen), self.sets[chosen], self.familiarity[chosen], self.unfamiliar[chosen], abstain
        )

    @cached_property
    def members(self) -> np.ndarray:
        """The label ids of each set in turn, likeliest first."""
        item, label = self.sets.nonzero()
        return label[np.lexsort((-self.scaled.probs[self.sets], item))]

    def results(self) -> Iterator[Result]:
        """An object for each item, as ``predict`` gives it."""
        scaled = self.scaled
        names = np.array(self.scaled.labels, object)
        ids, probs = likeliest(scaled.probs, ALTERNATIVES)
        members = names[self.members].tolist()
        ends = self.sets.sum(-1).cumsum().tolist()
        alternatives = [
            [{"label": label, "probability": prob} for label, prob in zip(labels, own, strict=True)]
            for labels, own in zip(names[ids].tolist(), probs.tolist(), strict=True)
        ]
        columns = {
            "label": names[scaled.prediction].tolist(),
            "confidence": scaled.confidence.tolist(),
            "alternatives": alternatives,
            "prediction_set": [members[start:end] for start, end in pairwise([0, *ends])],
            "abstain": [None] * len(probs) if self.abstain is None else self.abstain.tolist(),
            "unfamiliar": self.unfamiliar.tolist(),
            "familiarity": self.familiarity.tolist(),
            "uncertainty": rows(scaled.scores),
        }
        return (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))


def rows(columns: Mapping[str, np.ndarray]) -> Iterator[Result]:
    """Named arrays of one length as a mapping for each place."""
    lists = (values.tolist() for values in columns.values())
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))
