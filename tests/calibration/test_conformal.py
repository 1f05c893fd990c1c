import math

import numpy as np
import pytest
import torch

from uq_nlp.calibration import Calibration, Promises, Standing, conformal_threshold
from uq_nlp.errors import DataWarning, InputError

LABELS = list("abcd")


def draw(items):
    """An overconfident model on unequal classes, whose errors cluster in sentences of five words."""
    logits = 2 * torch.randn(items, 4, dtype=torch.float64) + torch.tensor([2.0, 0, 0, -1])
    hard = (torch.rand(items // 5) < 0.2).repeat_interleave(5)
    target = (logits * torch.where(hard, 0.1, 1.5)[:, None]).softmax(-1).multinomial(1)[:, 0]
    return (2 * logits).softmax(-1), target, torch.arange(items) // 5, torch.rand(items, dtype=torch.float64)


def covered(promises, calibration_items=100):
    rule = Calibration.of(1.0, *draw(calibration_items)).rule(promises, LABELS)
    probs, target, _, u = draw(500)
    return rule.decide(probs, u).sets[range(500), target].double(), target


@pytest.mark.parametrize(
    ("count", "alpha", "expected"),
    [(19, 0.1, 18), (19, 0.05, 19), (18, 0.05, math.inf), (9, 0.7, 3), (0, 0.5, math.inf)],
)
def test_the_threshold_is_an_exact_order_statistic(count, alpha, expected):
    assert conformal_threshold(torch.randperm(count) + 1.0, alpha) == expected


@pytest.mark.parametrize(
    ("score", "expected"), [("lac", [0.7, 0.5, 0.8]), ("aps", [0.65, 0.25, 0.9]), ("raps", [0.75, 0.25, 1.1])]
)
def test_scores(score, expected):
    standing = Standing.of(torch.tensor([[0.3, 0.5, 0.2]], dtype=torch.float64), torch.tensor([0.5]))
    promises = Promises(conformal_score=score, raps_penalty=0.1, raps_rank=1)
    assert standing.scores(promises)[0].tolist() == pytest.approx(expected)
    assert standing.of_target(torch.tensor([3])).scores(promises).item() == math.inf


@pytest.mark.parametrize("score", ["lac", "aps", "raps"])
def test_five_items_give_every_label_and_a_warning(score):
    with pytest.warns(DataWarning, match="needs 9 calibration items, but there are 5"):
        rule = Calibration.of(1.0, *draw(5)).rule(Promises(0.1, score), LABELS)
    assert rule.decide(torch.eye(4).double(), torch.rand(4)).sets.all()


def test_aps_on_right_one_hot_rows_gives_at_most_one_label():
    target, u = torch.randint(4, (200,)), torch.rand(200, dtype=torch.float64)
    probs = torch.eye(4).double()[target]
    rule = Calibration.of(1.0, probs, target, torch.arange(200), u).rule(Promises(0.1, "aps"), LABELS)
    assert set(rule.decide(probs, torch.rand(200)).sets.sum(-1).tolist()) == {0, 1}


@pytest.mark.parametrize("score", ["lac", "aps", "raps"])
def test_mean_coverage_over_many_splits_is_the_promised_one(score):
    def independent():
        probs, target, _, u = (values[::5] for values in draw(700))
        rule = Calibration.of(1.0, probs[:39], target[:39], torch.arange(39), u[:39]).rule(Promises(0.1, score), LABELS)
        return rule.decide(probs[39:], u[39:]).sets[range(101), target[39:]].double().mean()

    # One rank too low or too high would give 0.875 or 0.925. The standard error is 0.002.
    assert np.mean([independent() for _ in range(800)]) == pytest.approx(0.9, abs=0.007)


def test_only_thresholds_for_each_class_cover_the_rare_class():
    def rarest(scope):
        runs = [covered(Promises(0.1, conformal_scope=scope), 500) for _ in range(100)]
        return min(np.mean([hits[target == label].mean() for hits, target in runs]) for label in range(4))

    assert rarest("overall") < 0.85
    assert rarest("class") > 0.89


def test_only_the_sentence_scope_covers_whole_sentences():
    def whole(scope):
        runs = (covered(Promises(0.1, conformal_scope=scope), 195)[0] for _ in range(500))
        return np.mean([hits.view(-1, 5).amin(1).mean() for hits in runs])

    assert whole("overall") < 0.8
    assert whole("sentence") == pytest.approx(0.9, abs=0.008)


def test_a_class_with_too_few_items_is_in_every_set_and_named():
    target = torch.tensor([0] * 30 + [1] * 30 + [2] * 2)
    calibration = Calibration.of(1.0, torch.eye(4).double()[target], target, torch.arange(62), torch.rand(62))
    with pytest.warns(DataWarning, match="in every set: 'c', 'd'"):
        rule = calibration.rule(Promises(conformal_scope="class"), LABELS)
    assert rule.decide(torch.eye(4).double()[:1], torch.rand(1)).sets.tolist() == [[True, False, True, True]]


@pytest.mark.parametrize(
    "wrong", [{"conformal_alpha": 5}, {"max_error": 0}, {"conformal_score": "APS"}, {"raps_rank": -1}]
)
def test_promises_that_cannot_be_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Promises(**wrong)
