"""The heads for any number of labels a text. Each label looks for its own tokens, and begins with its name's."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from uq_nlp.networks.bayesian_head import BayesianHead
from uq_nlp.networks.minimising import posterior_mode
from uq_nlp.networks.text_head import TextHead
from uq_nlp.networks.token_head import Tokens

NAME_LENGTH = 10.0
"""That of w_k at the prior's centre, where it points at the label's name."""
MEAN_SCALE = 0.3
BIAS_SCALE = 0.2
"""How wide the priors of v_k and b_k are, beside that of w_k."""
NAMES_CENTRE = 5
"""Names share much that no text has. Their centre is their own mean, beside this many times that of the texts."""
ROUNDS = 4


def name_directions(features: Tensor, target: Tensor, centre: Tensor) -> Tensor:
    """``[labels, width]``, from one text for each of some labels. A label without one has 0.

    Args:
        features: Those texts'.
        target: ``[texts, labels]``, with a 1 for each one's label.
        centre: The mean of the training texts' features.
    """
    own_centre = (features.sum(0) + NAMES_CENTRE * centre) / (len(features) + NAMES_CENTRE)
    return target.T.float() @ nn.functional.normalize(features - own_centre)


def fit_label_heads(
    heads: tuple[BayesianHead, TextHead],
    features: Tensor,
    texts: Sequence[Tensor],
    target: Tensor,
    item_weight: Tensor,
    directions: Tensor | None,
    precision: float,
) -> None:
    """Fit sigmoid(v_k . phi + log sum_t exp(w_k . h_t) + b_k), as a whole.

    Args:
        heads: They get v_k, and w_k with b_k.
        features: ``[items, size]``.
        texts: Each item's ``[tokens, width]``.
        target: ``[items, labels]``.
        item_weight: ``[items]``.
        directions: ``[labels, width]``, where the prior has w_k if the items bear that out.
        precision: The prior's for w_k.
    """
    mean, text = heads
    num_labels = target.shape[1]
    tokens = Tokens.centred(texts, item_weight)
    width = len(tokens.centre)
    phi = mean.fit_features(features, target, num_labels, item_weight)
    scaled_phi = nn.functional.pad(MEAN_SCALE * phi[:, :-1], (0, 1), value=BIAS_SCALE)

    prior_mean = torch.zeros(num_labels, width + phi.shape[1])
    if directions is not None and _fit_the_labels(tokens.log_sums(NAME_LENGTH * directions)[0], target, item_weight):
        prior_mean[:, :width] = NAME_LENGTH * directions
    offset = _offset(tokens.log_sums(prior_mean[:, :width])[0], target, item_weight)

    def model(weight: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        log_sums, gradient = tokens.log_sums(weight[:, :width])

        def backward(errors: Tensor) -> Tensor:
            return torch.cat([gradient(errors), errors.T @ scaled_phi], 1)

        return log_sums + scaled_phi @ weight[:, width:].T + offset, backward

    weight = posterior_mode(model, target, prior_mean, precision, item_weight, ROUNDS)
    probs = model(weight)[0].sigmoid()
    curvature = (probs * (1 - probs)).mean(1, keepdim=True) * item_weight[:, None]
    of_mean = nn.functional.pad(MEAN_SCALE * weight[:, width:-1], (0, 1))
    mean.set_posterior(of_mean, phi, curvature, precision / MEAN_SCALE**2)
    text.tokens.weight = torch.column_stack([weight[:, :width], BIAS_SCALE * weight[:, -1] + offset]).double()
    text.tokens.centre = tokens.centre.double()
    text.tokens.sums = torch.ones((), dtype=torch.float64)
    text.shares = torch.tensor([1.0, 0.0], dtype=torch.float64)


def _fit_the_labels(scores: Tensor, target: Tensor, item_weight: Tensor) -> bool:
    """Whether a name scores higher in its label's texts than in others, by three standard errors. Codes do not."""
    standard = (scores - scores.mean(0)) / scores.std(0, correction=0).clamp(min=1e-6)
    standard -= standard.mean(1, keepdim=True)  # A long text scores higher for every name, and has more labels.
    spread = (item_weight @ target.float()).sum().sqrt() * standard.std(correction=0)
    return bool((item_weight @ (standard * target)).sum() > 3 * spread)


def _offset(scores: Tensor, target: Tensor, item_weight: Tensor) -> float:
    """What, added to all the scores, makes the probabilities sum to the number of labels."""
    total = item_weight.sum().item() * target.shape[1]
    share = ((item_weight @ target.float()).sum().item() + 0.5) / (total + 1)
    offset = math.log(share / (1 - share)) - scores.mean().item()
    for _ in range(5):
        offset -= math.log((item_weight @ (scores + offset).sigmoid()).sum().item() / total / share)
    return offset
