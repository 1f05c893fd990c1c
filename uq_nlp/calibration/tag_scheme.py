"""Each word's probabilities given that its sentence's tags obey their scheme, by the forward-backward algorithm."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from uq_nlp.outputs import Outputs
from uq_nlp.tasks.tags import OUTSIDE, Tag, read_tags

FORBIDDEN = 1e-4
"""The weight of a step that the scheme forbids. Real files have some, and a label of probability 0 has no NLL."""


@lru_cache(maxsize=4)
def transitions(labels: Sequence[str]) -> np.ndarray:
    """The weight of each step ``[from, to]``. A last row and column stand for a sentence's start and end.

    An ``I`` or ``E`` continues an entity of its type. If the scheme has ``E`` or ``S``, an entity must end in one.
    """
    tags = [tag or OUTSIDE for tag in read_tags(labels)] + [OUTSIDE]
    marks_ends = any(tag.place in "ES" for tag in tags)

    def is_allowed(first: Tag, second: Tag) -> bool:
        if second.place in "IE":
            return first.place in "BI" and first.type == second.type
        return not (marks_ends and first.place in "BI")

    return np.array([[1.0 if is_allowed(first, second) else FORBIDDEN for second in tags] for first in tags])


def constrained(outputs: Outputs) -> Outputs:
    """The same words, with their marginal probabilities."""
    weights = transitions(tuple(outputs.labels))
    probs = outputs.probs
    steps = weights[:-1, :-1]
    starts = outputs.sentence_starts
    lengths = np.array(outputs.sentence_lengths)
    forward = probs * weights[-1, :-1]
    backward = np.tile(weights[:-1, -1], (len(probs), 1))
    for place in range(1, lengths.max(initial=0)):
        is_long = lengths > place
        ahead = starts[is_long] + place
        behind = (starts + lengths)[is_long] - 1 - place
        forward[ahead] = _normalised((forward[ahead - 1] @ steps) * probs[ahead])
        backward[behind] = _normalised((backward[behind + 1] * probs[behind + 1]) @ steps.T)
    result = replace(outputs, probs=_normalised(forward * backward), calibrated=None)
    return result.with_nll_of_probs() if any(outputs.gold) else result


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)


def gains_from_scheme(outputs: Outputs) -> bool:
    """Whether `constrained` raises the span F1 of some labelled outputs."""
    if outputs.entities is None:
        return False
    return (constrained(outputs).span_f1 or 0) > (outputs.span_f1 or 0)
