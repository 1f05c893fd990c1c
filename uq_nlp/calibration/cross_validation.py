"""Calibration on out-of-fold outputs, whose promise is approximate (Vovk 2015; Barber et al. 2021)."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from uq_nlp.calibration.calibrator import Calibrator
from uq_nlp.calibration.decisions import Decisions
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.calibration.options import ConformalOptions
from uq_nlp.errors import DataWarning
from uq_nlp.outputs import Outputs


def fit_out_of_fold(
    outputs: Outputs, options: ConformalOptions, ood_score: str, fingerprint: Mapping[str, Any]
) -> Calibrator:
    """The calibrator of a model that trained on all the rows. They all set both the scaling and the thresholds."""
    return replace(Calibrator.fit(outputs, outputs, options, ood_score, fingerprint), guarantee="approximate")


def was_fitted_to(calibrator: Calibrator, outputs: Outputs) -> bool:
    """Whether a calibrator's items are these outputs'."""
    if list(outputs.labels) != list(calibrator.labels):
        return False
    scaled = calibrator.scale(outputs).calibrated
    assert scaled is not None
    found, stored = CalibrationItems.of(scaled, np.zeros(len(scaled.sentence))), calibrator.items
    return np.array_equal(found.target, stored.target) and np.allclose(found.top.prob, stored.top.prob)


def cross_fitted(calibrator: Calibrator, outputs: Outputs) -> Decisions:
    """Decide each fold by a calibrator of the other folds alone. One that had seen the fold would flatter it."""
    assert outputs.fold is not None
    parts = []
    for fold in np.unique(outputs.fold):
        others = outputs.rows(outputs.fold != fold)
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # The served calibrator gives its own.
            own = Calibrator.fit(others, others, calibrator.options, calibrator.ood_score)
            parts.append(own.decide(outputs.rows(outputs.fold == fold)))
    return Decisions.joined(parts)
