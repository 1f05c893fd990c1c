"""Outputs as the objects that ``predict`` gives, one for each input."""

from collections.abc import Collection, Sequence

from uq_nlp.calibration import Calibrator
from uq_nlp.calibration.decisions import rows
from uq_nlp.io.queries import Query
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.arrays import Aggregation, per_sentence
from uq_nlp.tasks.task import Result


def answers(
    queries: Sequence[Query],
    outputs: Outputs | None,
    truncated: Collection[tuple[int, int]],
    calibrator: Calibrator,
    aggregation: Aggregation,
) -> list[Result]:
    """Results for the queries, given the outputs of those that are not empty, and the places of the cut items."""
    undecided = {"abstain": True if calibrator.options.may_abstain else None, "unfamiliar": None, "familiarity": None}
    if outputs is None:
        return calibrator.task.results(queries, [], [], calibrator.labels, undecided)
    items = list(calibrator.decide(outputs).results())
    places = zip(outputs.sentence.tolist(), outputs.position.tolist(), strict=True)
    for item, place in zip(items, places, strict=True):
        item["truncated"] = place in truncated
    if outputs.sentence[-1] + 1 == len(items):  # Each sentence is one item.
        uncertainties = [dict(item["uncertainty"]) for item in items]
    else:
        scores = {name: per_sentence(values, outputs.sentence, aggregation) for name, values in outputs.scores.items()}
        uncertainties = list(rows(scores))
    return calibrator.task.results(queries, items, uncertainties, calibrator.labels, undecided)
