"""From which probability a label is not ruled out, is predicted, and is safe to apply."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uq_nlp.calibration.abstention import Certificate
from uq_nlp.calibration.conformal import conformal_threshold, scores_needed
from uq_nlp.calibration.familiarity import familiarity
from uq_nlp.calibration.multi_label.items import FLOOR, LabelItems
from uq_nlp.calibration.options import ConformalOptions
from uq_nlp.calibration.set_thresholds import ADVICE
from uq_nlp.calibration.thresholds import Thresholds, certified, recall_cuts, warn_if_nothing_is_flagged
from uq_nlp.errors import quoted, warn_of_data


def thresholds_of(items: LabelItems, options: ConformalOptions, labels: Sequence[str]) -> Thresholds:
    """A label's nonconformity score is one minus its probability."""
    text, label, prob = (values[items.is_true] for values in (items.text, items.label, items.prob))
    if options.conformal_scope == "class":
        sets = _for_each_label(label, 1 - prob, options.conformal_alpha, labels)
        coverage = 1 - options.conformal_alpha
    else:
        threshold, coverage = _for_all_labels(text, prob, options)
        sets = np.full(len(labels), threshold)
    warn_if_nothing_is_flagged(len(items), options.unfamiliar_rate)
    cuts = recall_cuts(label, prob, items.unit[text], options, labels)
    certificate = None if options.max_error is None else _certificate(items, options)
    return Thresholds(sets, coverage, recall_cuts=cuts, certificate=certificate)


def _for_each_label(label: np.ndarray, scores: np.ndarray, alpha: float, labels: Sequence[str]) -> np.ndarray:
    thresholds = [conformal_threshold(scores[label == index], alpha) for index in range(len(labels))]
    if rare := [name for name, value in zip(labels, thresholds, strict=True) if value == math.inf]:
        warn_of_data(
            f"conformal_alpha {alpha} needs {scores_needed(alpha)} calibration texts with a label. These have fewer, "
            f"and are in every set: {quoted(rare)}. {ADVICE}"
        )
    return np.array(thresholds)


def _for_all_labels(text: np.ndarray, prob: np.ndarray, options: ConformalOptions) -> tuple[float, float]:
    """The threshold and the coverage that it gives, from each true label's text and probability.

    If the labels that the model lacks are too many for 1 - alpha, the threshold covers that share of the others.
    """
    alpha = options.conformal_alpha
    if options.conformal_scope == "sentence":  # Only a text's least likely label counts.
        order = np.lexsort((prob, text))
        text, first = np.unique(text[order], return_index=True)
        prob = prob[order][first]
    share = 1 / np.bincount(text)[text]
    is_known = prob >= 0
    lowest = risk_threshold(prob, share, alpha)
    if lowest >= 0:
        return 1 - lowest, 1 - alpha
    coverage = (1 - alpha) * (share[is_known].sum() / share.sum() if len(share) else 1)
    lowest = risk_threshold(prob[is_known], share[is_known], alpha)
    if lowest < 0:
        warn_of_data(
            f"conformal_alpha {alpha} needs {scores_needed(alpha)} calibration texts that have a label, but there are "
            f"{len(np.unique(text[is_known]))}, so every label is in every set. {ADVICE}"
        )
    return 1 - lowest, float(coverage)


def risk_threshold(prob: np.ndarray, share: np.ndarray, alpha: float) -> float:
    """Conformal risk control (Angelopoulos et al. 2022): the largest t with (n R(t) + 1) / (n + 1) <= alpha.

    R(t) is the mean share of a text's true labels whose probability is below t, over the n texts that have any.
    ``share`` is what each true label is of its text's. With too few texts, t is minus infinity.

    >>> risk_threshold(np.arange(1, 20) / 20, np.ones(19), alpha=0.1)
    0.1
    """
    order = np.argsort(prob, kind="stable")
    missed = np.cumsum(share[order]) - share[order]
    allowed = np.flatnonzero(missed + 1 <= alpha * (share.sum() + 1) + 1e-9)
    return float(prob[order][allowed[-1]]) if len(allowed) else -math.inf


def _certificate(items: LabelItems, options: ConformalOptions) -> Certificate | None:
    """Only a label of a familiar text that is more likely than not can be a yes."""
    is_familiar = familiarity(items.ood_score, items.sentence_scores, among_reference=True) > options.unfamiliar_rate
    may_apply = is_familiar[items.text] & (items.prob > 0.5)
    evidence = (items.prob[may_apply], items.is_true[may_apply], items.unit[items.text[may_apply]])
    certificate = certified(evidence, options)
    return certificate and replace(certificate, threshold=max(certificate.threshold, 0.5))


def f1_threshold(items: LabelItems) -> float:
    """Half of the best micro F1 that any threshold gives.

    For calibrated probabilities, that is the best threshold (Lipton et al. 2014). It varies far less between samples
    than the place of the best F1 does.
    """
    if not items.is_true.any():
        return 0.5
    hits = np.cumsum(items.is_true[np.argsort(-items.prob, kind="stable")][: (items.prob >= FLOOR).sum()])
    f1 = 2 * hits / (np.arange(1, len(hits) + 1) + items.is_true.sum())
    return max(float(f1.max(initial=0)) / 2, FLOOR)
