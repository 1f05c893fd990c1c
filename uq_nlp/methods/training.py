"""The training step, the optimiser and the guard against NaN that all methods share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from uq_nlp.data import Batch
from uq_nlp.errors import InputError, require
from uq_nlp.methods.optimizer import adamw, warmup_then_decay
from uq_nlp.outputs.arrays import is_labelled
from uq_nlp.scores import PREDICTIVES


class Trainable(LightningModule, ABC):
    """Minimises `loss` with AdamW, a linear schedule and gradient clipping.

    Args:
        learning_rate: AdamW's highest learning rate.
        weight_decay: AdamW's weight decay. Biases and normalisation weights have none.
        warmup: The share of steps over which the learning rate rises. It then falls linearly to 0.
        max_grad_norm: Gradients are clipped to this norm, unless trainer.gradient_clip_val is set. 0: no clipping.
    """

    epochs: ClassVar[int] = 10
    min_steps: ClassVar[int] = 300
    """Unless told otherwise, the CLI trains for `epochs`, or for as many more as scarce data needs to reach this."""
    takes_steps: ClassVar[bool] = True
    """Whether any weight is trained, so that there are epochs to tell of and to resume from."""

    def __init__(
        self,
        *,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.01,
        warmup: float = 0.1,
        max_grad_norm: float = 1.0,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        require(0 < learning_rate < math.inf, f"learning_rate must be above 0, not {learning_rate}.")
        require(weight_decay >= 0, f"weight_decay must be at least 0, not {weight_decay}.")
        require(0 <= warmup < 1, f"warmup is a share of the steps, at least 0 and below 1, not {warmup}.")
        require(max_grad_norm >= 0, f"max_grad_norm must be at least 0, not {max_grad_norm}.")
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.warmup = warmup
        self.max_grad_norm = max_grad_norm
        self._loss_sum: Tensor | float = 0.0

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """The training loss of a batch."""

    def parameter_groups(self) -> list[tuple[nn.Module, float]]:
        """Modules that together hold every weight, each with its learning rate. The first to hold a weight has it."""
        return [(self, self.learning_rate)]

    def decays(self, weight: nn.Parameter) -> bool:
        """Whether weight decay applies. By default it does to matrices."""
        return weight.ndim > 1

    def clipping_groups(self) -> Iterable[nn.Module]:
        """Modules that together hold every weight. Each one's gradient is clipped by its own norm."""
        return [self]

    def configure_optimizers(self) -> OptimizerLRScheduler:
        steps = self.trainer.estimated_stepping_batches
        require(0 <= steps < math.inf, "The learning rate's decay needs an end. Set max_epochs or max_steps.")
        # With a gradient scaler, Lightning leaves a fused optimiser's gradients scaled, and so unfit for clipping.
        fused = self.device.type in ("cpu", "cuda") and self.trainer.precision != "16-mixed"
        optimizer = adamw(self.parameter_groups(), self.weight_decay, self.decays, fused)
        schedule = warmup_then_decay(optimizer, int(steps), self.warmup)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        # Lightning's own clipping refuses a fused optimiser in mixed precision.
        limit = self.max_grad_norm if gradient_clip_val is None else gradient_clip_val
        clip = nn.utils.clip_grad_value_ if gradient_clip_algorithm == "value" else nn.utils.clip_grad_norm_
        for module in self.clipping_groups() if limit else []:
            clip(module.parameters(), limit)

    def on_train_start(self) -> None:
        self.train()
        self._loss_sum = 0.0

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss = self.loss(batch)
        self._loss_sum = self._loss_sum + loss.detach()
        self.log("train/loss", loss, batch_size=len(batch.target))
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        # Looking at the loss makes a GPU wait, so look seldom, but always before a checkpoint can be written.
        if batch_idx % 50 == 0 or self.trainer.is_last_batch or self.trainer.global_step == self.trainer.max_steps:
            total = self.trainer.strategy.reduce(torch.as_tensor(self._loss_sum, device=self.device))
            self.require_finite(bool(total.isfinite()), "training loss")
            self.trainer.progress_bar_metrics["train/loss"] = outputs["loss"].item()

    def require_finite(self, finite: bool, what: str) -> None:
        """Stop with the likely cure, unless the thing named is finite."""
        if finite:
            return
        if self.trainer.precision == "16-mixed":
            also = ", or lower learning_rate" if self.takes_steps and self.trainer.state.fn == "fit" else ""
            raise InputError(
                f"The {what} turned NaN or infinite in 16-mixed, whose range some encoders exceed. "
                f"Use precision bf16-mixed or 32-true{also}.{self._unharmed()}"
            )
        if self.trainer.state.fn != "fit" or not self.takes_steps:
            raise InputError(f"The {what} turned NaN. Check the weights, or try precision 32-true.")
        raise InputError(
            f"Training stopped by step {self.global_step}: the {what} turned NaN or infinite. Lower learning_rate."
            + self._unharmed()
        )

    def _unharmed(self) -> str:
        best = getattr(self.trainer.checkpoint_callback, "best_model_path", "")
        return f"\nThe best checkpoint so far is unharmed: {best}" if best else ""


def mean_nll(logits: Tensor, batch: Batch) -> Tensor:
    """That of a batch's labelled items, from ``[items, classes]``. Near copies share the weight of one row."""
    weight = is_labelled(batch.target) * (1.0 if batch.weight is None else batch.weight)
    return (PREDICTIVES[batch.task].losses(logits, batch.target) * weight).sum() / weight.sum()
