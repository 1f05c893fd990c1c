"""SNGP's variance and DDU's density against the dense formulas."""

import numpy as np
import pytest
import torch
from scipy import special, stats

from uq_nlp.networks.class_gaussians import ClassGaussians, ClassMoments
from uq_nlp.networks.gaussian_process import LaplaceVariance, RandomFeatures


def variance_of(features, ridge=1):
    variance = LaplaceVariance()
    variance.fit(features.double().T @ features.double(), ridge)
    return variance


def gaussians_of(features, target, num_classes, shrinkage, jitter=1e-4):
    moments = ClassMoments.zeros(num_classes, features.shape[1], features.device)
    for part in torch.randperm(len(target)).split(7):
        moments.add(features[part], target[part])
    gaussians = ClassGaussians()
    gaussians.fit(moments, shrinkage, jitter)
    return gaussians


def test_random_features_approximate_a_gaussian_kernel():
    inputs = torch.nn.functional.layer_norm(torch.randn(6, 64), [64])
    features = RandomFeatures(64, 40000, std=0.1)(3 * inputs + 5)
    kernel = (-(0.1**2) * torch.cdist(inputs, inputs).square() / 2).exp()
    torch.testing.assert_close(2 * features @ features.T / 40000, kernel, atol=0.02, rtol=0)


def test_variance_is_the_dense_formula():
    training, new = torch.randn(40, 16).double(), torch.randn(5, 16).double()
    inverse = np.linalg.inv(0.3 * np.eye(16) + sum(np.outer(row, row) for row in training.numpy()))
    assert variance_of(training, 0.3)(new).tolist() == pytest.approx([row @ inverse @ row for row in new.numpy()])


def test_variance_rises_away_from_the_data():
    features, centre, away = RandomFeatures(64, 256, std=0.1), torch.randn(64), torch.randn(64)
    variance = variance_of(features(centre + 0.05 * torch.randn(500, 64)))
    path = variance(features(centre + torch.tensor([0, 0.2, 0.5, 1, 3])[:, None] * away))
    assert (path.diff() > 0).all()
    assert path[-1] > 100 * path[0]


@pytest.mark.parametrize("shrinkage", [0, 0.3, 1])
@pytest.mark.parametrize("sizes", [(100, 3, 1, 0), (0, 9, 5, 2), (1, 1, 0, 0)])
def test_density_is_the_dense_formula_and_rises_away_from_the_data(shrinkage, sizes):
    target = torch.arange(4).repeat_interleave(torch.tensor(sizes))
    features = (torch.randn(len(target), 64) * torch.rand(64) + target[:, None]).double()
    points = torch.cat([features, features[:1] + torch.tensor([3, 10, 100])[:, None] * torch.randn(64)])
    classes = [features[target == label].numpy() for label in target.unique()]
    scatters = [(rows - rows.mean(0)).T @ (rows - rows.mean(0)) for rows in classes]
    pooled = sum(scatters) / max(len(target) - len(classes), 1)
    joint = []
    for rows, scatter in zip(classes, scatters, strict=True):
        covariance = (1 - shrinkage) * scatter / max(len(rows) - 1, 1) + shrinkage * pooled + 1e-4 * np.eye(64)
        gaussian = stats.multivariate_normal(rows.mean(0), covariance)
        joint.append(np.log(len(rows) / len(target)) + gaussian.logpdf(points.numpy()))
    density = gaussians_of(features, target, 4, shrinkage)(points)
    assert density.isfinite().all()
    assert density.tolist() == pytest.approx(-special.logsumexp(joint, axis=0), rel=1e-7)
    assert density[:-3].max() < density[-3] < density[-2] < density[-1]


def test_statistics_come_and_go_with_a_state_dict_and_stay_in_float64():
    fitted, fresh, new = variance_of(torch.randn(9, 4)), LaplaceVariance(), torch.randn(3, 4)
    fresh.load_state_dict(fitted.state_dict())
    assert torch.equal(fresh.half()(new), fitted(new))
    fresh.load_state_dict(LaplaceVariance().state_dict())
    assert not fresh.state_dict()
