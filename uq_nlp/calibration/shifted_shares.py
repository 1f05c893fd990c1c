"""From balanced labelled rows to traffic whose classes have other shares (Saerens et al. 2002)."""

from dataclasses import replace

import numpy as np

from uq_nlp.calibration.calibrator import Calibrator
from uq_nlp.calibration.familiarity import sentence_scores
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.calibration.scaling import Scaling
from uq_nlp.outputs import Outputs

STEPS = 100
PRIOR_ROWS = 1.0
"""Each class is taken to have this many more rows than the pool shows."""
LEAST_SHIFT = 0.2
"""The share of rows that would have to change class. A model's own confusions give a balanced pool less than this."""
FEWEST_ROWS = 5
"""Familiar ones, for each class on average."""


def estimated_shares(probs: np.ndarray, old: np.ndarray) -> np.ndarray:
    """By expectation-maximisation, from ``[rows, classes]`` that are calibrated for the ``old`` shares.

    >>> estimated_shares(np.array([[0.99, 0.01]] * 900 + [[0.01, 0.99]] * 100), np.array([0.5, 0.5])).round(1)
    array([0.9, 0.1])
    """
    shares = old
    for _ in range(STEPS):
        ratios = shares / old
        counts = ratios * ((1 / (probs @ ratios)) @ probs) + PRIOR_ROWS
        shares = counts / counts.sum()
    return shares


def adapted(calibrator: Calibrator, held_out: Outputs, pool: Outputs) -> Calibrator:
    """That of some ``held_out`` rows, for text with the shares of an unlabelled pool, if those clearly differ.

    The probabilities get the new shares. The thresholds come from the held-out rows, drawn again in those shares.
    """
    classes = len(calibrator.labels)
    decisions = calibrator.decide(pool)
    probs = decisions.scaled.probs[~decisions.unfamiliar]
    counts = np.bincount(calibrator.items.target, minlength=classes)[:classes] + 1
    old = counts / counts.sum()
    if len(probs) < FEWEST_ROWS * classes:
        return calibrator
    new = estimated_shares(probs, old)
    if abs(new - old).sum() / 2 < LEAST_SHIFT:
        return calibrator

    scaling = calibrator.scaling
    bias = np.log(new / old) + (0 if scaling.bias is None else scaling.bias)
    shifted = replace(calibrator, scaling=Scaling(scaling.temperature, bias), class_weights=(new / old).tolist())
    return replace(shifted, items=items_of(shifted, held_out))


def items_of(calibrator: Calibrator, held_out: Outputs) -> CalibrationItems:
    """Each row is drawn about as often as its class's weight. Its copies share a unit, so they are worth less."""
    assert calibrator.class_weights is not None
    rows = held_out.rows(held_out.labelled)
    weights = np.append(calibrator.class_weights, 1)[rows.target.clip(max=len(rows.labels))]
    order = np.argsort(rows.target, kind="stable")
    draws = np.diff(np.floor(np.cumsum([0.5, *weights[order]]))).astype(int)
    drawn = rows.rows(np.repeat(order, draws))
    groups = [str(unit) for unit in np.repeat(rows.unit[order], draws)]
    drawn = calibrator.scale(replace(drawn, sentence=np.arange(len(groups)), group=groups))
    assert drawn.calibrated is not None
    return CalibrationItems.of(drawn.calibrated, sentence_scores(drawn, calibrator.ood_score))
