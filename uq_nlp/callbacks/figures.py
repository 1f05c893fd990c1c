"""Figures in TensorBoard."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from matplotlib.figure import Figure
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import TensorBoardLogger

from uq_nlp import plots
from uq_nlp.methods import Method
from uq_nlp.results import Evaluation

Value = TypeVar("Value")


class Figures(Callback):
    """Draws reliability diagrams at each validation, and at a test also the risk-coverage and detection figures."""

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._log(trainer, pl_module, tested=False)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(trainer, pl_module, tested=True)

    def _log(self, trainer: Trainer, method: LightningModule, tested: bool) -> None:
        boards = [logger.experiment for logger in trainer.loggers if isinstance(logger, TensorBoardLogger)]
        if not (boards and trainer.is_global_zero and isinstance(method, Method) and method.evaluation):
            return
        for tag, figure in [*_reliability(method.evaluation), *(_uncertainty(method.evaluation) if tested else [])]:
            for board in boards:
                board.add_figure(tag, figure, trainer.global_step, close=False)


def _reliability(evaluation: Evaluation) -> Iterator[tuple[str, Figure]]:
    num_bins = evaluation.settings.num_bins
    for split, table in evaluation.tables.items():
        if table.labelled.any():
            confidence, correct = table.confidence[table.labelled], table.correct[table.labelled]
            yield f"{split}/reliability", plots.reliability_diagram(confidence, correct, num_bins, split)
        if table.entities and len(table.entities[0]):
            predicted, gold, confidence = table.entities
            title = f"{split}, predicted entities"
            figure = plots.reliability_diagram(confidence, predicted.found_in(gold), num_bins, title)
            yield f"{split}/span_reliability", figure


def _uncertainty(evaluation: Evaluation) -> Iterator[tuple[str, Figure]]:
    def ordered(by_score: Mapping[str, Value]) -> dict[str, Value]:
        return {name: by_score[name] for name in evaluation.score_names if name in by_score}

    for split, table in evaluation.tables.items():
        if table.labelled.any():
            scores = {name: values[table.labelled] for name, values in ordered(table.scores).items()}
            is_error = ~table.correct[table.labelled]
            yield f"{split}/risk_coverage", plots.risk_coverage(scores, is_error, f"{split}: risk and coverage")
    for split, curves in evaluation.detection.items() if "test" in evaluation.tables else []:
        test, ood = (ordered(evaluation.sentence_scores[name]) for name in ("test", split))
        yield f"{split}/score_histograms", plots.score_histograms(test, ood, split)
        yield f"{split}/roc", plots.roc(ordered(curves), f"{split} against test: ROC")
        title = f"{split} against test: precision and recall"
        yield f"{split}/precision_recall", plots.precision_recall(ordered(curves), title)
