import itertools
import math

import numpy as np
import pytest
import seqeval.metrics
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from uq_nlp import metrics as uq
from uq_nlp.tasks.tags import are_entity_tags

CALIBRATION_ERRORS = [uq.ExpectedCalibrationError, uq.StaticCalibrationError, uq.AdaptiveCalibrationError]


def value(metric, *inputs):
    return metric(*map(torch.as_tensor, inputs)).item()


def test_a_confidence_of_one_falls_in_the_last_bin():
    assert value(uq.ExpectedCalibrationError(10), [[0.92, 0.08], [1.0, 0.0]], [0, 1]) == pytest.approx(0.46)


@pytest.mark.parametrize("cls", CALIBRATION_ERRORS)
def test_right_and_certain_is_calibrated_whatever_the_class(cls):
    assert value(cls(), torch.eye(9)[[7] * 20], [7] * 20) == 0


@pytest.mark.parametrize("cls", CALIBRATION_ERRORS)
def test_calibrated_data_with_unequal_classes_scores_near_zero(cls):
    probs = (torch.randn(100_000, 3) + torch.tensor([2.0, 0.0, -1.0])).softmax(-1)
    assert value(cls(), probs, torch.multinomial(probs, 1)[:, 0]) < 0.006


@pytest.mark.parametrize("target", [[0] * 5 + [1] * 5, [0, 1] * 5, [1] * 5 + [0] * 5])
def test_ace_keeps_ties_in_one_bin(target):
    assert value(uq.AdaptiveCalibrationError(top_label=True), [[0.8, 0.2]] * 10, target) == pytest.approx(0.3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_ece_does_not_overflow_or_round(dtype):
    probs = torch.tensor([[0.75, 0.25]], dtype=dtype).repeat(70_000, 1)
    assert value(uq.ExpectedCalibrationError(), probs, torch.arange(70_000) % 2) == 0.25


@pytest.mark.parametrize(
    ("probs", "width"), [([0.6, 0.3, 0.06, 0.04], 3), ([0.95, 0.05], 1), ([0.0, 1.0, 0.0], 1), ([0.25] * 4, 4)]
)
def test_set_width(probs, width):
    assert value(uq.SetWidth(), [probs], [0]) == width


@pytest.mark.parametrize("size", [1, 4])
def test_auroc_takes_any_real_scores(size):
    metric = uq.OODAUROC()
    for batch in zip(
        torch.tensor([-2, 0.3, 0.9, 1.5]).split(size), torch.tensor([0, 0, 0, 1]).split(size), strict=True
    ):
        metric.update(*batch)
    assert metric.compute() == 1
    assert value(uq.OODAUROC(), [200.0, 201.0, 202.0, 203.0], [0, 0, 1, 1]) == 1


@pytest.mark.parametrize(("cls", "expected"), [(uq.OODAUROC, 0.875), (uq.OODAUPR, 5 / 6), (uq.FPR95, 0.25)])
def test_detection(cls, expected):
    assert value(cls(), [0.1, 0.2, 0.3, 0.7, 0.6, 0.9], [0, 0, 0, 0, 1, 1]) == pytest.approx(expected)
    assert math.isnan(value(cls(), [0.1, 0.2], [0, 0]))
    assert math.isnan(value(cls(), [0.1, 0.2], [1, 1]))


def test_fpr95_is_met_by_19_of_20():
    assert value(uq.FPR95(), [0.0] + [2.0] * 19 + [1.0], [1] * 20 + [0]) == 0


def test_tau():
    assert value(uq.KendallTau(), [1, 1, 2, 3], [1, 2, 2, 3]) == pytest.approx(0.8)
    assert math.isnan(value(uq.KendallTau(), [1, 1, 1], [1, 2, 3]))
    many = torch.randperm(200_000)  # An n-by-n tensor would take 40 GB.
    assert value(uq.KendallTau(), many, many) == pytest.approx(1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=12))
def test_tau_counts_pairs(points):
    signs = np.sign([np.subtract(one, other) for one, other in itertools.combinations(points, 2)])
    untied = np.abs(signs).sum(0).prod()
    expected = signs.prod(1).sum() / math.sqrt(untied) if untied else math.nan
    assert value(uq.KendallTau(), *zip(*points, strict=True)) == pytest.approx(expected, nan_ok=True)


def test_aurc_averages_over_the_orders_of_ties():
    uncertainty, is_error = [1, 2, 2, 2, 3], [0, 1, 0, 0, 1]
    orders = [[0, *tied, 1] for tied in itertools.permutations([1, 0, 0])]
    expected = np.mean([np.cumsum(order) / np.arange(1, 6) for order in orders])
    assert value(uq.AURC(), uncertainty, is_error) == pytest.approx(expected)


def test_nan_scores_and_unclear_flags_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        value(uq.OODAUROC(), [math.nan, 1.0], [0, 1])
    with pytest.raises(ValueError, match="is_error must be boolean"):
        value(uq.AURC(), [0, 1], [0.2, 0.7])


BIOES = ["O", *(f"{prefix}-{kind}" for kind in ("LOC", "ORG") for prefix in "BIES")]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.lists(st.tuples(*[st.integers(0, 8)] * 2), min_size=4, max_size=4), min_size=1, max_size=3))
def test_span_f1_reads_any_tag_sequence_as_seqeval_does(sentences):
    # One entity that both sides have keeps F1 defined, and makes it depend on every count.
    ids = np.array([*sentences, [(0, 0), (4, 4), (0, 0), (0, 0)]]).transpose(2, 0, 1)
    expected = seqeval.metrics.f1_score(*np.array(BIOES)[ids].tolist())
    assert value(uq.SpanF1(BIOES), *ids) == pytest.approx(expected)


def test_an_entity_runs_over_continuation_pieces_but_not_over_sentences():
    metric = uq.SpanF1(["O", "B-LOC", "I-LOC"])
    assert value(metric, [[1, 0, 2]], [[1, -100, 2]]) == 1
    assert value(metric, [[0, 1], [2, 0]], [[0, 1], [1, 0]]) == 1


def test_entity_tags_are_told_from_other_labels():
    assert are_entity_tags(["O", "B-PERderiv", "I-LOC"])
    assert not are_entity_tags(["NOUN", "VERB", "X"])
    with pytest.raises(ValueError, match="'NOUN'"):
        uq.SpanF1(["O", "NOUN"])
