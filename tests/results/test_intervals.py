"""The report's 95% intervals hold the true value as often as they say."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats import binomtest

from tests.calibration.making import outputs
from uq_nlp.results.intervals import Rate, auroc_interval
from uq_nlp.results.rates import task_rates

DRAWS = 1000


def test_independent_items_get_wilsons_interval():
    due = binomtest(39, 100).proportion_ci(method="wilson")
    assert Rate.of(np.arange(100) < 39, np.arange(100)).interval == pytest.approx((due.low, due.high))


def chances(random, count, size):
    """Of being right: .8 on average, and much alike within a group."""
    return np.repeat(random.beta(2, 0.5, count), size), [
        str(at // size) for at in range(count * size)
    ] if size > 1 else None


def classified(random, size):
    chance, group = chances(random, 200 if size == 1 else 50, size)
    return outputs(np.eye(2)[(random.random(len(chance)) > chance).astype(int)], ["a"] * len(chance), group=group)


def tagged(random, size):
    """Each sentence has two entities. A wrong one is missed, or as often gets the other type."""
    chance, group = chances(random, 100 if size == 1 else 50, size)
    wrong = random.random(2 * len(chance)) > np.repeat(chance, 2)
    tags = np.where(wrong, 2 * random.integers(2, size=len(wrong)), 1)
    more = {"sentence": np.arange(len(tags)) // 2, "group": group and np.repeat(group, 2).tolist()}
    return outputs(np.eye(3)[tags], ["B-A"] * len(tags), labels=["O", "B-A", "B-B"], **more)


@pytest.mark.parametrize("size", [1, 6])
@pytest.mark.parametrize(("make", "name", "truth"), [(classified, "accuracy", 0.8), (tagged, "span_f1", 1.6 / 1.9)])
def test_intervals_cover(make, name, truth, size):
    random = np.random.default_rng(0)
    low, high = np.array([task_rates(make(random, size))[name].interval for _ in range(DRAWS)]).T
    assert 0.92 <= np.mean((low <= truth) & (truth <= high)) <= 0.98


@pytest.mark.parametrize("distance", [0.5, 2.0, 3.5])
def test_the_aurocs_interval_covers_also_where_the_sets_lie_wholly_apart(distance):
    random, true, held = np.random.default_rng(0), stats.norm.cdf(distance / 2**0.5), []
    for _ in range(1000):
        usual, strange = random.normal(size=40), random.normal(distance, size=20)
        low, high = auroc_interval((strange[:, None] > usual).mean(), usual, strange)
        held.append(low <= true <= high)
    assert np.mean(held) > 0.93
