"""What every method makes of a batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Prediction:
    """A method's output for the items of one batch, in the batch's order.

    An item is a sentence in classification and a word in tagging. A deterministic model has one sample.

    Attributes:
        logits: ``[samples, items, classes]``.
        sentence: ``[items]``, the index in its split of each item's sentence.
        scores: Uncertainty scores that only this method can give, each ``[items]``, higher when less certain.
            One that is named like a standard score replaces it.
        effects: If the method can explain its answers, a function that gives how much of each logit is owed to each
            token, as ``tokens`` ``[rows, tokens, classes]``, and to each n-gram, as ``ngrams``.
    """

    logits: Tensor
    sentence: Tensor
    scores: Mapping[str, Tensor] = field(default_factory=dict)
    effects: Callable[[], Mapping[str, Tensor]] | None = None

    @classmethod
    def pooled(cls, parts: Sequence["Prediction"]) -> "Prediction":
        """All the samples of several predictions for one batch, with the means of their own scores."""
        scores = {name: torch.stack([one.scores[name] for one in parts]).mean(0) for name in parts[0].scores}
        return cls(torch.cat([one.logits for one in parts]), parts[0].sentence, scores)

    def __post_init__(self) -> None:
        items = self.sentence.shape[0]  # len() would fix the number in an exported graph.
        if self.logits.ndim != 3 or self.logits.shape[1] != items:
            raise ValueError(f"Logits must be [samples, {items} items, classes], not {list(self.logits.shape)}.")
        for name, values in self.scores.items():
            if values.shape != (items,):
                raise ValueError(f"The score {name!r} must be [{items} items], not {list(values.shape)}.")
