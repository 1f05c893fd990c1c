"""A checkpoint's method as a predictor's network."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from uq_nlp.calibration import Calibrator
from uq_nlp.checkpoints.checkpoint import Checkpoint
from uq_nlp.data import Batch
from uq_nlp.data.batching import collate
from uq_nlp.data.encoding import TokenRow
from uq_nlp.data.evidence import EFFECTS
from uq_nlp.data.padding import budget_batches
from uq_nlp.errors import InputError, first_line
from uq_nlp.io.files import as_sources
from uq_nlp.methods import Method
from uq_nlp.methods.loading import method_of
from uq_nlp.outputs import SCORE
from uq_nlp.scores import PREDICTIVES
from uq_nlp.serving.card import READING_OPTIONS, ModelCard

_GENERATOR = threading.RLock()
"""PyTorch's generator is the whole process's, so the threads of all predictors take turns."""


def read_checkpoint(
    given: str | Path | Checkpoint, device: Any, allow_import: Collection[str]
) -> tuple["MethodNetwork", Calibrator, ModelCard]:
    checkpoint = given if isinstance(given, Checkpoint) else Checkpoint.read(given)
    checkpoint.require_finished()
    method = method_of(checkpoint, allow_import).eval()
    options = checkpoint.data_options
    assert method.calibrator is not None
    assert method.schema is not None
    try:
        method.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"Cannot use the device {device!r}: {first_line(error)}.") from error
    named = [paths for name, paths in options.items() if name.endswith("_file")]
    named += (options.get("ood_files") or {}).values()
    card = ModelCard(
        schema=method.schema,
        max_length=checkpoint.entry["max_length"] or method.schema.tokenizer.max_length,
        batch_size=options.get("batch_size", 32),
        aggregation=method.settings.aggregation,
        reading={name: options.get(name) for name in READING_OPTIONS},
        data_files=[path for paths in named for path in as_sources(paths)],
    )
    return MethodNetwork(method, method.calibrator.fingerprint.get("seed", 0)), method.calibrator, card


def scored(method: Method, batch: Batch, with_effects: bool = False) -> dict[str, Tensor]:
    """What a `Network` gives for a batch. An exported network is this function's graph."""
    prediction = method.sample(batch)
    assert method.schema is not None
    predictive = PREDICTIVES[method.schema.task](prediction.logits)
    scores = {SCORE + name: values for name, values in predictive.scores(prediction.scores).items()}
    effects = prediction.effects() if with_effects and prediction.effects else {}
    effects = {EFFECTS + name: values for name, values in effects.items()}
    return {"logits": predictive.logits.transpose(0, 1), "probs": predictive.probs, **scores, **effects}


class MethodNetwork:
    """Runs a method on its device, under the seed that its calibration belongs to."""

    def __init__(self, method: Method, seed: int) -> None:
        self.method = method
        self.seed = seed

    def batches(self, lengths: Sequence[int], batch_size: int) -> list[list[int]]:
        return budget_batches(lengths, batch_size)

    def __call__(self, rows: Sequence[TokenRow], with_effects: bool = False) -> dict[str, np.ndarray]:
        schema = self.method.schema
        assert schema is not None
        batch = collate(rows, schema.tokenizer.pad_id, schema.task)
        if self.method.device.type != "cpu":
            batch = batch.to(self.method.device)
        with self.seeded(), torch.inference_mode():
            return {name: values.cpu().numpy() for name, values in scored(self.method, batch, with_effects).items()}

    @contextmanager
    def seeded(self) -> Iterator[None]:
        with _GENERATOR, torch.random.fork_rng([], device_type="cpu"):
            torch.default_generator.manual_seed(self.seed)
            yield
