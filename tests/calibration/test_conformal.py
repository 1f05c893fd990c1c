import math

import numpy as np
import pytest
import torch

from tests.calibration.making import calibrator, sets
from uq_nlp.calibration import ConformalOptions
from uq_nlp.calibration.conformal import RankedLabels, conformal_threshold
from uq_nlp.errors import DataWarning, InputError


def draw(items):
    """An overconfident model on unequal classes, whose errors cluster in sentences of five words."""
    logits = 2 * torch.randn(items, 4, dtype=torch.float64) + torch.tensor([2.0, 0, 0, -1])
    hard = (torch.rand(items // 5) < 0.2).repeat_interleave(5)
    target = (logits * torch.where(hard, 0.1, 1.5)[:, None]).softmax(-1).multinomial(1)[:, 0]
    columns = ((2 * logits).softmax(-1), target, torch.arange(items) // 5)
    return [column.numpy() for column in columns]


def covered(options, calibration_items=100):
    fitted = calibrator(options, *draw(calibration_items))
    probs, target, *_ = draw(500)
    return sets(fitted, probs)[range(500), target], target


@pytest.mark.parametrize(
    ("count", "alpha", "expected"),
    [(19, 0.1, 18), (19, 0.05, 19), (18, 0.05, math.inf), (9, 0.7, 3), (0, 0.5, math.inf)],
)
def test_the_threshold_is_an_exact_order_statistic(count, alpha, expected):
    assert conformal_threshold(torch.randperm(count).numpy() + 1.0, alpha) == expected


@pytest.mark.parametrize(
    ("score", "expected"), [("lac", [0.7, 0.5, 0.8]), ("aps", [0.65, 0.25, 0.9]), ("raps", [0.75, 0.25, 1.1])]
)
def test_scores(score, expected):
    ranked = RankedLabels.of(np.array([[0.3, 0.5, 0.2]]), np.array([0.5]))
    options = ConformalOptions(conformal_score=score, raps_penalty=0.1, raps_rank=1)
    assert ranked.scores(options)[0].tolist() == pytest.approx(expected)
    assert ranked.of_target(np.array([3])).scores(options).item() == math.inf


@pytest.mark.parametrize("score", ["lac", "aps", "raps"])
def test_five_items_give_every_label_and_a_warning(score):
    with pytest.warns(DataWarning, match="needs 9 calibration items, but there are 5"):
        assert sets(calibrator(ConformalOptions(0.1, score, unfamiliar_rate=0), *draw(5)), np.eye(4)).all()


def test_aps_on_right_one_hot_rows_gives_at_most_one_label():
    probs = np.eye(4)[target := torch.randint(4, (200,)).numpy()]
    fitted = calibrator(ConformalOptions(0.1, "aps"), probs, target)
    assert set(sets(fitted, probs).sum(-1).tolist()) == {0, 1}


@pytest.mark.parametrize("score", ["lac", "aps", "raps"])
def test_mean_coverage_over_many_splits_is_the_promised_one(score):
    def independent():
        probs, target, _ = (values[::5] for values in draw(700))
        fitted = calibrator(ConformalOptions(0.1, score), probs[:39], target[:39])
        return sets(fitted, probs[39:])[range(101), target[39:]].mean()

    # One rank too low or too high would give 0.875 or 0.925. The standard error is 0.002.
    assert np.mean([independent() for _ in range(800)]) == pytest.approx(0.9, abs=0.007)


def test_only_thresholds_for_each_class_cover_the_rare_class():
    def rarest(scope):
        runs = [covered(ConformalOptions(0.1, conformal_scope=scope), 500) for _ in range(100)]
        return min(np.mean([hits[target == label].mean() for hits, target in runs]) for label in range(4))

    assert rarest("overall") < 0.85
    assert rarest("class") > 0.89


def test_only_the_sentence_scope_covers_whole_sentences():
    def whole(scope):
        runs = (covered(ConformalOptions(0.1, conformal_scope=scope), 195)[0] for _ in range(500))
        return np.mean([hits.reshape(-1, 5).all(1).mean() for hits in runs])

    assert whole("overall") < 0.8
    assert whole("sentence") == pytest.approx(0.9, abs=0.008)


def test_a_class_with_too_few_items_is_in_every_set_and_named():
    target = np.array([0] * 30 + [1] * 30 + [2] * 2)
    fitted = calibrator(ConformalOptions(conformal_scope="class"), np.eye(4)[target], target)
    with pytest.warns(DataWarning, match="in every set: 'c', 'd'"):
        assert sets(fitted, np.eye(4)[:1]).tolist() == [[True, False, True, True]]


@pytest.mark.parametrize(
    "wrong", [{"conformal_alpha": 5}, {"max_error": 0}, {"conformal_score": "APS"}, {"raps_rank": -1}]
)
def test_options_that_cannot_be_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        ConformalOptions(**wrong)


def test_words_of_the_commonest_tag_do_not_hide_the_others_that_sets_miss():
    def tagged(words, rng):
        """Nine words in ten are O, and the model is sure of those."""
        chance = np.where(rng.random(words) < 0.1, rng.uniform(0.05, 1, words), 0.001)
        return np.stack([1 - chance, chance], 1), (rng.random(words) < chance).astype(int), np.arange(words) // 10

    def of_entity_words(labels, rng):
        probs, target, _ = tagged(2000, rng)
        return sets(calibrator(ConformalOptions(), *tagged(2000, rng), labels), probs)[target == 1, 1].mean()

    rng = np.random.default_rng(0)
    assert np.mean([of_entity_words(["O", "B-PER"], rng) for _ in range(100)]) > 0.945
    assert np.mean([of_entity_words(["NOUN", "VERB"], rng) for _ in range(100)]) > 0.945
