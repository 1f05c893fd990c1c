"""Outputs as the objects that ``predict`` gives, one for each input."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from uq_nlp.arrays import Aggregation
from uq_nlp.calibration import Calibrator
from uq_nlp.calibration.decisions import Result, rows
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.queries import Query
from uq_nlp.entities import Entities
from uq_nlp.outputs import LENGTH, Outputs
from uq_nlp.tags import read_tags


def answers(
    queries: Sequence[Query],
    outputs: Outputs | None,
    split: EncodedSplit,
    calibrator: Calibrator,
    aggregation: Aggregation,
) -> list[Result]:
    """Results for the queries, given the split and the outputs of those that are not empty."""
    undecided = {
        "abstain": None if calibrator.options.max_error is None else True,
        "unfamiliar": None,
        "familiarity": None,
    }
    items = _items(outputs, split, calibrator) if outputs else iter([])
    if not calibrator.task.items_are_words:
        return [query.head | (next(items) if query.segments else _no_label(undecided)) for query in queries]
    scores = outputs.sentence_scores(aggregation) if outputs else {}
    sentences = rows({name: values for name, values in scores.items() if name != LENGTH})
    types = {label: tag.type for label, tag in zip(calibrator.labels, read_tags(calibrator.labels), strict=True) if tag}
    has_entities, results = calibrator.has_entities, []
    for query in queries:
        own = zip(query.segments, query.spans, islice(items, len(query.spans)), strict=True)
        words = [{"text": word, "start": start, "end": end, **item} for word, (start, end), item in own]
        result = query.head | (_decided(words) if words else undecided)
        result |= {"uncertainty": next(sentences) if words else {}, "words": words}
        if has_entities:
            result["entities"] = _entities(query.head["text"], words, types)
        results.append(result)
    return results


def _no_label(undecided: Result) -> Result:
    lists: Result = {"alternatives": [], "prediction_set": []}
    return {"label": None, "confidence": None, **lists, **undecided, "uncertainty": {}, "truncated": False}


def _items(outputs: Outputs, split: EncodedSplit, calibrator: Calibrator) -> Iterator[Result]:
    places = zip(outputs.sentence.tolist(), outputs.position.tolist(), strict=True)
    for place, result in zip(places, calibrator.decide(outputs).results(), strict=True):
        yield result | {"truncated": place in split.truncated}


def _decided(words: Sequence[Result]) -> Result:
    """A sentence or an entity is answered only if all its words are."""
    abstain = None if words[0]["abstain"] is None else any(word["abstain"] for word in words)
    return {"abstain": abstain, "unfamiliar": words[0]["unfamiliar"], "familiarity": words[0]["familiarity"]}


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
            **_decided(span),
        }
        for span in spans
    ]
