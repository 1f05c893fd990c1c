"""Matplotlib figures, from tensors. They need no display, and leave pyplot's state alone."""

from uq_nlp.plots.calibration import reliability_diagram, risk_coverage
from uq_nlp.plots.detection import precision_recall, roc, score_histograms

__all__ = ["precision_recall", "reliability_diagram", "risk_coverage", "roc", "score_histograms"]
