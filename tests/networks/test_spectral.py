import pytest
import torch

from uq_nlp.networks.spectral import BoundedLinear


def layer_with(sigma, bound=0.95):
    linear = torch.nn.Linear(30, 20, bias=False)
    with torch.no_grad():
        linear.weight *= sigma / torch.linalg.svdvals(linear.weight)[0]
    return BoundedLinear(linear, bound)


def stretch(layer):
    """The largest singular value of the map that the layer really applies."""
    return torch.linalg.svdvals(layer(torch.eye(30)))[0].item()


@pytest.mark.parametrize(("sigma", "expected"), [(13.6, 0.95), (0.4, 0.4), (0, 0)])
def test_it_is_a_cap_and_not_a_rescaling(sigma, expected):
    layer = layer_with(sigma)
    assert stretch(layer) == pytest.approx(expected, rel=0.02)
    assert stretch(layer.eval()) == pytest.approx(expected, rel=1e-5)


def test_the_bound_holds_against_training_that_pushes_at_it():
    layer, inputs = layer_with(0.5), torch.randn(64, 30)
    optimizer = torch.optim.Adam(layer.parameters(), 0.02)
    for _ in range(3):
        layer.train()
        for _ in range(30):
            optimizer.zero_grad()
            (-layer(inputs).square().mean()).backward()
            optimizer.step()
        assert torch.linalg.svdvals(layer.weight)[0] > 1.5
        assert stretch(layer.eval()) == pytest.approx(0.95, rel=1e-5)


def test_the_bound_holds_for_weights_loaded_in_evaluation():
    layer = layer_with(2).eval()
    stretch(layer)
    layer.load_state_dict(layer_with(9).state_dict())
    assert stretch(layer) == pytest.approx(0.95, rel=1e-5)
