"""FrozenTransformer on texts that are read once, so that a simulation can fit it hundreds of times."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from uq_nlp.calibration import Calibrator, ConformalOptions, Decisions
from uq_nlp.calibration.cross_validation import fit_out_of_fold
from uq_nlp.data import Schema, Tokenizer
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.folds import make_folds
from uq_nlp.data.label_texts import label_texts
from uq_nlp.data.overlap import originals_of, with_originals
from uq_nlp.data.schema import label_set
from uq_nlp.io.rows import Row, to_dataset
from uq_nlp.methods import FrozenTransformer
from uq_nlp.methods.few_labels import FITTINGS
from uq_nlp.methods.head_fitting import Heads
from uq_nlp.methods.stored_readings import StoredReadings
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.probabilities import outputs_of
from uq_nlp.scores import PREDICTIVES
from uq_nlp.tasks import Task


class StoredFrozen:
    """The method's own heads, folds and calibrator. A later run finds the readings in the folder."""

    def __init__(
        self,
        folder: Path,
        backbone: str,
        task: Task,
        rows: Sequence[Row],
        descriptions: Mapping[str, str] | None = None,
    ) -> None:
        self.method = FrozenTransformer(backbone)
        self.descriptions = descriptions
        labels = label_set([to_dataset(rows)], task)
        self.schema = self.method.own_schema(Schema(task, labels, Tokenizer.from_pretrained(backbone)))
        self.readings = StoredReadings(folder / Path(backbone).name, has_tokens=True)
        texts = [row.segments for row in (*rows, *label_texts(labels, descriptions))]
        if self.readings.missing(texts):
            self.method.build(self.schema)
            self.readings.add(self.method, texts)

    @torch.no_grad()
    def fit(self, rows: Sequence[Row], options: ConformalOptions) -> tuple[Heads, Calibrator]:
        task = self.schema.task
        train = to_dataset(with_originals(rows, originals_of(rows, task)))
        schema = replace(self.schema, labels=label_set([train], task))
        length = schema.tokenizer.max_length
        split = EncodedSplit("train", train, schema, length)
        names = EncodedSplit("names", to_dataset(label_texts(schema.labels, self.descriptions)), schema, length)
        fitting = FITTINGS[task](self.readings, split, names, self.method.prior_precision, make_folds(train, 5, 0))
        return fitting.heads, fit_out_of_fold(fitting.out_of_fold(), options, self.method.ood_score, {})

    def decide(self, heads: Heads, calibrator: Calibrator, rows: Sequence[Row]) -> Decisions:
        return calibrator.decide(self.outputs(heads, calibrator.labels, rows))

    def outputs(self, heads: Heads, labels: Sequence[str], rows: Sequence[Row]) -> Outputs:
        task = self.schema.task
        logits, scores = self.readings.logits(heads, [row.segments for row in rows])
        outputs = outputs_of(PREDICTIVES[task](logits[None]).probs, task, labels, None, scores, normalize=False)
        return replace(outputs, logits=logits[:, None].numpy()).with_labels([row.labels for row in rows])
