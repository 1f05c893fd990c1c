"""From labelled outputs to a calibrator, and from that to decisions about new outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from uq_nlp.arrays import row_chunks
from uq_nlp.calibration.abstention import Certificate
from uq_nlp.calibration.conformal import RankedLabels
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.calibration.options import ConformalOptions
from uq_nlp.calibration.temperature import LOG_GRID, fit_temperature, scaled
from uq_nlp.errors import quoted, require, warn_of_data
from uq_nlp.outputs import Outputs


@dataclass(frozen=True)
class Decisions:
    """What a calibrator makes of some items.

    Attributes:
        sets: ``[items, classes]``, whether a label is in the item's set.
        members: The label ids of each set in turn, likeliest first.
        abstain: ``[items]``, if there is a ``max_error``.
    """

    sets: np.ndarray
    members: np.ndarray
    abstain: np.ndarray | None


@dataclass(frozen=True)
class Thresholds:
    """What some options come to on the calibration items.

    Attributes:
        sets: ``[classes]``. A set holds the labels whose nonconformity score is at most theirs.
        certificate: The lowest confidence that keeps ``max_error``, if that is set and one does.
    """

    sets: np.ndarray
    certificate: Certificate | None


@dataclass(frozen=True)
class Calibrator:
    """A temperature and the calibration items under it, for any model. `dataclasses.replace` gives it other options.

    Attributes:
        labels: The model's.
        temperature: What divides the logits.
        items: What the thresholds rest on.
        options: What is asked of sets and abstention.
        fingerprint: Plain values that the model's probabilities depend on. It holds only for a model with the same.
    """

    labels: Sequence[str]
    temperature: float
    items: CalibrationItems
    options: ConformalOptions = field(default_factory=ConformalOptions)
    fingerprint: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        selection: Outputs,
        calibration: Outputs,
        options: ConformalOptions,
        fingerprint: Mapping[str, Any] | None = None,
    ) -> "Calibrator":
        """Fit the temperature to the labelled items of ``selection``, and keep those of ``calibration`` under it."""
        _require_labels(calibration, selection.labels)
        temperature = fit_temperature(selection.sample_logits(), selection.target)
        # Not `uniform_draws`: these items are stored, and a draw that its text seeds is a hash of that text.
        draws = np.random.default_rng(0).random(len(calibration.sentence))
        columns = (calibration.sample_logits(), calibration.target, calibration.sentence, draws)
        logits, target, sentence, u = (column[calibration.labelled] for column in columns)
        items = CalibrationItems.of(scaled(logits, target, temperature)[0], target, sentence, u)
        return cls(tuple(selection.labels), temperature, items, options, fingerprint or {})

    def differences(self, fingerprint: Mapping[str, Any]) -> list[str]:
        """In what a model differs from the one that this was fitted to. What that one did not have is no difference."""
        return [name for name, then in self.fingerprint.items() if fingerprint.get(name) != then]

    def scale_logits(self, logits: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated probabilities and NLL, from ``[items, samples, classes]`` and label ids ``[items]``."""
        return scaled(logits, target, self.temperature)

    def scale(self, outputs: Outputs) -> Outputs:
        """The outputs with their ``calibrated`` probabilities."""
        _require_labels(outputs, self.labels)
        return outputs.with_calibrated(*self.scale_logits(outputs.sample_logits(), outputs.target))

    @cached_property
    def thresholds(self) -> Thresholds:
        """Working them out warns of each option that the items are too few to keep usefully."""
        if abs(math.log(self.temperature) - LOG_GRID[-1]) < 0.01:
            warn_of_data(
                "The temperature is at its upper limit: the model did no better than chance on the validation data."
            )
        return Thresholds(self.items.set_thresholds(self.options, self.labels), self.items.certificate(self.options))

    def decide(self, outputs: Outputs) -> Decisions:
        """For outputs that this calibrator has scaled, or that are yet to be."""
        _require_labels(outputs, self.labels)
        calibrated = outputs.calibrated or self.scale(outputs).calibrated
        assert calibrated is not None
        parts = (self._sets(probs, u) for probs, u in row_chunks(calibrated.probs, outputs.uniform_draws))
        sets, members = map(np.concatenate, zip(*parts, strict=True))
        certificate = self.thresholds.certificate
        abstain = calibrated.confidence <= (certificate.threshold if certificate else math.inf)
        return Decisions(sets, members, None if self.options.max_error is None else abstain)

    def _sets(self, probs: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranked = RankedLabels.of(probs, u)
        sets = ranked.scores(self.options) <= self.thresholds.sets
        item, label = sets.nonzero()
        return sets, label[np.lexsort((ranked.rank[sets], item))]

    def to_dict(self) -> dict[str, Any]:
        """Plain values. The options are not among them, since they can change at any time."""
        fitted = {"temperature": self.temperature, "items": self.items.to_dict()}
        return {"labels": list(self.labels), **fitted, "fingerprint": dict(self.fingerprint)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], options: ConformalOptions) -> "Calibrator":
        items = CalibrationItems.from_dict(stored["items"])
        return cls(tuple(stored["labels"]), stored["temperature"], items, options, stored["fingerprint"])


def _require_labels(outputs: Outputs, labels: Sequence[str]) -> None:
    require(
        list(outputs.labels) == list(labels),
        f"The outputs have the labels {quoted(outputs.labels)}, and must have {quoted(labels)} in that order.",
    )
