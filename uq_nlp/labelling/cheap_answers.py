"""Another model's answers as evidence beside ours. People's held-out labels show what each of them is worth."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from uq_nlp.io.columns import label_name
from uq_nlp.io.spelling import spelling_key
from uq_nlp.networks.minimising import posterior_mode

MOST_VALUES = 300
NUM_BINS = 8
TABLE_SCALE = 1.0
AGREEMENT_SCALE = 3.0
"""The standard deviations of the priors: of each answer's own effect on each class, and of naming the class."""
FIRST_AGREEMENT = 1.5
"""What naming a class adds to its logit before any label shows better."""


@dataclass(frozen=True)
class CheapAnswers:
    """The values of a column.

    Attributes:
        has_value: ``[texts, values]``.
        names_class: ``[values, classes]``. A value need name none.
    """

    has_value: Tensor
    names_class: Tensor

    @classmethod
    def of(cls, cells: Sequence[Sequence[str | None]], labels: Sequence[str]) -> "CheapAnswers":
        """From each text's answers. Many distinct numbers are a score, and are put in bins."""
        keys = [[spelling_key(label_name(value)) for value in own if value] for own in cells]
        counts = Counter(value for own in keys for value in own)
        if len(counts) > max(2 * NUM_BINS, len(labels)) and all(map(_is_float, counts)):
            edges = np.quantile([float(own[0]) for own in keys if own], np.arange(1, NUM_BINS) / NUM_BINS)
            keys = [[f"bin {np.searchsorted(edges, float(value))}" for value in own] for own in keys]
            counts = Counter(value for own in keys for value in own)
        ids = {value: index for index, (value, _) in enumerate(counts.most_common(MOST_VALUES))}
        has_value = torch.zeros(len(keys), len(ids))
        for text, own in enumerate(keys):
            has_value[text, [ids[value] for value in own if value in ids]] = 1
        names = [[value == spelling_key(label) for label in labels] for value in ids]
        return cls(has_value, torch.tensor(names).float().reshape(len(ids), len(labels)))

    def at_first(self, logits: Tensor) -> Tensor:
        return logits + FIRST_AGREEMENT * self.has_value @ self.names_class

    def stacked(self, logits: Tensor, texts: Tensor, held_out: Tensor, target: Tensor) -> Tensor:
        """New logits, by a logistic regression on some texts' ``held_out`` logits and cheap answers."""
        classes = logits.shape[1]
        values = torch.nn.functional.pad(TABLE_SCALE * self.has_value, (0, 1), value=TABLE_SCALE)
        agrees = AGREEMENT_SCALE * self.has_value @ self.names_class

        def combined(weight: Tensor, logits: Tensor, values: Tensor, agrees: Tensor) -> Tensor:
            return weight[0] * logits + weight[1] * agrees + values @ weight[2:].view(-1, classes)

        own = (held_out, values[texts], agrees[texts])

        def model(weight: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
            def backward(errors: Tensor) -> Tensor:
                shares = torch.stack([(errors * own[0]).sum(), (errors * own[2]).sum()])
                return torch.cat([shares, (own[1].T @ errors).ravel()])

            return combined(weight, *own), backward

        start = torch.zeros(2 + values.shape[1] * classes)
        start[0] = 1
        return combined(posterior_mode(model, target, start, 1.0, torch.ones(len(target))), logits, values, agrees)


def _is_float(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False
