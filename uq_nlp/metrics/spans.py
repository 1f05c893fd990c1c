"""Entities in tag sequences, read as conlleval reads IOB1, IOB2 and BIOES."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from uq_nlp.errors import quoted, require
from uq_nlp.metrics.base import RowMetric, check_label_ids, labelled_positions
from uq_nlp.tags import Tag, read_tags
from uq_nlp.tensors import IGNORE_INDEX


@dataclass(frozen=True)
class Entities:
    """The entities in a run of words.

    Attributes:
        first: ``[entities]``, the index of each one's first word.
        last: ``[entities]``, the index of each one's last word.
        kind: ``[entities]``, an id for each one's type.
    """

    first: Tensor
    last: Tensor
    kind: Tensor

    @classmethod
    def of(cls, tags: Tensor, sentence: Tensor, labels: Sequence[str]) -> "Entities":
        """Read ``tags`` ``[words]``, ids into ``labels``. ``sentence`` ``[words]`` says where sentences end."""
        kinds: dict[str, int] = {}
        table = []
        for label, tag in zip(labels, read_tags(labels), strict=True):
            # A stray gold label of another form is a one-word entity that no prediction can match.
            tag = tag or Tag("S", f" {label}")
            table.append(
                (tag.place != "O", tag.place in "BS", tag.place in "ES", kinds.setdefault(tag.type, len(kinds)))
            )
        inside, opens, closes, kind = torch.tensor(table, device=tags.device)[tags].unbind(1)
        joined = (sentence.diff() == 0) & (kind.diff() == 0) & (closes[:-1] == 0) & (opens[1:] == 0)
        is_first, is_last = inside.bool(), inside.bool()
        is_first[1:] &= ~joined
        is_last[:-1] &= ~joined
        return cls(is_first.nonzero()[:, 0], is_last.nonzero()[:, 0], kind[is_first])

    def __len__(self) -> int:
        return len(self.first)

    def found_in(self, other: "Entities") -> Tensor:
        """``[entities]``: whether ``other`` has an entity of the same words and type."""
        if not len(other):
            return torch.zeros_like(self.first, dtype=torch.bool)
        at = torch.searchsorted(other.first.contiguous(), self.first.contiguous()).clamp(max=len(other) - 1)
        return (other.first[at] == self.first) & (other.last[at] == self.last) & (other.kind[at] == self.kind)

    def least(self, values: Tensor) -> Tensor:
        """``[entities]``: the least of ``values`` ``[words]`` within each entity."""
        lengths = self.last - self.first + 1
        entity = torch.repeat_interleave(lengths)
        words = torch.arange(len(entity), device=entity.device) + (self.last + 1 - lengths.cumsum(0))[entity]
        return values.new_zeros(len(self)).scatter_reduce(0, entity, values[words], "amin", include_self=False)


def span_counts(predicted: Entities, gold: Entities) -> Tensor:
    """The numbers of exactly right, of predicted and of gold entities."""
    return torch.tensor([predicted.found_in(gold).sum().item(), len(predicted), len(gold)], dtype=torch.float64)


def span_f1(counts: Tensor) -> Tensor:
    """F1 from `span_counts`. NaN if there is no entity on either side."""
    right, predicted, gold = counts
    return 2 * right / (predicted + gold)


class SpanF1(RowMetric):
    """Micro-averaged F1 of exactly matching entities.

    Args:
        labels: The tag of each label id.
        ignore_index: Positions with this target are left out, so an entity runs on over continuation pieces.

    >>> SpanF1(["O", "B-LOC", "I-LOC"])(torch.tensor([[1, 2, 0, 1]]), torch.tensor([[1, 2, 1, 2]])).item()
    0.5
    """

    higher_is_better = True

    def __init__(self, labels: Sequence[str], ignore_index: int | None = IGNORE_INDEX, **kwargs: Any) -> None:
        stray = [label for label, tag in zip(labels, read_tags(labels), strict=True) if tag is None]
        require(not stray, f"SpanF1 needs entity tags such as O, B-LOC and I-LOC, not {quoted(stray)}.")
        super().__init__(tuple(labels), ignore_index, **kwargs)
        self.labels = list(labels)
        self.ignore_index = ignore_index

    def update(self, prediction: Tensor, target: Tensor) -> None:
        """Add whole sentences, as label ids ``[sentences, positions]``."""
        require(
            target.ndim == 2 and prediction.shape == target.shape,
            "prediction and target must both be label ids [sentences, positions], "
            f"but they are {list(prediction.shape)} and {list(target.shape)}.",
        )
        labelled = labelled_positions(target, self.ignore_index)
        sentence = labelled.nonzero()[:, 0]
        sides = []
        for name, ids in (("prediction", prediction[labelled]), ("target", target[labelled])):
            check_label_ids(name, ids, len(self.labels))
            sides.append(Entities.of(ids.long(), sentence, self.labels))
        self.keep(span_counts(*sides)[None])

    def value(self, rows: Tensor) -> Tensor:
        return span_f1(rows.sum(0))
