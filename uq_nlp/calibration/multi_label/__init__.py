"""Calibration where a text has any number of labels, each of which is yes, no or open."""

from uq_nlp.calibration.multi_label import summary  # noqa: F401 (It registers this task's sentences.)
from uq_nlp.calibration.multi_label.calibrator import MultiLabelCalibrator
from uq_nlp.calibration.multi_label.decisions import LabelDecisions

__all__ = ["LabelDecisions", "MultiLabelCalibrator"]
