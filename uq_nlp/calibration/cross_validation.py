"""Calibration on out-of-fold outputs, whose promise is approximate (Vovk 2015; Barber et al. 2021)."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from uq_nlp.calibration.calibrator import Calibrator
from uq_nlp.calibration.decisions import Decisions
from uq_nlp.calibration.options import ConformalOptions
from uq_nlp.calibration.shifted_shares import items_of
from uq_nlp.calibration.tag_scheme import constrained
from uq_nlp.errors import DataWarning, warn_of_data
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.arrays import per_sentence

UNLIKE = 0.25
"""How far a fold's share of scores above the median may lie from a half, if that is also four standard errors."""


def fit_out_of_fold(
    outputs: Outputs, options: ConformalOptions, ood_score: str, fingerprint: Mapping[str, Any]
) -> Calibrator:
    """The calibrator of a model that trained on all the rows. They all set both the scaling and the thresholds."""
    calibrator = Calibrator.fit(outputs, outputs, options, ood_score, fingerprint)
    _warn_if_folds_differ(outputs, ood_score)
    return replace(calibrator, guarantee="approximate")


def _warn_if_folds_differ(outputs: Outputs, ood_score: str) -> None:
    """The served model is taken to be like the folds' models, which it cannot be if they are unlike each other."""
    assert outputs.fold is not None
    scores = per_sentence(outputs.scores[ood_score], outputs.sentence)
    folds = per_sentence(outputs.fold, outputs.sentence, "max")
    is_high = scores > np.median(scores)
    for fold in outputs.folds:
        units = len(np.unique(outputs.unit[outputs.fold == fold]))
        if abs(is_high[folds == fold].mean() - is_high.mean()) > max(UNLIKE, 2 / math.sqrt(units)):
            return warn_of_data(
                f"The folds' models give {ood_score} on different scales, so the served model may not keep their "
                "promises. Train for longer, or calibrate on a validation file."
            )


def was_fitted_to(calibrator: Calibrator, outputs: Outputs) -> bool:
    """Whether a calibrator's items are these outputs'."""
    if list(outputs.labels) != list(calibrator.labels):
        return False
    if calibrator.class_weights:
        return calibrator.items.is_same(items_of(calibrator, outputs))
    scaled = calibrator.scale(outputs).calibrated
    assert scaled is not None
    scaled = constrained(scaled) if calibrator.obeys_scheme else scaled
    return calibrator.items.is_same(calibrator.items.of(scaled, np.zeros(len(scaled.sentence))))


def cross_fitted(calibrator: Calibrator, outputs: Outputs) -> Decisions:
    """Decide each fold by a calibrator of the other folds alone. One that had seen the fold would flatter it."""
    assert outputs.fold is not None
    parts = []
    for fold in outputs.folds:
        others = outputs.rows(outputs.fold != fold)
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # The served calibrator gives its own.
            own = Calibrator.fit(others, others, ConformalOptions(), calibrator.ood_score)
            own = replace(own, options=calibrator.options, guarantee=calibrator.guarantee)
            parts.append(own.decide(outputs.rows(outputs.fold == fold)))
    decisions = Decisions.joined(parts)
    if calibrator.options.max_error is not None and calibrator.thresholds.certificate is None:
        return decisions.without_answers()  # As the served model will.
    return decisions
