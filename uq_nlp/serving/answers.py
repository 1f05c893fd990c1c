"""Outputs as the objects that ``predict`` gives, one for each input."""

from collections.abc import Collection, Sequence
from itertools import islice

from uq_nlp.calibration import Calibrator, Decisions
from uq_nlp.calibration.decisions import Result, rows
from uq_nlp.io.queries import Query
from uq_nlp.outputs import LENGTH, Outputs
from uq_nlp.outputs.arrays import Aggregation
from uq_nlp.tasks.entities import Entities
from uq_nlp.tasks.tags import entity_types


def answers(
    queries: Sequence[Query],
    outputs: Outputs | None,
    truncated: Collection[tuple[int, int]],
    calibrator: Calibrator,
    aggregation: Aggregation,
) -> list[Result]:
    """Results for the queries, given the outputs of those that are not empty, and the places of the cut items."""
    undecided = {
        "abstain": True if calibrator.options.may_abstain else None,
        "unfamiliar": None,
        "familiarity": None,
    }
    decisions = calibrator.decide(outputs) if outputs else None
    items = _items(decisions, truncated) if decisions else []
    remaining = iter(items)
    if not calibrator.task.items_are_words:
        return [query.head | (next(remaining) if query.segments else _no_label(undecided)) for query in queries]
    scores = outputs.sentence_scores(aggregation) if outputs else {}
    sentences = rows({name: values for name, values in scores.items() if name != LENGTH})
    entities = _entities(decisions.scaled) if decisions and calibrator.has_entities else []
    results, filled = [], 0
    for query in queries:
        own = zip(query.segments, query.spans, islice(remaining, len(query.spans)), strict=True)
        words = [{"text": word, "start": start, "end": end, **item} for word, (start, end), item in own]
        result = query.head | (_decided(words) if words else undecided)
        result["uncertainty"], result["words"] = next(sentences) if words else {}, words
        if calibrator.has_entities:
            found = entities[filled] if words else []
            result["entities"] = [_entity(query.head["text"], words[span], kind) for span, kind in found]
        filled += bool(words)
        results.append(result)
    return results


def _no_label(undecided: Result) -> Result:
    lists: Result = {"alternatives": [], "prediction_set": []}
    return {"label": None, "confidence": None, **lists, **undecided, "uncertainty": {}, "truncated": False}


def _items(decisions: Decisions, truncated: Collection[tuple[int, int]]) -> list[Result]:
    items, outputs = list(decisions.results()), decisions.scaled
    for item, place in zip(items, zip(outputs.sentence.tolist(), outputs.position.tolist(), strict=True), strict=True):
        item["truncated"] = place in truncated
    return items


def _decided(words: Sequence[Result]) -> Result:
    """A sentence or an entity is answered only if all its words are."""
    abstain = None if words[0]["abstain"] is None else any(word["abstain"] for word in words)
    return {"abstain": abstain, "unfamiliar": words[0]["unfamiliar"], "familiarity": words[0]["familiarity"]}


def _entities(scaled: Outputs) -> list[list[tuple[slice, str]]]:
    """For each sentence, where its predicted entities stand among its words, and their types."""
    found, types = Entities.of(scaled.prediction, scaled.sentence, scaled.labels), entity_types(scaled.labels)
    sentences: list[list[tuple[slice, str]]] = [[] for _ in scaled.sentence_lengths]
    columns = (
        scaled.sentence[found.first],
        scaled.position[found.first],
        scaled.position[found.last],
        scaled.prediction[found.first],
    )
    for sentence, first, last, label in zip(*(values.tolist() for values in columns), strict=True):
        sentences[sentence].append((slice(first, last + 1), types[label]))
    return sentences


def _entity(text: str, words: Sequence[Result], kind: str) -> Result:
    start, end, confidence = words[0]["start"], words[-1]["end"], min(word["confidence"] for word in words)
    return {
        "text": text[start:end],
        "start": start,
        "end": end,
        "label": kind,
        "confidence": confidence,
        **_decided(words),
    }
