"""Which labels apply to each text, which are ruled out, and which are open."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from uq_nlp.calibration.decisions import Decisions, rows
from uq_nlp.outputs import MultiLabelOutputs, Outputs
from uq_nlp.tasks.task import Result


@dataclass(frozen=True)
class LabelDecisions(Decisions):
    """A label is yes if it is applied, no if it is outside the set, and otherwise open.

    Attributes:
        applied: ``[items, labels]``. Under ``max_error`` only the safe ones, and otherwise all the predicted ones.
    """

    scaled: MultiLabelOutputs
    applied: np.ndarray

    def without_answers(self) -> Decisions:
        return replace(self, abstain=np.ones_like(self.unfamiliar), applied=np.zeros_like(self.applied))

    def unscaled(self, outputs: Outputs) -> Outputs:
        """Probabilities alone name no labels, so those of the fitted threshold count."""
        return replace(outputs, chosen=self.scaled.chosen)

    @property
    def own_sets(self) -> dict[str, np.ndarray]:
        return {"applied": self.applied}

    @property
    def is_left_off(self) -> np.ndarray:
        """``[items, labels]``, whether a label is neither applied nor handed to a person."""
        if self.abstain is None:
            return ~self.applied
        return ~self.applied & ~(self.sets & self.abstain[:, None])

    def results(self) -> Iterator[Result]:
        scaled = self.scaled
        names = np.array(scaled.labels, object)
        order = np.argsort(-scaled.probs, axis=1, kind="stable")

        def likeliest_first(members: np.ndarray) -> list[list[str]]:
            return [names[ids[own[ids]]].tolist() for ids, own in zip(order, members, strict=True)]

        columns = {
            "labels": likeliest_first(self.applied),
            "confidence": scaled.probability_of(self.applied).tolist(),
            "open": likeliest_first(self.sets & ~self.applied),
            "prediction_set": likeliest_first(self.sets),
            "probabilities": [dict(zip(scaled.labels, own, strict=True)) for own in scaled.probs.tolist()],
            **self.flags,
            "uncertainty": rows(scaled.scores),
        }
        return (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
