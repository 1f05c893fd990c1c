"""Labels that are likely missing from a text, or one too many. Importing this registers them."""

from itertools import compress
from typing import Any

import numpy as np

from uq_nlp.analysis.wrong_labels import confused_pairs, copies_say, doubtful_labels
from uq_nlp.calibration.multi_label.label_noise import probabilities_flipped
from uq_nlp.outputs import MultiLabelOutputs


@doubtful_labels.register
def _doubtful_labels(outputs: MultiLabelOutputs) -> list[dict[str, Any]]:
    """A text goes by its most doubtful yes or no. ``missing`` and ``extra`` list those more likely wrong than right."""
    flipped = probabilities_flipped(outputs)
    is_given = outputs.is_true
    is_changed = flipped > 0.5
    is_suggested = is_given ^ is_changed
    doubt = flipped.max(1)
    of_given = outputs.probability_of(is_given)
    of_suggested = outputs.probability_of(is_suggested)
    predicted = outputs.predicted
    of_copies = copies_say(outputs)

    findings = []
    for item in np.argsort(-doubt, kind="stable").tolist():
        if not outputs.labelled[item]:
            continue
        missing = list(compress(outputs.labels, is_changed[item] & ~is_given[item]))
        extra = list(compress(outputs.labels, is_changed[item] & is_given[item]))
        suggested = {*outputs.task.cell_of(outputs.gold[item]), *missing} - set(extra)
        finding = {
            "row": int(outputs.sentence[item]),
            "given": outputs.gold[item],
            "given_probability": float(of_given[item]),
            "missing": missing or None,
            "extra": extra or None,
            "suggested": outputs.task.gold_of(suggested),
            "suggested_probability": float(of_suggested[item]),
            "probability_wrong": float(doubt[item]),
            "model_label": predicted[item],
            "copies_say": of_copies[item] or None,
        }
        findings.append(finding)
    return findings


@confused_pairs.register
def _confused_pairs(outputs: MultiLabelOutputs) -> list[tuple[str, str, int, float]]:
    """A label is taken for another where the model misses it, and wrongly predicts the other."""
    is_true = outputs.target[outputs.labelled] == 1
    is_predicted = outputs.widened(outputs.prediction)[outputs.labelled]
    counts = (is_true & ~is_predicted).T.astype(float) @ (is_predicted & ~is_true)
    totals = is_true.sum(0)
    names = outputs.all_labels
    pairs = [
        (names[given], names[taken], int(counts[given, taken]), float(counts[given, taken] / totals[given]))
        for given, taken in np.argwhere(counts)
    ]
    return sorted(pairs, key=lambda pair: -pair[2])
