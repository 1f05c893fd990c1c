"""L-BFGS for the heads that are fitted to fixed features."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

MOST_ROUNDS = 40
ROUND_STEPS = 5
TOLERANCE = 3e-3
"""The fit ends with a round of steps that lowers the cost by less than this share."""

Model = Callable[[Tensor], tuple[Tensor, Callable[[Tensor], Tensor]]]
"""From weights to logits ``[items, classes]``, and to the function that takes their gradient back to the weights."""


def posterior_mode(
    model: Model, target: Tensor, prior_mean: Tensor, precision: float, item_weight: Tensor, rounds: int = MOST_ROUNDS
) -> Tensor:
    """The weights that minimise the total NLL + precision / 2 * |weights - prior_mean|^2.

    ``target`` is ``[items]`` of classes under a softmax, or ``[items, labels]`` of 0 and 1 under a sigmoid.
    """
    weight = prior_mean.clone()
    nll_and_errors = _of_softmax if target.ndim == 1 else _of_sigmoid
    costs = []

    def cost() -> float:
        logits, backward = model(weight)
        nll, errors = nll_and_errors(logits, target)
        offset = weight - prior_mean
        costs.append(float(precision / 2 * offset.square().sum() + nll @ item_weight))
        errors *= item_weight[:, None]
        weight.grad = backward(errors).add_(offset, alpha=precision)
        return costs[-1]

    # Its own tolerance is one number for both the cost and the weights, and so suits only one size of data.
    optimizer = torch.optim.LBFGS(
        [weight], max_iter=ROUND_STEPS, max_eval=5 * ROUND_STEPS, history_size=8, line_search_fn="strong_wolfe"
    )
    for _ in range(rounds):
        if optimizer.step(cost) < (1 + TOLERANCE) * min(costs):
            break
    return weight.detach()


def _of_softmax(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Each item's NLL, and its gradient by the logits."""
    items = torch.arange(len(target))
    log_probs = logits.log_softmax(-1)
    nll = -log_probs[items, target]
    errors = log_probs.exp_()
    errors[items, target] -= 1
    return nll, errors


def _of_sigmoid(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    nll = binary_cross_entropy_with_logits(logits, target.to(logits), reduction="none").sum(1)
    return nll, logits.sigmoid() - target


def linear(phi: Tensor) -> Model:
    """Logits phi W^T, for features ``[items, size]`` and weights ``[classes, size]``."""
    return lambda weight: (phi @ weight.T, lambda errors: errors.T @ phi)
