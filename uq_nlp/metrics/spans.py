"""F1 of exactly matching entities."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from uq_nlp.errors import quoted, require
from uq_nlp.metrics.base import RowMetric, check_label_ids, labelled_positions
from uq_nlp.outputs.arrays import IGNORE_INDEX
from uq_nlp.tasks.entities import Entities, span_f1
from uq_nlp.tasks.tags import read_tags


class SpanF1(RowMetric):
    """Micro-averaged F1 of exactly matching entities.

    Args:
        labels: The tag of each label id.
        ignore_index: Positions with this target are left out, so an entity runs on over continuation tokens.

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
        sentence = labelled.nonzero()[:, 0].cpu().numpy()
        sides = []
        for name, ids in (("prediction", prediction[labelled]), ("target", target[labelled])):
            check_label_ids(name, ids, len(self.labels))
            sides.append(Entities.of(ids.long().cpu().numpy(), sentence, self.labels))
        predicted, gold = sides
        self.keep(torch.tensor([predicted.counts(gold)], dtype=torch.float64))

    def value(self, rows: Tensor) -> Tensor:
        return span_f1(rows.sum(0))
