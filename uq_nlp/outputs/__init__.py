"""What a model said about some rows. Measures, plots and calibration are functions of it."""

from uq_nlp.outputs.multi_label import MultiLabelOutputs
from uq_nlp.outputs.outputs import LENGTH, OUT_OF_FOLD, SCORE, Outputs
from uq_nlp.outputs.probabilities import from_arrays

__all__ = ["LENGTH", "OUT_OF_FOLD", "SCORE", "MultiLabelOutputs", "Outputs", "from_arrays"]
