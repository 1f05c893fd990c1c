"""The verdict that opens a run's page, for a reader who decides what to leave to the model."""

from collections.abc import Iterator

from uq_nlp.calibration.summary import percent
from uq_nlp.report.tested import Tested
from uq_nlp.report.verdicts import breaks_recall, failures, has_recall_cut, promised_recalls, unit_of

WEAK_CLASSES = 3
HOW_TO_BOUND = "For a limit on its errors, ask whoever runs it to set max_error."


def advice(tested: Tested) -> dict[str, str]:
    """Under each heading, a few plain sentences."""
    obstacle = _obstacle(tested)
    parts = {
        "What it may be left to do": [*([obstacle] if obstacle else _may_do(tested)), *_screens(tested)],
        "How much work that saves": [_as_a_helper(tested)] if obstacle else _saves(tested),
        "Where it fails": _fails(tested),
    }
    return {heading: " ".join(sentences) for heading, sentences in parts.items()}


def _obstacle(tested: Tested) -> str | None:
    """Why it may answer nothing alone, if it may not."""
    main = tested.main
    metrics = tested.metrics
    max_error = metrics.get("settings/max_error")
    only = "Let it only suggest answers, for a person to confirm."
    if "accuracy" not in main.rates:
        return f"{only} It was tested on no labelled text."
    if metrics.get("fitted/guarantee") == "none" or main.decisions is None:
        return f"{only} Its confidence has not been set by a random sample of people's labels."
    for rates, recall in promised_recalls(tested):
        if breaks_recall(rates, recall):
            missed = f"it missed {rates.answered_wrongly.value:.0%}"
            return f"{only} It broke its promise to find {percent(recall)} of '{rates.label}' in this test: {missed}."
    if max_error is None:
        return f"{only} Nothing limits how often it is wrong. {HOW_TO_BOUND}"
    if "error" not in main.rates:
        return f"{only} It cannot show that it keeps its errors below {percent(max_error)}. More labels may help."
    if main.rates["error"].interval[0] > max_error:
        found = f"{main.rates['error'].value:.1%} of the answers that it gave alone were wrong"
        return f"{only} It broke its limit of {percent(max_error)} in this test: {found}."
    return None


def _may_do(tested: Tested) -> Iterator[str]:
    main = tested.main
    metrics = tested.metrics
    yield "Let it answer alone where it is sure, and send the rest to a person."
    yield f"{_with_confidence(tested)}, at most {percent(metrics['settings/max_error'])} of those are wrong."
    yield f"In this test, {main.rates['error'].value:.1%} were."
    if metrics.get("fitted/has_equal_classes") or metrics.get("fitted/adapted_shares"):
        yield "Check that on a random sample of real texts first: the labelled ones had equally many of each class."


def _screens(tested: Tested) -> Iterator[str]:
    """A promise of recall stands without ``max_error``."""
    for rates, recall in promised_recalls(tested):
        if has_recall_cut(tested, rates.label) and not breaks_recall(rates, recall):
            yield f"It may screen for '{rates.label}'."
            yield f"{_with_confidence(tested)}, it misses at most {percent(1 - recall)} of those."


def _with_confidence(tested: Tested) -> str:
    """The bound is exact only for answers that are independent."""
    units = tested.main.answers.unit
    is_exact = tested.metrics.get("fitted/guarantee") != "approximate" and len(set(units.tolist())) == len(units)
    about = "" if is_exact else "about "
    return f"With {about}{percent(tested.metrics['settings/max_error_confidence'])} confidence"


def _saves(tested: Tested) -> Iterator[str]:
    main = tested.main
    is_by_text = "settled" in main.rates
    rate = main.rates["settled" if is_by_text else "answered"]
    low, high = (round(1000 * end) for end in rate.interval)
    alone = round(1000 * (rate.value or 0))
    unit = "texts" if is_by_text else unit_of(main)
    yield f"Of 1,000 {unit}, it settles about {alone:,} (from {low:,} to {high:,}), and leaves {1000 - alone:,}."
    if is_by_text or main.outputs.task.has_entities(main.outputs.labels):
        yield "The limit is on what it marks, and not on what it overlooks."


def _as_a_helper(tested: Tested) -> str:
    answers = tested.main.answers
    said = "A person still reads everything."
    if not len(answers.is_right):
        return said
    return f"{said} Of 1,000 suggestions, about {round(1000 * answers.is_right.mean()):,} need no change."


def _fails(tested: Tested) -> Iterator[str]:
    main = tested.main
    if "accuracy" in main.rates:
        yield from failures(tested)
        weak = [one for one in main.classes if one.recall.count and one.recall.value != 1]
        weak.sort(key=lambda one: one.recall.interval[1])
        found = [f"'{one.label}' ({one.recall.value:.0%} of {one.recall.count:,} found)" for one in weak[:WEAK_CLASSES]]
        if found:
            yield f"It is weakest on {', '.join(found)}."
        yield from _lost_unseen(tested)
    for split in tested.others:
        if answered := split.rates.get("answered"):
            yield f"It also answers {answered.value:.0%} of the {unit_of(split)} in the off-topic set {split.name}."
    yield "Nothing here holds for texts that are unlike those that it was tested on."


def _lost_unseen(tested: Tested) -> Iterator[str]:
    """A low error overall can hide a rare class that is answered wrongly, with no person to see it."""
    main = tested.main
    if "error" not in main.rates:
        return
    limit = max(2 * (tested.metrics.get("settings/max_error") or 0), 0.1)
    lost = [one for one in main.classes if one.answered_wrongly.count and one.answered_wrongly.interval[0] > limit]
    if lost:
        worst = max(lost, key=lambda one: one.answered_wrongly.interval[0])
        yield f"It gets {worst.answered_wrongly.value:.0%} of '{worst.label}' wrong without asking anyone."
