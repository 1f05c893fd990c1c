import numpy as np
import pytest

from uq_nlp.analysis.shares import class_shares


def drawn(share, quality, size, generator, num_rows=4000):
    is_true = np.arange(num_rows) < share * num_rows
    is_answered = generator.random(num_rows) < np.where(is_true, quality, (1 - quality) * share / (1 - share))
    is_sampled = generator.permutation(num_rows) < size
    return class_shares(is_answered[:, None], is_true[:, None], is_sampled, is_sampled, False)[0]


@pytest.mark.parametrize(("share", "quality"), [(0.01, 0.9), (0.1, 0.5), (0.5, 0.9)])
def test_the_intervals_cover_and_the_estimates_centre(share, quality):
    generator = np.random.default_rng(0)
    found = [drawn(share, quality, 150, generator) for _ in range(200)]
    assert np.mean([one.low <= share <= one.high for one in found]) >= 0.925
    assert np.mean([one.share for one in found]) == pytest.approx(share, abs=0.006)


def test_a_good_labeller_narrows_the_interval():
    good, coin = (drawn(0.5, quality, 300, np.random.default_rng(0)) for quality in (0.95, 0.5))
    assert good.high - good.low < 0.6 * (coin.high - coin.low)


def test_a_file_that_was_read_whole_has_its_exact_share():
    found = drawn(0.1, 0.5, 4000, np.random.default_rng(0))
    assert (found.low, found.share, found.high) == pytest.approx((0.1, 0.1, 0.1))
