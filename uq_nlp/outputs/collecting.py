"""From the columns of batches, in any order, to `Outputs`. A test and a prediction both go this way."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uq_nlp.errors import require
from uq_nlp.outputs.outputs import SCORE, Outputs
from uq_nlp.tasks import Task


def collected(
    parts: Sequence[Mapping[str, np.ndarray]],
    task: Task,
    labels: Sequence[str],
    rows: Mapping[str, Sequence[Any]],
    num_truncated: int,
    scaling: Any = None,
) -> Outputs:
    """The items, each once and in input order.

    Args:
        parts: Each has ``sentence``, ``position``, ``probs`` and each score as ``score/<name>``. It may have ``nll``,
            ``logits``, ``calibrated_probs`` and ``calibrated_nll``.
        task: The model's.
        labels: The model's.
        rows: Each sentence's ``segments``. It may have their ``labels``, ``id``, ``group`` and ``is_unseen``.
        num_truncated: How many items were cut.
        scaling: What made the calibrated columns.
    """
    columns = _in_input_order(parts)
    sentence = columns["sentence"]
    position = columns["position"]
    places = list(zip(sentence.tolist(), position.tolist(), strict=True))
    texts = [task.item_texts(segments) for segments in rows["segments"]]
    gold = [task.item_labels(labels) for labels in rows.get("labels", [])]
    none = [None] * len(places)
    no_nll = np.full(len(places), np.nan)
    outputs = Outputs(
        task=task,
        labels=labels,
        sentence=sentence,
        position=position,
        text=[texts[row][at] for row, at in places],
        id=[rows["id"][row] for row, _ in places] if "id" in rows else none,
        gold=[gold[row][at] for row, at in places] if gold else none,
        probs=columns["probs"],
        nll=columns.get("nll", no_nll),
        scores={name.removeprefix(SCORE): values for name, values in columns.items() if name.startswith(SCORE)},
        num_truncated=num_truncated,
        group=[rows["group"][row] for row, _ in places] if "group" in rows else None,
        logits=columns.get("logits"),
        is_unseen=np.array(rows["is_unseen"])[sentence] if "is_unseen" in rows else None,
    )
    if "calibrated_probs" not in columns:
        return outputs
    return outputs.with_calibrated(columns["calibrated_probs"], columns.get("calibrated_nll", no_nll), scaling)


def _in_input_order(parts: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    columns = {name: np.concatenate([part[name] for part in parts if name in part]) for name in parts[0]}
    for name, values in columns.items():
        require(len(values) == len(columns["probs"]), f"sample() must give {name} for every batch, or for none.")
    # A distributed sampler repeats rows so that the ranks get as many.
    place = columns["sentence"] * (columns["position"].max() + 1) + columns["position"]
    order = np.unique(place, return_index=True)[1]
    return {name: values[order] for name, values in columns.items()}
