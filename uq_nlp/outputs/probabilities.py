"""Anyone's probabilities: their checks, the scores that they give alone, and `Outputs` from an array of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from uq_nlp.errors import InputError, quoted, require
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.arrays import SUM_TOLERANCE, row_chunks
from uq_nlp.tasks import Task


def checked(probs: np.ndarray, labels: Sequence[str], normalize: bool, where: Callable[[int], str]) -> np.ndarray:
    """Refuse ``[items, classes]`` that are no probabilities. ``where`` names a row."""
    total = probs.sum(-1, keepdims=True)
    faults = {
        "a probability lies outside 0 to 1. For logits or log probabilities, apply a softmax first": (
            ~((probs >= 0) & (probs <= 1 + 1e-6))
        ),
        "every probability is 0": total == 0,
        "the probabilities sum to {total:.4g}, not 1. If the classes are just {labels}, give --normalize": (
            (abs(total - 1) > SUM_TOLERANCE + 1e-9) & (not normalize)
        ),
    }
    for fault, found in faults.items():
        for row in np.flatnonzero(found.any(-1))[:1]:
            raise InputError(f"{where(row)}: {fault.format(total=total[row].item(), labels=quoted(labels, 20))}.")
    return probs / total if normalize else probs


def margins(probs: np.ndarray) -> np.ndarray:
    """``[items]``, the lead of the likeliest class over the second."""
    second, first = np.partition(probs, -2, axis=-1)[:, -2:].T
    return first - second


def probability_scores(probs: np.ndarray) -> dict[str, np.ndarray]:
    """Those of `uq_nlp.scores` that need neither logits nor samples."""
    gaps, entropies = [], []
    for [part] in row_chunks(probs):
        part = part / part.sum(-1, keepdims=True)
        gaps.append(1 - margins(part))
        entropies.append(-(part * np.log(np.where(part > 0, part, 1))).sum(-1))
    return {"max_prob": 1 - probs.max(-1), "softmax_gap": np.concatenate(gaps), "entropy": np.concatenate(entropies)}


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
    probs, count = checked(probs, labels, normalize, lambda row: f"Row {row}"), len(probs)
    own = {name: np.asarray(values, float) for name, values in scores.items()}
    require(
        all(values.shape == (count,) and not np.isnan(values).any() for values in own.values()),
        f"Each score must be {count} numbers.",
    )
    index = _sentence_index(sentence, count) if task.items_are_words else np.arange(count)
    position, none = np.arange(count) - np.searchsorted(index, index), [None] * count
    nll, all_scores = np.full(count, np.nan), probability_scores(probs) | own
    return Outputs(task, labels, index, position, text or [""] * count, none, none, probs, nll, all_scores)


def _sentence_index(sentence: Any, count: int) -> np.ndarray:
    require(sentence is not None and len(sentence) == count, "In tagging, give sentence=, with each word's sentence.")
    numbers: dict[Any, int] = {}
    index = np.array([numbers.setdefault(name, len(numbers)) for name in np.asarray(sentence).tolist()], int)
    require((np.diff(index) >= 0).all(), "The words of a sentence must stand together. Sort the rows by sentence.")
    return index
