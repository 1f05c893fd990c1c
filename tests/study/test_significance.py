from itertools import combinations

import numpy as np
import pytest

from uq_nlp.errors import InputError
from uq_nlp.study.significance import aso, compare, critical_value, holm, permutation_p, runs_needed, violation_ratio

GOOD, BAD = [0.021, 0.018, 0.02, 0.023, 0.019], [0.21, 0.18, 0.2, 0.19, 0.22]


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_lower_ece_wins_in_either_order(names):
    runs = {name: {"a": GOOD, "b": BAD}[name] for name in names}
    assert compare(runs, higher_is_better=False).winner == "a"
    assert compare(runs).winner == "b"
    assert (aso(GOOD, BAD, higher_is_better=False), aso(BAD, GOOD, higher_is_better=False)) == (0, 1)


@pytest.mark.parametrize("count", [1, 4])
def test_too_few_runs_give_no_verdict(count):
    assert aso(BAD[:count], GOOD) is None
    assert compare({"a": BAD[:count], "b": GOOD[:count]}).winner is None


def test_the_correction_for_28_comparisons():
    assert critical_value(0.05, 28) == pytest.approx(2.91, abs=0.005)
    runs = dict(zip("abcdefgh", np.random.default_rng(0).normal(size=(8, 30)) + np.eye(8, 1), strict=True))
    ratio, alone = violation_ratio(runs["a"], runs["b"]), aso(runs["a"], runs["b"])
    assert ratio < alone < 0.5
    assert compare(runs).eps_min["a", "b"] - ratio == pytest.approx((alone - ratio) * 2.9137 / 1.6449, rel=1e-4)


@pytest.mark.parametrize(("n", "m"), [(5, 5), (5, 7), (9, 6)])
def test_the_violation_ratio_is_the_integral(n, m):
    random = np.random.default_rng(n * m)
    a, b, at = random.normal(size=n), random.normal(size=m), (np.arange(50 * n * m) + 0.5) / (50 * n * m)
    lead = np.quantile(b, at, method="inverted_cdf") - np.quantile(a, at, method="inverted_cdf")
    assert violation_ratio(a, b) == pytest.approx((lead.clip(0) ** 2).sum() / (lead**2).sum())
    assert violation_ratio(a, a) == 0.5


def test_aso_is_seeded_and_blind_to_the_order_of_runs():
    a, b = np.random.default_rng(1).normal(size=(2, 8)) + np.eye(2, 1)
    assert aso(a, b) == aso(a[::-1], b) != aso(a, b, seed=1)


def test_asos_false_alarms_at_five_runs():
    pairs = np.random.default_rng(0).normal(size=(2000, 2, 5))
    assert np.mean([aso(a, b) < 0.2 for a, b in pairs]) == pytest.approx(0.06, abs=0.02)


def test_the_permutation_test_counts_every_division():
    a, b = [931, 935, 933, 936, 933], [930, 933, 929, 934, 931]
    sums = [abs(2 * sum(part) - sum(a + b)) for part in combinations(a + b, 5)]
    exact = np.mean([one >= abs(sum(a) - sum(b)) for one in sums])
    assert permutation_p(np.divide(a, 1000), np.divide(b, 1000)) == pytest.approx(exact)


@pytest.mark.slow
def test_three_runs_that_spread_more_raise_few_false_alarms_against_ten():
    random = np.random.default_rng(0)
    alarms = [permutation_p(3 * random.normal(size=3), random.normal(size=10)) <= 0.05 for _ in range(1000)]
    assert np.mean(alarms) < 0.06
    assert permutation_p([10, 11, 12], random.normal(size=10)) < 0.01


def test_equal_runs_differ_by_no_test():
    comparison = compare({"a": [0.9313] * 6, "b": [0.9313] * 6})
    assert (comparison.winner, comparison.p_values) == (None, {"b": 1})


@pytest.mark.parametrize(("methods", "seeds"), [(2, 4), (3, 5), (7, 5), (8, 6)])
def test_the_fewest_seeds_that_can_reject(methods, seeds):
    def apart(count):
        return compare({str(at): at + np.arange(count) / 100 for at in range(methods)})

    assert runs_needed(methods) == seeds
    assert (apart(seeds).can_reject, len(apart(seeds).rejected)) == (True, methods - 1)
    assert (apart(seeds - 1).can_reject, apart(seeds - 1).rejected) == (False, [])


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_an_undefined_run_is_refused():
    with pytest.raises(InputError, match="finite"):
        aso([*GOOD, np.nan], BAD)
