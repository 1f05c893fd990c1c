"""The steps, the optimiser, the measures and the checkpoint entry that all methods share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, ClassVar

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.utils.data import DataLoader

from uq_nlp import __version__
from uq_nlp.checkpoint import FORMAT_VERSION, KEY, check_fits, class_config, own_entry
from uq_nlp.data import Batch, Schema, TextDataModule
from uq_nlp.data.tokenizer import TRAIN
from uq_nlp.errors import InputError, quoted, require
from uq_nlp.methods.collector import Collector, collectors_for
from uq_nlp.methods.optimizer import adamw, warmup_then_decay
from uq_nlp.prediction import Prediction
from uq_nlp.results import Evaluation, Settings
from uq_nlp.scores import Aggregation

TASK_SCORE = "val/task_score"
"""What picks the best checkpoint: span F1 for entity tags, and otherwise accuracy."""
PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")


class Method(LightningModule, ABC):
    """The base of every method. The network is built once the data has told its task, labels and tokenizer.

    Args:
        learning_rate: AdamW's highest learning rate.
        weight_decay: AdamW's weight decay. Biases and normalisation weights have none.
        warmup: The share of steps over which the learning rate rises. It then falls linearly to 0.
        max_grad_norm: Gradients are clipped to this norm, unless trainer.gradient_clip_val is set. 0: no clipping.
        num_bins: The number of bins in ECE, SCE, ACE and reliability diagrams.
        alpha: Coverage and width are those of the sets that hold 1 - alpha of the probability.
        aggregation: How a tagged sentence's score comes from its words' scores.
    """

    headline_score: ClassVar[str] = "entropy"
    """The score that tables and figures show first."""
    epochs: ClassVar[int] = 10
    min_steps: ClassVar[int] = 300
    """Unless told otherwise, the CLI trains for `epochs`, or for as many more as scarce data needs to reach this."""
    fixed_at_fit: ClassVar[tuple[str, ...]] = ()
    """Arguments that the weights or statistics depend on without showing it. A checkpoint refuses other values."""

    schema: Schema | None = None
    network: nn.Module
    evaluation: Evaluation | None = None
    """The predictions and measures of the latest validation or test."""
    statistics_fitted = False
    """Whether `fit_statistics` has run for the present weights. It has not in validation during training."""

    def __init__(
        self,
        *,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.01,
        warmup: float = 0.1,
        max_grad_norm: float = 1.0,
        num_bins: int = 15,
        alpha: float = 0.05,
        aggregation: Aggregation = "mean",
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        require(0 < learning_rate < math.inf, f"learning_rate must be above 0, not {learning_rate}.")
        require(weight_decay >= 0, f"weight_decay must be at least 0, not {weight_decay}.")
        require(0 <= warmup < 1, f"warmup is a share of the steps, at least 0 and below 1, not {warmup}.")
        require(max_grad_norm >= 0, f"max_grad_norm must be at least 0, not {max_grad_norm}.")
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.warmup, self.max_grad_norm = warmup, max_grad_norm
        self.settings = Settings(num_bins, alpha, aggregation)
        self.run_config: dict[str, Any] = {}
        """The CLI's config, which checkpoints keep."""
        self._collectors: list[Collector] = []
        self._loss_sum: Tensor | float = 0.0

    # What a method overrides

    @abstractmethod
    def build_network(self, schema: Schema) -> nn.Module:
        """A module that maps a `Batch` to logits ``[items, classes]``. It becomes ``self.network``."""

    def forward(self, batch: Batch) -> Tensor:
        """One pass of the network: logits ``[items, classes]``."""
        return self.network(batch)

    def sample(self, batch: Batch) -> Prediction:
        """All that the method has to say about a batch. Every score, metric and file comes from this."""
        return Prediction(self(batch)[None], batch.sentence)

    def loss(self, batch: Batch) -> Tensor:
        """The training loss: by default the mean NLL of the batch's items."""
        return nn.functional.cross_entropy(self(batch), batch.target)

    def fit_statistics(self, loader: DataLoader) -> None:
        """Fit what depends on the final weights, and keep it in buffers.

        It runs once, with the best weights, in evaluation mode and without gradients. On every rank, the loader
        yields all the training rows, on the CPU. `own_batches` and `sum_over_ranks` share out the work.
        """

    def parameter_groups(self) -> list[tuple[nn.Module, float]]:
        """Modules that together hold every weight, each with its learning rate. The first to hold a weight has it."""
        return [(self, self.learning_rate)]

    def decays(self, weight: nn.Parameter) -> bool:
        """Whether weight decay applies. By default it does to matrices."""
        return weight.ndim > 1

    def clipping_groups(self) -> Iterable[nn.Module]:
        """Modules that together hold every weight. Each one's gradient is clipped by its own norm."""
        return [self]

    def tokenizer_for(self, datamodule: TextDataModule) -> str:
        """The ``tokenizer`` that the CLI gives a DataModule which has none."""
        return TRAIN

    # Working across ranks

    def own_batches(self, loader: Iterable[Batch]) -> Iterator[Batch]:
        """This rank's share of a loader's batches, on the device. Each goes to one rank, and a rank may get none."""
        for batch in islice(loader, self.global_rank, None, self.trainer.world_size):
            yield batch.to(self.device)

    def sum_over_ranks(self, values: Tensor) -> Tensor:
        """All ranks must call this."""
        return self.trainer.strategy.reduce(values, reduce_op="sum")

    # Building, saving and loading

    def build(self, schema: Schema) -> None:
        """Make a new, untrained network for the schema."""
        self.schema = schema
        self.network = self.build_network(schema)

    def connect(self, datamodule: TextDataModule) -> None:
        """Build the network for a DataModule that is set up, or hand it the schema of the network that there is."""
        if self.schema is None:
            self.build(datamodule.schema)
        else:
            datamodule.schema = self.schema

    def setup(self, stage: str) -> None:
        precision = self.trainer.precision
        require(precision in PRECISIONS, f"Precision {precision} is not supported. Use one of {quoted(PRECISIONS)}.")
        if self._datamodule is not None:
            self.connect(self._datamodule)
        else:
            require(stage != "fit" and self.schema, "Give the Trainer a DataModule of uq_nlp.data, as datamodule=.")

    @property
    def _datamodule(self) -> TextDataModule | None:
        datamodule = getattr(self._trainer, "datamodule", None)
        return datamodule if isinstance(datamodule, TextDataModule) else None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        assert self.schema is not None
        data = {} if self._datamodule is None else {"data": class_config(self._datamodule)}
        checkpoint[KEY] = {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "schema": self.schema.to_dict(),
            "statistics_fitted": self.statistics_fitted,
            "fixed_at_fit": {name: self.hparams.get(name) for name in self.fixed_at_fit},
            "config": {"model": class_config(self), **data, **self.run_config},
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = own_entry(checkpoint)
        schema = Schema.from_dict(entry["schema"])
        if schema != self.schema:
            self.build(schema)
        if self._datamodule is not None:
            self.connect(self._datamodule)
        self.statistics_fitted = entry["statistics_fitted"]
        if self.strict_loading:
            check_fits(checkpoint, self)

    # Training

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
        self.statistics_fitted = False
        self._loss_sum = 0.0

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss = self.loss(batch)
        self._loss_sum = self._loss_sum + loss.detach()
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch.target))
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        # Looking at the loss makes a GPU wait, so look seldom, but always before a checkpoint can be written.
        if batch_idx % 50 == 0 or self.trainer.is_last_batch or self.trainer.global_step == self.trainer.max_steps:
            total = self.trainer.strategy.reduce(torch.as_tensor(self._loss_sum, device=self.device))
            self._require_finite(bool(total.isfinite()), "training loss")

    def _require_finite(self, finite: bool, what: str) -> None:
        if finite:
            return
        if self.trainer.state.fn != "fit":
            raise InputError(f"The {what} turned NaN. Check the checkpoint, or try precision 32-true.")
        best = getattr(self.trainer.checkpoint_callback, "best_model_path", "")
        raise InputError(
            f"Training stopped by step {self.global_step}: the {what} turned NaN or infinite. Lower learning_rate."
            + (f"\nThe best checkpoint so far is unharmed: {best}" if best else "")
        )

    def on_fit_end(self) -> None:
        """Go back to the best weights, and complete their checkpoint with the method's statistics."""
        strategy, path = self.trainer.strategy, getattr(self.trainer.checkpoint_callback, "best_model_path", "")
        if path:
            strategy.barrier()
            checkpoint = strategy.load_checkpoint(path)
            self.load_state_dict(checkpoint["state_dict"])
        assert self._datamodule is not None
        self.to(strategy.root_device).eval()
        with torch.no_grad():
            self.fit_statistics(self._datamodule.dataloader("train"))
        self.cpu()
        self.statistics_fitted = True
        if path:
            checkpoint["state_dict"] = self.state_dict()
            self.on_save_checkpoint(checkpoint)
            strategy.barrier()
            strategy.save_checkpoint(checkpoint, path)
            strategy.barrier()

    # Evaluation

    def on_validation_epoch_start(self) -> None:
        self._start_evaluation(self.trainer.val_dataloaders)

    def on_test_epoch_start(self) -> None:
        self._start_evaluation(self.trainer.test_dataloaders)

    def _start_evaluation(self, loaders: Any) -> None:
        overridden = type(self).fit_statistics is not Method.fit_statistics
        require(
            self.statistics_fitted or not overridden or self.trainer.state.fn == "fit",
            f"These weights lack {type(self).__name__}'s statistics. Use the best.ckpt of a fit that ran to its end.",
        )
        self._collectors = collectors_for(loaders, self.schema)

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._collectors[dataloader_idx].add(batch, self.sample(batch))

    def test_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self.validation_step(batch, batch_idx, dataloader_idx)

    def on_validation_epoch_end(self) -> None:
        data = self._datamodule
        if data is not None and "ood_val" in data.splits and not self.trainer.sanity_checking:
            self._collect(data.dataloader("ood_val"))
        metrics = self._finish_evaluation()
        score = metrics.get("val/span_f1" if metrics.get("val/num_entities") else "val/accuracy")
        if score is not None:
            self._log_everywhere(TASK_SCORE, score, prog_bar=True)

    def on_test_epoch_end(self) -> None:
        self._finish_evaluation()

    def _collect(self, loader: DataLoader) -> None:
        """Score a loader that the Trainer does not know of, as ``val_dataloader()`` is one loader."""
        [collector] = collectors_for(loader, self.schema)
        self._collectors.append(collector)
        # Starting a loader draws a seed, and training must not depend on whether there is this one.
        with torch.random.fork_rng([], device_type="cpu"), self.trainer.precision_plugin.forward_context():
            for batch in self.own_batches(loader):
                collector.add(batch, self.sample(batch))

    def _finish_evaluation(self) -> Mapping[str, float | None]:
        collectors, self._collectors = self._collectors, []
        tables = {collector.split.name: table for collector in collectors if (table := collector.table())}
        for collector in [] if self.trainer.sanity_checking else collectors:
            collector.warn_if_partial(tables.get(collector.split.name))
        for table in tables.values():
            self._require_finite(not table.probs.isnan().any(), "model's output")
            for name, values in table.scores.items():
                self._require_finite(not values.isnan().any(), f"score {name!r}")
        self.evaluation = Evaluation(tables, self.settings, self.headline_score)
        for key, value in self.evaluation.metrics.items():
            if value is not None:
                self._log_everywhere(key, value)
        return self.evaluation.metrics

    def _log_everywhere(self, key: str, value: float, prog_bar: bool = False) -> None:
        # Every rank has the same value. Reducing by the maximum keeps it exact, where the mean could round it.
        self.log(key, float(value), prog_bar=prog_bar, sync_dist=True, reduce_fx="max")
