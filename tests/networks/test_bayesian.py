import numpy as np
import pytest
import torch
from scipy import integrate, stats
from torch.distributions import Normal, kl_divergence

from uq_nlp.networks.bayesian import BayesianNetwork, ScaleMixture


def linear(prior, std=0.1, size=200):
    return BayesianNetwork(torch.nn.Linear(size, size), ["weight"], std, prior)


def mean_kl(network):
    return torch.stack([network.output_and_kl(torch.zeros(200))[1] for _ in range(30)]).mean()


@pytest.mark.parametrize("prior", [ScaleMixture(0.3, 9, 1), ScaleMixture(9, 0.3, 0), ScaleMixture(0.3, 0.3, 0.4)])
def test_kl_and_its_gradient_match_the_closed_form_for_a_gaussian_prior(prior):
    network = linear(prior)
    mean, rho = network.means.weight, network.rho[0]
    exact = kl_divergence(Normal(mean, torch.nn.functional.softplus(rho)), Normal(0, 0.3)).sum()
    estimate = mean_kl(network)
    assert estimate.item() == pytest.approx(exact.item(), rel=1e-3)
    ours, theirs = (torch.autograd.grad(kl, [mean, rho]) for kl in (estimate, exact))
    assert ours[1].mean().item() == pytest.approx(theirs[1].mean().item(), rel=1e-2)
    assert (ours[0] * mean).sum().item() == pytest.approx((theirs[0] * mean).sum().item(), rel=2e-2)


def test_kl_matches_the_integral_for_a_mixture():
    network, posterior = linear(ScaleMixture(1, 0.05, 0.25)), stats.norm(0.2, 0.1)
    torch.nn.init.constant_(network.means.weight, 0.2)

    def integrand(w):
        prior = 0.25 * stats.norm.pdf(w, 0, 1) + 0.75 * stats.norm.pdf(w, 0, 0.05)
        return posterior.pdf(w) * (posterior.logpdf(w) - np.log(prior))

    assert mean_kl(network).item() / 200**2 == pytest.approx(integrate.quad(integrand, -1, 1.5)[0], rel=3e-3)


def test_kl_alone_moves_the_posterior_to_the_prior():
    network = linear(ScaleMixture(0.5, 0.5, 1), std=0.01, size=20)
    torch.nn.init.constant_(network.means.weight, 1)
    optimizer = torch.optim.SGD(network.parameters(), 0.02)
    for _ in range(600):
        optimizer.zero_grad()
        network.output_and_kl(torch.zeros(20))[1].backward()
        optimizer.step()
    assert network.means.weight.mean().item() == pytest.approx(0, abs=0.03)
    assert torch.nn.functional.softplus(network.rho[0]).mean().item() == pytest.approx(0.5, abs=0.03)


def test_a_pass_is_one_draw_around_the_means():
    network = linear(ScaleMixture(1, 1, 1), std=0.1).eval()
    inputs = torch.eye(200).repeat(2, 1)
    noise = (network(inputs) - network.means(inputs)).detach()
    torch.testing.assert_close(noise[:200], noise[200:])
    assert [noise.mean().item(), noise.std().item()] == pytest.approx([0, 0.1], abs=2e-3)
    assert not torch.equal(network(inputs), network(inputs))
