"""What all methods share: their outputs for a split, and all that it takes to make them again."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pytorch_lightning.callbacks import WeightAveraging
from torch import Tensor
from torch.utils.data import DataLoader

from uq_nlp import __version__
from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.calibration.options import ConformalScope, ConformalScore
from uq_nlp.checkpoints.checkpoint import (
    FORMAT_VERSION,
    KEY,
    check_fits,
    check_intact,
    class_config,
    class_path,
    fit_buffers_to,
    own_entry,
    plain_values,
)
from uq_nlp.data import Batch, Schema, TextDataModule
from uq_nlp.errors import require
from uq_nlp.methods.calibration import Calibration
from uq_nlp.methods.collector import Collector, collectors_for
from uq_nlp.methods.connected import Connected
from uq_nlp.methods.training import mean_nll
from uq_nlp.outputs import OUT_OF_FOLD, Outputs
from uq_nlp.outputs.arrays import Aggregation
from uq_nlp.prediction import Prediction
from uq_nlp.results import Evaluation, Settings
from uq_nlp.results.directions import error_score_beside

TASK_SCORE = "val/task_score"
"""What picks the best checkpoint: span F1 for entity tags, average precision for several labels, or else accuracy."""


class Method(Connected):
    """The base of every method. The network is built once the data has told its task, labels and tokenizer.

    Args:
        num_bins: The number of bins in ECE, SCE, ACE and reliability diagrams.
        alpha: Coverage and width are those of the sets that hold 1 - alpha of the probability.
        aggregation: How a tagged sentence's score comes from its words' scores.
        conformal_alpha: A prediction set may miss the label this often.
        conformal_score: lac gives the smallest sets. aps widens them on hard items, and raps is aps with a penalty
            on long sets.
        conformal_scope: What conformal_alpha holds for: items overall, those of each class, or whole sentences.
        raps_penalty: What raps adds to a label's score for each rank past raps_rank.
        raps_rank: The number of likeliest labels that raps does not penalise.
        max_error: The error rate that you accept among the answered items or entities, such as 0.02. Unset: no
            abstention.
        max_error_confidence: How sure the calibration rows must make it that max_error and min_recall hold.
        unfamiliar_rate: The share of ordinary text that may be flagged as unfamiliar, and so not answered. 0: none.
        min_recall: The share of a class's texts that must get its label, as in '{"include": 0.95}'.
    """

    headline_score: str = "entropy"
    """The score that tables and plots show first, and by which they compare OOD detection."""
    ood_score: str = "dempster_shafer"
    """The score by which text is flagged as unfamiliar."""
    fixed_at_fit: ClassVar[tuple[str, ...]] = ()
    """Arguments that the weights or statistics depend on without showing it. A checkpoint refuses other values."""
    reading_arguments: ClassVar[tuple[str, ...]] = ()
    """Arguments that have gone into its schema, and so are fixed too."""
    is_random: bool = False
    """Whether the probabilities depend on the seed."""
    default_folds: ClassVar[int] = 0
    """The ``folds`` that `uq_nlp.fit` gives data which has neither that option nor validation rows."""

    evaluation: Evaluation | None = None
    """The predictions and measures of the latest validation or test."""
    statistics_fitted = False
    """Whether `fit_statistics` has run for the present weights. It has not in validation during training."""
    calibrator: Calibrator | None = None
    """That of the present weights. A fit ends by making it."""
    calibrator_holds = True
    """Whether it serves the present evaluation. It does not during a fit, or if the arguments have changed."""
    selection: Outputs | None = None
    """The outputs for the validation rows that have set its scaling, and none of its thresholds."""
    out_of_fold: Outputs | None = None
    """Under cross-validation, the outputs for the rows that the folds held out."""

    def __init__(
        self,
        *,
        num_bins: int = 15,
        alpha: float = 0.05,
        aggregation: Aggregation = "mean",
        conformal_alpha: float = ConformalOptions.conformal_alpha,
        conformal_score: ConformalScore = ConformalOptions.conformal_score,
        conformal_scope: ConformalScope = ConformalOptions.conformal_scope,
        raps_penalty: float = ConformalOptions.raps_penalty,
        raps_rank: int = ConformalOptions.raps_rank,
        max_error: float | None = ConformalOptions.max_error,
        max_error_confidence: float = ConformalOptions.max_error_confidence,
        unfamiliar_rate: float = ConformalOptions.unfamiliar_rate,
        min_recall: dict[str, float] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.settings = Settings(num_bins, alpha, aggregation)
        self.conformal_options = ConformalOptions(
            **{field.name: self.hparams[field.name] for field in fields(ConformalOptions)}
        )
        self.run_config: dict[str, Any] = {}
        """The CLI's config, which checkpoints keep."""
        self.findings: dict[str, float] = {}
        """What the latest fit has chosen by held-out rows: ``cheap_weight`` and ``self_trained``, where they apply."""
        self._collectors: list[Collector] = []

    def connect(self, datamodule: TextDataModule) -> None:
        super().connect(datamodule)
        assert self.schema is not None
        self.conformal_options.check_fits(self.schema.task, self.schema.labels)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        callbacks = self.trainer.callbacks  # type: ignore[attr-defined]
        if not any(isinstance(callback, Calibration) for callback in callbacks):
            callbacks.append(Calibration())  # After those that write checkpoints, which Lightning would put last.

    # What a method overrides

    def forward(self, batch: Batch) -> Tensor:
        """One pass of the network: logits ``[items, classes]``."""
        return self.network(batch)

    def sample(self, batch: Batch) -> Prediction:
        """All that the method has to say about a batch. Every score, metric and file comes from this."""
        return Prediction(self(batch)[None], batch.sentence)

    def loss(self, batch: Batch) -> Tensor:
        """The training loss: by default the mean NLL of the batch's items."""
        return mean_nll(self(batch), batch)

    def fit_statistics(self, loader: DataLoader) -> None:
        """Fit what depends on the final weights, and keep it in buffers.

        It runs once, with the best weights, in evaluation mode and without gradients. On every rank, the loader
        yields all the training rows, on the CPU. `own_batches` and `sum_over_ranks` share out the work.
        """

    def predict_folds(self) -> Outputs:
        """The outputs of all the data's ``training_folds``, if the method `fits_own_folds`."""
        raise NotImplementedError

    @property
    def error_score(self) -> str:
        """The score by which tables rank errors, in tau and AURC. A class may set it to a name."""
        return error_score_beside(self.headline_score)

    @property
    def why_not_exported(self) -> str | None:
        """The reason, if `sample` is no fixed function of a batch's tensors."""
        return "it draws random samples as it runs" if self.is_random else None

    def own_samples(self, loader: Iterable[Batch]) -> Iterator[tuple[Batch, Prediction]]:
        """`own_batches` of a loader that the Trainer does not know of, each with its prediction in float32."""
        # Starting a loader draws a seed, and training must not depend on whether there is this one.
        with torch.random.fork_rng([], device_type="cpu"):
            for batch in self.own_batches(loader):
                yield batch, self.sample(batch)

    # Saving and loading

    def restore(self, checkpoint: dict[str, Any]) -> Self:
        """Take on all that a checkpoint holds of a method."""
        self.on_load_checkpoint(checkpoint)
        self.load_state_dict(checkpoint["state_dict"])
        return self

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Lightning's, which first refuses a local file that is damaged."""
        if isinstance(checkpoint_path, str | Path) and Path(checkpoint_path).is_file():
            check_intact(Path(checkpoint_path))
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = self.checkpoint_entry()
        if "callbacks" not in checkpoint and not self.statistics_fitted:
            # Lightning asks no callback when it saves weights alone, but it is their average that was validated.
            for callback in self.trainer.callbacks:  # type: ignore[attr-defined]
                if isinstance(callback, WeightAveraging):
                    callback.on_save_checkpoint(
                        self.trainer, self, averaged := {"state_dict": checkpoint["state_dict"]}
                    )
                    checkpoint["state_dict"] = averaged["state_dict"]

    def checkpoint_entry(self) -> dict[str, Any]:
        """All but the weights that it takes to make this method again."""
        assert self.schema is not None
        data = self._datamodule
        return {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "schema": self.schema.to_dict(),
            "statistics_fitted": self.statistics_fitted,
            "fixed_at_fit": {name: self.hparams.get(name) for name in (*self.fixed_at_fit, *self.reading_arguments)},
            "calibrator": self.calibrator and self.calibrator.to_dict(),
            "calibrated_in": "32-true",
            "splits": data.stored_splits() if data else self.splits_at_fit,
            "max_length": data and data.max_length,
            "config": {
                "model": class_config(self),
                **({"data": class_config(data)} if data else {}),
                **self.run_config,
            },
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = own_entry(checkpoint)
        schema = Schema.from_dict(entry["schema"])
        if schema != self.schema:
            self.build(schema)
        self.splits_at_fit = entry["splits"]
        if self._datamodule is not None:
            self.connect(self._datamodule)
        # A method with statistics can take the weights of a baseline, and `complete` then fits them.
        has_own = entry["config"]["model"]["class_path"] == class_path(type(self)) or not self.has_statistics
        has_any = any(not key.startswith("network.") for key in checkpoint["state_dict"])
        self.statistics_fitted = entry["statistics_fitted"] and (has_own or has_any)
        fit_buffers_to(checkpoint["state_dict"], self)
        self.calibrator = entry["calibrator"] and Calibrator.from_dict(entry["calibrator"], self.conformal_options)
        if self.strict_loading:
            check_fits(checkpoint, self)

    # What its statistics and its calibration rest on

    @property
    def lacks_statistics(self) -> bool:
        return self.has_statistics and not self.statistics_fitted

    @property
    def has_statistics(self) -> bool:
        return type(self).fit_statistics is not Method.fit_statistics

    def fingerprint(self) -> dict[str, Any]:
        """All but the weights that the probabilities can depend on, as plain values."""
        free = asdict(self.settings) | asdict(self.conformal_options)
        arguments = {name: value for name, value in self.hparams.items() if name not in free and name[0] != "_"}
        seed = {"seed": torch.initial_seed()} if self.is_random else {}
        return plain_values({"class": type(self).__name__, **seed, **arguments})

    # Evaluation

    def on_validation_epoch_start(self) -> None:
        self._start_evaluation(self.trainer.val_dataloaders)

    def on_test_epoch_start(self) -> None:
        self._start_evaluation(self.trainer.test_dataloaders)
        if self.calibrator is None:
            warnings.warn(
                "These are not the weights that a finished fit chose, so the calibrated, conformal and selective "
                "figures are left out.",
                stacklevel=2,
            )

    def _start_evaluation(self, loaders: Any) -> None:
        require(
            not self.lacks_statistics or self.trainer.state.fn == "fit",
            f"These weights lack {type(self).__name__}'s statistics. Use a finished fit's best.ckpt, or calibrate.",
        )
        calibrator = self.calibrator if self.calibrator_holds else None
        self._collectors = collectors_for(loaders, self.schema, calibrator)

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._collectors[dataloader_idx].add(batch, self.sample(batch))

    def test_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self.validation_step(batch, batch_idx, dataloader_idx)

    def on_validation_epoch_end(self) -> None:
        data = self._datamodule
        if data is not None and "ood_val" in data.splits and not self.trainer.sanity_checking:
            loader = data.dataloader("ood_val")
            self._collectors += collectors_for(loader, self.schema, self._collectors[0].calibrator)
            with self.trainer.precision_plugin.forward_context():  # As the rows that it is told from.
                for batch, prediction in self.own_samples(loader):
                    self._collectors[-1].add(batch, prediction)
        score = self._finish_evaluation().task_score("val")
        if score is not None:
            self._log_everywhere(TASK_SCORE, score, prog_bar=True)

    def on_test_epoch_end(self) -> None:
        self._finish_evaluation()

    def _finish_evaluation(self) -> Evaluation:
        collectors = self._collectors
        self._collectors = []
        tables = {collector.split.name: table for collector in collectors if (table := collector.outputs())}
        for collector in [] if self.trainer.sanity_checking else collectors:
            collector.warn_if_partial(tables.get(collector.split.name))
        for table in tables.values():
            self.require_finite(not np.isnan(table.probs).any(), "model's output")
            for name, values in table.scores.items():
                self.require_finite(not np.isnan(values).any(), f"score {name!r}")
        data = self._datamodule
        if self.trainer.testing and self.out_of_fold and data and "test" not in data.splits:
            tables = {OUT_OF_FOLD: self.out_of_fold, **tables}
        self.evaluation = Evaluation(tables, self.settings, self.headline_score, collectors[0].calibrator)
        for key, value in self.evaluation.scalars.items():
            self._log_everywhere(key, value)
        return self.evaluation

    def _log_everywhere(self, key: str, value: float, prog_bar: bool = False) -> None:
        # Every rank has the same value. Reducing by the maximum keeps it exact, where the mean could round it.
        self.log(key, float(value), prog_bar=prog_bar, sync_dist=True, reduce_fx="max")
