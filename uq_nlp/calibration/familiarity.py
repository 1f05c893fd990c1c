"""Conformal p-values for text that is unlike the calibration rows (Bates et al. 2023)."""

import numpy as np

from uq_nlp.errors import InputError, quoted
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.arrays import per_sentence

CONFIDENCE = "confidence"
"""In place of a score's name: one minus the calibrated confidence, which is all that format 1 has stored."""


def sentence_scores(outputs: Outputs, name: str) -> np.ndarray:
    """``[items]``, the mean OOD score of each item's sentence. The outputs must be scaled."""
    assert outputs.calibrated is not None
    if name not in (CONFIDENCE, *outputs.scores):
        raise InputError(f"There is no score {name!r}, only {quoted(outputs.scores)}.")
    values = outputs.scores[name] if name in outputs.scores else 1 - outputs.calibrated.confidence
    if not outputs.position.any():  # Each sentence is one item.
        return values
    return np.repeat(per_sentence(values, outputs.sentence), outputs.sentence_lengths)


def familiarity(scores: np.ndarray, reference: np.ndarray, among_reference: bool = False) -> np.ndarray:
    """(1 + the number of ``reference`` scores that are as high) / (their number + 1).

    The reference is in rising order. Scores that are ``among_reference`` are each compared with the others.

    >>> familiarity(np.array([0.0, 2.0, 9.0]), np.array([1.0, 2.0, 3.0])).tolist()
    [1.0, 0.75, 0.25]
    """
    as_high = len(reference) - np.searchsorted(reference, scores)
    return (as_high + 1 - among_reference) / (len(reference) + 1 - among_reference)
