"""Where a model is wrong and sure."""

from dataclasses import dataclass

import numpy as np

from uq_nlp.outputs import Outputs

CONTEXT = 8
"""How many words are shown on either side of a mistake."""


@dataclass(frozen=True)
class Mistake:
    """A wrong item, between the words around it. ``item`` is its index in the outputs."""

    before: str
    text: str
    after: str
    prediction: str
    label: str
    confidence: float
    item: int


def mistakes(file: Outputs, count: int = 5) -> list[Mistake]:
    """The most confident ones, each in another sentence."""
    sentence = file.sentence
    (text, prediction, label) = item_names(file)
    wrong = np.flatnonzero(file.labelled & ~file.correct)
    chosen: dict[int, int] = {}
    for item in wrong[np.argsort(-file.confidence[wrong], kind="stable")]:
        chosen.setdefault(sentence[item], item)
    found = []
    for item in list(chosen.values())[:count]:
        own = np.flatnonzero(sentence == sentence[item])
        before = " ".join(text[own[own < item][-CONTEXT:]])
        after = " ".join(text[own[own > item][:CONTEXT]])
        found.append(
            Mistake(before, text[item], after, prediction[item], label[item], file.confidence[item], int(item))
        )
    return found


def item_names(file: Outputs) -> list[np.ndarray]:
    """``[items]`` of texts, predicted labels and gold labels."""
    return [np.array(file.text, object), np.array(file.predicted, object), np.array(file.gold, object)]
