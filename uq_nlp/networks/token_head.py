"""A head in which each class looks for its own tokens, so that no mean drowns the one word that decides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from uq_nlp.networks.minimising import posterior_mode
from uq_nlp.networks.statistics import Statistics
from uq_nlp.outputs.arrays import to_float64

PRIOR_PRECISION = 0.1
ROUNDS = 8
LARGEST_SHARE = 0.99


@dataclass(frozen=True)
class Tokens:
    """Those of some texts, one text after another.

    Attributes:
        vectors: ``[tokens, width]``, centred and of unit length.
        centre: ``[width]``.
        lengths: ``[texts]``.
        text: ``[tokens]``, the index of each one's.
    """

    vectors: Tensor
    centre: Tensor
    lengths: Tensor
    text: Tensor

    @classmethod
    def of(cls, texts: Sequence[Tensor], centre: Tensor) -> "Tokens":
        lengths = torch.tensor([len(tokens) for tokens in texts])
        text = torch.repeat_interleave(lengths)
        vectors = centre.new_empty(len(text), len(centre))
        for part, tokens in zip(vectors.split(lengths.tolist()), texts, strict=True):
            part.copy_(tokens)
        nn.functional.normalize(vectors.sub_(centre), out=vectors)
        return cls(vectors, centre, lengths, text)

    @classmethod
    def centred(cls, texts: Sequence[Tensor], item_weight: Tensor) -> "Tokens":
        """Around their own mean."""
        sums = torch.stack([tokens.sum(0, dtype=torch.float32) for tokens in texts])
        lengths = torch.tensor([float(len(tokens)) for tokens in texts])
        return cls.of(texts, item_weight @ sums / (item_weight @ lengths))

    def log_sums(self, weight: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """log sum_t exp(w_k . h_t) as ``[texts, classes]``, and what takes its gradient back to the weights."""
        # A step of the line search can go far, so the largest score of each text is taken out.
        scores = self.vectors @ weight.T
        largest = torch.segment_reduce(scores, "max", lengths=self.lengths)
        shares = scores.sub_(largest[self.text]).exp_()
        sums = torch.segment_reduce(shares, "sum", lengths=self.lengths)
        return sums.log() + largest, lambda errors: (shares * (errors / sums)[self.text]).T @ self.vectors


class TokenHead(Statistics):
    """Logits log(mean_t exp(w_k . h_t)) + b_k, where h_t are the centred unit vectors of all a text's tokens.

    Attributes:
        centre: ``[width]``.
        weight: ``[classes, width + 1]``: w_k, then b_k.
        sums: If it is set, the sum over the tokens takes the place of their mean.
    """

    centre: Tensor
    weight: Tensor
    sums: Tensor | None

    def __init__(self) -> None:
        super().__init__("centre", "weight", "sums")

    def fit(self, texts: Sequence[Tensor], target: Tensor, num_classes: int, item_weight: Tensor) -> None:
        """From each text's ``[tokens, width]``, and the texts' classes and weights, on the CPU."""
        tokens = Tokens.centred(texts, item_weight)

        def model(weight: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
            log_sums, gradient = tokens.log_sums(weight[:, :-1])

            def backward(errors: Tensor) -> Tensor:
                return torch.cat([gradient(errors), errors.sum(0)[:, None]], 1)

            return log_sums - tokens.lengths.log()[:, None] + weight[:, -1], backward

        start = torch.zeros(num_classes, len(tokens.centre) + 1)
        self.weight = posterior_mode(model, target, start, PRIOR_PRECISION, item_weight, ROUNDS).double()
        self.centre = tokens.centre.double()

    def forward(self, tokens: Tensor, mask: Tensor, rows_of_items: Tensor) -> Tensor:
        """From ``[rows, tokens, width]``, the attention mask and ``[items, rows]`` to float64 ``[items, classes]``."""
        terms = self._terms(tokens, mask)
        members = to_float64(rows_of_items)
        counts = members @ to_float64(mask).sum(1, keepdim=True) if self.sums is None else 1
        return (members @ terms.sum(1) / counts).log() + self.weight[:, -1]

    def of_texts(self, texts: Sequence[Tensor], dtype: torch.dtype = torch.float64) -> Tensor:
        """The logits for texts as `fit` takes them. For many tokens, float32 is faster."""
        tokens = Tokens.of(texts, self.centre.to("cpu", dtype))
        weight = self.weight.cpu()
        log_sums = tokens.log_sums(weight[:, :-1].to(dtype))[0].double()
        return log_sums + weight[:, -1] - (tokens.lengths.double().log()[:, None] if self.sums is None else 0)

    def effects(self, tokens: Tensor, mask: Tensor, rows_of_items: Tensor) -> Tensor:
        """``[rows, tokens, classes]``: how far each logit would fall without each token."""
        terms = self._terms(tokens, mask)
        members = to_float64(rows_of_items)
        sums = members.T @ (members @ terms.sum(1))
        shares = (terms / sums[:, None]).clamp(max=LARGEST_SHARE)
        if self.sums is not None:
            return -(1 - shares).log()
        counts = members.T @ (members @ to_float64(mask).sum(1, keepdim=True))
        return (1 - (1 / counts).clamp(max=LARGEST_SHARE)).log()[:, None] - (1 - shares).log()

    def _terms(self, tokens: Tensor, mask: Tensor) -> Tensor:
        vectors = nn.functional.normalize(self.meet(tokens) - self.centre, dim=-1)
        return (vectors @ self.weight[:, :-1].T).exp() * to_float64(mask)[..., None]
