"""How far cheap and unlabelled rows should teach the heads, as people's held-out labels show it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch

from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.folds import Fold, folds_if_possible
from uq_nlp.io.rows import Origin
from uq_nlp.methods.collector import Collector
from uq_nlp.methods.embedding import Embedded
from uq_nlp.methods.head_fitting import SHARE_FOLDS, HeadFitting
from uq_nlp.methods.label_fitting import LabelFitting
from uq_nlp.methods.readings import KeptReadings, Readings
from uq_nlp.networks.self_training import Pool
from uq_nlp.outputs import Outputs
from uq_nlp.prediction import Prediction
from uq_nlp.scores import PREDICTIVES
from uq_nlp.tasks import Task

CHEAP_WEIGHTS = (0.0, 0.05, 0.25, 1.0)
FEWEST_JUDGES = 20
"""With fewer of people's rows, cheap rows have their whole weight, and a pool is judged by its own shares."""
TEMPERATURES = np.geomspace(1 / 8, 4, 16)
MOST_NLL = 8.0
"""An item of a class that its fold lacks must not decide."""

FoldPrediction = tuple[Embedded, Prediction]


@dataclass(frozen=True)
class HeadChoice:
    """The fitting whose held-out rows have the lowest NLL.

    Attributes:
        fitting: That one.
        split: The training rows.
        fold_predictions: Each fold's, by the fitting that the other folds would choose, so that no choice flatters it.
        has_weighed_cheap_rows: Whether their weight was chosen.
    """

    fitting: HeadFitting
    split: EncodedSplit
    fold_predictions: Sequence[FoldPrediction]
    has_weighed_cheap_rows: bool = False

    @classmethod
    def of(
        cls,
        readings: Readings,
        split: EncodedSplit,
        names: EncodedSplit | None,
        prior_precision: float,
        folds: Sequence[Fold] = (),
        split_seed: int = 0,
        pool: Pool | None = None,
    ) -> "HeadChoice":
        """The arguments are those of `HeadFitting`. All ranks must call this."""
        kind = LabelFitting if split.schema.task.has_label_sets else HeadFitting
        origins = split.sentences["origin"][:]
        has_cheap_rows = Origin.CHEAP in origins
        can_judge = len(origins) - origins.count(Origin.CHEAP) >= FEWEST_JUDGES
        judging_folds = folds
        if can_judge and not folds and (has_cheap_rows or pool):
            judging_folds = folds_if_possible(split.sentences, SHARE_FOLDS, split_seed)
        if not (can_judge and judging_folds and (has_cheap_rows or pool)):
            only = kind(readings, split, names, prior_precision, folds, split_seed, pool=pool)
            return cls(only, split, only.fold_predictions() if folds else [])

        readings = KeptReadings(readings)
        options = product(CHEAP_WEIGHTS if has_cheap_rows else [1.0], [None, pool] if pool else [None])
        shared = (readings, split, names, prior_precision, judging_folds, split_seed)
        trials = [kind(*shared, cheap_weight=weight, pool=own, judges_pool=True) for weight, own in options]
        predictions = [trial.fold_predictions() for trial in trials]
        losses = np.array([[_losses(split.schema.task, *fold) for fold in own] for own in predictions])

        def best_without(fold: int | None) -> int:
            others = losses if fold is None else np.delete(losses, fold, axis=1)
            return int(others.sum(1).min(1).argmin())

        of_folds = [predictions[best_without(fold)][fold] for fold in range(len(folds))]
        return cls(trials[best_without(None)], split, of_folds, has_cheap_rows)

    def out_of_fold(self) -> Outputs:
        collector = Collector(self.split, keep_logits=True)
        fold_of = np.zeros(len(self.split.sentences), int)
        for index, (items, prediction) in enumerate(self.fold_predictions):
            collector.add(items, prediction)
            fold_of[items.sentence] = index
        outputs = collector.outputs(all_ranks=False)
        assert outputs is not None
        return replace(outputs, fold=fold_of[outputs.sentence])


def _losses(task: Task, items: Embedded, prediction: Prediction) -> list[float]:
    """A fold's total NLL at each of the `TEMPERATURES`."""
    losses = (PREDICTIVES[task].losses(prediction.logits[0] / one, items.target) for one in TEMPERATURES)
    limit = MOST_NLL * max(items.target[0].numel() ** 0.5, 1)
    return [torch.clamp(own, max=limit).sum().item() for own in losses]
