from dataclasses import replace

import numpy as np
import pytest

from tests.calibration.making import calibrator, outputs
from uq_nlp.analysis import DriftMonitor, two_samples
from uq_nlp.calibration import ConformalOptions

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")


def draw(random, count, size=1, shift=0.0, first=0.5):
    """A calibrated model's rows, in groups that share their score and their class."""
    confidence = random.uniform(0.6, 1, count * size)
    answer = np.repeat(random.random(count) > first, size).astype(int)
    target = np.where(random.random(count * size) < confidence, answer, 1 - answer)
    probs = np.where(answer[:, None] == [0, 1], confidence[:, None], 1 - confidence[:, None])
    ood = np.repeat(random.normal(size=count) + shift * (random.random(count) < 0.2), size)
    return probs, target, {"ood": ood, "group": [str(at // size) for at in range(count * size)]}


def findings(seed, size=1, gold=None, **drift):
    random = np.random.default_rng(seed)
    probs, target, more = draw(random, 200, size)
    monitor = DriftMonitor(calibrator(ConformalOptions(max_error=0.3), probs, target, **more))
    probs, target, more = draw(random, 200, size, **drift)
    monitor.add(outputs(probs, gold and ["ab"[one] for one in gold(target)], **more))
    return monitor.findings(), (probs.argmax(1) == target).mean()


@pytest.mark.parametrize("size", [1, 5])
def test_false_alarms_keep_the_level_and_the_estimate_is_unbiased(size):
    draws = [findings(seed, size) for seed in range(200)]
    assert 0.01 <= np.mean([found["drift"] for found, _ in draws]) <= 0.08
    assert abs(np.mean([found["estimated_accuracy"] - accuracy for found, accuracy in draws])) < 0.01


@pytest.mark.parametrize(("drift", "test"), [({"shift": 3.0}, "ood_score"), ({"first": 0.8}, "classes")])
def test_strange_rows_and_other_classes_are_both_drift(drift, test):
    found, _ = findings(0, **drift)
    assert (found["drift"], found["estimate_is_trusted"]) == (True, test == "classes")
    assert min(found["p_values"], key=found["p_values"].get) == test


def test_a_few_rows_get_an_exact_test():
    p_values = [
        two_samples.higher_scores(np.arange(float(count)), np.array([99.0])) * (count + 1) for count in range(5, 45)
    ]
    assert np.mean(p_values) == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_both_tests_keep_a_low_level_and_can_reach_it():
    random, level = np.random.default_rng(0), 0.001
    p_values = [two_samples.higher_scores(random.random(200), random.random(30), level) for _ in range(3000)]
    assert np.sum(np.array(p_values) <= level) <= 7  # Of 3 that are due. A test at 0.003 would give 9.
    one, other = np.eye(2)[[0] * 30], np.eye(2)[[1] * 30]
    assert two_samples.other_classes(one, other, 0.2 * level) <= 0.2 * level


def test_labels_show_a_broken_promise_where_the_text_shows_nothing():
    kept, flipped = (findings(1, gold=gold)[0]["labelled"] for gold in (lambda gold: gold, lambda gold: 1 - gold))
    assert [one[name]["broken"] for one in (kept, flipped) for name in ("coverage", "error")] == [
        False,
        False,
        True,
        True,
    ]


def test_copies_count_once_in_the_test():
    random = np.random.default_rng(0)
    probs, target, more = draw(random, 200)
    monitor = DriftMonitor(calibrator(ConformalOptions(), probs, target, ood=more["ood"]))
    monitor.add(replace(outputs(probs[:1].repeat(300, 0), ood=np.ones(300)), text=["the same"] * 300))
    assert monitor.findings()["alarms"] == ["repeated"]
