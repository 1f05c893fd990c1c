"""A table of predictions as the objects that ``predict`` gives, one for each input."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from uq_nlp.arrays import Aggregation
from uq_nlp.calibration import Calibrator
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.queries import Query
from uq_nlp.entities import Entities
from uq_nlp.outputs import LENGTH, Outputs
from uq_nlp.tags import read_tags

Result = dict[str, Any]


def answers(
    queries: Sequence[Query],
    table: Outputs | None,
    split: EncodedSplit,
    calibrator: Calibrator,
    aggregation: Aggregation,
) -> list[Result]:
    """Results for the queries, given the split and the table of those that are not empty."""
    abstain = None if calibrator.options.max_error is None else True
    items = _items(table, split, calibrator) if table else iter([])
    if not split.schema.task.items_are_words:
        return [query.head | (next(items) if query.segments else _no_label(abstain)) for query in queries]
    scores = table.sentence_scores(aggregation) if table else {}
    sentences = _rows({name: values for name, values in scores.items() if name != LENGTH})
    labels = split.schema.labels
    types = {label: tag.type for label, tag in zip(labels, read_tags(labels), strict=True) if tag}
    has_entities = split.schema.task.has_entities(labels)
    results = []
    for query in queries:
        words = [
            {"text": word, "start": start, "end": end, **item}
            for word, (start, end), item in zip(
                query.segments, query.spans, islice(items, len(query.spans)), strict=True
            )
        ]
        result = query.head | {"abstain": _abstain(words) if words else abstain}
        result |= {"uncertainty": next(sentences) if words else {}, "words": words}
        if has_entities:
            result["entities"] = _entities(query.head["text"], words, types)
        results.append(result)
    return results


def _no_label(abstain: bool | None) -> Result:
    return {
        "label": None,
        "confidence": None,
        "prediction_set": [],
        "abstain": abstain,
        "truncated": False,
        "uncertainty": {},
    }


def _items(table: Outputs, split: EncodedSplit, calibrator: Calibrator) -> Iterator[Result]:
    calibrated = table.calibrated
    assert calibrated is not None
    decisions = calibrator.decide(table)
    in_sets = iter(decisions.members.tolist())
    columns = {
        "label": calibrated.prediction,
        "confidence": calibrated.confidence,
        "width": decisions.sets.sum(-1),
        "sentence": table.sentence,
        "position": table.position,
        **({} if decisions.abstain is None else {"abstain": decisions.abstain}),
    }
    for row, scores in zip(_rows(columns), _rows(dict(table.scores)), strict=True):
        yield {
            "label": table.labels[row["label"]],
            "confidence": row["confidence"],
            "prediction_set": [table.labels[label] for label in islice(in_sets, row["width"])],
            "abstain": row.get("abstain"),
            "truncated": (row["sentence"], row["position"]) in split.truncated,
            "uncertainty": scores,
        }


def _rows(columns: dict[str, np.ndarray]) -> Iterator[Result]:
    return (
        dict(zip(columns, row, strict=True)) for row in zip(*(one.tolist() for one in columns.values()), strict=True)
    )


def _abstain(words: Sequence[Result]) -> bool | None:
    return None if words[0]["abstain"] is None else any(word["abstain"] for word in words)


def _entities(text: str, words: list[Result], types: dict[str, str]) -> list[Result]:
    """``types`` has the entity type of each of the model's labels."""
    if not words:
        return []
    labels = list(types)
    tags = np.array([labels.index(word["label"]) for word in words])
    found = Entities.of(tags, np.zeros_like(tags), labels)
    spans = (words[first : last + 1] for first, last in zip(found.first.tolist(), found.last.tolist(), strict=True))
    return [
        {
            "text": text[span[0]["start"] : span[-1]["end"]],
            "start": span[0]["start"],
            "end": span[-1]["end"],
            "label": types[span[0]["label"]],
            "confidence": min(word["confidence"] for word in span),
            "abstain": _abstain(span),
        }
        for span in spans
    ]
