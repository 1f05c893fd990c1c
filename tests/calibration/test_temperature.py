import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from uq_nlp.calibration.temperature import fit_temperature, scaled


def fitted(logits, target):
    """From tensors, with the samples first."""
    return fit_temperature(logits.transpose(0, 1).numpy(), target.numpy())


def nll(logits, target, temperature):
    log_probs = (logits.double() / temperature).log_softmax(-1).logsumexp(0) - math.log(len(logits))
    return -log_probs[range(len(target)), target].mean().item()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_three_of_four_right_at_a_margin_of_four(dtype):
    with torch.inference_mode():
        logits = torch.tensor([[[4.0, 0.0]] * 5], dtype=dtype)
        assert fitted(logits, torch.tensor([0, 0, 0, 1, -100])) == pytest.approx(4 / math.log(3), rel=1e-5)


@pytest.mark.parametrize(("margin", "expected"), [(1.0, 1 / math.log(9)), (4.0, 1.0), (1000.0, 1.0)])
def test_eight_right_items_sharpen_no_further_than_nine_in_ten(margin, expected):
    logits = torch.tensor([[[margin, 0.0]] * 8])
    assert fitted(logits, torch.zeros(8, dtype=torch.long)) == pytest.approx(expected, rel=1e-4)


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
    probs, losses = scaled(logits.transpose(0, 1).numpy(), target.numpy(), 0.4)
    assert probs == pytest.approx((logits.double() / 0.4).softmax(-1).mean(0).numpy())
    assert losses.mean() == pytest.approx(nll(logits, target, 0.4))
