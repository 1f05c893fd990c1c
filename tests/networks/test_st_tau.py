import math

import torch
from scipy import stats

from uq_nlp.networks.st_tau import STTauDirection, gumbel


def test_the_steps_and_their_gradients_are_those_of_the_formula():
    layer, inputs = STTauDirection(3, 8, num_states=4).eval(), torch.randn(2, 6, 3)
    assert layer.tau == 1
    with torch.no_grad():
        layer.log_tau.fill_(math.log(0.6))
        layer.states.normal_()
    torch.manual_seed(1)
    noise = gumbel((6, 2, 4), inputs.device)
    passed_on, memory, steps = torch.zeros(2, 8), torch.zeros(2, 8), []
    for step, step_noise in zip(inputs.unbind(1), noise, strict=True):
        hidden, memory = layer.cell(step, (passed_on, memory))
        passed_on = ((hidden @ layer.states.T + step_noise) / layer.tau).softmax(-1) @ layer.states
        steps.append(hidden)
    torch.manual_seed(1)
    outputs = [layer(inputs)[0], torch.stack(steps, 1)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(one.square().sum(), [*layer.parameters()]) for one in outputs))


def test_the_noise_is_gumbel():
    assert stats.kstest(gumbel((20000,), torch.device("cpu")).numpy(), stats.gumbel_r.cdf).pvalue > 0.01
