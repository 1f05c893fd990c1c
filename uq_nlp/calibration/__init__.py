"""What is fitted after training: a scaling, conformal sets, a flag for unfamiliar text, and abstention.

It needs no PyTorch.
"""

from uq_nlp.calibration.calibrator import Calibrator
from uq_nlp.calibration.decisions import Decisions
from uq_nlp.calibration.multi_label import MultiLabelCalibrator
from uq_nlp.calibration.options import ConformalOptions

__all__ = ["Calibrator", "ConformalOptions", "Decisions", "MultiLabelCalibrator"]
