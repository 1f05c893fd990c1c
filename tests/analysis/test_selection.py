from dataclasses import replace

import numpy as np
import pytest

from tests.calibration.making import calibrator, outputs
from uq_nlp.analysis import Suggestions, shortlist
from uq_nlp.calibration import ConformalOptions
from uq_nlp.errors import InputError

CALIBRATOR = calibrator(ConformalOptions(), np.tile([0.9, 0.1], (99, 1)), [0] * 99, ood=np.linspace(0, 1, 99))


def pool(first, texts, ood=None):
    first = np.asarray(first)
    return replace(outputs(np.stack([first, 1 - first], 1), ood=ood), text=texts)


def test_picks_have_the_smallest_margins_and_are_familiar_new_and_distinct():
    texts = ["where is parcel 123", "Where is parcel 98?", "my card is lost!", "quantum", "open on sunday", "renew it"]
    suggestions = Suggestions(CALIBRATOR, 2, labelled=["My card is lost"])
    suggestions.add(pool([0.52, 0.51, 0.5, 0.5, 0.6, 0.9], texts, np.array([0, 0, 0, 7.0, 0, 0])))
    assert suggestions.picks() == [(1, pytest.approx(0.02)), (4, pytest.approx(0.2))]
    assert suggestions.unfamiliar() == [(3, 7.0)]
    with pytest.raises(InputError, match="one sample"):
        Suggestions(CALIBRATOR, 2, "mutual_information").add(pool([0.5], ["a"]))


def test_a_stream_gives_the_best_of_all_its_rows_and_keeps_few():
    random, suggestions = np.random.default_rng(0), Suggestions(CALIBRATOR, 20)
    first, held = random.random(30_000), []
    texts = ["".join(letters) for letters in random.choice(list("abcdefghijklmnopqrstuvwxyz"), (30_000, 12))]
    for start in range(0, 30_000, 500):
        suggestions.add(pool(first[start : start + 500], texts[start : start + 500]))
        held.append(len(suggestions._familiar._rows))
    assert [row for row, _ in suggestions.picks()] == np.argsort(abs(first - 0.5))[:20].tolist()
    assert max(held) <= 4 * 20 + shortlist.WAITING
