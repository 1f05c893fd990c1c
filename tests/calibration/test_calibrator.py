import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.calibration.making import outputs
from tests.making import REPOSITORY
from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.errors import InputError

OPTIONS = ConformalOptions(conformal_alpha=0.3, conformal_score="aps", max_error=0.6)


def fitted():
    rows = outputs([[0.8, 0.2]] * 40, [*"aaab"] * 10)
    return Calibrator.fit(rows, rows, OPTIONS, {"sizes": [1, 2]})


def test_logits_and_their_probabilities_give_the_same_calibrator():
    rows = outputs([[0.8, 0.2]] * 4, [*"aaab"], logits=np.array([[[7 + math.log(4), 7]]] * 4))
    temperatures = [one.temperature for one in (Calibrator.fit(rows, rows, OPTIONS), fitted())]
    assert temperatures == pytest.approx([math.log(4) / math.log(3)] * 2, rel=1e-5)
    assert fitted().scale(rows).calibrated.probs == pytest.approx(np.array([[0.75, 0.25]] * 4), rel=1e-5)


def test_it_is_stored_as_plain_data():
    first, rows = fitted(), outputs(np.random.default_rng(0).dirichlet([1, 1], 99))
    again = Calibrator.from_dict(json.loads(json.dumps(first.to_dict())), OPTIONS)
    np.testing.assert_equal(vars(again.decide(rows)), vars(first.decide(rows)))
    assert [again.differences({"sizes": sizes, "new": 1}) for sizes in ([1, 2], [2, 1])] == [[], ["sizes"]]


def test_outputs_with_other_labels_are_refused():
    with pytest.raises(InputError, match="must have 'a', 'b' in that order"):
        fitted().decide(replace(outputs([[0.8, 0.2]]), labels=["b", "a"]))


def test_it_works_without_pytorch():
    script = """
import sys
from tests.calibration.making import Calibrator, outputs
from uq_nlp.calibration import ConformalOptions

rows = outputs([[0.8, 0.2]] * 40, [*"aaab"] * 10)
print(Calibrator.fit(rows, rows, ConformalOptions(0.5)).decide(rows).sets[0].tolist(), "torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY, capture_output=True, text=True, check=True)
    assert done.stdout == "[True, False] False\n"
