import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.abstention import SETTINGS, simulate
from tests.calibration.making import calibrator, outputs
from uq_nlp.calibration import ConformalOptions
from uq_nlp.calibration.abstention import certify
from uq_nlp.errors import DataWarning


def faultless(items, unit=None):
    return np.linspace(0.5, 1, items), np.ones(items, bool), np.arange(items) if unit is None else unit


def test_the_bound_is_clopper_pearsons_and_the_first_failure_ends_the_sequence():
    confidence, correct, unit = faultless(80)
    correct[[48, 49, 50]] = False
    # All 80 would pass, but the first 30 do not.
    assert stats.binom.cdf(3, 80, 0.1) < 0.1 < stats.binom.cdf(1, 30, 0.1)
    certificate = certify(confidence, correct, unit, 0.1)
    assert (certificate.answered, certificate.threshold) == (29, confidence[50])
    assert certificate.error_bound == pytest.approx(stats.binomtest(0, 29, alternative="less").proportion_ci(0.9).high)


def test_a_faultless_model_needs_45_rows_for_5_percent():
    assert certify(*faultless(44), 0.05) is None
    assert certify(*faultless(45), 0.05).answered == 45
    assert certify(*faultless(880, np.arange(880) // 20), 0.05) is None


def test_tied_confidences_stay_on_one_side():
    confidence = np.array([0.6] * 30 + [1.0] * 70)
    certificate = certify(confidence, np.arange(100) >= 20, np.arange(100), 0.05)
    assert (certificate.answered, certificate.threshold) == (70, 0.6)


@pytest.mark.slow
@pytest.mark.parametrize("name", SETTINGS)
def test_max_error_is_broken_in_at_most_a_tenth_of_the_draws(name):
    ours, bonferroni = simulate(SETTINGS[name], draws=1000)
    assert ours.broken < 0.1 + 2 * (0.1 * 0.9 / 1000) ** 0.5
    assert ours.answered > 0.2
    if name in ("100 rows", "150 rows"):
        assert ours.answered > 5 * bonferroni.answered
    if name == "groups of 30":
        assert bonferroni.broken > 0.2


def test_a_rate_beyond_the_data_abstains_on_everything_and_names_one_that_works():
    probs = np.array([[0.9, 0.1]] * 50 + [[0.1, 0.9]] * 50)
    strict = calibrator(ConformalOptions(max_error=0.001), probs, [0] * 49 + [1] * 50 + [0])
    sure = outputs([[1.0, 0.0]])
    with pytest.warns(DataWarning, match="cannot support max_error 0.001.* 100 independent.* needs new rows") as caught:
        assert strict.decide(sure).abstain.item()
    rate = float(re.search(r"would pass ([0-9.]+),", str(caught[0].message))[1])
    assert not replace(strict, options=ConformalOptions(max_error=rate)).decide(sure).abstain.item()


def test_words_tagged_o_do_not_dilute_the_error_of_entities():
    # Every other entity is wrong, which is one word in 40.
    probs, target = np.tile([[0.1, 0.9]] + [[0.9, 0.1]] * 19, (200, 1)), np.tile([1] + [0] * 39, 100)
    words, entities = (
        calibrator(ConformalOptions(max_error=0.15), probs, target, np.arange(4000) // 20, labels)
        for labels in (["NOUN", "VERB"], ["O", "B-PER"])
    )
    assert words.thresholds.certificate.answered == 4000
    with pytest.warns(DataWarning, match="cannot support max_error"):
        assert entities.thresholds.certificate is None


def test_entities_of_a_sentence_count_as_dependent_only_as_far_as_they_show_it():
    sentence = np.arange(140) // 2
    confidence = np.linspace(1, 0.5, 140)
    apart, together = ~np.isin(np.arange(140), range(100, 140, 4)), ~np.isin(sentence, range(50, 70, 4))
    assert apart.sum() == together.sum() == 130
    assert certify(confidence, apart, sentence, 0.12).answered == 140
    assert certify(confidence, together, sentence, 0.12).answered < 135
