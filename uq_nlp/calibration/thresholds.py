"""What some options come to on the calibration items, with a warning for each that they are too few to keep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from uq_nlp.calibration.abstention import Certificate, certify, effective_counts, items_needed
from uq_nlp.calibration.conformal import scores_needed
from uq_nlp.calibration.familiarity import familiarity
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.calibration.options import ConformalOptions
from uq_nlp.calibration.protection import Background, RecallCut
from uq_nlp.calibration.set_thresholds import MORE_ROWS, SetThresholds
from uq_nlp.errors import warn_of_data

OTHER_RATES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)


@dataclass(frozen=True)
class Thresholds:
    """The thresholds of sets and of abstention.

    Attributes:
        sets: ``[classes]``. A set holds the labels whose nonconformity score is at most theirs.
        coverage: What the sets promise.
        others_coverage: What they promise for the items that are not of the background.
        background: The class that holds most items, if one does.
        background_cut: Under ``max_error``, the confidence above which that class is answered.
        background_rate: The share of the other classes' items that may then be answered as it.
        recall_cuts: One for each class of ``min_recall``.
        certificate: The lowest confidence that keeps ``max_error``, if that is set and one does.
    """

    sets: np.ndarray
    coverage: float
    others_coverage: float | None = None
    background: Background | None = None
    background_cut: float = math.inf
    background_rate: float | None = None
    recall_cuts: Sequence[RecallCut] = ()
    certificate: Certificate | None = None

    @classmethod
    def of(
        cls,
        items: CalibrationItems,
        options: ConformalOptions,
        labels: Sequence[str],
        has_entities: bool,
        is_exact: bool,
    ) -> "Thresholds":
        background = Background.of(items, labels, has_entities)
        sets = SetThresholds.of(items, options, labels, background)
        warn_if_nothing_is_flagged(len(items.sentence_scores), options.unfamiliar_rate)
        cuts = recall_cuts(items.target, items.gold.prob, items.unit, options, labels)
        thresholds = cls(sets.thresholds, sets.coverage, sets.others_coverage, background, recall_cuts=cuts)
        if options.max_error is None:
            return thresholds
        if background is not None:
            cut, kept_rate = background.cut(items, options.max_error, is_exact)
            thresholds = replace(thresholds, background_cut=cut, background_rate=kept_rate)
            _warn_if_others_are_few(background, options.max_error, kept_rate)
        # The bound is for the whole rule, so it comes last.
        return replace(thresholds, certificate=_certificate(items, options, thresholds, has_entities))


def warn_if_nothing_is_flagged(sentences: int, rate: float) -> None:
    if rate and sentences < scores_needed(rate):
        warn_of_data(
            f"unfamiliar_rate {rate} needs {scores_needed(rate)} calibration sentences, but there are {sentences}, "
            f"so no text is flagged. {MORE_ROWS}"
        )


def recall_cuts(
    target: np.ndarray, probs: np.ndarray, unit: np.ndarray, options: ConformalOptions, labels: Sequence[str]
) -> list[RecallCut]:
    """From each true label's id, probability and unit."""
    cuts = []
    level = options.max_error_confidence
    for name, recall in (options.min_recall or {}).items():
        label = list(labels).index(name)
        cuts.append(RecallCut.of(probs[target == label], unit[target == label], label, recall, level))
        if cuts[-1].probability is None:
            warn_of_data(f"{cuts[-1].shortfall(name, level)} {MORE_ROWS}")
    return cuts


def _warn_if_others_are_few(background: Background, max_error: float, rate: float) -> None:
    count = int(background.is_other.sum())
    if count >= scores_needed(max_error):
        return
    outcome = f"up to {rate:.1%} of such items may be answered as it" if count else "it is never answered"
    warn_of_data(
        f"max_error {max_error} needs {scores_needed(max_error)} calibration items that are not {background.name!r}, "
        f"but there are {count}, so {outcome}. {MORE_ROWS}"
    )


def _certificate(
    items: CalibrationItems, options: ConformalOptions, thresholds: Thresholds, has_entities: bool
) -> Certificate | None:
    assert options.max_error is not None
    if has_entities and items.entities is None and len(items):
        warn_of_data(
            "This checkpoint has format 1, which kept no entities to bound their error on, so the model abstains on "
            "everything. Run uq-nlp calibrate on it."
        )
        return None
    return certified(answerable(items, options, thresholds), options, items.num_likely_wrong)


def certified(
    evidence: tuple[np.ndarray, np.ndarray, np.ndarray], options: ConformalOptions, num_likely_wrong: int | None = None
) -> Certificate | None:
    """`certify` on some answers' confidences, outcomes and units. If that fails, a warning says why."""
    assert options.max_error is not None
    level = options.max_error_confidence
    if certificate := certify(*evidence, options.max_error, level):
        return certificate
    worth = int(effective_counts(evidence[2])[-1:].sum())
    looser = next((rate for rate in OTHER_RATES if rate > options.max_error and certify(*evidence, rate, level)), None)
    hint = f" They would pass {looser}, but a rate that is chosen after seeing this needs new rows." if looser else ""
    needed = items_needed(options.max_error, level)
    cause = f"a faultless model needs {needed}"
    cure = MORE_ROWS
    if worth >= needed:
        cause = "too many of even the surest are wrong"
        if num_likely_wrong:
            cure = f"Of their labels, {num_likely_wrong:,} are likely wrong: uq-nlp audit lists them to be mended."
        else:
            cure = f"Wrong labels can cause that, and uq-nlp audit finds them. {MORE_ROWS}"
    warn_of_data(
        f"The calibration rows cannot support max_error {options.max_error}, so the model abstains on everything. They "
        f"are worth {worth:,} independent answers, and {cause}.{hint} {cure}"
    )
    return None


def answerable(
    items: CalibrationItems, options: ConformalOptions, thresholds: Thresholds
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The confidence, outcome and unit of the items or entities that a threshold alone would keep from an answer."""
    is_familiar = familiarity(items.ood_score, items.sentence_scores, among_reference=True) > options.unfamiliar_rate
    # A wrong label that is not known counts as in its set, which can only add errors.
    is_in_set = items.top.scores(options) <= np.append(thresholds.sets, thresholds.sets.max())[items.prediction]
    confidence = np.where(is_familiar & is_in_set & ~_is_protected(items, options, thresholds), items.top.prob, 0)
    correct = items.correct
    unit = items.unit
    if items.entities is not None and items.exact is not None:
        confidence = items.entities.least(confidence)
        correct = items.exact
        unit = unit[items.entities.first]
    return confidence[confidence > 0], correct[confidence > 0], unit[confidence > 0]


def _is_protected(items: CalibrationItems, options: ConformalOptions, thresholds: Thresholds) -> np.ndarray:
    """``[items]``, whether a rare class keeps an item from an answer.

    Not every probability is kept. In doubt, a right answer counts as withheld and a wrong one as given, which can only
    raise the bound.
    """
    is_protected = np.zeros(len(items), bool)
    for cut in thresholds.recall_cuts:
        low, high = items.bounds_for(cut.label)
        is_open = np.where(items.correct, high, low) >= (cut.probability or 0)
        is_protected |= is_open & (items.prediction != cut.label) & (items.prediction >= 0)
    if (background := thresholds.background) is None:
        return is_protected
    is_open = items.top.prob <= thresholds.background_cut
    if options.conformal_scope == "class":
        of_others = thresholds.sets[~background.is_background[:-1]]
        # Any other label's APS score is at least the likeliest one's probability.
        least_score = 1 - items.most_for_others() if options.conformal_score == "lac" else items.top.prob
        of_gold = np.append(thresholds.sets, -math.inf)[items.target.clip(max=len(thresholds.sets))]
        holds_gold = items.gold.scores(options) <= of_gold
        is_open |= np.where(items.correct, least_score <= of_others.max(), holds_gold)
    return is_protected | (is_open & background.is_background[items.prediction])
