"""FrozenTransformer's mean head on rows that are embedded once, so that a simulation can fit it hundreds of times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from datasets import Dataset

from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.calibration.cross_validation import fit_out_of_fold
from uq_nlp.data import Schema, Tokenizer
from uq_nlp.data.batching import collate
from uq_nlp.data.encoding import Encoding
from uq_nlp.data.folds import make_folds
from uq_nlp.data.label_texts import label_texts
from uq_nlp.data.overlap import weights_of, with_originals
from uq_nlp.data.padding import budget_batches
from uq_nlp.data.splitter import Splitter, rows_at
from uq_nlp.io.origins import with_names_as_cheap
from uq_nlp.io.rows import Row
from uq_nlp.methods import FrozenTransformer
from uq_nlp.methods.embedding import Embedded, names_fit
from uq_nlp.networks.bayesian_head import BayesianHead
from uq_nlp.outputs import Outputs
from uq_nlp.tasks import Task


@dataclass(frozen=True)
class EmbeddedRow:
    """A sentence, with its features ``[items, features]``."""

    sentence: Row
    features: torch.Tensor

    def labelled(self, labels: Sequence[str | None]) -> "EmbeddedRow":
        return replace(self, sentence=replace(self.sentence, labels=list(labels)))


@dataclass(frozen=True)
class Served:
    head: BayesianHead
    calibrator: Calibrator
    out_of_fold: Outputs


class Frozen:
    """The method's encoder, mean head and folds, with the labels' names as examples in classification."""

    def __init__(self, backbone: str, task: Task, labels: Sequence[str]) -> None:
        self.task, self.labels, self.method = task, list(labels), FrozenTransformer(backbone)
        self.schema = Schema(task, tuple(labels), Tokenizer.from_pretrained(backbone))
        self.method.build(self.schema)
        self.names = self.embed(label_texts(task.text_classes(labels)))

    @torch.no_grad()
    def embed(self, sentences: Sequence[Row]) -> list[EmbeddedRow]:
        rows = Encoding([one.segments for one in sentences], self.schema, self.schema.tokenizer.max_length).rows
        parts: dict[tuple[int, int], torch.Tensor] = {}
        for chosen in budget_batches([len(row.input_ids) for row in rows], 32):
            batch = collate([rows[at] for at in chosen], self.schema.tokenizer.pad_id, self.task)
            places = zip(batch.sentence.tolist(), batch.position.tolist(), strict=True)
            parts |= dict(zip(places, self.method.eval().network.features(batch), strict=True))
        return [
            EmbeddedRow(one, torch.stack([parts[row, at] for at in range(len(one.labels))]))
            for row, one in enumerate(sentences)
        ]

    def fit(self, rows: Sequence[EmbeddedRow], weights: Sequence[float] | None = None) -> BayesianHead:
        head, own = BayesianHead(), self._items(rows, weights)
        names = self._items([name for name in self.names if name.sentence.labels[0] in self.labels])
        if names is not None and own is not None and names_fit(names, own):
            own += names
        assert own is not None
        head.fit(own.features, own.target, len(self.labels), self.method.prior_precision, own.weight)
        return head

    def _items(self, rows: Sequence[EmbeddedRow], weights: Sequence[float] | None = None) -> Embedded | None:
        if not rows:
            return None
        target = torch.tensor([self.labels.index(str(label)) for row in rows for label in row.sentence.labels])
        sentence = torch.arange(len(rows)).repeat_interleave(torch.tensor([len(row.features) for row in rows]))
        weight = torch.tensor(weights or [1.0] * len(rows))[sentence]
        return Embedded(torch.cat([row.features for row in rows]), target, sentence, sentence, weight)

    def outputs(self, head: BayesianHead, rows: Sequence[EmbeddedRow]) -> Outputs:
        logits, scores = head(torch.cat([row.features for row in rows]))
        sentence = np.repeat(np.arange(len(rows)), [len(row.features) for row in rows])
        text = [text for row in rows for text in self.task.item_texts(row.sentence.segments)]
        none, position = [None] * len(text), np.arange(len(text)) - np.searchsorted(sentence, sentence)
        items = (sentence, position, text, none, none, logits.softmax(-1).numpy(), np.full(len(text), np.nan))
        own = {name: values.numpy() for name, values in scores.items()}
        return Outputs(self.task, self.labels, *items, own, logits=logits[:, None].numpy()).with_labels(
            [row.sentence.labels for row in rows]
        )

    def _training_split(self, rows: Sequence[EmbeddedRow]) -> tuple[list[int], Dataset, list[float]]:
        """Which of the rows train, those as a split, and their weights."""
        given = with_names_as_cheap([row.sentence for row in rows], self.task)
        splits = Splitter(self.task, 0).split(given, {}, True, [])
        assert splits.parts is not None
        split = rows_at(with_originals(given, splits.originals), splits.parts["train"], splits.unseen)
        return list(splits.parts["train"]), split, weights_of(split) or [1.0] * len(split)

    def out_of_fold(self, rows: Sequence[EmbeddedRow]) -> Outputs:
        """An item's ``sentence`` is its index among the rows."""
        indices, split, weights = self._training_split(rows)
        is_unseen, parts = np.array(split["is_unseen"][:]), []
        for fold in make_folds(split, 5, 0):
            head = self.fit([rows[indices[at]] for at in fold.train], [weights[at] for at in fold.train])
            own = self.outputs(head, [rows[indices[at]] for at in fold.held_out])
            held_out = fold.held_out[own.sentence]
            fold_index = np.full_like(held_out, fold.index)
            parts.append(
                replace(own, sentence=np.array(indices)[held_out], fold=fold_index, is_unseen=is_unseen[held_out])
            )
        return Outputs.joined(parts)

    def calibrator(self, rows: Sequence[EmbeddedRow]) -> Calibrator:
        return fit_out_of_fold(self.out_of_fold(rows), ConformalOptions(), self.method.ood_score, {})

    def served(self, rows: Sequence[EmbeddedRow], options: ConformalOptions) -> Served:
        """What ``fit`` makes of the rows. The labels become theirs."""
        self.labels = sorted({str(label) for row in rows for label in row.sentence.labels})
        indices, _, weights = self._training_split(rows)
        out_of_fold = self.out_of_fold(rows)
        calibrator = fit_out_of_fold(out_of_fold, options, self.method.ood_score, {})
        return Served(self.fit([rows[index] for index in indices], weights), calibrator, out_of_fold)
