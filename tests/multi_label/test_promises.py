"""The promises over repeated draws, and the measures against other libraries."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from mapie.risk_control import MultiLabelClassificationController
from scipy.special import expit, logit
from scipy.stats import entropy
from sklearn import metrics
from torchmetrics.functional.classification import binary_calibration_error

from uq_nlp import Calibrator, evaluate
from uq_nlp.analysis import confused_pairs, doubtful_labels
from uq_nlp.calibration import ConformalOptions
from uq_nlp.calibration.multi_label.thresholds import risk_threshold
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.metrics import LabelCalibrationError, LabelF1, LabelSetRecall
from uq_nlp.outputs import from_arrays
from uq_nlp.outputs.probabilities import probability_scores
from uq_nlp.results.rates import class_rates, decided_rates
from uq_nlp.scores import LabelPredictive
from uq_nlp.tasks import Task

NAMES = list("abcdefgh")


def drawn(seed, count, sharpness=1.0, shift=0.0):
    """The labels of a text share some of their noise."""
    random = np.random.default_rng(seed)
    true = np.where(random.random((count, 8)) < 0.2, 3.0, -4.0) + random.normal(0, 2, (count, 8))
    chance = np.where(random.random((count, 8)) < 0.5, random.random((count, 1)), random.random((count, 8)))
    return expit(sharpness * true + shift), (chance < expit(true)).astype(int)


def outputs(seed, count, **options):
    return from_arrays(*drawn(seed, count, **options), labels=NAMES)


def fitted(seed, count=300, **options):
    return Calibrator.fit(outputs(1000 + seed, 100), outputs(seed, count), ConformalOptions(**options))


@pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
def test_the_promises_hold_over_draws():
    new = outputs(9999, 4000)
    errors, found, covered, recalls = [], [], [], []
    for seed in range(100):
        decisions = fitted(seed, max_error=0.05, min_recall={"a": 0.9}).decide(new)
        rates = decided_rates(decisions)
        errors.append(rates["selective/label_error"].value or 0)
        found.append(rates["selective/label_recall"].value)
        covered.append(rates["conformal/recall"].value)
        recalls.append(decisions.sets[new.is_true[:, 0], 0].mean())
    assert np.mean(np.array(errors) > 0.05) <= 0.1
    assert np.mean(found) > 0.4
    assert 0.948 < np.mean(covered) < 0.965
    assert np.mean(np.array(recalls) < 0.9) <= 0.1


def test_min_recall_alone_gives_the_label():
    new = outputs(9999, 4000)
    recalls = []
    for seed in range(60):
        decisions = fitted(seed, 500, min_recall={"b": 0.95}).decide(new)
        assert not decisions.abstain.any()
        recalls.append(decisions.applied[new.is_true[:, 1], 1].mean())
    assert np.mean(np.array(recalls) < 0.95) <= 0.15
    assert np.mean(recalls) < 0.99


@pytest.mark.parametrize("scope", ["class", "sentence"])
def test_the_other_scopes(scope):
    new = outputs(9999, 3000)
    shares = []
    for seed in range(30):
        decisions = fitted(seed, conformal_scope=scope, conformal_alpha=0.05).decide(new)
        of_labels = [one.coverage.value for one in class_rates(decisions.scaled, decisions)]
        shares.append(
            of_labels if scope == "class" else [decided_rates(decisions)["conformal/sentence_coverage"].value]
        )
    assert 0.94 < np.mean(shares, 0).min() < 0.97


def test_each_label_is_yes_no_or_open():
    calibrator = fitted(0, 1000, max_error=0.05)
    results = calibrator.predict(drawn(5, 300)[0])
    for one in results:
        assert set(one["labels"]) | set(one["open"]) == set(one["prediction_set"])
        assert not set(one["labels"]) & set(one["open"])
        assert one["abstain"] == (bool(one["open"]) or one["unfamiliar"])
        assert not (one["unfamiliar"] and one["labels"])
    assert {one["abstain"] for one in results} == {True, False}
    calibrator.save("calibrator.json")
    assert Calibrator.load("calibrator.json").predict(drawn(5, 300)[0]) == results


def test_too_few_rows_promise_nothing():
    with pytest.warns(DataWarning) as notices:
        [result] = fitted(0, 12, max_error=0.01, unfamiliar_rate=0).predict([[0.999] + [0.001] * 7])
    assert (result["labels"], len(result["open"]), result["abstain"]) == ([], 8, True)
    assert "every label is in every set" in str(notices[0].message)


def test_scaling_undoes_a_distortion_and_the_threshold_is_near_the_best():
    distorted = {"sharpness": 0.3, "shift": -2.0}
    calibrator = Calibrator.fit(outputs(0, 3000, **distorted), outputs(1, 1000, **distorted), ConformalOptions())
    probs, gold = drawn(2, 3000)
    decisions = calibrator.decide(outputs(2, 3000, **distorted))
    assert abs(decisions.scaled.probs - probs).max() < 0.03
    best = max(metrics.f1_score(gold, probs > cut, average="micro") for cut in np.linspace(0.1, 0.9, 17))
    assert metrics.f1_score(gold, decisions.applied, average="micro") > best - 0.003


def as_table(probs, gold):
    return dict(zip(NAMES, probs.T, strict=True)) | {"labels": [[*np.array(NAMES)[own == 1]] for own in gold]}


def test_the_measures_are_scikit_learns():
    probs, gold = drawn(0, 500)
    evaluation = evaluate(as_table(probs, gold), calibration=as_table(*drawn(1, 900)), max_error=0.1)
    decisions = evaluation.decisions["test"]
    predicted = decisions.scaled.prediction
    has_any = gold.any(1)
    flat = gold.ravel(), probs.ravel()
    due = {
        "micro_f1": metrics.f1_score(gold, predicted, average="micro"),
        "macro_f1": metrics.f1_score(gold, predicted, average="macro"),
        "accuracy": metrics.accuracy_score(gold, predicted),
        "average_precision": metrics.average_precision_score(gold, probs, average="micro"),
        "nll": metrics.log_loss(*flat),
        "brier": metrics.brier_score_loss(*flat),
        "ece": binary_calibration_error(torch.tensor(flat[1]), torch.tensor(flat[0])).item(),
        "conformal/recall": metrics.recall_score(gold[has_any], decisions.sets[has_any], average="samples"),
        "selective/label_error": 1 - metrics.precision_score(gold, decisions.applied, average="micro"),
        "selective/label_recall": metrics.recall_score(gold, decisions.applied, average="micro"),
        "class/c/recall": metrics.recall_score(gold[:, 2], predicted[:, 2]),
    }
    assert {key: evaluation.metrics[f"test/{key}"] for key in due} == pytest.approx(due)


@pytest.mark.parametrize("seed", range(3))
def test_the_sets_threshold_and_recall_are_mapies(seed):
    probs, target = drawn(seed, 300)
    probs, target = probs[target.any(1)], target[target.any(1)]
    of_true = probs[target == 1]
    grid = np.sort(of_true) - 1e-12  # MAPIE tries only these, and keeps the labels above one.
    theirs = MultiLabelClassificationController(
        lambda given: given, risk="recall", method="crc", target_level=0.95, predict_params=grid
    )
    theirs.calibrate(probs, target)
    shares = 1 / target.sum(1)[target.nonzero()[0]]
    assert risk_threshold(of_true, shares, 0.05) == pytest.approx(theirs.best_predict_param[0])
    recall = LabelSetRecall(grid[100])(torch.tensor(probs), torch.tensor(target))
    assert recall.item() == pytest.approx(1 - theirs.r_hat[100])


def test_a_label_that_the_model_lacks_is_missed():
    table = {"a": [0.9, 0.9], "b": [0.1, 0.1], "labels": [["a", "new"], ["a"]]}
    with pytest.warns(DataWarning, match="count as errors"):
        found = evaluate(table).metrics
    assert (found["test/micro_f1"], found["test/accuracy"], found["test/num_unknown_labels"]) == (0.8, 0.5, 1)


def test_the_torchmetrics_at_any_batch_size():
    probs, gold = drawn(0, 200)
    is_given = probs > 0.3
    has_any = gold.any(1)
    given = torch.tensor(probs[is_given]), torch.tensor(gold[is_given])
    cases = [
        (LabelF1(0.3), metrics.f1_score(gold, is_given, average="micro")),
        (LabelF1(0.3, "macro"), metrics.f1_score(gold, is_given, average="macro")),
        (LabelSetRecall(0.3), metrics.recall_score(gold[has_any], is_given[has_any], average="samples")),
        (LabelCalibrationError(0.3), binary_calibration_error(*given).item()),
    ]
    for metric, due in cases:
        for part in np.array_split(np.arange(200), 7):
            metric.update(torch.tensor(probs[part]), torch.tensor(gold[part]))
        metric.update(torch.ones(1, 8), torch.full((1, 8), -100))
        assert metric.compute().item() == pytest.approx(due)
        with pytest.raises(InputError, match="apply sigmoid"):
            metric.update(torch.tensor(logit(probs)), torch.tensor(gold))


def test_the_scores_are_those_of_the_distribution_over_sets():
    probs = np.array([[0.9, 0.4]])
    sets = np.outer([0.1, 0.9], [0.6, 0.4]).ravel()
    due = {"max_prob": 1 - sets.max(), "softmax_gap": 0.8, "entropy": entropy(sets)}
    of_logits = LabelPredictive(torch.tensor(logit(probs))[None]).scores()
    for found in (probability_scores(probs, Task.MULTI_LABEL), of_logits):
        assert {name: found[name].item() for name in due} == pytest.approx(due)


def test_audit_finds_missing_and_extra_labels():
    random = np.random.default_rng(0)
    gold = (random.random((400, 8)) < 0.25).astype(int)
    probs = expit(np.where(gold, 6, -6) + random.normal(0, 1.5, gold.shape))
    clean = from_arrays(probs, gold, labels=NAMES)
    assert all(one["suggested"] == one["given"] for one in doubtful_labels(clean))
    missing, extra = np.flatnonzero(gold[:, 0] & ~gold[:, 1])[:12], np.flatnonzero(~gold[:, 1:3].any(1))[-4:]
    gold[missing, 0] = 0
    gold[extra, 2] = 1
    findings = {one["row"]: one for one in doubtful_labels(from_arrays(probs, gold, labels=NAMES))[:16]}
    assert [findings[row]["missing"] for row in missing] == [["a"]] * 12
    assert [findings[row]["extra"] for row in extra] == [["c"]] * 4
    assert all(one["suggested"] == clean.gold[row] for row, one in findings.items())


def test_a_label_is_taken_for_one_that_is_predicted_in_its_place():
    found = from_arrays([[0.1, 0.9, 0.9], [0.9, 0.1, 0.1]], [[1, 0, 1], [1, 0, 0]], labels=NAMES[:3])
    assert confused_pairs(found) == [("a", "b", 1, 0.5)]
    with pytest.raises(InputError, match="conformal_score must be 'lac'"):
        replace(fitted(0), options=ConformalOptions(conformal_score="aps"))
