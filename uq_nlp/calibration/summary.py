"""What a calibrator promises, for which unit and from how many rows, in plain sentences."""

from collections.abc import Iterator
from functools import singledispatch

from uq_nlp.calibration.calibrator import Calibrator
from uq_nlp.calibration.familiarity import CONFIDENCE

NO_PROMISE = (
    "It promises nothing, since no row was labelled by a person at random: its sets hold every label, and under "
    "max_error it answers nothing. Give such rows to uq-nlp calibrate, as --data.val_file."
)
EQUAL_CLASSES = (
    "The classes are about equally common in those rows, so the promises are for text in which they are too. For real "
    "traffic, label a random sample of it, and give that to uq-nlp calibrate as --data.val_file."
)
ADAPTED = (
    "It is adapted to the classes' shares in the unlabelled rows, and the promises rest on an estimate of those. To "
    "act on max_error, give uq-nlp calibrate a labelled random sample of the traffic. Out-of-fold figures are for the "
    "labelled rows' own shares."
)


def promises(calibrator: Calibrator) -> str:
    if calibrator.guarantee == "none":
        return NO_PROMISE
    sentences = [*on_sets(calibrator), *on_max_error(calibrator), *_on_min_recall(calibrator)]
    if calibrator.has_equal_classes:
        sentences.append(EQUAL_CLASSES)
    if calibrator.class_weights:
        sentences.append(ADAPTED)
    if calibrator.guarantee == "approximate":
        sentences.append("These promises are approximate. For exact ones, calibrate on a validation file.")
    if calibrator.ood_score == CONFIDENCE and calibrator.options.unfamiliar_rate:
        sentences.append("This checkpoint flags by confidence alone: uq-nlp calibrate gives it its method's OOD score.")
    return " ".join(sentences)


def sets_hold(calibrator: Calibrator, covered: str) -> str:
    """The promise of the sets, given what they hold, and that of the flag."""
    sentences = len(calibrator.items.sentence_scores)
    units = len(set(calibrator.items.unit.tolist()))
    kind = "calibration" if calibrator.guarantee == "exact" else "cross-validated"
    source = f"{sentences:,} {kind} rows" + (f" in {units:,} groups" if units < sentences else "")
    said = f"On text like the {source}, sets hold {covered}"
    if rate := calibrator.options.unfamiliar_rate:
        said += f", and up to {percent(rate)} of rows are flagged as unfamiliar"
    return f"{said}, on average."


@singledispatch
def on_sets(calibrator: Calibrator) -> Iterator[str]:
    options = calibrator.options
    thresholds = calibrator.thresholds
    item = calibrator.task.item_name
    scopes = {"overall": item, "class": f"each class's {item}", "sentence": "whole sentences"}
    covered = f"{percent(thresholds.coverage)} of {scopes[options.conformal_scope]}"
    if thresholds.others_coverage is not None and calibrator.has_entities:
        covered = f"{percent(thresholds.others_coverage)} of entity words"
    elif thresholds.others_coverage is not None and thresholds.background:
        covered += f" and of {percent(thresholds.others_coverage)} of those that are not {thresholds.background.name!r}"
    yield sets_hold(calibrator, f"the label of {covered}")
    if calibrator.unseen_share:
        yield (
            f"About {percent(calibrator.unseen_share)} of new {item} will be of a class that the model lacks. They "
            "count as wrong and uncovered."
        )


@singledispatch
def on_max_error(calibrator: Calibrator) -> Iterator[str]:
    options = calibrator.options
    items = calibrator.items
    thresholds = calibrator.thresholds
    if options.max_error is None:
        return
    if thresholds.certificate is None:
        yield f"Those rows cannot support max_error {options.max_error}, so nothing is answered."
        return
    answers = calibrator.task.answer_name(calibrator.labels)
    total = len(items if items.entities is None else items.entities)
    yield (
        f"{_with_confidence(calibrator)}, at most {percent(options.max_error)} of the answered {answers} are wrong. "
        f"In those rows, {thresholds.certificate.answered:,} of {total:,} are answered."
    )
    if thresholds.background and thresholds.background_rate:
        name = thresholds.background.name
        kind = calibrator.task.item_name
        yield (
            f"Of the {kind} that are not {name!r}, at most {percent(thresholds.background_rate)} are "
            f"answered as {name!r}, on average."
        )


def _on_min_recall(calibrator: Calibrator) -> Iterator[str]:
    for cut in calibrator.thresholds.recall_cuts:
        name = calibrator.labels[cut.label]
        if cut.probability is None:
            yield cut.shortfall(name, calibrator.options.max_error_confidence)
        else:
            yield (
                f"{_with_confidence(calibrator)}, at least {percent(cut.recall)} of {name!r} is found: a text gets "
                f"that label from a probability of {cut.probability:.3g}."
            )


def _with_confidence(calibrator: Calibrator) -> str:
    items = calibrator.items
    is_exact = calibrator.guarantee == "exact" and len(set(items.unit.tolist())) == len(items)
    return f"With {'' if is_exact else 'about '}{percent(calibrator.options.max_error_confidence)} confidence"


def percent(share: float) -> str:
    """
    >>> percent(0.05), percent(1 / 3), percent(0.9995), percent(1 / 7000)
    ('5%', '33.3%', '99.95%', '0.0143%')
    """
    return f"{100 * share:.6g}%" if round(share, 6) == round(share, 12) else f"{100 * share:.3g}%"
