"""From labelled outputs to a yes, a no or an open question for each label of a new text."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from uq_nlp.calibration.calibrator import Calibrator
from uq_nlp.calibration.multi_label.decisions import LabelDecisions
from uq_nlp.calibration.multi_label.items import LabelItems
from uq_nlp.calibration.multi_label.scaling import SigmoidScaling, fit_sigmoid_scaling
from uq_nlp.calibration.multi_label.thresholds import f1_threshold, thresholds_of
from uq_nlp.calibration.protection import not_ruled_out
from uq_nlp.calibration.thresholds import Thresholds
from uq_nlp.outputs import MultiLabelOutputs, Outputs
from uq_nlp.tasks import Task


class MultiLabelCalibrator(Calibrator, task=Task.MULTI_LABEL):
    """``max_error`` bounds the share of wrong ones among the yeses, and the sets hold most of a text's labels."""

    items: LabelItems  # type: ignore[assignment]

    scaling_type = SigmoidScaling
    items_type = LabelItems
    decisions_type = LabelDecisions

    @staticmethod
    def fit_scaling(logits: np.ndarray, target: np.ndarray, unit: np.ndarray) -> SigmoidScaling:
        return fit_sigmoid_scaling(logits, target)

    @property
    def unseen_share(self) -> None:
        return None

    @property
    def has_equal_classes(self) -> bool:
        return False

    @cached_property
    def label_threshold(self) -> float:
        """The probability above which a label is predicted."""
        return f1_threshold(self.items)

    @property
    def own_figures(self) -> dict[str, float]:
        return {"label_threshold": self.label_threshold}

    def _new_thresholds(self) -> Thresholds:
        return thresholds_of(self.items, self.options, self.labels)

    def _decisions(self, scaled: Outputs, sets: np.ndarray, p_values: np.ndarray) -> LabelDecisions:
        assert isinstance(scaled, MultiLabelOutputs)
        cuts = self.thresholds.recall_cuts
        unfamiliar = p_values <= self.options.unfamiliar_rate
        is_protected = not_ruled_out(scaled.probs, cuts)
        has_reached_cut = not_ruled_out(scaled.probs, [cut for cut in cuts if cut.probability is not None])
        predicted = (scaled.probs > self.label_threshold) | has_reached_cut

        if self.options.max_error is None:
            applied = predicted
            abstain = (is_protected & ~applied).any(1) if cuts else None
            sets = sets | is_protected | applied
        else:
            certificate = self.thresholds.certificate
            applied = (scaled.probs > (certificate.threshold if certificate else math.inf)) & ~unfamiliar[:, None]
            sets = sets | is_protected | predicted
            abstain = unfamiliar | (sets & ~applied).any(1) | (certificate is None)
        return LabelDecisions(replace(scaled, chosen=predicted), sets, p_values, unfamiliar, abstain, applied)
