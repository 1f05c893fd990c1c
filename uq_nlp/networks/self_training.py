"""Unlabelled rows as further examples, under the labels that they and their neighbours are likeliest to have."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from uq_nlp.networks.class_distance import class_means

KEPT = (0.5, 0.7, 0.9)
"""In each round, the surest share of each class's rows."""
SHARPNESS = 20.0
CLASS_WEIGHT = 2.0
"""All of a class's unlabelled rows together weigh at most as much as this many labelled ones."""
HEADS_CLASS_WEIGHT = 6.0
"""The same where a head has labelled them, which it does better."""
ROWS_FOR_A_HEAD = 5
"""With so many examples of a class, on average, a head labels the pool. With fewer, the classes' means do."""
MOST_NEIGHBOURS = 11
ROWS_A_NEIGHBOUR = 8
"""A class needs this many rows for each neighbour that is asked, or the neighbours would be of other classes."""
LEAST_EVENNESS = 0.8
"""The perplexity of the classes' shares, over their number. Below it, classes that the pool lacks take others' rows."""
FEWEST_ROWS = 10
"""For each class, on average."""


@dataclass(frozen=True)
class PseudoLabels:
    """Some rows of a pool, with ``[rows]`` of classes and weights."""

    features: Tensor
    target: Tensor
    weight: Tensor

    def covers(self, num_classes: int) -> bool:
        """Whether the pool has enough of every class to be trusted without a check on labelled rows."""
        shares = self.target.bincount() / max(len(self.target), 1)
        evenness = torch.special.entr(shares).sum().exp() / num_classes
        return len(self.target) >= FEWEST_ROWS * num_classes and bool(evenness >= LEAST_EVENNESS)


@dataclass(frozen=True)
class Pool:
    """The features ``[rows, size]`` of unlabelled rows."""

    features: Tensor

    @cached_property
    def _centred(self) -> Tensor:
        return nn.functional.normalize(self.features - self.features.mean(0))

    @cached_property
    def _neighbours(self) -> Tensor:
        """``[rows, neighbours]``, the nearest first, and so each row itself."""
        count = min(MOST_NEIGHBOURS, len(self.features))
        return torch.cat([(part @ self._centred.T).topk(count).indices for part in self._centred.split(1000)])

    def labelled_by(self, features: Tensor, target: Tensor, weight: Tensor, num_classes: int) -> PseudoLabels:
        """From labelled items. Each round labels the pool by the nearest class mean, and then moves the means."""
        given = nn.functional.normalize(features - self.features.mean(0))
        has_items = target.bincount(weight, num_classes) > 0
        examples = (given, target, weight)
        for share in KEPT:
            means = nn.functional.normalize(class_means(*examples[:2], num_classes, examples[2]))
            probs = (SHARPNESS * self._centred @ means.T).masked_fill(~has_items, -torch.inf).softmax(1)
            kept, label, own_weight = self._surest(probs, share, CLASS_WEIGHT)
            examples = (
                torch.cat([given, self._centred[kept]]),
                torch.cat([target, label]),
                torch.cat([weight, own_weight]),
            )
        return PseudoLabels(self.features[kept], label, own_weight)

    def labelled_as(self, probs: Tensor) -> PseudoLabels:
        """From a fitted head's ``[rows, classes]``."""
        kept, label, weight = self._surest(probs, KEPT[-1], HEADS_CLASS_WEIGHT)
        return PseudoLabels(self.features[kept], label, weight)

    def _surest(self, probs: Tensor, share: float, class_weight: float) -> tuple[Tensor, Tensor, Tensor]:
        """The rows that are kept once their neighbours have had a say, with their labels and weights."""
        count = max(len(self.features) // (ROWS_A_NEIGHBOUR * probs.shape[1]), 1)
        confidence, label = probs[self._neighbours[:, :count]].mean(1).max(1)
        kept = _surest_of_each_class(confidence, label, share)
        label = label[kept]
        return kept, label, class_weight / (label.bincount()[label] + class_weight)


def _surest_of_each_class(confidence: Tensor, label: Tensor, share: float) -> Tensor:
    order = confidence.argsort(descending=True, stable=True)
    classes = (order[label[order] == one] for one in label.unique())
    return torch.cat([rows[: int(share * len(rows))] for rows in classes])
