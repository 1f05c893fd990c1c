"""Figures in TensorBoard."""

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import TensorBoardLogger

from uq_nlp.methods import Method
from uq_nlp.plots.evaluation import reliability_figures, uncertainty_figures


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
        evaluation = method.evaluation
        for tag, figure in [*reliability_figures(evaluation), *(uncertainty_figures(evaluation) if tested else [])]:
            for board in boards:
                board.add_figure(tag, figure, trainer.global_step, close=False)
