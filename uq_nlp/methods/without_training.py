"""A fit that trains no weight."""

import torch
from torch import Tensor, nn

from uq_nlp.data import Batch, Schema
from uq_nlp.methods.base import Method


class WithoutTraining(Method):
    """DDP, the optimiser and Lightning's checkpoints each need a weight and a step, so the fit takes one idle step."""

    epochs = 1
    min_steps = 0
    takes_steps = False

    def build(self, schema: Schema) -> None:
        super().build(schema)
        self.network.requires_grad_(False).register_parameter("idle", nn.Parameter(torch.zeros(())))

    def on_fit_start(self) -> None:
        super().on_fit_start()
        if bar := self.trainer.progress_bar_callback:  # It would show the idle step.
            bar.disable()

    def on_train_start(self) -> None:
        super().on_train_start()
        self.eval()

    def loss(self, batch: Batch) -> Tensor:
        self.trainer.should_stop = True
        return 0 * self.network.get_parameter("idle")

    def on_fit_end(self) -> None:
        if bar := self.trainer.progress_bar_callback:
            bar.enable()
