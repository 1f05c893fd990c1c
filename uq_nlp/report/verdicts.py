"""What a model can be trusted to do, in plain sentences."""

from collections.abc import Iterator

import numpy as np

from uq_nlp.calibration.protection import BACKGROUND_SHARE
from uq_nlp.calibration.summary import ADAPTED, EQUAL_CLASSES, NO_PROMISE, percent
from uq_nlp.outputs import OUT_OF_FOLD
from uq_nlp.report.tested import Split, Tested
from uq_nlp.results.intervals import Rate
from uq_nlp.results.rates import ClassRates, commonest_class


def verdicts(tested: Tested) -> Iterator[str]:
    main = tested.main
    if "accuracy" in main.rates:
        yield from failures(tested)
        yield _on_accuracy(main)
        yield from _on_the_rare_classes(main)
        yield from _on_the_weakest_class(main)
        yield from _on_confidence(main)
    for split in tested.splits:
        if cut := split.outputs.num_truncated:
            items = split.outputs.task.item_name
            yield f"In {split.name}, {cut:,} {items} are longer than the model reads, so it read only their beginning."
    if tested.metrics.get("fitted/guarantee") == "none":
        yield NO_PROMISE
        return
    if main.decisions is None:
        yield "It is not calibrated, so it has no prediction sets and never abstains."
        return
    yield from _on_decisions(tested)
    for split in tested.others:
        said = f"Of the OOD set {split.name}, it flags {split.rates['unfamiliar'].value:.0%} as unfamiliar"
        answered = split.rates.get("answered")
        yield f"{said}, and answers {answered.value:.0%} of the {unit_of(split)}." if answered else f"{said}."
    caveat = "All this holds only for text like the calibration rows"
    if tested.metrics.get("fitted/guarantee") == "approximate":
        caveat += ", and the promises are approximate, since they rest on cross-validation"
    yield f"{caveat}."
    if tested.metrics.get("fitted/has_equal_classes"):
        yield EQUAL_CLASSES
    if tested.metrics.get("fitted/adapted_shares"):
        yield ADAPTED


def failures(tested: Tested) -> Iterator[str]:
    """What a reader must see before any figure that looks good."""
    rates = tested.main.rates
    if "coverage" in rates and rates["coverage"].interval[1] < (promised := _promised_coverage(tested)):
        yield (
            f"Its prediction sets fall short of their promise: they hold {_share(rates['coverage'])} of the labels, "
            f"and should hold {percent(promised)}."
        )
    if "commonest_share" in rates and rates["accuracy"].interval[0] <= (rates["commonest_share"].value or 0):
        yield (
            f"Its accuracy, {rates['accuracy'].value:.1%}, is no clear gain on always answering "
            f"'{commonest_class(tested.main.outputs)}', which is right on {rates['commonest_share'].value:.1%}."
        )


def _promised_coverage(tested: Tested) -> float:
    outputs = tested.main.outputs
    metrics = tested.metrics
    promised = metrics.get("fitted/promised_coverage", 1 - metrics["settings/conformal_alpha"])
    if outputs.task.has_entities(outputs.labels):
        return metrics.get("fitted/background/others_coverage", promised)
    return promised


def _on_the_rare_classes(split: Split) -> Iterator[str]:
    share = split.rates.get("commonest_share")
    if share is None or not BACKGROUND_SHARE <= (share.value or 0) < 1:
        return
    outputs = split.served
    name = commonest_class(split.served)
    is_other = outputs.labelled & (np.array(outputs.gold, object) != name)
    is_lost = np.array(outputs.labels, object)[outputs.prediction] == name
    abstain = None if split.decisions is None else split.decisions.abstain
    held_back = ""
    if abstain is not None:
        if count := int((is_lost & abstain & is_other).sum()):
            held_back = f" It takes {count:,} more for '{name}', but abstains on those."
        is_lost &= ~abstain
    lost = Rate.of(is_lost[is_other], outputs.unit[is_other])
    others = f"{lost.count:,} {unit_of(split)} that are not '{name}'"
    yield f"Of the {others}, it answers {_share(lost)} as '{name}'.{held_back}"


def _share(rate: Rate) -> str:
    low, high = rate.interval
    return f"{rate.value:.1%} (95% interval {low:.1%} to {high:.1%})"


def unit_of(split: Split) -> str:
    name = split.outputs.task.answer_name(split.outputs.labels)
    return "predicted entities" if name == "entities" else name


def _on_accuracy(split: Split) -> str:
    rates = split.rates
    count = len(split.outputs.sentence_starts)
    where = f"On {count:,} test rows"
    if split.name == OUT_OF_FOLD:
        where = f"On {count:,} training rows, each predicted by a model that had not seen it"
    if "micro_recall" in rates and "micro_precision" in rates:
        return (
            f"{where}, it finds {_share(rates['micro_recall'])} of the labels, and {_share(rates['micro_precision'])} "
            f"of those that it predicts are right. In {rates['accuracy'].value:.1%} of the texts, all are."
        )
    if "span_recall" not in rates:
        items = split.outputs.task.item_name
        said = f"{where}, it is right on {_share(rates['accuracy'])} of the {items}."
        if "commonest_share" in rates:
            said += f" The commonest class has {rates['commonest_share'].value:.1%} of them."
        return said
    if "span_precision" not in rates:
        return f"{where}, it predicts no entity."
    recall = _share(rates["span_recall"])
    precision = _share(rates["span_precision"])
    return f"{where}, it finds {recall} of the entities, and {precision} of those that it predicts are right."


def _on_the_weakest_class(split: Split) -> Iterator[str]:
    """By the top of its interval, so that a class of one missed item does not hide one that is surely weak."""
    classes = [one for one in split.classes if one.recall.count and one.recall.value != 1]
    if classes and len(split.classes) > 1:
        weakest = min(classes, key=lambda one: one.recall.interval[1])
        found = f"{_share(weakest.recall)} of {weakest.recall.count:,}"
        yield f"It is weakest on '{weakest.label}', where it finds {found}."


def _on_confidence(split: Split) -> Iterator[str]:
    answers = split.answers
    if len(answers.confidence):
        confidence = answers.confidence.mean()
        right = Rate.of(answers.is_right, answers.unit)
        low, high = right.interval
        verdict = "Any gap is within the noise of these rows"
        if not low <= confidence <= high:
            verdict = "It is overconfident" if confidence > high else "It is underconfident"
        observed = f"{right.value:.1%} of the {unit_of(split)} are right"
        yield f"Its mean confidence is {confidence:.1%}, and {observed}. {verdict}."


def _on_decisions(tested: Tested) -> Iterator[str]:
    main = tested.main
    metrics = tested.metrics
    rates = main.rates
    max_error = metrics.get("settings/max_error")
    if "coverage" in rates:
        covered = main.outputs.task.covered(percent(_promised_coverage(tested)), main.outputs.labels)
        yield f"Its prediction sets should hold {covered}. Here that share is {_share(rates['coverage'])}."
    if unseen := metrics.get("fitted/unseen_share"):
        yield f"About {unseen:.1%} of new {unit_of(main)} will be of a class that it lacks. All figures allow for them."
    yield from _on_min_recall(tested)
    if max_error is None:
        yield "It has no max_error, so nothing bounds the error of its answers, and it answers unfamiliar text too."
    elif metrics.get("fitted/abstention_threshold") is None:
        yield f"The calibration rows cannot support max_error {max_error}, so it answers nothing."
    elif "error" in rates:
        verdict = " That breaks the promise." if rates["error"].interval[0] > max_error else ""
        yield (
            f"Under max_error {max_error} it answers {rates['answered'].value:.1%} of the {unit_of(main)}, and "
            f"{_share(rates['error'])} of those are wrong.{verdict}"
        )
        if "settled" in rates:
            yield f"In {rates['settled'].value:.1%} of the texts no label is left open, so nobody need read those."
    else:
        yield f"Under max_error {max_error} it answers none of the labelled {unit_of(main)}."


def promised_recalls(tested: Tested) -> Iterator[tuple[ClassRates, float]]:
    """Each class of the test that has a ``min_recall``, with that."""
    for rates in tested.main.classes:
        promised = tested.metrics.get(f"fitted/min_recall/{rates.label}/promised")
        if promised is not None and rates.recall.count:
            yield rates, promised


def has_recall_cut(tested: Tested, label: str) -> bool:
    return tested.metrics[f"fitted/min_recall/{label}/threshold"] is not None


def breaks_recall(rates: ClassRates, promised: float) -> bool:
    return rates.answered_wrongly.interval[0] > 1 - promised


def _on_min_recall(tested: Tested) -> Iterator[str]:
    for rates, promised in promised_recalls(tested):
        if not has_recall_cut(tested, rates.label):
            yield f"The rows of '{rates.label}' are too few for min_recall {promised}, so it answers no other class."
            continue
        verdict = " That breaks the promise." if breaks_recall(rates, promised) else ""
        yield (
            f"Under min_recall it should find {percent(promised)} of '{rates.label}'. Here it answers "
            f"{_share(rates.answered_wrongly)} of them without it.{verdict}"
        )
