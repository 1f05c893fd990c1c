"""The odds that a label is missing from a text, or is one too many."""

import numpy as np

from uq_nlp.calibration.label_noise import FEWEST_ITEMS
from uq_nlp.outputs import MultiLabelOutputs

MOST_PAIRS = 200_000
SUREST = 12.0
"""Beyond this logit, a larger one says little more."""


def probabilities_flipped(outputs: MultiLabelOutputs) -> np.ndarray:
    """``[items, labels]``, that each yes or no is wrong. It is 0 for a label that is too rare to judge.

    People forget labels far more often than they add one, so the two rates are fitted apart.
    """
    from scipy.optimize import minimize  # Slow to import.
    from scipy.special import expit, logit

    logits = logit(outputs.probs.clip(0, 1)).clip(-SUREST, SUREST)
    is_given = outputs.is_true
    rows = np.flatnonzero(outputs.labelled)
    rows = rows[:: len(rows) * len(outputs.labels) // MOST_PAIRS + 1]

    def chances(values: np.ndarray, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Those of what is given, together with its being right and with its being wrong."""
        sharpness, shift = values[:2]
        forgotten, added = np.exp(values[2:])
        applies = expit(sharpness * logits[rows] + shift)
        if_right = np.where(is_given[rows], applies * (1 - forgotten), (1 - applies) * (1 - added))
        return if_right, np.where(is_given[rows], (1 - applies) * added, applies * forgotten)

    def nll(values: np.ndarray) -> float:
        return -np.log(np.add(*chances(values, rows))).sum()

    bounds = [(0.5, 3), (-2, 2), np.log([1e-3, 0.3]), np.log([1e-5, 0.05])]
    if_right, if_wrong = chances(minimize(nll, [1, 0, np.log(0.02), np.log(1e-3)], bounds=bounds).x, slice(None))
    can_judge = outputs.labelled[:, None] & (is_given.sum(0) >= FEWEST_ITEMS)
    return np.where(can_judge, if_wrong / (if_right + if_wrong), 0)
