"""What is fitted to held-out rows after training: a temperature, conformal sets, and a threshold to abstain at.

It needs no PyTorch.
"""

from uq_nlp.calibration.calibrator import Calibrator, Decisions
from uq_nlp.calibration.options import ConformalOptions

__all__ = ["Calibrator", "ConformalOptions", "Decisions"]
