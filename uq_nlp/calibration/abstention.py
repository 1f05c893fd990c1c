"""Confidence thresholds with a bound on the error among the items above them (Geifman and El-Yaniv 2017)."""

from dataclasses import dataclass

import numpy as np

MOST_THRESHOLDS = 20
ITEMS_FOR_A_THRESHOLD = 10
"""Each threshold tried loosens every bound, so scarce data tries fewer."""


@dataclass(frozen=True)
class Certificate:
    """What calibration items show of answering only above a confidence.

    Attributes:
        threshold: An item is answered if its confidence is above this.
        answered: The share of the calibration items that are.
        error_bound: The most that the error rate among answered items can be.
    """

    threshold: float
    answered: float
    error_bound: float


def certify(confidence: np.ndarray, correct: np.ndarray, level: float = 0.9) -> list[Certificate]:
    """Thresholds from the lowest up, whose bounds all hold at once with probability ``level``.

    Each is a Clopper-Pearson bound with Bonferroni's correction. The thresholds are evenly spaced quantiles of
    ``confidence`` ``[items]``. They depend on no label and no wanted rate, so one can be picked after seeing them all.
    """
    from scipy.special import betaincinv  # Slow to import, and only max_error needs it.

    total = len(confidence)
    tried = min(max(total // ITEMS_FOR_A_THRESHOLD, 1), MOST_THRESHOLDS)
    # An item that sets a threshold is not above it, so those above are a fair sample of what would be answered.
    thresholds = np.append(0, np.sort(confidence))[np.arange(tried) * total // tried]
    certificates = []
    for threshold in np.unique(thresholds).tolist():
        above = confidence > threshold
        answered, errors = int(above.sum()), int((above & ~correct).sum())
        if answered > errors:
            bound = betaincinv(errors + 1, answered - errors, 1 - (1 - level) / tried)
            certificates.append(Certificate(threshold, answered / total, float(bound)))
    return certificates


def worthwhile(certificates: list[Certificate]) -> list[Certificate]:
    """Those whose bound is tighter than that of every threshold which answers more."""
    kept: list[Certificate] = []
    for certificate in certificates:
        if not kept or certificate.error_bound < kept[-1].error_bound:
            kept.append(certificate)
    return kept
