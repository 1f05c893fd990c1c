import itertools

import numpy as np
import pytest

from uq_nlp.calibration.whole_file import Ranking, allowed_errors


def left_wrong(ranking, is_error, sampled, budget, delta):
    kept = ranking.kept(sampled, is_error, budget, delta)
    return int((ranking.copies * is_error * (sampled == 0))[:kept].sum())


@pytest.mark.parametrize("errors", [range(14), range(0, 14, 2), range(7, 14), range(5)])
def test_the_bound_holds_over_every_sample_of_a_small_file(errors):
    ranking = Ranking(np.zeros(14), np.ones(14, int))
    is_error = np.isin(np.arange(14), errors)
    samples = [np.isin(np.arange(14), rows).astype(int) for rows in itertools.combinations(range(14), 6)]
    assert np.mean([left_wrong(ranking, is_error, sampled, 2, 0.2) > 2 for sampled in samples]) <= 0.2


@pytest.mark.parametrize("most_copies", [1, 30])
def test_the_bound_holds_and_is_not_idle_for_a_model_that_is_sure_and_wrong(most_copies):
    generator = np.random.default_rng(0)
    copies = np.where(generator.random(1500) < 0.05, most_copies, 1)
    ranking = Ranking(np.zeros(1500), copies)
    is_error = generator.random(1500) < 0.2
    left = [
        left_wrong(ranking, is_error, generator.multivariate_hypergeometric(copies, 200), 75, 0.1) for _ in range(400)
    ]
    assert np.mean(np.array(left) > 75) <= 0.13
    assert max(left) > 50


def test_a_sample_that_is_too_small_certifies_nothing():
    assert allowed_errors(10_000, 100, 200, 0.1) == -1
    ranking = Ranking(np.zeros(10_000), np.ones(10_000, int))
    assert ranking.kept((np.arange(10_000) < 200).astype(int), np.zeros(10_000, bool), 100, 0.1) == 100
