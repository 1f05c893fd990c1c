"""What a calibrator makes of some items, and the same as plain objects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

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
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])[order] for name in parts[0]._columns
        }
        return replace(parts[0], scaled=Outputs.joined([part.scaled for part in parts]), **columns)

    def rows(self, chosen: np.ndarray) -> "Decisions":
        """Those for `Outputs.rows`."""
        columns = {name: getattr(self, name)[chosen] for name in self._columns}
        return replace(self, scaled=self.scaled.rows(chosen), **columns)

    @property
    def _columns(self) -> list[str]:
        return [field.name for field in fields(self) if isinstance(getattr(self, field.name), np.ndarray)]

    def without_answers(self) -> "Decisions":
        return replace(self, abstain=np.ones_like(self.unfamiliar))

    def unscaled(self, outputs: Outputs) -> Outputs:
        """The outputs that these are for, as the measures without ``calibrated/`` take them."""
        return outputs

    @property
    def own_sets(self) -> dict[str, np.ndarray]:
        """Any further fields ``[items, classes]``, which a file of predictions keeps under their names."""
        return {}

    @cached_property
    def members(self) -> np.ndarray:
        """The label ids of each set in turn, likeliest first."""
        item, label = self.sets.nonzero()
        return label[np.lexsort((-self.scaled.probs[self.sets], item))]

    @property
    def flags(self) -> dict[str, list[Any]]:
        """The fields of `results` that every task has."""
        return {
            "abstain": [None] * len(self.sets) if self.abstain is None else self.abstain.tolist(),
            "unfamiliar": self.unfamiliar.tolist(),
            "familiarity": self.familiarity.tolist(),
        }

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
            **self.flags,
            "uncertainty": rows(scaled.scores),
        }
        return (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))


def rows(columns: Mapping[str, np.ndarray]) -> Iterator[Result]:
    """Named arrays of one length as a mapping for each place."""
    lists = (values.tolist() for values in columns.values())
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))
