"""Rare classes, and classes that the rows lack."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from tests.calibration.making import calibrator, outputs
from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.calibration.scaling import Scaling
from uq_nlp.calibration.summary import promises
from uq_nlp.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")


def drawn(count, random, shares=(0.95, 0.05), distance=2.0):
    """A calibrated model's probabilities, and the classes."""
    target = random.choice(len(shares), count, p=shares)
    evidence = random.normal(size=(count, len(shares))) + distance / 2**0.5 * np.eye(len(shares))[target]
    return special.softmax(distance / 2**0.5 * evidence + np.log(shares), 1), target


def with_rare(rare, **options):
    """Beside 400 sure rows of class a, rows of class b with these probabilities."""
    probs = np.append(np.full(400, 0.001), rare)
    target = [0] * 400 + [1] * len(rare)
    return calibrator(ConformalOptions(unfamiliar_rate=0, **options), np.stack([1 - probs, probs], 1), target)


def decided(own, probs):
    probs = np.asarray(probs)
    return own.decide(outputs(np.stack([1 - probs, probs], 1)))


@pytest.mark.parametrize("shares", [(0.95, 0.05), (0.9, 0.06, 0.04)])
def test_over_draws_the_rare_classes_are_covered_and_seldom_answered_as_the_background(shares):
    random, figures = np.random.default_rng(0), []
    probs, target = drawn(20_000, random, shares)
    fresh, is_rare = outputs(probs), target > 0
    for _ in range(100):
        decisions = calibrator(ConformalOptions(max_error=0.05), *drawn(800, random, shares)).decide(fresh)
        is_set_aside = ~decisions.abstain & (decisions.scaled.prediction == 0)
        is_covered = decisions.sets[np.arange(len(target)), target]
        figures.append([is_set_aside[is_rare].mean(), is_covered[is_rare].mean(), is_set_aside.mean()])
    lost, covered, set_aside = np.mean(figures, 0)
    assert (probs[is_rare].argmax(1) == 0).mean() > 0.5  # What the likeliest label loses.
    assert lost < 0.05 + 0.007  # Two standard errors.
    assert covered > 0.95 - 0.007
    assert set_aside > 0.35


def test_the_background_is_answered_only_strictly_below_the_cut():
    own = with_rare(np.arange(1, 40) / 100, max_error=0.05)  # floor(0.05 * 40) = 2, so the cut is at 0.02.
    assert decided(own, [0.0199, 0.02, 0.3]).abstain.tolist() == [False, True, True]
    assert "not 'a', at most 5% are answered as 'a'" in promises(own)


def test_too_few_rare_rows_cut_at_the_lowest_and_state_their_rate():
    own = with_rare(np.arange(1, 10) / 100, max_error=0.05)
    with pytest.warns(DataWarning, match="there are 9, so up to 10.0% of such items"):
        assert decided(own, [0.0099, 0.01]).abstain.tolist() == [False, True]
    assert "of 90% of those that are not 'a'" in promises(own)
    assert "at most 10% are answered as 'a'" in promises(own)
    assert decided(with_rare([], max_error=0.05), [1e-9]).abstain.item()


def test_o_is_the_background_of_entity_tags():
    probs = np.tile([[0.999, 0.001], [0.02, 0.98]], (100, 1))
    probs[1:13:2] = [[0.99, 0.01], [0.98, 0.02], [0.97, 0.03], [0.96, 0.04], [0.95, 0.05], [0.94, 0.06]]
    options = ConformalOptions(max_error=0.05, unfamiliar_rate=0)
    own = calibrator(options, probs, [0, 1] * 100, np.arange(200) // 2, ["O", "B-PER"])
    new = outputs([[0.951, 0.049], [0.949, 0.051]], sentence=[0, 1], labels=own.labels)
    assert own.decide(new).abstain.tolist() == [False, True]


def test_under_class_scope_the_background_is_not_answered_while_its_set_holds_another_class():
    rare = np.arange(1, 40) / 1000 + 0.001
    own = with_rare(rare, max_error=0.3, conformal_scope="class")
    own = replace(own, items=replace(own.items, gold=replace(own.items.gold, prob=own.items.gold.prob.clip(max=0.9))))
    decisions = decided(own, [0.001, 0.005])
    assert decisions.sets.tolist() == [[True, False], [True, True]]
    assert decisions.abstain.tolist() == [False, True]
    assert not decided(replace(own, options=replace(own.options, conformal_scope="overall")), [0.005]).abstain.item()


@pytest.mark.parametrize(("count", "recall"), [(45, 0.95), (100, 0.9), (300, 0.8)])
def test_min_recall_cuts_where_the_binomial_says(count, recall):
    rare = np.arange(1, count + 1) / 1000
    k = max(k for k in range(1, count) if stats.binom.cdf(k - 1, count, 1 - recall) <= 0.1)
    decisions = decided(with_rare(rare, min_recall={"b": recall}), [rare[k - 1] - 1e-6, rare[k - 1] + 1e-9])
    below, above = decisions.results()
    assert (below["label"], above["label"], above["abstain"]) == ("a", "b", False)
    assert above["confidence"] == pytest.approx(rare[k - 1], abs=1e-8)
    assert "b" in above["prediction_set"]


def test_too_few_rows_for_min_recall_say_what_they_can_certify_and_set_nothing_aside():
    own = with_rare(np.full(44, 0.9), min_recall={"b": 0.95})
    with pytest.warns(DataWarning, match="needs 45 independent .* There are 44, which can certify 0.949"):
        assert decided(own, [1e-9, 0.99]).abstain.tolist() == [True, False]


def test_rows_of_one_group_count_once_for_min_recall():
    probs, groups = np.tile([[0.9, 0.1], [0.1, 0.9]], (60, 1)), [str(row // 4) for row in range(120)]
    own = calibrator(ConformalOptions(min_recall={"b": 0.95}), probs, [0, 1] * 60, group=groups)
    assert [(cut.probability, cut.num_rows) for cut in own.thresholds.recall_cuts] == [(None, 30)]


@pytest.mark.parametrize("max_error", [None, 0.1])
def test_over_draws_min_recall_holds_for_two_classes_and_max_error_beside_it(max_error):
    random, shares, broken = np.random.default_rng(0), [0.4, 0.2, *[0.05] * 8], []
    probs, target = drawn(20_000, random, shares, distance=3.5)
    options, fresh = (
        ConformalOptions(max_error=max_error, min_recall={"b": 0.9, "c": 0.8}),
        outputs(probs, labels=[*"abcdefghij"]),
    )
    for _ in range(150):
        decisions = calibrator(options, *drawn(600, random, shares, 3.5), labels="abcdefghij").decide(fresh)
        is_wrong = ~decisions.abstain & (decisions.scaled.prediction != target)
        error = is_wrong.sum() / max((~decisions.abstain).sum(), 1)
        broken.append(
            [is_wrong[target == 1].mean() > 0.1, is_wrong[target == 2].mean() > 0.2, error > (max_error or 1)]
        )
        assert not decisions.abstain.all()
    assert max(np.mean(broken, 0)) < 0.1 + 2 * (0.1 * 0.9 / 150) ** 0.5


def test_the_kept_probabilities_bound_every_labels_own():
    probs, target = drawn(200, np.random.default_rng(0), [0.125] * 8)
    items = calibrator(ConformalOptions(), probs, target, labels="abcdefgh").items
    for kept in (items, replace(items, runners_up=None)):
        for label in range(8):
            low, high = kept.bounds_for(label)
            assert (low <= probs[:, label]).all()
            assert (probs[:, label] <= high + 1e-12).all()
    assert np.mean(np.equal(*items.bounds_for(0))) > 0.5  # Five of eight labels are kept.


@pytest.mark.parametrize(
    ("asked", "message"),
    [({"z": 0.9}, "names 'z', but the labels are"), ({"b": 95}, "between 0 and 1"), (0.9, "must name each class")],
)
def test_a_mistaken_min_recall_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        with_rare([0.5], min_recall=asked)


def test_a_row_that_is_alone_in_its_class_counts_as_wrong_and_lowers_the_stated_coverage():
    probs, is_unseen = np.tile([[0.9, 0.1], [0.1, 0.9]], (50, 1)), np.arange(100) < 20
    own = calibrator(ConformalOptions(), probs, [0, 1] * 50, is_unseen=is_unseen)
    assert (own.items.correct.mean(), own.unseen_share) == (0.8, 0.2)
    assert own.thresholds.coverage == pytest.approx(0.95 * 0.8)
    assert decided(own, [0.09]).sets.tolist() == [[True, False]]
    assert "hold the label of 76% of texts" in promises(own)
    few = calibrator(ConformalOptions(), probs, [0, 1] * 50, is_unseen=np.arange(100) < 2)
    assert few.thresholds.coverage == 0.95


def test_equally_common_classes_are_named_as_such():
    random = np.random.default_rng(0)
    probs = random.dirichlet(np.ones(4), 200)
    assert "equally common" in promises(calibrator(ConformalOptions(), probs, np.arange(200) % 4))
    assert "equally common" not in promises(calibrator(ConformalOptions(), probs, np.arange(200) % 5 % 4))


def test_a_calibrator_scales_for_itself():
    rows = outputs(drawn(50, np.random.default_rng(0))[0])
    first = replace(with_rare([0.5] * 30), scaling=Scaling(0.2))
    second = replace(first, scaling=Scaling(3.0))
    assert second.decide(first.scale(rows)).scaled.probs.tolist() == second.decide(rows).scaled.probs.tolist()


def test_wrong_labels_that_stop_every_answer_are_counted():
    random = np.random.default_rng(0)
    probs, target = drawn(600, random, [0.25] * 4, distance=8)
    target[::12] = (target[::12] + 1) % 4
    rows = outputs(probs, ["abcd"[label] for label in target])
    own = Calibrator.fit(rows, rows, ConformalOptions(max_error=0.05))
    with pytest.warns(DataWarning, match="Of their labels, 50 are likely wrong: uq-nlp audit"):
        assert own.thresholds.certificate is None


def test_all_of_it_survives_a_file():
    own = with_rare(np.arange(1, 60) / 100, max_error=0.05, min_recall={"b": 0.9})
    own.save("calibrator.json")
    new = np.linspace(0.001, 0.9, 200)
    assert list(decided(Calibrator.load("calibrator.json"), new).results()) == list(decided(own, new).results())


@pytest.mark.parametrize(("guarantee", "rate"), [("exact", 1 / 31), ("approximate", 0.05)])
def test_thirty_rare_rows_use_the_whole_rate_only_where_the_promise_is_approximate(guarantee, rate):
    random, lost = np.random.default_rng(0), []
    for _ in range(1000):
        own = replace(with_rare(special.expit(random.normal(-1, 1.5, 30)), max_error=0.05), guarantee=guarantee)
        lost.append(stats.norm.cdf(special.logit(1 - own.thresholds.background_cut), -1, 1.5))
    assert rate - 0.007 < np.mean(lost) < rate + 0.003  # Three standard errors.
