"""What some options come to on the calibration items, with a warning for each that they are too few to keep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uq_nlp.arrays import per_sentence
from uq_nlp.calibration.abstention import Certificate, certify, effective_counts, items_needed
from uq_nlp.calibration.conformal import conformal_threshold, scores_needed
from uq_nlp.calibration.familiarity import familiarity
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.calibration.options import ConformalOptions
from uq_nlp.errors import quoted, warn_of_data
from uq_nlp.tags import in_entity

OTHER_RATES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
MORE_ROWS = "More rows need no training: for a checkpoint, uq-nlp calibrate takes them."


@dataclass(frozen=True)
class Thresholds:
    """The thresholds of sets and of abstention.

    Attributes:
        sets: ``[classes]``. A set holds the labels whose nonconformity score is at most theirs.
        certificate: The lowest confidence that keeps ``max_error``, if that is set and one does.
    """

    sets: np.ndarray
    certificate: Certificate | None

    @classmethod
    def of(
        cls, items: CalibrationItems, options: ConformalOptions, labels: Sequence[str], has_entities: bool
    ) -> "Thresholds":
        sets = _set_thresholds(items, options, labels, has_entities)
        rate, sentences = options.unfamiliar_rate, len(items.sentence_scores)
        if rate and sentences < scores_needed(rate):
            warn_of_data(
                f"unfamiliar_rate {rate} needs {scores_needed(rate)} calibration sentences, but there are {sentences}, "
                f"so no text is flagged. {MORE_ROWS}"
            )
        return cls(sets, _certificate(items, options, sets, has_entities))


def _set_thresholds(
    items: CalibrationItems, options: ConformalOptions, labels: Sequence[str], has_entities: bool
) -> np.ndarray:
    scores, alpha = items.gold.scores(options), options.conformal_alpha
    needs = f"conformal_alpha {alpha} needs {scores_needed(alpha)} calibration"
    advice = f"Raise conformal_alpha, or give more validation data. {MORE_ROWS}"
    if options.conformal_scope == "class":
        thresholds = [conformal_threshold(scores[items.target == label], alpha) for label in range(len(labels))]
        if rare := [label for label, value in zip(labels, thresholds, strict=True) if value == math.inf]:
            warn_of_data(f"{needs} items of a class. These have fewer, and are in every set: {quoted(rare)}. {advice}")
        return np.array(thresholds)
    covered = {"items": scores}
    if options.conformal_scope == "sentence":
        covered = {"sentences": per_sentence(scores, items.sentence, "max")}
    elif has_entities:  # The many words tagged O would hide any number of misses among the others.
        covered["entity words"] = scores[in_entity(items.target, labels)]
    threshold = max(conformal_threshold(own, alpha) for own in covered.values())
    unit, fewest = min(covered.items(), key=lambda pair: len(pair[1]))
    if len(fewest) < scores_needed(alpha):
        warn_of_data(f"{needs} {unit}, but there are {len(fewest)}, so every label is in every set. {advice}")
    elif threshold == math.inf:
        warn_of_data(
            f"Too many calibration labels are none of the model's to keep conformal_alpha {alpha}. Sets are full."
        )
    return np.full(len(labels), threshold)


def _certificate(
    items: CalibrationItems, options: ConformalOptions, sets: np.ndarray, has_entities: bool
) -> Certificate | None:
    if options.max_error is None:
        return None
    if has_entities and items.entities is None:
        warn_of_data(
            "This checkpoint has format 1, which kept no entities to bound their error on, so the model abstains on "
            "everything. Run uq-nlp calibrate on it."
        )
        return None
    evidence = _answerable(items, options, sets)
    level = options.max_error_confidence
    if certificate := certify(*evidence, options.max_error, level):
        return certificate
    worth = int(effective_counts(evidence[2])[-1:].sum())
    looser = next((rate for rate in OTHER_RATES if rate > options.max_error and certify(*evidence, rate, level)), None)
    hint = f" They would pass {looser}, but a rate that is chosen after seeing this needs new rows." if looser else ""
    needed = items_needed(options.max_error, level)
    cause = f"a faultless model needs {needed}" if worth < needed else "too many of even the surest are wrong"
    warn_of_data(
        f"The calibration rows cannot support max_error {options.max_error}, so the model abstains on everything. They "
        f"are worth {worth:,} independent answers, and {cause}.{hint} {MORE_ROWS}"
    )
    return None


def _answerable(
    items: CalibrationItems, options: ConformalOptions, sets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The confidence, outcome and unit of the items or entities that a threshold alone would keep from an answer."""
    is_familiar = familiarity(items.ood_score, items.sentence_scores, among_reference=True) > options.unfamiliar_rate
    # A wrong label that is not known counts as in its set, which can only add errors.
    is_in_set = items.top.scores(options) <= np.append(sets, sets.max())[items.prediction]
    confidence = np.where(is_familiar & is_in_set, items.top.prob, 0)
    correct, unit = items.prediction == items.target, items.unit
    if items.entities is not None and items.exact is not None:
        confidence, correct, unit = items.entities.least(confidence), items.exact, unit[items.entities.first]
    return confidence[confidence > 0], correct[confidence > 0], unit[confidence > 0]
