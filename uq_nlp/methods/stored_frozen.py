"""`FrozenTransformer` on texts that are read once, for loops that fit it again and again."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from uq_nlp.data import Schema, Tokenizer
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.evidence import WordEffects
from uq_nlp.data.folds import folds_if_possible
from uq_nlp.data.label_texts import label_texts, name_split
from uq_nlp.data.overlap import originals_of, with_originals
from uq_nlp.io.rows import Origin, Row, to_dataset
from uq_nlp.methods.explaining import explained
from uq_nlp.methods.frozen_transformer import FrozenTransformer
from uq_nlp.methods.head_choice import HeadChoice
from uq_nlp.methods.head_fitting import Heads
from uq_nlp.methods.stored_readings import StoredReadings, Texts
from uq_nlp.networks.self_training import Pool
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.probabilities import outputs_of
from uq_nlp.scores import PREDICTIVES
from uq_nlp.tasks import Task

NUM_FOLDS = 5


class StoredFrozen:
    """The method's own heads and folds. Its encoder is loaded only for a text that the folder lacks.

    Args:
        folder: Where the readings of this backbone are kept.
        backbone: As the method takes it.
        task: One whose items are whole texts.
        num_texts: The number of text columns.
        has_tokens: Whether the tokens are kept too. Several labels a text need them.
    """

    def __init__(self, folder: Path, backbone: str, task: Task, num_texts: int = 1, has_tokens: bool = True) -> None:
        self.method = FrozenTransformer(backbone)
        self.readings = StoredReadings(folder, has_tokens)
        self._num_texts = num_texts
        self._schema = self.method.own_schema(Schema(task, ("", " "), Tokenizer.from_pretrained(backbone)), num_texts)

    def read(self, texts: Texts, progress: bool = False) -> None:
        """Run the encoder on those that it has not read."""
        if self.readings.missing(texts):
            self.readings.add(self._with_encoder(), texts, progress)

    def _with_encoder(self) -> FrozenTransformer:
        if self.method.schema is None:
            self.method.build(self._schema)
            self.method.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        return self.method.eval()

    def explained(self, heads: Heads, labels: Sequence[str], text: Sequence[str]) -> WordEffects | None:
        """What a method with these heads owes to each word of a text. It takes a pass of the encoder."""
        method = self._with_encoder()
        method.schema = replace(self._schema, labels=tuple(labels))
        method.head = heads.mean
        method.text_head = heads.text
        method.statistics_fitted = True
        max_length = min(self._schema.tokenizer.max_length, method.longest_row or sys.maxsize)
        return next(iter(explained(method, [text], max_length)), None)

    @torch.no_grad()
    def fit(
        self, rows: Sequence[Row], labels: Sequence[str], descriptions: Mapping[str, str], pool: Pool | None = None
    ) -> HeadChoice:
        """With folds of people's rows, if they are enough. Near copies share a fold, and the weight of one row."""
        schema = replace(self._schema, labels=tuple(labels))
        length = schema.tokenizer.max_length
        names = name_split(schema, descriptions, length) if self._num_texts == 1 else None
        self.read([row.segments for row in (*rows, *(label_texts(labels, descriptions) if names else []))])
        train = to_dataset(with_originals(rows, originals_of(rows, schema.task)))
        folds = folds_if_possible(train, NUM_FOLDS, 0) if any(row.origin != Origin.CHEAP for row in rows) else []
        split = EncodedSplit("train", train, schema, length)
        return HeadChoice.of(self.readings, split, names, self.method.prior_precision, folds, pool=pool)

    @torch.no_grad()
    def outputs(self, heads: Heads, labels: Sequence[str], texts: Texts) -> Outputs:
        """Without gold labels, and without the texts."""
        task = self._schema.task
        logits, scores = self.readings.logits(heads, texts)
        outputs = outputs_of(PREDICTIVES[task](logits[None]).probs, task, labels, None, scores, normalize=False)
        return replace(outputs, logits=np.asarray(logits)[:, None])
