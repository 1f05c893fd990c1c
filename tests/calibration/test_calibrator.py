import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.calibration.making import calibrator, outputs
from tests.making import REPOSITORY
from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.errors import InputError

OPTIONS = ConformalOptions(conformal_alpha=0.3, conformal_score="aps", max_error=0.6)


def fitted():
    rows = outputs([[0.8, 0.2]] * 40, [*"aaab"] * 10)
    return Calibrator.fit(rows, rows, OPTIONS, fingerprint={"sizes": [1, 2]})


def test_logits_and_their_probabilities_give_the_same_calibrator():
    plain = outputs([[0.9, 0.1]] * 4000, [*"aaab"] * 1000)
    for rows in (plain, replace(plain, logits=np.array([[[7 + math.log(9), 7]]] * 4000))):
        found = Calibrator.fit(rows, rows, OPTIONS)
        assert found.scaling.temperature == pytest.approx(2, rel=0.003)
        assert found.scale(rows).calibrated.probs[0] == pytest.approx([0.75, 0.25], abs=0.001)


def test_it_is_stored_as_plain_data():
    first, rows = fitted(), outputs(np.random.default_rng(0).dirichlet([1, 1], 99))
    again = Calibrator.from_dict(json.loads(json.dumps(first.to_dict())), OPTIONS)
    assert list(again.decide(rows).results()) == list(first.decide(rows).results())
    assert [again.differences({"sizes": sizes, "new": 1}) for sizes in ([1, 2], [2, 1])] == [[], ["sizes"]]


def test_outputs_with_other_labels_are_refused():
    with pytest.raises(InputError, match="must have 'a', 'b' in that order"):
        fitted().decide(replace(outputs([[0.8, 0.2]]), labels=["b", "a"]))


def test_it_works_without_pytorch():
    script = """
import sys
from tests.calibration.making import Calibrator, outputs
from uq_nlp.calibration import ConformalOptions

rows = outputs([[0.8, 0.2]] * 42, [*"aab"] * 14)
print(Calibrator.fit(rows, rows, ConformalOptions(0.5)).decide(rows).sets[0].tolist(), "torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY, capture_output=True, text=True, check=True)
    assert done.stdout == "[True, False] False\n"


def test_the_flag_takes_its_share_of_ordinary_text_on_average():
    rng, probs = np.random.default_rng(0), np.eye(2)[[0] * 59]

    def flagged(shift):
        fitted = calibrator(ConformalOptions(), probs, [0] * 59, ood=rng.normal(size=59))
        return fitted.decide(outputs(probs, ood=rng.normal(shift, size=59))).unfamiliar.mean()

    # One rank off would give 0.033 or 0.067. The standard error is 0.0013.
    assert np.mean([flagged(0) for _ in range(1000)]) == pytest.approx(0.05, abs=0.005)
    assert flagged(9) == 1


def test_an_item_that_is_unfamiliar_or_has_an_empty_set_is_not_answered():
    probs = np.array([[0.9, 0.1], [0.1, 0.9], [0.9, 0.1]] * 33)
    fitted = calibrator(ConformalOptions(max_error=0.1), probs, [0, 1, 0] * 33, ood=np.arange(99.0))
    new = outputs([[0.99, 0.01], [0.99, 0.01], [0.2, 0.8]], ood=np.array([9.0, 94.5, 9.0]))
    seen = [(one["abstain"], one["familiarity"], one["prediction_set"]) for one in fitted.decide(new).results()]
    assert seen == [(False, 0.91, ["a"]), (True, 0.05, ["a"]), (True, 0.91, [])]
    assert [one["label"] for one in list(fitted.decide(new).results())[2]["alternatives"]] == ["b", "a"]
