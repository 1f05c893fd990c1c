"""The validation figures over the course of a fit."""

from pytorch_lightning import Callback, LightningModule, Trainer

from uq_nlp.methods import Method
from uq_nlp.methods.base import TASK_SCORE


class History(Callback):
    """Keeps the figures of each validation during a fit in ``rows``, with its ``step`` and its share of the steps."""

    def __init__(self) -> None:
        self.rows: list[dict[str, float | None]] = []

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Method)
        if trainer.state.fn == "fit" and not trainer.sanity_checking and pl_module.evaluation:
            step = trainer.global_step
            place = {"step": step, "progress": step / trainer.estimated_stepping_batches}
            self.rows.append(
                place | {TASK_SCORE: pl_module.evaluation.task_score("val")} | pl_module.evaluation.metrics
            )
