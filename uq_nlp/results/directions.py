"""Which way each figure is better, for whatever ranks runs by one."""

from typing import Literal

HIGHER = (
    "task_score",
    "accuracy",
    "macro_f1",
    "micro_f1",
    "average_precision",
    "span_f1",
    "token_tau",
    "sequence_tau",
    "auroc",
    "aupr",
)
LOWER = ("nll", "brier", "ece", "sce", "ace", "label_ece", "span_ece", "span_aurc", "aurc", "fpr95")
RANKS_ERRORS = ("token_tau", "sequence_tau", "aurc")
DETECTS = ("auroc", "aupr", "fpr95")
BY_SCORE = (*RANKS_ERRORS, *DETECTS)
"""The measures whose keys end in the name of a score."""
COSTS = ("width", "conformal/width", "fit_seconds", "test_seconds")
"""Lower is better, other things being equal. Alone, each is best for a useless model."""
NOMINAL: dict[str, Literal["alpha", "conformal_alpha"]] = {
    "coverage": "alpha",
    "conformal/coverage": "conformal_alpha",
    "conformal/recall": "conformal_alpha",
    "conformal/entity_coverage": "conformal_alpha",
}
"""Figures that should be near 1 minus a setting."""

Direction = Literal["higher", "lower", "alpha", "conformal_alpha"]


def measure_of(key: str) -> str:
    """The measure in a key that has no split.

    >>> [measure_of(key) for key in ("auroc/entropy", "calibrated/nll")]
    ['auroc', 'nll']
    """
    return key.removeprefix("calibrated/").split("/")[0]


def direction(key: str) -> Direction | None:
    """That of a key without its split, or the setting that it should be near 1 minus, or None if it has neither."""
    if measure_of(key) in HIGHER:
        return "higher"
    return "lower" if measure_of(key) in LOWER or key in COSTS else NOMINAL.get(key)


def error_score_beside(headline_score: str) -> str:
    """The score for errors of a method that names none. A distance finds strange text well, and errors badly."""
    return "entropy" if headline_score in ("gp_variance", "density", "distance") else headline_score
