"""Calibration and uncertainty metrics for torchmetrics. Each is exact at any batch size and across ranks."""

from uq_nlp.metrics.calibration import AdaptiveCalibrationError, ExpectedCalibrationError, StaticCalibrationError
from uq_nlp.metrics.classification import BrierScore, MacroF1
from uq_nlp.metrics.detection import FPR95, OODAUPR, OODAUROC
from uq_nlp.metrics.multi_label import LabelCalibrationError, LabelF1, LabelSetRecall
from uq_nlp.metrics.ranking import AURC, KendallTau
from uq_nlp.metrics.sets import Coverage, SetWidth
from uq_nlp.metrics.spans import SpanF1

__all__ = [
    "AURC",
    "FPR95",
    "OODAUPR",
    "OODAUROC",
    "AdaptiveCalibrationError",
    "BrierScore",
    "Coverage",
    "ExpectedCalibrationError",
    "KendallTau",
    "LabelCalibrationError",
    "LabelF1",
    "LabelSetRecall",
    "MacroF1",
    "SetWidth",
    "SpanF1",
    "StaticCalibrationError",
]
