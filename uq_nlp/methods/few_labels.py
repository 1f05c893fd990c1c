"""What the methods for few labels share: one pass for the training rows' features, and the labels' names."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

import torch
from torch import nn

from uq_nlp.data import Batch, Schema
from uq_nlp.data.batching import collate
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.label_texts import label_texts
from uq_nlp.data.labels import labels_in
from uq_nlp.data.padding import budget_batches
from uq_nlp.errors import quoted, require, warn_of_data
from uq_nlp.io.rows import to_dataset
from uq_nlp.methods.embedding import Embedded, embed
from uq_nlp.methods.transformer import Transformer
from uq_nlp.networks import Classifier


class FewLabelTransformer(Transformer):
    """An encoder whose features have unit length, and whose OOD score is their distance from the nearest class.

    Args:
        use_label_names: Take each label's name as one more example of its class, if the names fit the rows.
        earlier_layers: The weight of the mean of the encoder's earlier layers in the features, beside its last.
    """

    headline_score = ood_score = "distance"
    default_folds = 5
    fixed_at_fit: ClassVar[tuple[str, ...]] = ("use_label_names", "earlier_layers")
    network: Classifier

    def __init__(self, *args: Any, use_label_names: bool = True, earlier_layers: float = 0.8, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require(0 <= earlier_layers < math.inf, f"earlier_layers must be at least 0, not {earlier_layers}.")
        self.use_label_names = use_label_names
        self.earlier_layers = earlier_layers

    def build_network(self, schema: Schema) -> Classifier:
        network = super().build_network(schema)
        network.earlier_layers = self.earlier_layers
        return network

    def on_fit_start(self) -> None:
        super().on_fit_start()
        data = self.data
        counts = Counter(dict.fromkeys(data.labels, 0)) | labels_in(data.splits["train"])
        rare = [label for label in data.labels if counts[label] <= 2]
        if rare:
            warn_of_data(
                f"These labels have at most two training examples, so little is known of them: {quoted(rare)}. "
                "No promise holds for one of these alone."
            )

    def embed(self, batches: Iterable[Batch]) -> Embedded:
        return embed(self, batches, self.network.features)

    def name_rows(self) -> EncodedSplit | None:
        """The labels' names as rows. A name cannot stand for a word in its sentence, or for a pair of texts."""
        data = self.data
        train = data.encoded("train")
        is_one_text = len(train.sentences[0]["segments"]) == 1
        texts = label_texts(data.task.text_classes(data.labels)) if self.use_label_names and is_one_text else []
        return EncodedSplit("label names", to_dataset(texts), data.schema, train.max_length) if texts else None

    def embed_names(self) -> Embedded | None:
        if (names := self.name_rows()) is None:
            return None
        batch_of = partial(collate, pad_id=names.schema.tokenizer.pad_id, task=names.schema.task)
        batches = budget_batches([len(row.input_ids) for row in names.rows], self.data.batch_size)
        return self.embed([batch_of([names[row] for row in rows]) for rows in batches])


def names_fit(names: Embedded, rows: Embedded) -> bool:
    """Whether the nearest name is a row's own more often than chance, by three standard errors. Codes are not."""
    rows = rows[torch.isin(rows.target, names.target)]
    if len(names.target) < 2 or not len(rows.target):
        return False
    centred, centred_names = (nn.functional.normalize(one.features - one.features.mean(0)) for one in (rows, names))
    nearest = names.target[(centred @ centred_names.T).argmax(1)]
    count = len(rows.target)
    shares = [torch.bincount(ids, minlength=int(names.target.max()) + 1) / count for ids in (nearest, rows.target)]
    chance = float(shares[0] @ shares[1])
    return (nearest == rows.target).sum().item() > count * chance + 3 * math.sqrt(count * chance * max(1 - chance, 0))
