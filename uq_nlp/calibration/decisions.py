"""What a calibrator makes of some items, and the same as plain objects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from uq_nlp.outputs import Outputs

ALTERNATIVES = 3
Result = dict[str, Any]


@dataclass(frozen=True)
class Decisions:
    """For each item of some outputs.

    Attributes:
        scaled: The outputs with their calibrated probabilities as ``probs``.
        sets: ``[items, classes]``, whether a label is in the item's set.
        familiarity: ``[items]``, the p-value of each one's sentence among the calibration sentences.
        unfamiliar: ``[items]``, whether that is at most ``unfamiliar_rate``.
        abstain: ``[items]``, if there is a ``max_error``.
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

        scaled, sets = Outputs.joined([part.scaled for part in parts]), column("sets")
        abstain = None if parts[0].abstain is None else column("abstain")
        return cls(scaled, sets, column("familiarity"), column("unfamiliar"), abstain)

    @cached_property
    def members(self) -> np.ndarray:
        """The label ids of each set in turn, likeliest first."""
        item, label = self.sets.nonzero()
        return label[np.lexsort((-self.scaled.probs[self.sets], item))]

    def results(self) -> Iterator[Result]:
        """An object for each item, as ``predict`` gives it."""
        labels, members = self.scaled.labels, iter(self.members.tolist())
        columns = {"width": self.sets.sum(-1), "unfamiliar": self.unfamiliar, "familiarity": self.familiarity}
        columns |= {} if self.abstain is None else {"abstain": self.abstain}
        for probs, row, scores in zip(self.scaled.probs, rows(columns), rows(self.scaled.scores), strict=True):
            likeliest = np.argsort(-probs, kind="stable")[:ALTERNATIVES].tolist()
            yield {
                "label": labels[likeliest[0]],
                "confidence": float(probs[likeliest[0]]),
                "alternatives": [{"label": labels[label], "probability": float(probs[label])} for label in likeliest],
                "prediction_set": [labels[label] for label in islice(members, row["width"])],
                "abstain": row.get("abstain"),
                "unfamiliar": row["unfamiliar"],
                "familiarity": row["familiarity"],
                "uncertainty": scores,
            }


def rows(columns: Mapping[str, np.ndarray]) -> Iterator[Result]:
    """Named arrays of one length as a mapping for each place."""
    lists = (values.tolist() for values in columns.values())
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))
