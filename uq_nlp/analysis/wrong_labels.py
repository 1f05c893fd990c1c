"""Labels that are likely wrong (Northcutt et al. 2021; Wang and Mueller 2022), and classes that are confused."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from uq_nlp.calibration.label_noise import odds_against, probabilities_wrong
from uq_nlp.io.near_copies import text_key
from uq_nlp.outputs import Outputs
from uq_nlp.tasks.entities import Entities
from uq_nlp.tasks.tags import entity_types


@singledispatch
def doubtful_labels(outputs: Outputs) -> list[dict[str, Any]]:
    """A finding for each labelled sentence, the most doubtful first.

    The outputs must come from a model that did not train on these rows. A text goes by the odds against its label,
    and a tagged sentence by the word whose tag is the least likely.

    Returns:
        Objects with ``row``, ``given``, ``probability_wrong``, ``model_label``, and ``suggested``: the model's label
        if the given one is more likely wrong than right, and otherwise the given one. They also have the probabilities
        of the given and the suggested label, and ``copies_say``: the other labels that copies of the text have. In
        tagging, the labels are the tags of a ``span``, from its ``first_word`` on.
    """
    given = outputs.of_gold(outputs.probs, 0.0)
    doubt = np.where(outputs.labelled, np.inf, -np.inf)
    known = outputs.known
    doubt[known] = -given[known]
    if outputs.task.text_classes(outputs.labels):
        doubt[known] = odds_against(outputs.probs[known], outputs.target[known])
    wrong = probabilities_wrong(outputs)
    by_sentence = np.lexsort((-doubt, outputs.sentence))
    worst = by_sentence[outputs.sentence_starts]
    starts, ends = _spans(outputs)
    disagreements = copies_say(outputs)
    findings = []
    for at in np.argsort(-doubt[worst], kind="stable").tolist():
        if not outputs.labelled[item := worst[at]]:
            break
        span = slice(starts[item], ends[item] + 1)
        finding: dict[str, Any] = {"row": int(outputs.sentence[item])}
        if outputs.task.place_columns:
            finding |= {"span": " ".join(outputs.text[span]), "first_word": int(outputs.position[span.start])}
        given_label = " ".join(label or "_" for label in outputs.gold[span])
        model_label = " ".join(outputs.labels[label] for label in outputs.prediction[span])
        is_changed = wrong[item] > 0.5
        finding |= {
            "given": given_label,
            "given_probability": float(given[item]),
            "suggested": model_label if is_changed else given_label,
            "suggested_probability": float(outputs.confidence[item] if is_changed else given[item]),
            "probability_wrong": None if np.isnan(wrong[item]) else float(wrong[item]),
            "model_label": model_label,
            "copies_say": disagreements[at] or None,
        }
        findings.append(finding)
    return findings


def _spans(outputs: Outputs) -> tuple[np.ndarray, np.ndarray]:
    """For each item, the first and the last item of the given and the predicted entity that it lies in."""
    starts = np.arange(len(outputs.sentence))
    ends = np.arange(len(outputs.sentence))
    if outputs.task.has_entities(outputs.labels):
        for tags in (outputs.prediction, np.where(outputs.labelled, outputs.target, outputs.prediction)):
            found = Entities.of(tags, outputs.sentence, outputs.all_labels)
            for first, last in zip(found.first, found.last, strict=True):
                starts[first : last + 1] = starts[first : last + 1].clip(max=first)
                ends[first : last + 1] = ends[first : last + 1].clip(min=last)
    return starts, ends


def copies_say(outputs: Outputs) -> list[str]:
    """For each sentence, the labels of its copies where they are not its own."""
    ends = np.cumsum(outputs.sentence_lengths).tolist()
    labels = [outputs.gold[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    keys = [*map(text_key, outputs.sentence_texts)]
    said = defaultdict(set)
    for key, own in zip(keys, labels, strict=True):
        if key and None not in own:
            said[key].add(_joined(own))
    return ["; ".join(sorted(said[key] - {_joined(own)})) for key, own in zip(keys, labels, strict=True)]


def _joined(labels: Sequence[str | None]) -> str:
    return " ".join(map(str, labels))


@singledispatch
def confused_pairs(outputs: Outputs) -> list[tuple[str, str, int, float]]:
    """Each given label, a label that the model takes it for, how often, and as what share. The commonest come first.

    With entity tags, it counts words by their entity's type.
    """
    names = outputs.all_labels
    if outputs.task.has_entities(outputs.labels):
        names = [
            kind or ("O" if name.upper() == "O" else "entity")
            for name, kind in zip(names, entity_types(names), strict=True)
        ]
    given, predicted = (np.array(names, object)[ids[outputs.labelled]] for ids in (outputs.target, outputs.prediction))
    totals = Counter(given)
    wrong = given != predicted
    pairs = Counter(zip(given[wrong], predicted[wrong], strict=True)).most_common()
    return [(first, second, count, count / totals[first]) for (first, second), count in pairs]
