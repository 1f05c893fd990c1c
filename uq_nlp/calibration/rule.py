"""From the calibration items to thresholds, and from thresholds to decisions about new items."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from uq_nlp.calibration.abstention import Certificate, certify, worthwhile
from uq_nlp.calibration.conformal import Standing, conformal_threshold, scores_needed
from uq_nlp.calibration.promises import Promises
from uq_nlp.calibration.temperature import LOG_GRID
from uq_nlp.errors import quoted, warn_of_data
from uq_nlp.scores import per_sentence
from uq_nlp.tensors import row_chunks


@dataclass(frozen=True)
class Decisions:
    """What a rule makes of some items.

    Attributes:
        sets: ``[items, classes]``, whether a label is in the item's set.
        members: The label ids of each set in turn, likeliest first.
        abstain: ``[items]``, if there is a ``max_error``.
    """

    sets: Tensor
    members: Tensor
    abstain: Tensor | None


@dataclass(frozen=True)
class DecisionRule:
    """The thresholds that keep some promises.

    Attributes:
        calibration: What they came from.
        promises: What was asked.
        set_thresholds: ``[classes]``. A set holds the labels whose conformal score is at most theirs.
        certificate: The lowest threshold that keeps ``max_error``, if that is set and one does.
    """

    calibration: "Calibration"
    promises: Promises
    set_thresholds: Tensor
    certificate: Certificate | None

    def decide(self, probs: Tensor, u: Tensor) -> Decisions:
        """For calibrated ``probs`` ``[items, classes]``, given a uniform draw ``u`` ``[items]``."""
        sets, members = map(torch.cat, zip(*(self._sets(*part) for part in row_chunks(probs, u)), strict=True))
        threshold = self.certificate.threshold if self.certificate else math.inf
        return Decisions(sets, members, None if self.promises.max_error is None else probs.amax(-1) <= threshold)

    def _sets(self, probs: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        standing = Standing.of(probs, u)
        sets = standing.scores(self.promises) <= self.set_thresholds
        item, label = sets.nonzero().unbind(1)
        return sets, label[(item * probs.shape[-1] + standing.rank[sets]).argsort()]


@dataclass(frozen=True)
class Calibration:
    """A temperature, and a few numbers for each calibration item under it, from which any promise's thresholds follow.

    Attributes:
        temperature: What divides the logits. It was fitted to other items than these.
        gold: Where each item's label stands.
        target: ``[items]``, label ids. One past the last class is a label that the model lacks.
        sentence: ``[items]``, each item's sentence.
        confidence: ``[items]``, the probability of the likeliest label.
        correct: ``[items]``, whether that label is right.
    """

    temperature: float
    gold: Standing
    target: Tensor
    sentence: Tensor
    confidence: Tensor
    correct: Tensor

    @classmethod
    def of(cls, temperature: float, probs: Tensor, target: Tensor, sentence: Tensor, u: Tensor) -> "Calibration":
        """From ``probs`` ``[items, classes]`` under the temperature, and three ``[items]`` tensors."""
        parts = (
            vars(Standing.of(part, draws).of_target(ids)).values() for part, draws, ids in row_chunks(probs, u, target)
        )
        gold = Standing(*map(torch.cat, zip(*parts, strict=True)))
        return cls(temperature, gold, target, sentence, probs.amax(-1), probs.argmax(-1) == target)

    def to_dict(self) -> dict[str, Any]:
        """Plain values and tensors, which ``torch.load(weights_only=True)`` accepts."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Calibration":
        def on_cpu(values: dict[str, Any]) -> dict[str, Any]:
            return {name: value.cpu() if isinstance(value, Tensor) else value for name, value in values.items()}

        return cls(**on_cpu(stored | {"gold": Standing(**on_cpu(stored["gold"]))}))

    def rule(self, promises: Promises, labels: Sequence[str]) -> DecisionRule:
        """The thresholds for some promises, with a warning for each that the items are too few to keep usefully."""
        if abs(math.log(self.temperature) - LOG_GRID[-1]) < 0.01:
            warn_of_data(
                "The temperature is at its upper limit: the model did no better than chance on the validation data."
            )
        return DecisionRule(self, promises, self._set_thresholds(promises, labels), self._certificate(promises))

    def _set_thresholds(self, promises: Promises, labels: Sequence[str]) -> Tensor:
        scores, alpha, scope = self.gold.scores(promises), promises.conformal_alpha, promises.conformal_scope
        needs = f"conformal_alpha {alpha} needs {scores_needed(alpha)} calibration"
        advice = "Raise conformal_alpha, or give more validation data."
        if scope == "class":
            thresholds = [conformal_threshold(scores[self.target == label], alpha) for label in range(len(labels))]
            if rare := [label for label, value in zip(labels, thresholds, strict=True) if value == math.inf]:
                warn_of_data(
                    f"{needs} items of a class. These have fewer, and are in every set: {quoted(rare)}. {advice}"
                )
            return scores.new_tensor(thresholds)
        if scope == "sentence":
            scores = per_sentence(scores, self.sentence, "max")
        threshold = conformal_threshold(scores, alpha)
        if len(scores) < scores_needed(alpha):
            unit = "sentences" if scope == "sentence" else "items"
            warn_of_data(f"{needs} {unit}, but there are {len(scores)}, so every label is in every set. {advice}")
        elif threshold == math.inf:
            warn_of_data(
                f"Too many calibration labels are none of the model's to keep conformal_alpha {alpha}. Sets are full."
            )
        return scores.new_full((len(labels),), threshold)

    def _certificate(self, promises: Promises) -> Certificate | None:
        if promises.max_error is None:
            return None
        certificates = worthwhile(certify(self.confidence, self.correct, promises.max_error_confidence))
        for certificate in certificates:
            if certificate.error_bound <= promises.max_error:
                return certificate
        # Rounded up, so that each rate works as it is printed.
        rates = [f"{math.ceil(1e4 * one.error_bound) / 1e4} (answering {one.answered:.0%})" for one in certificates]
        shown = dict.fromkeys(rates[:: -max(len(rates) // 3, 1)] + rates[:1])
        warn_of_data(
            f"The {len(self.target):,} calibration items cannot support max_error {promises.max_error}, so the model "
            f"abstains on everything. They support {', '.join(shown) or 'no rate'}. More validation data would help."
        )
        return None
