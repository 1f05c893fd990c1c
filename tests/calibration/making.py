"""Calibrators and outputs from bare arrays."""

import numpy as np

from uq_nlp.calibration import Calibrator
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.outputs import Outputs
from uq_nlp.tasks import Task


def outputs(probs, gold=None, **more):
    probs = np.asarray(probs, float)
    rows, labels = np.arange(len(probs)), list("abcd")[: probs.shape[1]]
    none = [None] * len(probs)
    return Outputs(
        Task.CLASSIFICATION,
        labels,
        rows,
        0 * rows,
        [""] * len(probs),
        none,
        gold or none,
        probs,
        np.nan * rows,
        {},
        **more,
    )


def calibrator(options, probs, target, sentence, u):
    items = CalibrationItems.of(*map(np.asarray, (probs, target, sentence, u)))
    return Calibrator(list("abcd")[: probs.shape[1]], 1.0, items, options)


def sets(calibrator, probs):
    return calibrator.decide(outputs(probs)).sets
