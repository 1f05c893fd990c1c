"""Laplace and SWAG against their dense formulas."""

import numpy as np
import pytest
import torch

import uq_nlp as package
from tests.making import data_for, intents, small, trainer
from uq_nlp.errors import InputError
from uq_nlp.methods import LaplaceTransformer, SWAGTransformer
from uq_nlp.networks.kronecker import KroneckerGaussian
from uq_nlp.networks.swag import SWAGaussian

QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "logger": False}


def test_kronecker_draws_have_the_inverse_of_the_dense_precision():
    inputs, outputs = ((lambda one: one.T @ one)(torch.randn(9, size).double()) for size in (4, 3))
    posterior, covariance = (
        KroneckerGaussian(inputs, outputs),
        (torch.kron(inputs, outputs) + 2 * torch.eye(12)).inverse(),
    )
    factor = posterior.offsets(torch.eye(12).double().view(12, 4, 3), 2.0).flatten(1)
    torch.testing.assert_close(factor.T @ factor, covariance)
    assert posterior.total_logit_variance(2.0) == pytest.approx(
        (torch.kron(inputs, torch.eye(3)) @ covariance).trace() / 3
    )


@pytest.mark.slow
def test_laplaces_logits_vary_as_the_gauss_newton_factors_say(backbones):
    method = small("LaplaceTransformer", backbones["bert"], num_samples=4000, prior_precision=3.0)
    data = data_for(method, intents, train_size=40, batch_size=64)
    trainer(max_epochs=3, limit_val_batches=0).fit(method, datamodule=data)
    [batch] = data.dataloader("train")
    with torch.no_grad():
        logits, features = (one.double() for one in method.eval().logits_and_features(batch))
        samples = method.sample(batch).logits
    phi = torch.cat([features, torch.ones(40, 1)], 1)
    hessian = torch.stack([torch.autograd.functional.hessian(lambda z: z.logsumexp(0), row) for row in logits]).mean(0)
    covariance = (torch.kron(phi.T @ phi, hessian) + 3 * torch.eye(phi.shape[1] * len(hessian))).inverse()
    jacobian = torch.kron(phi[:1], torch.eye(len(hessian)))
    due = jacobian @ covariance @ jacobian.T
    torch.testing.assert_close(samples[:, 0].T.cov(), due, rtol=0, atol=0.08 * due.max())
    torch.testing.assert_close(samples.mean(0), logits, rtol=0, atol=0.1 * due.max().sqrt())


def test_swags_draws_have_half_the_diagonal_and_half_the_low_rank_covariance():
    snapshots, posterior = 100 + 0.01 * torch.randn(7, 4), SWAGaussian()
    posterior.fit(snapshots, rank=3)
    exact = snapshots.double()
    deviations = (exact - exact.cumsum(0) / torch.arange(1, 8)[:, None])[-3:]
    due = exact.var(0, correction=0).diag() / 2 + deviations.T @ deviations / 4
    draws = torch.stack([posterior.draw() for _ in range(8000)]).double()
    torch.testing.assert_close(draws.mean(0), exact.mean(0), rtol=0, atol=5e-4)
    torch.testing.assert_close(draws.T.cov(), due, rtol=0, atol=0.06 * due.max())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
@pytest.mark.parametrize("cls", [LaplaceTransformer, SWAGTransformer])
def test_calibrate_gives_a_transformer_the_posterior_that_a_fit_would(backbones, cls):
    plain = package.fit(small("Transformer", backbones["bert"]), intents(tokenizer=None), max_steps=9, **QUIET)
    whole = package.fit(small(cls.__name__, backbones["bert"]), intents(tokenizer=None), max_steps=9, **QUIET)
    with pytest.raises(InputError, match="lack"):
        package.test(plain.checkpoint, method=small(cls.__name__, None), **QUIET)
    added = package.calibrate(plain.checkpoint, method=small(cls.__name__, None), **QUIET)
    first, second = (
        package.load(run.checkpoint).predict(["when do you open"])[0]["uncertainty"] for run in (whole, added)
    )
    assert first["mutual_information"] > 0
    np.testing.assert_allclose([*first.values()], [*second.values()], rtol=1e-4)
