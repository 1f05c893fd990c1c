"""Every metric, with input for it and its value by an independent computation."""

from functools import partial

import numpy as np
import seqeval.metrics
import torch
from scipy import stats
from sklearn import metrics as sk

from tests import references as ref
from uq_nlp import metrics as uq

TAGS = ["O", "B-A", "I-A", "B-B", "I-B"]


def probabilities(random, rows):
    probs = (2 * torch.randn(rows, 5, generator=random, dtype=torch.float64)).softmax(-1)
    return probs, torch.multinomial(probs.sqrt(), 1, generator=random)[:, 0]


def flagged(random, rows):
    flag = torch.rand(rows, generator=random) < 0.3
    return (100 * (torch.randn(rows, generator=random) + flag)).round(decimals=-1), flag  # Large, negative and tied.


def losses(random, rows):
    uncertainty, _ = flagged(random, rows)
    return uncertainty, (uncertainty / 100 + torch.randn(rows, generator=random)).round()


def tags(random, rows):
    gold, other = torch.randint(len(TAGS), (2, rows, 6), generator=random)
    return torch.where(torch.rand(rows, 6, generator=random) < 0.8, gold, other), gold


def span_f1(prediction, target):
    return seqeval.metrics.f1_score(*(np.array(TAGS)[ids].tolist() for ids in (target, prediction)))


CASES = {
    "ece": (uq.ExpectedCalibrationError, probabilities, ref.ece),
    "ece-4": (partial(uq.ExpectedCalibrationError, num_bins=4), probabilities, partial(ref.ece, bins=4)),
    "sce": (uq.StaticCalibrationError, probabilities, ref.classwise),
    "ace": (uq.AdaptiveCalibrationError, probabilities, partial(ref.classwise, equal_mass=True)),
    "ace-threshold": (
        partial(uq.AdaptiveCalibrationError, threshold=0.1),
        probabilities,
        partial(ref.classwise, equal_mass=True, threshold=0.1),
    ),
    "ace-top": (partial(uq.AdaptiveCalibrationError, top_label=True), probabilities, partial(ref.ece, equal_mass=True)),
    "coverage": (uq.Coverage, probabilities, ref.coverage),
    "coverage-0.3": (partial(uq.Coverage, alpha=0.3), probabilities, partial(ref.coverage, alpha=0.3)),
    "width": (uq.SetWidth, probabilities, ref.width),
    "brier": (
        uq.BrierScore,
        probabilities,
        lambda probs, target: sum(sk.brier_score_loss(target == label, own) for label, own in enumerate(probs.T)),
    ),
    "macro-f1": (
        uq.MacroF1,
        probabilities,
        lambda probs, target: sk.f1_score(target, probs.argmax(1), average="macro"),
    ),
    "auroc": (uq.OODAUROC, flagged, lambda score, flag: sk.roc_auc_score(flag, score)),
    "aupr": (uq.OODAUPR, flagged, lambda score, flag: sk.average_precision_score(flag, score.astype(float))),
    "fpr95": (uq.FPR95, flagged, lambda score, flag: ref.fpr95(flag, score)),
    "aurc": (uq.AURC, flagged, ref.aurc),
    "tau": (uq.KendallTau, losses, lambda score, loss: stats.kendalltau(score, loss).statistic),
    "span-f1": (partial(uq.SpanF1, TAGS), tags, span_f1),
}


def case(name, seed=0, rows=203):
    """The metric's maker, its two inputs, and the right value."""
    make, draw, reference = CASES[name]
    inputs = draw(torch.Generator().manual_seed(seed), rows)
    return make, inputs, reference(*(values.numpy() for values in inputs))
