"""From the predictions for batches, in any order and on any rank, to the outputs for each split."""

from collections import defaultdict
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
import torch.distributed
from torch import Tensor

from uq_nlp.calibration import Calibrator
from uq_nlp.data import Schema
from uq_nlp.data.batching import splits_of
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.errors import quoted, require, warn_of_data
from uq_nlp.outputs import LENGTH, SCORE, Outputs
from uq_nlp.outputs.arrays import is_labelled
from uq_nlp.outputs.collecting import collected
from uq_nlp.prediction import Prediction
from uq_nlp.scores import PREDICTIVES, Predictive

CHUNK_LOGITS = 2**18
"""Scoring makes several float64 copies of the logits, so it takes no more than this many at a time."""
Value = TypeVar("Value")


class PlacedItems(Protocol):
    """What a collector reads of a `uq_nlp.data.Batch`."""

    @property
    def sentence(self) -> Tensor: ...

    @property
    def position(self) -> Tensor: ...

    @property
    def target(self) -> Tensor: ...


class Collector:
    """Keeps each item's mean probabilities, loss and scores.

    Given a calibrator, it also keeps the probabilities and the loss under that. It keeps the samples behind them only
    with ``keep_logits``.
    """

    def __init__(self, split: EncodedSplit, calibrator: Calibrator | None = None, keep_logits: bool = False) -> None:
        self.split = split
        self.calibrator = calibrator
        self.keep_logits = keep_logits
        self._unscaled: list[tuple[Tensor, Tensor]] = []
        self._columns: dict[str, list[Tensor]] = defaultdict(list)

    def add(self, batch: PlacedItems, prediction: Prediction) -> None:
        """Score one batch."""
        shape = (len(batch.sentence), len(self.split.schema.labels))
        require(
            prediction.logits.shape[1:] == shape,
            f"sample() must give logits [samples, {shape[0]} items, {shape[1]} classes] for this batch, "
            f"not {list(prediction.logits.shape)}.",
        )
        require(LENGTH not in prediction.scores, f"{LENGTH!r} names the baseline. Give the score another name.")
        step = max(CHUNK_LOGITS // prediction.logits[:, 0].numel(), 1)
        for part in (slice(start, start + step) for start in range(0, shape[0], step)):
            logits = prediction.logits[:, part]
            target = batch.target[part]
            predictive = PREDICTIVES[self.split.schema.task](logits)
            columns = {}
            columns["probs"], columns["nll"] = _probs_and_nll(predictive, target)
            if self.keep_logits:
                columns["logits"] = logits.transpose(0, 1)
            if self.calibrator:
                self._unscaled.append((logits.detach().transpose(0, 1), target))
                if sum(part.numel() for part, _ in self._unscaled) >= CHUNK_LOGITS:
                    self._scale(self.calibrator)
            scores = predictive.scores({name: values[part] for name, values in prediction.scores.items()})
            self._keep(columns | {SCORE + name: values for name, values in scores.items()})
        self._keep({"sentence": batch.sentence, "position": batch.position})

    def _scale(self, calibrator: Calibrator) -> None:
        """It works on the CPU, so batches wait for it until they are worth making a GPU wait."""
        if self._unscaled:
            logits, target = (torch.cat(parts).cpu() for parts in zip(*self._unscaled, strict=True))
            probs, nll = calibrator.scaling(logits.double().numpy(), target.numpy())
            self._keep({"calibrated_probs": torch.from_numpy(probs), "calibrated_nll": torch.from_numpy(nll)})
            self._unscaled = []

    def _keep(self, columns: dict[str, Tensor]) -> None:
        for name, values in columns.items():
            self._columns[name].append(values.detach())  # Copying to the CPU now would make a GPU wait.

    def outputs(self, all_ranks: bool = True) -> Outputs | None:
        """The items, each once and in input order; None if no batch ran. For all ranks' items, all must call this."""
        if self.calibrator:
            self._scale(self.calibrator)
        own = {name: _as_array(torch.cat(parts)) for name, parts in self._columns.items()}
        ranks = gather(own) if all_ranks else [own]
        if not (ranks := [columns for columns in ranks if columns]):
            return None
        schema = self.split.schema
        scaling = self.calibrator.scaling if self.calibrator else None
        return collected(ranks, schema.task, schema.labels, self.split.sentences[:], len(self.split.truncated), scaling)

    def warn_if_partial(self, table: Outputs | None) -> None:
        """Batches run from the longest rows down, so a limit on them leaves no fair sample."""
        if table is not None and (scored := len(table.sentence)) < self.split.num_items:
            warn_of_data(
                f"In {self.split.name}, only {scored} of {self.split.num_items} items were scored, those of its "
                "longest rows, so its figures are biased. Limit the batches only to try a command out."
            )


def _as_array(values: Tensor) -> np.ndarray:
    """NumPy has no bfloat16."""
    return (values.float() if values.dtype == torch.bfloat16 else values).cpu().numpy()


def _probs_and_nll(predictive: Predictive, target: Tensor) -> tuple[Tensor, Tensor]:
    nll = predictive.nll(target.clamp(min=0))
    return predictive.probs, nll.masked_fill(~is_labelled(target).to(nll.device), torch.nan)


def gather(own: Value) -> list[Value]:
    """Every rank's value. All ranks must call this."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return [own]
    ranks: list[Any] = [None] * torch.distributed.get_world_size()
    with torch.inference_mode(False):  # NCCL may not write to inference tensors.
        torch.distributed.all_gather_object(ranks, own)
    return ranks


def collectors_for(loaders: Any, schema: Schema | None, calibrator: Calibrator | None) -> list[Collector]:
    """A collector for one loader, or for each in a list or mapping of them, all made for the model's schema."""
    splits = splits_of(loaders)
    require(
        all(split.schema == schema for split in splits),
        "The loaders must have the model's labels and tokenizer. Pass datamodule=, or set datamodule.schema.",
    )
    names = [split.name for split in splits]
    require(len(set(names)) == len(names), f"The loaders' splits, {quoted(names)}, must have different names.")
    return [Collector(split, calibrator) for split in splits]
