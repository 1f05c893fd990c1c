import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from uq_nlp.networks.bayesian_head import BayesianHead
from uq_nlp.networks.class_distance import SHRINKAGE, ClassDistance
from uq_nlp.networks.cosine_head import CosineHead
from uq_nlp.networks.minimising import linear, posterior_mode


def clusters(counts, width=6):
    target = torch.repeat_interleave(torch.tensor(counts))
    return 1.5 * torch.eye(width)[target] + torch.randn(len(target), width) * torch.linspace(0.3, 1, width), target


@pytest.mark.parametrize("counts", [[10, 10, 10], [9000, 900, 100]])
def test_the_mode_is_that_of_logistic_regression(counts):
    features, target = clusters(counts)
    weight = posterior_mode(linear(features), target, torch.zeros(3, 6), 0.5, torch.ones(len(target)))
    found = (features @ weight.T).softmax(-1)
    reference = LogisticRegression(C=2, fit_intercept=False, tol=1e-8).fit(features, target)
    assert abs(found.numpy() - reference.predict_proba(features)).mean() < 2e-3


def test_the_distance_is_mahalanobis_to_the_nearest_class_of_three_items_or_more():
    (features, target), new, distance = clusters([20, 30, 2, 0]), torch.randn(9, 6), ClassDistance()
    distance.fit(features, target, 4)
    means = np.array([features[target == label].mean(0) for label in range(3)])
    scatter = np.cov(features.numpy() - means[target], rowvar=False)
    covariance = (1 - SHRINKAGE) * scatter / scatter.diagonal().mean() + SHRINKAGE * np.eye(6)
    expected = cdist(new, means[:2], "mahalanobis", VI=np.linalg.inv(covariance)).min(1)
    np.testing.assert_allclose(distance(new), expected, rtol=1e-4)


def test_the_variance_is_the_dense_formulas_and_falls_with_more_rows():
    new, variances = torch.randn(50, 6), []
    for count in (10, 1000):
        (features, target), head = clusters([count] * 3), BayesianHead()
        head.fit(features, target, 3, 0.04)
        phi, new_phi = head._phi(features.double()), head._phi(new.double())
        probs = head(features)[0].softmax(-1)[range(len(target)), target]
        precision = 0.04 * (count / 10) ** 0.5 * torch.eye(7) + phi.T @ (phi * (probs * (1 - probs))[:, None])
        variances.append(head(new)[1]["logit_variance"])
        torch.testing.assert_close(variances[-1], (new_phi @ precision.inverse() * new_phi).sum(1), rtol=1e-3, atol=0)
    assert (variances[1] < variances[0] / 5).all()


@pytest.mark.parametrize("counts", [[1, 1, 0], [1, 30, 2], [5, 0, 0]])
def test_classes_of_one_row_or_none_still_fit(counts):
    (features, target), head = clusters(counts), BayesianHead()
    head.fit(features, target, 3, 0.04)
    logits, scores = head(features)
    assert all(values.isfinite().all() for values in (logits, *scores.values()))
    assert (logits.argmax(1) == target).double().mean() > 0.9


def test_the_cosine_head_starts_as_the_nearest_mean_with_the_classes_frequencies():
    head = CosineHead(2, 2, scale=3.0)
    head.start_at(torch.tensor([[5.0, 0], [0, 0.1]]), torch.tensor([7, 1]))
    logits = head(torch.tensor([[0.6, 0.8]]))[0]
    assert (logits[0] - logits[1]).item() == pytest.approx(3 * (0.6 - 0.8) + np.log(8 / 2))
