import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from tests.calibration.making import calibrator, outputs
from uq_nlp.calibration import ConformalOptions
from uq_nlp.calibration.abstention import certify
from uq_nlp.errors import DataWarning


def calibrated(items, max_error):
    """Confidence is uniform from 0.5 to 1 and calibrated, so the error above a threshold t is (1 - t) / 2."""
    confidence = 0.5 + torch.rand(items, dtype=torch.float64) / 2
    probs = torch.stack([confidence, 1 - confidence], 1)
    return calibrator(
        ConformalOptions(max_error=max_error), probs, probs.multinomial(1)[:, 0], torch.arange(items), torch.rand(items)
    )


def test_bounds_are_clopper_pearsons_with_bonferronis_correction():
    confidence = np.arange(1, 41) / 40
    certificates = certify(confidence, ~np.isin(np.arange(40), [0, 5, 15]), level=0.9)
    assert [(one.threshold, one.answered) for one in certificates] == [(0, 1), (0.25, 0.75), (0.5, 0.5), (0.75, 0.25)]
    intervals = [
        stats.binomtest(*counts, alternative="less").proportion_ci(1 - 0.1 / 4)
        for counts in [(3, 40), (1, 30), (0, 20), (0, 10)]
    ]
    assert [one.error_bound for one in certificates] == pytest.approx([one.high for one in intervals])


def test_tied_confidences_stay_on_one_side():
    confidence = np.array([0.6] * 30 + [1.0] * 70)
    assert [one.answered for one in certify(confidence, confidence == 1)] == [1, 0.7]


@pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
def test_the_true_error_exceeds_max_error_less_often_than_allowed():
    rules = [calibrated(1000, 0.15).thresholds for _ in range(300)]
    errors = np.array([(1 - max(rule.certificate.threshold, 0.5)) / 2 for rule in rules if rule.certificate])
    assert len(errors) > 280
    assert (errors > 0.15).sum() < 0.1 * 300
    assert errors.mean() > 0.08


def test_a_rate_beyond_the_data_abstains_on_everything_and_names_rates_that_work():
    strict, sure = calibrated(100, 0.001), outputs([[1.0, 0.0]])
    with pytest.warns(DataWarning, match="100 calibration items cannot support max_error 0.001") as caught:
        assert strict.decide(sure).abstain.item()
    offered = re.findall(r"([0-9.]+) \(answering (\d+)%", str(caught[0].message))
    assert offered
    for rate, share in offered:
        looser = replace(strict, options=ConformalOptions(max_error=float(rate)))
        assert round(100 * looser.thresholds.certificate.answered) == int(share)
        assert not looser.decide(sure).abstain.item()
