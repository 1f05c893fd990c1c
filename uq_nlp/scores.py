"""Uncertainty scores: from logits ``[samples, items, classes]`` to float64 ``[items]``, higher when less certain.

Everything starts from a float64 log-softmax. In float32, confident items all tie at 0, which corrupts rankings.
"""

import math
from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, logsigmoid

from uq_nlp.outputs.arrays import is_labelled, to_float64
from uq_nlp.tasks import Task

TINY = 1e-300
"""A floor under probabilities, which makes 0 log 0 come out as 0."""


class Predictive:
    """The distribution that sampled logits define. It computes the softmax once for all the scores."""

    def __init__(self, logits: Tensor) -> None:
        if logits.ndim != 3:
            raise ValueError(f"Logits must be [samples, items, classes], not {list(logits.shape)}. Use logits[None].")
        self.logits = to_float64(logits)

    @cached_property
    def sample_log_probs(self) -> Tensor:
        """``[samples, items, classes]``."""
        return self.logits.log_softmax(-1)

    @cached_property
    def sample_probs(self) -> Tensor:
        """``[samples, items, classes]``."""
        return self.sample_log_probs.exp()

    @cached_property
    def probs(self) -> Tensor:
        """``[items, classes]``: the mean of the samples' probabilities, never the softmax of mean logits."""
        return self.sample_probs.mean(0)

    @staticmethod
    def losses(logits: Tensor, target: Tensor) -> Tensor:
        """Each item's in training, from ``[items, classes]``. It is 0 for an item without a label."""
        return cross_entropy(logits, target, reduction="none")

    @staticmethod
    def mean_logits(logits: Tensor) -> Tensor:
        """``[items, classes]`` that give the mean of the samples' probabilities."""
        return logits.log_softmax(-1).logsumexp(0) - math.log(len(logits))

    def nll(self, target: Tensor) -> Tensor:
        """Negative log-likelihood of ``target`` ``[items]``, finite even where the probability underflows."""
        index = target.to(self.logits.device, torch.long)[None, :, None]
        of_target = self.sample_log_probs.take_along_dim(index, -1)[..., 0]
        return (math.log(len(of_target)) - of_target.logsumexp(0)).clamp(min=0)

    def max_prob(self) -> Tensor:
        return 1 - self.probs.amax(-1)

    def softmax_gap(self) -> Tensor:
        first, second = self.probs.topk(2).values.unbind(-1)
        return 1 - first + second

    def entropy(self) -> Tensor:
        return (self.probs * self.probs.clamp(min=TINY).log()).sum(-1).abs()

    def dempster_shafer(self) -> Tensor:
        return torch.sigmoid(math.log(self.logits.shape[-1]) - self.logits.logsumexp(-1)).mean(0)

    def variance(self) -> Tensor:
        return (self.sample_probs - self.probs).square().mean((0, 2))

    def expected_entropy(self) -> Tensor:
        # The logarithms are at hand. The floor makes 0 log 0 come out as 0.
        return (self.sample_probs * self.sample_log_probs.clamp(min=-1e4)).sum(-1).mean(0).neg()

    def mutual_information(self) -> Tensor:
        return (self.entropy() - self.expected_entropy()).clamp(min=0)

    def scores(self, own: Mapping[str, Tensor] | None = None) -> dict[str, Tensor]:
        """Every score that the samples allow, then a method's ``own``, which replace any of their names."""
        own = {name: to_float64(values) for name, values in (own or {}).items()}
        names = ["max_prob", "softmax_gap", "entropy", "dempster_shafer"]
        if len(self.logits) > 1:
            names += ["variance", "expected_entropy", "mutual_information"]
        return {name: getattr(self, name)() for name in names if name not in own} | own


class LabelPredictive(Predictive):
    """That of a yes or no for each label. The scores are those of the distribution over sets of labels."""

    @staticmethod
    def losses(logits: Tensor, target: Tensor) -> Tensor:
        losses = binary_cross_entropy_with_logits(logits, target.clamp(min=0).to(logits), reduction="none")
        return losses.sum(1) * is_labelled(target)

    @staticmethod
    def mean_logits(logits: Tensor) -> Tensor:
        return logsigmoid(logits).logsumexp(0) - logsigmoid(-logits).logsumexp(0)

    @cached_property
    def sample_probs(self) -> Tensor:
        return 1 / (1 + (-self.logits).exp())  # ONNX Runtime's own sigmoid rounds small values.

    def nll(self, target: Tensor) -> Tensor:
        """The mean over the labels, from ``[items, labels]`` of 0 and 1."""
        of_target = logsigmoid(self.logits.where(target.to(self.logits.device) == 1, -self.logits))
        return (math.log(len(of_target)) - of_target.logsumexp(0)).clamp(min=0).mean(-1)

    def max_prob(self) -> Tensor:
        return 1 - torch.maximum(self.probs, 1 - self.probs).log().sum(-1).exp()

    def softmax_gap(self) -> Tensor:
        return 1 - (2 * self.probs - 1).abs().amin(-1)

    def entropy(self) -> Tensor:
        return _binary_entropies(self.probs)

    def expected_entropy(self) -> Tensor:
        return _binary_entropies(self.sample_probs).mean(0)


def _binary_entropies(probs: Tensor) -> Tensor:
    both = torch.cat([probs, 1 - probs], -1)
    return (both * both.clamp(min=TINY).log()).sum(-1).abs()


PREDICTIVES = {Task.CLASSIFICATION: Predictive, Task.TAGGING: Predictive, Task.MULTI_LABEL: LabelPredictive}


def max_prob(logits: Tensor) -> Tensor:
    """One minus the largest probability (Hendrycks and Gimpel 2017)."""
    return Predictive(logits).max_prob()


def softmax_gap(logits: Tensor) -> Tensor:
    """One minus the lead of the likeliest class over the second."""
    return Predictive(logits).softmax_gap()


def entropy(logits: Tensor) -> Tensor:
    """Entropy of the mean probabilities, in nats: total uncertainty.

    >>> round(entropy(torch.tensor([[[0.25, 0.75, 0.0]]]).log()).item(), 4)
    0.5623
    """
    return Predictive(logits).entropy()


def dempster_shafer(logits: Tensor) -> Tensor:
    """K / (K + sum of exp(logits)) for K classes, averaged over samples (Sensoy et al. 2018)."""
    return Predictive(logits).dempster_shafer()


def variance(logits: Tensor) -> Tensor:
    """Variance of the probabilities over the S samples (divisor S), averaged over classes."""
    return Predictive(logits).variance()


def expected_entropy(logits: Tensor) -> Tensor:
    """Mean of the samples' entropies: data uncertainty."""
    return Predictive(logits).expected_entropy()


def mutual_information(logits: Tensor) -> Tensor:
    """Entropy minus expected entropy: model uncertainty."""
    return Predictive(logits).mutual_information()
