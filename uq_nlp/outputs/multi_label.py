"""`Outputs` where a text has any number of labels."""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from uq_nlp.outputs.arrays import IGNORE_INDEX
from uq_nlp.outputs.outputs import Outputs
from uq_nlp.tasks import Task


class MultiLabelOutputs(Outputs, task=Task.MULTI_LABEL):
    """An item is a text, and ``probs`` has the probability that each label applies to it.

    ``nll`` is the mean over the labels. `confidence` and `correct` speak of all of a text's labels together.
    ``chosen`` is ``[items, labels]``, from a calibrator's threshold.
    """

    @cached_property
    def _gold_sets(self) -> list[list[str] | None]:
        return [self.task.cell_of(gold) for gold in self.gold]

    @cached_property
    def all_labels(self) -> list[str]:
        given = {label for labels in self._gold_sets for label in labels or []}
        return [*self.labels, *sorted(given - set(self.labels))]

    @cached_property
    def target(self) -> np.ndarray:
        """``[items, all_labels]`` of 0 and 1; -100 throughout an item that nobody has labelled."""
        ids = {label: index for index, label in enumerate(self.all_labels)}
        target = np.zeros((len(self.gold), len(ids)), np.int8)
        for item, labels in enumerate(self._gold_sets):
            if labels is None:
                target[item] = IGNORE_INDEX
            else:
                target[item, [ids[label] for label in labels]] = 1
        return target

    @property
    def is_true(self) -> np.ndarray:
        """``[items, labels]``, for the model's labels."""
        return self.target[:, : len(self.labels)] == 1

    def widened(self, values: np.ndarray) -> np.ndarray:
        """From ``[items, labels]`` to ``[items, all_labels]``, with 0 for the labels that the model lacks."""
        return np.pad(values, [(0, 0), (0, len(self.all_labels) - len(self.labels))])

    @property
    def known(self) -> np.ndarray:
        return self.labelled & ~self.target[:, len(self.labels) :].any(1)

    @cached_property
    def prediction(self) -> np.ndarray:
        """``[items, labels]``, whether each is more likely than not, unless others are ``chosen``."""
        return self.probs > 0.5 if self.chosen is None else self.chosen

    @property
    def predicted(self) -> list[Any]:
        return [self.task.gold_of(compress(self.labels, given)) for given in self.prediction.tolist()]

    @property
    def sentence_predictions(self) -> list[np.ndarray]:
        return [np.flatnonzero(given) for given in self.prediction]

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probability_of(self.prediction)

    def probability_of(self, given: np.ndarray) -> np.ndarray:
        """``[items]``, that just the labels ``[items, labels]`` apply, if labels are independent given the text."""
        return np.where(given, self.probs, 1 - self.probs).prod(1)

    @property
    def correct(self) -> np.ndarray:
        return self.known & (self.prediction == self.is_true).all(1)

    @property
    def likelihood(self) -> np.ndarray:
        of_each = np.where(self.is_true, self.probs, 1 - self.probs) ** (1 / len(self.labels))
        return np.where(self.labelled, of_each.prod(1), np.nan)

    def sample_logits(self) -> np.ndarray:
        if self.logits is not None:
            return self.logits
        with np.errstate(divide="ignore"):
            return (np.log(self.probs) - np.log1p(-self.probs.clip(max=1)))[:, None]

    def confidences(self) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
        """Easy noes are most of the pairs of a text and a label, so the predicted labels also stand alone."""
        probs, is_true, is_given = (values[self.labelled] for values in (self.probs, self.is_true, self.prediction))
        if len(probs):
            yield "reliability", ", all labels", probs.ravel(), is_true.ravel()
        if is_given.any():
            yield "label_reliability", ", predicted labels", probs[is_given], is_true[is_given]
