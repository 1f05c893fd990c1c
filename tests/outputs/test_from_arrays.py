import numpy as np
import pandas as pd
import pytest

from uq_nlp.analysis import doubtful_labels
from uq_nlp.errors import InputError
from uq_nlp.outputs import from_arrays

PROBS = np.array([[0.9, 0.1], [0.2, 0.8], [0.95, 0.05]])


@pytest.mark.parametrize(
    ("gold", "labels"),
    [([0, None, 1], None), (pd.Series([0, None, 1]), None), (pd.Series(["a", None, "b"], dtype="string"), ["a", "b"])],
)
def test_two_arrays_are_enough(gold, labels):
    outputs = from_arrays(PROBS, gold, labels=labels)
    assert outputs.target.tolist() == [0, -100, 1]
    np.testing.assert_allclose(outputs.nll, [-np.log(0.9), np.nan, -np.log(0.05)])
    assert [finding["row"] for finding in doubtful_labels(outputs)] == [2, 0]


def test_a_dataframe_names_its_classes_and_sentences_make_words():
    outputs = from_arrays(
        pd.DataFrame(PROBS, columns=["O", "B-LOC"]), ["O", "B-LOC", "B-LOC"], sentence=["x", "x", "y"]
    )
    assert (outputs.task, outputs.position.tolist(), outputs.span_f1) == ("tagging", [0, 1, 0], pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("gold", "message"),
    [(["a", "b", "a"], "Give labels="), ([1, 2, 1], "Give labels="), ([0, 1], "an entry for each row")],
)
def test_labels_that_do_not_fit_are_refused(gold, message):
    with pytest.raises(InputError, match=message):
        from_arrays(PROBS, gold)
