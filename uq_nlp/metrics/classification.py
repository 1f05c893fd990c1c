"""Brier score and macro F1. For the functions, a target past the last class is a label that the model lacks."""

from typing import Any

import torch
from torch import Tensor

from uq_nlp.metrics.base import ProbabilityMetric, undefined
from uq_nlp.outputs.arrays import IGNORE_INDEX


def squared_errors(probs: Tensor, target: Tensor) -> Tensor:
    """Each item's Brier score, from ``probs`` ``[items, classes]``. A label the model lacks has probability 0."""
    is_label = target[:, None] == torch.arange(probs.shape[-1], device=target.device)
    return (probs - is_label.double()).square().sum(-1) + ~is_label.any(-1)


def macro_f1(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean F1 of the labels that occur in either of two ``[items]`` tensors of ids."""
    if not len(target):
        return undefined()
    occurrences = torch.cat([prediction, target]).bincount()
    hits = target[prediction == target].bincount(minlength=len(occurrences))
    return (2 * hits.double() / occurrences).nanmean()


class BrierScore(ProbabilityMetric):
    """The squared error of the probabilities, summed over classes and averaged over items."""

    higher_is_better = False

    def __init__(self, ignore_index: int | None = IGNORE_INDEX, **kwargs: Any) -> None:
        super().__init__(ignore_index=ignore_index, **kwargs)

    def columns(self, probs: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        return (squared_errors(probs, target),)

    def value(self, rows: Tensor) -> Tensor:
        return rows.mean()


class MacroF1(ProbabilityMetric):
    """The mean F1 of the labels that occur as gold or as the likeliest class."""

    higher_is_better = True

    def __init__(self, ignore_index: int | None = IGNORE_INDEX, **kwargs: Any) -> None:
        super().__init__(ignore_index=ignore_index, **kwargs)

    def columns(self, probs: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        return probs.argmax(-1), target

    def value(self, rows: Tensor) -> Tensor:
        return macro_f1(*rows.long().unbind(1))
