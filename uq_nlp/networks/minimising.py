"""L-BFGS for the heads that are fitted to fixed features."""

from collections.abc import Callable

import torch
from torch import Tensor

MOST_ROUNDS = 40
ROUND_STEPS = 5
TOLERANCE = 3e-3
"""The fit ends with a round of steps that lowers the cost by less than this share."""

Model = Callable[[Tensor], tuple[Tensor, Callable[[Tensor], Tensor]]]
"""From weights to logits ``[items, classes]``, and to the function that takes their gradient back to the weights."""


def posterior_mode(
    model: Model, target: Tensor, prior_mean: Tensor, precision: float, item_weight: Tensor, rounds: int = MOST_ROUNDS
) -> Tensor:
    """The weights that minimise the total NLL + precision / 2 * |weights - prior_mean|^2."""
    weight = prior_mean.clone()
    items = torch.arange(len(target))
    costs = []

    def cost() -> float:
        logits, backward = model(weight)
        log_probs = logits.log_softmax(-1)
        offset = weight - prior_mean
        costs.append(float(precision / 2 * offset.square().sum() - log_probs[items, target] @ item_weight))
        errors = log_probs.exp_()
        errors[items, target] -= 1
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


def linear(phi: Tensor) -> Model:
    """Logits phi W^T, for features ``[items, size]`` and weights ``[classes, size]``."""
    return lambda weight: (phi @ weight.T, lambda errors: errors.T @ phi)
