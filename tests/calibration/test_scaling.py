import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from uq_nlp.calibration.scaling import Scaling, fit_scaling


def fitted(logits, target):
    """From tensors, with the samples first. Nine units are too few for a bias."""
    return fit_scaling(logits.transpose(0, 1).numpy(), target.numpy(), np.arange(len(target)) % 9).temperature


def nll(logits, target, temperature):
    log_probs = (logits.double() / temperature).log_softmax(-1).logsumexp(0) - math.log(len(logits))
    return -log_probs[range(len(target)), target].mean().item()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_three_of_four_right_at_a_margin_of_four(dtype):
    with torch.inference_mode():
        logits = torch.tensor([[[4.0, 0.0]] * 5000], dtype=dtype)
        assert fitted(logits, torch.tensor([0, 0, 0, 1, -100] * 1000)) == pytest.approx(4 / math.log(3), rel=1e-3)


@pytest.mark.parametrize("margin", [4.0, 1000.0])
def test_eight_right_items_do_not_sharpen_a_sure_model(margin):
    assert fitted(torch.tensor([[[margin, 0.0]] * 8]), torch.zeros(8, dtype=torch.long)) == 1


def test_finds_the_temperature_that_made_an_ensembles_labels():
    logits = 5 * torch.randn(1, 20_000, 4) + 3 * torch.randn(3, 20_000, 4)
    target = (logits / 2.5).softmax(-1).mean(0).multinomial(1)[:, 0]
    assert fitted(logits, target) == pytest.approx(2.5, rel=0.04)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(0, 999),
    st.sampled_from([1, 4]),
    st.integers(1, 30),
    st.sampled_from([0.01, 1, 30, 1000]),
    st.floats(0, 1),
)
def test_never_raises_the_nll_and_changes_no_label_of_one_sample(seed, samples, items, scale, accuracy):
    torch.manual_seed(seed)
    logits = scale * torch.randn(samples, items, 5)
    target = logits.softmax(-1).mean(0).argmax(-1).where(torch.rand(items) < accuracy, torch.randint(5, (items,)))
    temperature = fitted(logits, target)
    assert 0 < temperature < math.inf
    assert nll(logits, target, temperature) <= nll(logits, target, 1) + 1e-12
    assert (logits[0].double() / temperature).softmax(-1).argmax(-1).equal(logits[0].argmax(-1))


def test_scaling_is_the_mean_of_the_samples_softmaxes():
    logits, target = 300 * torch.randn(3, 50, 4), torch.randint(4, (50,))
    probs, losses = Scaling(0.4)(logits.transpose(0, 1).numpy(), target.numpy())
    assert probs == pytest.approx((logits.double() / 0.4).softmax(-1).mean(0).numpy())
    assert losses.mean() == pytest.approx(nll(logits, target, 0.4))


def true_model(items, rng):
    logits = 3 * rng.normal(size=(items, 1, 5))
    return logits, (logits[:, 0] + rng.gumbel(size=(items, 5))).argmax(1)


@pytest.mark.parametrize("overconfidence", [1, 3])
def test_31_rows_do_a_calibrated_model_no_harm_and_mend_an_overconfident_one(overconfidence):
    rng = np.random.default_rng(0)
    fresh, gold = true_model(3000, rng)

    def ece(scaling, factor):
        probs = scaling(factor * fresh, gold)[0]
        gaps = np.bincount((10 * probs.max(1)).astype(int).clip(max=9), probs.max(1) - (probs.argmax(1) == gold))
        return np.abs(gaps).sum() / len(gold)

    draws = (true_model(31, rng) for _ in range(300))
    after = np.median([ece(fit_scaling(overconfidence * z, y, np.arange(31)), overconfidence) for z, y in draws])
    floor, before = ece(Scaling(), 1), ece(Scaling(), overconfidence)
    assert after - floor <= (0.005 if overconfidence == 1 else (before - floor) / 3)


def test_a_bias_undoes_a_taste_for_some_labels_and_is_left_out_otherwise():
    rng, taste = np.random.default_rng(0), np.array([6.0, 0, -3, 0, -3])
    (logits, target), (fresh, gold) = true_model(200, rng), true_model(3000, rng)
    mended = fit_scaling(logits + taste, target, np.arange(200))(fresh + taste, gold)[0]
    skewed, best, after = ((z.argmax(1) == gold).mean() for z in (fresh[:, 0] + taste, fresh[:, 0], mended))
    assert skewed + 0.2 < after
    assert after > best - 0.02
    assert sum(fit_scaling(*true_model(200, rng), np.arange(200)).bias is not None for _ in range(100)) <= 2
