"""Wrong labels, what to label next, and drift, as functions of any model's outputs. It needs no PyTorch."""

from uq_nlp.analysis import wrong_label_sets  # noqa: F401 (It registers that task's findings.)
from uq_nlp.analysis.drift import DriftMonitor
from uq_nlp.analysis.selection import Suggestions
from uq_nlp.analysis.wrong_labels import confused_pairs, doubtful_labels

__all__ = ["DriftMonitor", "Suggestions", "confused_pairs", "doubtful_labels"]
