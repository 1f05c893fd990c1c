import math

import numpy as np
import pytest
import torch
from scipy import special, stats

from uq_nlp import scores
from uq_nlp.outputs.arrays import per_sentence
from uq_nlp.prediction import Prediction
from uq_nlp.scores import Predictive


def reference(logits):
    each = special.softmax(logits, axis=-1)
    mean = each.mean(0)
    ranked = np.sort(mean, axis=-1)
    total, data = stats.entropy(mean, axis=-1), stats.entropy(each, axis=-1).mean(0)
    classes = logits.shape[-1]
    return {
        "max_prob": 1 - ranked[:, -1],
        "softmax_gap": 1 - (ranked[:, -1] - ranked[:, -2]),
        "entropy": total,
        "dempster_shafer": (classes / (classes + np.exp(logits).sum(-1))).mean(0),
        "variance": each.var(0).mean(-1),
        "expected_entropy": data,
        "mutual_information": total - data,
    }


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_every_score_matches_scipy_in_float64(dtype):
    logits = (3 * torch.randn(5, 40, 7)).to(dtype)
    expected = reference(logits.double().numpy())
    assert list(Predictive(logits).scores()) == list(expected)
    for name, values in expected.items():
        found = getattr(scores, name)(logits)
        assert found.dtype == torch.float64
        np.testing.assert_allclose(found, values, atol=1e-12, err_msg=name)


def test_nll_is_that_of_the_mean_probabilities():
    logits = torch.tensor([[[0.9, 0.1]], [[0.5, 0.5]]], dtype=torch.float64).log()
    assert Predictive(logits).nll(torch.tensor([1])).item() == pytest.approx(-math.log(0.3))


def test_one_sample_has_no_scores_of_disagreement():
    assert list(Predictive(torch.randn(1, 2, 3)).scores()) == ["max_prob", "softmax_gap", "entropy", "dempster_shafer"]


def test_two_certain_samples_that_disagree():
    logits = torch.tensor([[[1.0, 0.0]], [[0.0, 1.0]]]).log()
    found = {name: value.item() for name, value in Predictive(logits).scores().items()}
    assert found["entropy"] == found["mutual_information"] == pytest.approx(math.log(2))
    assert (found["expected_entropy"], found["variance"]) == (0, 0.25)


def test_huge_logits_give_finite_values():
    predictive = Predictive(torch.tensor([[[1000.0, -1000.0], [-1000.0, -1000.0], [1000.0, 1000.0]]]).repeat(2, 1, 1))
    assert all(values.isfinite().all() for values in predictive.scores().values())
    assert predictive.nll(torch.tensor([1, 0, 0])).tolist() == pytest.approx([2000, math.log(2), math.log(2)])


def test_confident_items_do_not_tie():
    logits = torch.tensor([[[20.0, 0.0], [30.0, 0.0]]])
    for values in (*Predictive(logits).scores().values(), Predictive(logits).nll(torch.tensor([0, 0]))):
        assert values[0] > values[1] > 0


def test_a_sentence_takes_the_mean_or_maximum_of_its_words():
    values, sentence = np.array([-1.0, 5.0, -3.0]), np.array([9, 2, 9])
    assert per_sentence(values, sentence).tolist() == [5, -2]
    assert per_sentence(values, sentence, "max").tolist() == [5, -1]


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="samples, items, classes"):
        scores.entropy(torch.randn(4, 3))
    with pytest.raises(ValueError, match="4 items"):
        Prediction(torch.randn(4, 1, 3), torch.arange(4))
    with pytest.raises(ValueError, match="'mine'"):
        Prediction(torch.randn(1, 4, 3), torch.arange(4), {"mine": torch.randn(4, 1)})
