"""The rates that say what a model can be trusted to do, each with what its interval needs."""

from collections import Counter
from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from uq_nlp.calibration import Decisions
from uq_nlp.outputs import Outputs
from uq_nlp.results.intervals import Rate
from uq_nlp.tasks.entities import Entities
from uq_nlp.tasks.tags import entity_types, in_entity


@dataclass(frozen=True)
class Answers:
    """The labelled items, or with entity tags the predicted entities. Each array has an entry for each.

    Attributes:
        label: The name of its predicted class or entity type.
        confidence: An entity's is that of its least confident word.
        is_right: An entity is only if it is exact.
        is_answered: All are, without ``max_error``.
        unit: What it is not independent of.
    """

    label: np.ndarray
    confidence: np.ndarray
    is_right: np.ndarray
    is_answered: np.ndarray
    unit: np.ndarray

    @classmethod
    def of(cls, outputs: Outputs, abstain: np.ndarray | None = None) -> "Answers":
        answered = np.ones(len(outputs.sentence), bool) if abstain is None else ~abstain
        if outputs.entities is None:
            labels = np.array(outputs.labels, object)[outputs.prediction]
            columns = (labels, outputs.confidence, outputs.correct, answered, outputs.unit)
            kept = outputs.labelled
            if outputs.task.has_entities(outputs.labels):  # No sentence is wholly labelled.
                kept = np.zeros_like(kept)
            return cls(*(values[kept] for values in columns))
        predicted, gold, confidence = outputs.entities
        label, unit = _types_and_units(outputs, predicted, outputs.prediction)
        is_answered = predicted.least(answered[outputs.wholly_labelled].astype(float)) > 0
        return cls(label, confidence, predicted.found_in(gold), is_answered, unit)


@singledispatch
def answers_of(outputs: Outputs, decisions: Decisions | None = None) -> Answers:
    """``outputs`` are the served ones."""
    return Answers.of(outputs, decisions.abstain if decisions else None)


def _types_and_units(outputs: Outputs, entities: Entities, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first = np.flatnonzero(outputs.wholly_labelled)[entities.first]
    return np.array(entity_types(outputs.all_labels), object)[tags[first]], outputs.unit[first]


def truths(outputs: Outputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each labelled item or true entity: its class or type, whether the model finds it, and its unit."""
    if outputs.entities is None:
        labelled = outputs.labelled
        return np.array(outputs.gold, object)[labelled], outputs.correct[labelled], outputs.unit[labelled]
    predicted, gold, _ = outputs.entities
    label, unit = _types_and_units(outputs, gold, outputs.target)
    return label, gold.found_in(predicted), unit


@dataclass(frozen=True)
class ClassRates:
    """Those of a class, or of an entity type.

    Attributes:
        label: Its name.
        recall: The share of its true items or entities that are found.
        coverage: The share of its true items, or of its entities' words, whose set holds their label.
        answered_wrongly: The share of its true items or entities that are answered, and not found.
        precision: The share of its predictions that are right.
        answered: The share of its predictions that are answered.
    """

    label: str
    recall: Rate
    coverage: Rate
    answered_wrongly: Rate
    precision: Rate
    answered: Rate


@singledispatch
def class_rates(outputs: Outputs, decisions: Decisions | None = None) -> list[ClassRates]:
    """From the lowest recall up. ``outputs`` are the served ones, so those of the ``decisions`` if there are any."""
    abstain = decisions.abstain if decisions else None
    answers = Answers.of(outputs, abstain)
    true, is_found, unit = truths(outputs)
    is_answered = np.ones(len(outputs.sentence), bool) if abstain is None else ~abstain
    names = np.array(outputs.gold, object)[outputs.labelled]
    if outputs.entities is None:
        is_answered = is_answered[outputs.labelled]
    else:
        is_answered = outputs.entities[1].least(is_answered[outputs.wholly_labelled].astype(float)) > 0
        names = np.array(entity_types(outputs.all_labels), object)[outputs.target[outputs.labelled]]
        names[~in_entity(outputs.target[outputs.labelled], outputs.all_labels)] = None
    is_covered = outputs.of_gold(decisions.sets, False)[outputs.labelled] if decisions else np.zeros(0, bool)
    item_unit = outputs.unit[outputs.labelled]
    predicted = _places(answers.label)
    wanted = _places(true)
    items = _places(names if decisions else names[:0])
    classes = []
    for label in {**wanted, **predicted}:
        own, due, words = (np.array(places.get(label, []), int) for places in (predicted, wanted, items))
        rates = ClassRates(
            label=label or "entity",
            recall=Rate.of(is_found[due], unit[due]),
            coverage=Rate.of(is_covered[words], item_unit[words]),
            answered_wrongly=Rate.of(is_answered[due] & ~is_found[due], unit[due]),
            precision=Rate.of(answers.is_right[own], answers.unit[own]),
            answered=Rate.of(answers.is_answered[own], answers.unit[own]),
        )
        classes.append(rates)
    return sorted(classes, key=lambda one: (not one.recall.count, one.recall.value, -one.recall.count))


def _places(labels: np.ndarray) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for at, label in enumerate(labels):
        places.setdefault(label, []).append(at)
    return places


def commonest_class(outputs: Outputs) -> str:
    """Among the gold labels, of which there must be some."""
    return Counter(filter(None, outputs.gold)).most_common(1)[0][0]


def _dependent(outputs: Outputs) -> np.ndarray:
    """``[items]``, each one's unit. Under cross-validation, the few rows of a class succeed or fail by one another.

    That matters where the classes are so sparse that the file lacks some.
    """
    lacks_classes = outputs.is_unseen is not None and outputs.is_unseen.any()
    has_groups = any(outputs.group or [])
    if outputs.fold is None or not lacks_classes or has_groups:
        return outputs.unit
    _, label, sizes = np.unique(outputs.target, return_inverse=True, return_counts=True)
    return np.where(sizes[label] <= len(outputs.folds), -1 - label, outputs.unit)


@singledispatch
def task_rates(outputs: Outputs) -> dict[str, Rate]:
    """Accuracy beside the commonest class's share, and for entities span F1, precision and recall."""
    rates = {"accuracy": Rate.of(outputs.correct[outputs.labelled], _dependent(outputs)[outputs.labelled])}
    if not outputs.task.has_entities(outputs.labels) and outputs.labelled.any():
        gold = np.array(outputs.gold, object)[outputs.labelled]
        rates["commonest_share"] = Rate.of(gold == commonest_class(outputs), outputs.unit[outputs.labelled])
    if outputs.entities:
        answers = Answers.of(outputs)
        _, is_found, unit = truths(outputs)
        # F1 is the share of right ones among the predicted and the true entities together.
        rates["span_f1"] = Rate.of(np.append(answers.is_right, is_found), np.append(answers.unit, unit))
        rates |= {"span_precision": Rate.of(answers.is_right, answers.unit), "span_recall": Rate.of(is_found, unit)}
    return rates


@singledispatch
def decided_rates(decisions: Decisions) -> dict[str, Rate]:
    """Those of sets, the flag and abstention, under their keys in ``metrics.json``."""
    outputs = decisions.scaled
    labelled = outputs.labelled
    first = outputs.sentence_starts
    is_covered = outputs.of_gold(decisions.sets, False)
    rates = {"unfamiliar": Rate.of(decisions.unfamiliar[first], outputs.unit[first])}
    if labelled.any():
        rates["conformal/coverage"] = Rate.of(is_covered[labelled], _dependent(outputs)[labelled])
    if labelled.any() and "conformal/sentence_coverage" in outputs.task.own_measures:
        _, starts = np.unique(outputs.sentence[labelled], return_index=True)
        are_covered = np.logical_and.reduceat(is_covered[labelled], starts)
        rates["conformal/sentence_coverage"] = Rate.of(are_covered, outputs.unit[labelled][starts])
    rates["conformal/empty"] = Rate.of(decisions.sets.sum(-1) == 0, outputs.unit)
    if decisions.abstain is not None:
        rates["selective/answered"] = Rate.of(~decisions.abstain, outputs.unit)
    if decisions.abstain is not None and labelled.any():
        answered = labelled & ~decisions.abstain
        rates["selective/error"] = Rate.of(~outputs.correct[answered], outputs.unit[answered])
    if outputs.task.has_entities(outputs.labels):
        rates |= _entity_rates(decisions, is_covered)
    return rates


def _entity_rates(decisions: Decisions, is_covered: np.ndarray) -> dict[str, Rate]:
    outputs = decisions.scaled
    rates = {}
    if outputs.labelled.any():
        words = outputs.labelled & in_entity(outputs.target, outputs.all_labels)
        rates["conformal/entity_coverage"] = Rate.of(is_covered[words], outputs.unit[words])
    if decisions.abstain is None:
        return rates
    is_answered = (~decisions.abstain).astype(float)
    found = Entities.of(outputs.prediction, outputs.sentence, outputs.labels)
    rates["selective/entity_answered"] = Rate.of(found.least(is_answered), outputs.unit[found.first])
    if outputs.entities is None:
        return rates
    answers = Answers.of(outputs, decisions.abstain)
    rates["selective/entity_error"] = Rate.of(~answers.is_right[answers.is_answered], answers.unit[answers.is_answered])
    _, is_found, unit = truths(outputs)
    has_answer = outputs.entities[1].least(is_answered[outputs.wholly_labelled]) > 0
    rates["selective/entity_recall"] = Rate.of(is_found & has_answer, unit)
    return rates


@singledispatch
def decision_rates(decisions: Decisions) -> dict[str, Rate]:
    """The `decided_rates` that the promises are about: with entity tags, those of the entities."""
    rates = decided_rates(decisions)
    outputs = decisions.scaled
    prefix = "entity_" if outputs.task.has_entities(outputs.labels) else ""
    none = Rate.of(np.zeros(0), np.zeros(0))
    promised = {"unfamiliar": rates["unfamiliar"], "coverage": rates.get(f"conformal/{prefix}coverage", none)}
    if decisions.abstain is not None:
        promised["answered"] = rates[f"selective/{prefix}answered"]
        promised["error"] = rates.get(f"selective/{prefix}error", none)
    return promised
