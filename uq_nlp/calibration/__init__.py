"""What is fitted to held-out data after training: a temperature, conformal sets, and a threshold to abstain at."""

from uq_nlp.calibration.abstention import Certificate, certify
from uq_nlp.calibration.conformal import Standing, conformal_threshold
from uq_nlp.calibration.promises import Promises
from uq_nlp.calibration.rule import Calibration, DecisionRule, Decisions
from uq_nlp.calibration.temperature import fit_temperature

__all__ = [
    "Calibration",
    "Certificate",
    "DecisionRule",
    "Decisions",
    "Promises",
    "Standing",
    "certify",
    "conformal_threshold",
    "fit_temperature",
]
