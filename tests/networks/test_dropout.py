import pytest
import torch

from uq_nlp.networks.dropout import QuickDropout


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@torch.no_grad()
def test_masks_have_the_rate_are_independent_and_follow_the_seed(dtype):
    layer, inputs = QuickDropout(0.2), torch.full((501, 999), 2.0, dtype=dtype).T
    first, second = layer(inputs), layer(inputs)
    assert (first.unique().tolist(), first.dtype, inputs.unique().tolist()) == ([0, 2.5], dtype, [2])
    dropped = (first == 0).flatten()
    assert dropped.double().mean() == pytest.approx(0.2, abs=0.002)
    for other in ((second == 0).flatten(), dropped.roll(1), dropped.roll(4)):
        assert (dropped & other).double().mean() == pytest.approx(0.04, abs=0.001)
    torch.manual_seed(0)
    assert layer(inputs).equal(first)
    assert layer.eval()(inputs).equal(inputs)
