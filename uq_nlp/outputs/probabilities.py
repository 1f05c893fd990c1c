"""Anyone's probabilities: their checks, the scores that they give alone, and `Outputs` from an array of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.outputs.arrays import SUM_TOLERANCE, row_chunks
from uq_nlp.outputs.outputs import Outputs
from uq_nlp.tasks import Task


def checked(
    probs: np.ndarray, task: Task, labels: Sequence[str], normalize: bool, where: Callable[[int], str]
) -> np.ndarray:
    """Refuse ``[items, classes]`` that are no probabilities. ``where`` names a row."""
    total = task.distributions(probs)[:, 0].sum(-1, keepdims=True)
    faults = {
        "a probability lies outside 0 to 1. For logits, apply a softmax first, or for several labels a sigmoid": (
            ~((probs >= 0) & (probs <= 1 + 1e-6))
        ),
        "every probability is 0": total == 0,
        "the probabilities sum to {total:.4g}, not 1. If the classes are just {labels}, give --normalize. If a text "
        "may have several, give --task multi_label": (abs(total - 1) > SUM_TOLERANCE + 1e-9) & (not normalize),
    }
    for fault, found in faults.items():
        for row in np.flatnonzero(found.any(-1))[:1]:
            raise InputError(f"{where(row)}: {fault.format(total=total[row].item(), labels=quoted(labels, 20))}.")
    return probs / total if normalize else probs


def margins(probs: np.ndarray, task: Task) -> np.ndarray:
    """``[items]``, the lead of the likeliest outcome over the second, in the closest of an item's choices."""
    ranked = np.partition(task.distributions(probs), -2, axis=-1)
    return (ranked[..., -1] - ranked[..., -2]).min(1)


def probability_scores(probs: np.ndarray, task: Task) -> dict[str, np.ndarray]:
    """Those of `uq_nlp.scores` that need neither logits nor samples."""
    scores: dict[str, list[np.ndarray]] = {"max_prob": [], "softmax_gap": [], "entropy": []}
    for [part] in row_chunks(probs):
        choices = task.distributions(part)
        totals = choices.sum(-1, keepdims=True)
        scores["max_prob"].append(1 - choices.max(-1).prod(1))
        scores["softmax_gap"].append(1 - margins(part / totals[:, 0], task))
        choices = choices / totals
        scores["entropy"].append(-(choices * np.log(np.where(choices > 0, choices, 1))).sum((1, 2)))
    return {name: np.concatenate(parts) for name, parts in scores.items()}


def outputs_of(
    probs: Any, task: Task, labels: Sequence[str], sentence: Any, scores: Mapping[str, Any], normalize: bool
) -> Outputs:
    """Outputs without gold labels. In tagging, ``sentence`` names each word's."""
    text = None
    if hasattr(probs, "columns"):
        columns = {str(name): name for name in probs.columns}
        missing = [label for label in labels if label not in columns]
        require(not missing, f"The table has no column for {quoted(missing)}. Name them so, or give an array.")
        others = {name: list(probs[name]) for name in ("text", "sentence") if name in columns and name not in labels}
        sentence = others.get("sentence") if sentence is None else sentence
        text = [one if isinstance(one, str) else "" for one in others.get("text", [])]
        probs = probs[[columns[label] for label in labels]]
    try:
        probs = np.asarray(probs, float)
    except (TypeError, ValueError) as error:
        raise InputError("probs must be rows of numbers, all of one length.") from error
    require(
        probs.ndim == 2 and probs.shape[1] == len(labels),
        f"probs must be [items, {len(labels)} classes], in the order {quoted(labels)}, not {list(probs.shape)}.",
    )
    probs = checked(probs, task, labels, normalize, lambda row: f"Row {row}")
    count = len(probs)
    own = {name: np.asarray(values, float) for name, values in scores.items()}
    require(
        all(values.shape == (count,) and not np.isnan(values).any() for values in own.values()),
        f"Each score must be {count} numbers.",
    )
    index = task.sentence_indices(sentence, count)
    position = np.arange(count) - np.searchsorted(index, index)
    none = [None] * count
    nll = np.full(count, np.nan)
    all_scores = probability_scores(probs, task) | own
    return Outputs(
        task=task,
        labels=labels,
        sentence=index,
        position=position,
        text=text or [""] * count,
        id=none,
        gold=none,
        probs=probs,
        nll=nll,
        scores=all_scores,
    )


def from_arrays(
    probs: Any, gold: Any = None, *, labels: Any = None, text: Any = None, sentence: Any = None, groups: Any = None
) -> Outputs:
    """Any model's outputs, from its probabilities and the true labels.

    Args:
        probs: ``[items, classes]``.
        gold: ``[items]``, each one's label. None or NaN where there is none. A matrix of 0 and 1 in the shape of
            ``probs`` makes the task multi-label.
        labels: The classes in the order of the columns, as scikit-learn's ``classes_``. Unset: 0, 1 and so on.
        text: ``[items]``, the texts or words.
        sentence: ``[items]``, a name for each word's sentence. It makes the task tagging.
        groups: ``[items]``, a name that dependent items share.

    >>> from_arrays([[0.9, 0.1], [0.4, 0.6]], [0, 0]).correct.tolist()
    [True, False]
    """
    labels_are_given = labels is not None or hasattr(probs, "columns")
    labels = getattr(probs, "columns", range(np.shape(probs)[-1])) if labels is None else labels
    names = [str(_name_of(label)) for label in labels]
    require(len(set(names)) == len(names), f"labels must be distinct, and are {quoted(names)}.")
    task = Task.CLASSIFICATION if sentence is None else Task.TAGGING
    if np.ndim(np.asarray(gold, object)) == 2:
        task = Task.MULTI_LABEL
        is_flags = np.shape(gold) == np.shape(probs) and np.isin(gold, (0, 1)).all()
        require(is_flags, "A matrix of gold labels must have the shape of probs, and hold only 0 and 1.")
        gold = [task.gold_of(compress(names, flags)) for flags in np.asarray(gold)]
    outputs = outputs_of(probs, task, names, sentence, {}, normalize=False)
    given: dict[str, Any] = {}
    for column, values in {"gold": gold, "text": text, "group": groups}.items():
        if values is not None:
            require(len(values) == len(outputs.probs), f"{column} must have an entry for each row of probs.")
            given[column] = [_name_of(value) for value in values]
    if "text" in given:
        given["text"] = [one or "" for one in given["text"]]
    outputs = replace(outputs, **given).with_nll_of_probs()
    unknown = outputs.all_labels[len(names) :]
    said = f"The gold labels {quoted(unknown)} are not among {quoted(names)}"
    require(not unknown or labels_are_given, f"{said}. Give labels=, in the order of the columns of probs.")
    if unknown:
        warn_of_data(f"{said}, and count as errors.")
    return outputs


def _name_of(value: Any) -> str | None:
    """A column of whole numbers that has a gap holds floats."""
    value = value.item() if hasattr(value, "item") else value
    if value is None or str(value) == "<NA>" or value != value:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
