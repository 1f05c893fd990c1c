"""The figures of an evaluation, each with its tag."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from matplotlib.figure import Figure

from uq_nlp.outputs import OUT_OF_FOLD, Outputs
from uq_nlp.plots.calibration import reliability_diagram, risk_coverage
from uq_nlp.plots.detection import precision_recall, roc, score_histograms
from uq_nlp.results import Evaluation

Value = TypeVar("Value")
Tagged = Iterator[tuple[str, Figure]]


def reliability_figures(evaluation: Evaluation) -> Tagged:
    """Reliability diagrams, before and after temperature scaling if there is any."""
    num_bins = evaluation.settings.num_bins
    for split, table in evaluation.unscaled.items():
        yield from _reliability(table, num_bins, split, split)
        if evaluation.calibrator:
            title = f"{split} at T = {evaluation.calibrator.scaling.temperature:.3g}"
            title = f"{split}, scaled by the other folds" if split == OUT_OF_FOLD else title
            yield from _reliability(evaluation.decisions[split].scaled, num_bins, f"{split}/calibrated", title)


def _reliability(table: Outputs, num_bins: int, prefix: str, title: str) -> Tagged:
    for name, note, confidence, is_right in table.confidences():
        yield f"{prefix}/{name}", reliability_diagram(confidence, is_right, num_bins, title + note)


def uncertainty_figures(evaluation: Evaluation) -> Tagged:
    """Risk against coverage, and the detection of each OOD set."""

    def ordered(by_score: Mapping[str, Value]) -> dict[str, Value]:
        return {name: by_score[name] for name in evaluation.score_names if name in by_score}

    for split, table in evaluation.unscaled.items():
        if table.labelled.any():
            scores = {name: values[table.labelled] for name, values in ordered(table.scores).items()}
            is_error = ~table.correct[table.labelled]
            yield f"{split}/risk_coverage", risk_coverage(scores, is_error, f"{split}: risk and coverage")
    if (usual := evaluation.tested) is None:
        return
    for split, curves in evaluation.detection.items():
        test, ood = (
            ordered({score: evaluation.sentence_scores[name][score] for score in curves}) for name in (usual, split)
        )
        yield f"{split}/score_histograms", score_histograms(test, ood, split, usual)
        yield f"{split}/roc", roc(ordered(curves), f"{split} against {usual}: ROC")
        title = f"{split} against {usual}: precision and recall"
        yield f"{split}/precision_recall", precision_recall(ordered(curves), title)
