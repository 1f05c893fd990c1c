"""The odds that a label is wrong, if labels slip both to any class and to the classes that resemble the true one."""

import numpy as np

from uq_nlp.outputs import Outputs

NEAR_SLIPS = 0.005
"""The weight of slips to a similar class. The data cannot tell those from hard texts, so it is not fitted."""
FLOOR = 1e-4
"""Below this, a smaller probability says little more."""
MOST_ROWS = 5000
FEWEST_ITEMS = 3
"""A model that has seen fewer than two other items of a class cannot judge one."""


def probabilities_wrong(outputs: Outputs) -> np.ndarray:
    """``[items]``, that each label is wrong. It is NaN where there is no label, or the model cannot judge it."""
    known = outputs.known
    probabilities = np.full(len(outputs.sentence), np.nan)
    if known.any():
        target = outputs.target[known]
        odds = odds_against(outputs.probs[known], target)
        probabilities[known] = np.where(np.bincount(target)[target] >= FEWEST_ITEMS, odds / (1 + odds), np.nan)
    return probabilities


def odds_against(probs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """``[items]``, from out-of-fold probabilities ``[items, classes]`` and the given labels' ids."""
    from scipy.optimize import minimize  # Slow to import.
    from scipy.special import softmax

    logits = np.log(probs.clip(min=1e-30))
    items = np.arange(len(probs))
    classes = probs.shape[1]
    step = len(probs) // MOST_ROWS + 1

    def nll(values: np.ndarray) -> float:
        sharpness, slips = values
        given = softmax(sharpness * logits[::step], 1)[np.arange(len(target[::step])), target[::step]]
        return -np.log((1 - slips) * given + slips / classes).sum()

    # Wrong labels have flattened the probabilities. With their share fitted apart, the rest can be sharper.
    sharpness, slips = minimize(nll, [1, 0.02], bounds=[(0.1, 10), (1e-4, 0.5)]).x
    true = softmax(sharpness * logits, 1)
    similar = true.T @ true
    np.fill_diagonal(similar, 0)
    similar /= similar.sum(1, keepdims=True).clip(min=1e-300)
    given = true[items, target]
    near = (true * similar.T[target]).sum(1)
    return (slips / classes * (1 - given) + NEAR_SLIPS * near) / (given + FLOOR)
