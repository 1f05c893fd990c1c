"""Calibrators and outputs from bare arrays."""

import numpy as np

from uq_nlp.calibration import Calibrator
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.calibration.scaling import Scaling
from uq_nlp.outputs import Outputs
from uq_nlp.tasks import Task


def outputs(probs, gold=None, *, sentence=None, labels=None, ood=None, **more):
    """Tagged words if there is a ``sentence`` for each."""
    probs = np.asarray(probs, float)
    rows, none = np.arange(len(probs)), [None] * len(probs)
    task, sentence = (Task.CLASSIFICATION, rows) if sentence is None else (Task.TAGGING, np.asarray(sentence))
    position, scores = rows - np.searchsorted(sentence, sentence), {"entropy": 0.0 * rows if ood is None else ood}
    labels = labels or list("abcd")[: probs.shape[1]]
    return Outputs(
        task, labels, sentence, position, [""] * len(probs), none, gold or none, probs, np.nan * rows, scores, **more
    )


def calibrator(options, probs, target, sentence=None, labels="abcd", **more):
    """Without scaling."""
    labels = list(labels)[: probs.shape[1]]
    rows = outputs(probs, [labels[one] for one in target], sentence=sentence, labels=labels, **more)
    items = CalibrationItems.of(rows, rows.scores["entropy"])
    return Calibrator(rows.task, labels, Scaling(), "entropy", items, options)


def sets(calibrator, probs):
    return calibrator.decide(outputs(probs, labels=calibrator.labels)).sets
