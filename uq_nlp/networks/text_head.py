"""What a text's tokens and characters add to the logits of its mean, and which of them speak for a class."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from uq_nlp.networks.ngram_head import NgramHead
from uq_nlp.networks.statistics import Statistics
from uq_nlp.networks.token_head import TokenHead

SHARE_PRECISION = 8.0
"""How firmly the heads' shares are held to their usual values."""


class TextHead(Statistics):
    """The two heads' logits, each times its share, and a bias. A head that is not fitted adds nothing.

    Attributes:
        shares: ``[2]``, of the tokens and of the n-grams.
        bias: ``[classes]``.
    """

    shares: Tensor
    bias: Tensor

    def __init__(self, num_buckets: int) -> None:
        super().__init__("shares", "bias")
        self.tokens = TokenHead()
        self.ngrams = NgramHead(num_buckets)

    @property
    def reads_tokens(self) -> bool:
        return self.tokens.weight is not None

    @property
    def reads_ngrams(self) -> bool:
        return self.ngrams.weight is not None

    def token_logits(self, tokens: Tensor, mask: Tensor, rows_of_items: Tensor) -> Tensor:
        return self._share(0, self.tokens(tokens, mask, rows_of_items))

    def token_effects(self, tokens: Tensor, mask: Tensor, rows_of_items: Tensor) -> Tensor:
        return self._share(0, self.tokens.effects(tokens, mask, rows_of_items))

    def ngram_logits(self, ngrams: Mapping[str, Tensor]) -> Tensor:
        return self._share(1, self.ngrams(ngrams["ngrams"], ngrams["ngram_frequencies"]))

    def ngram_effects(self, ngrams: Mapping[str, Tensor]) -> Tensor:
        return self._share(1, self.ngrams.effects(ngrams["ngrams"], ngrams["ngram_frequencies"]))

    def _share(self, head: int, values: Tensor) -> Tensor:
        return self.meet(values) * self.shares[head]

    def with_bias(self, logits: Tensor) -> Tensor:
        return logits if self.bias is None else self.meet(logits) + self.bias


def fitted_shares(logits: np.ndarray, base: np.ndarray, target: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The shares s >= 0 that make ``logits @ s + base`` likeliest, under a normal prior around the ``usual`` ones.

    Args:
        logits: ``[items, classes, heads]``, from heads that did not see the items.
        base: ``[items, classes]``.
        target: ``[items]``.
        usual: ``[heads]``.
    """
    items = np.arange(len(target))

    def cost(shares: np.ndarray) -> tuple[float, np.ndarray]:
        log_probs = log_softmax(logits @ shares + base, axis=1)
        errors = np.exp(log_probs)
        errors[items, target] -= 1
        offset = shares - usual
        value = SHARE_PRECISION / 2 * offset @ offset - log_probs[items, target].sum()
        return value, SHARE_PRECISION * offset + np.tensordot(errors, logits)

    return minimize(cost, usual, jac=True, bounds=[(0, None)] * len(usual)).x if len(target) else usual


def mean_effects(tokens: Tensor, mask: Tensor, rows_of_items: Tensor, slopes: Tensor, lengths: Tensor) -> Tensor:
    """``[rows, tokens, classes]``: to first order, how far the logits of a text's mean would fall without each token.

    Args:
        tokens: ``[rows, tokens, width]``.
        mask: ``[rows, tokens]``.
        rows_of_items: ``[items, rows]``.
        slopes: ``[width, classes]``. A change of the features changes the logits by these, over the ``lengths``.
        lengths: ``[items]``.
    """
    members = rows_of_items.to(tokens)
    sums = members @ (tokens * mask[..., None]).sum(1)
    means = sums / (members @ mask.sum(1, keepdim=True).to(tokens))
    scale = sums.norm(dim=1) * lengths.to(tokens).clamp(min=1e-9)
    with torch.autocast(tokens.device.type, enabled=False):
        return (tokens - (members.T @ means)[:, None]) @ slopes.to(tokens) / (members.T @ scale[:, None])[:, None]
