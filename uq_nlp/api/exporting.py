"""``export``: a checkpoint in, and out a folder that gives the same decisions without PyTorch."""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset

from uq_nlp.api.calibrating import prepare_to_calibrate
from uq_nlp.api.restoring import restored
from uq_nlp.calibration import Calibrator
from uq_nlp.data import TextDataModule
from uq_nlp.data.encoding import Encoding
from uq_nlp.errors import InputError, first_line, require
from uq_nlp.io.files import local_path
from uq_nlp.outputs import Outputs
from uq_nlp.results.measures import task_score
from uq_nlp.serving import Predictor, load
from uq_nlp.serving.checkpoints import MethodNetwork
from uq_nlp.serving.exported import OnnxNetwork, write_exported

TOLERANCE = 1e-4
"""How far a probability may lie from the checkpoint's. A score may lie ten times as far, relative to its size."""
RANGE_ROWS = 256
"""The most rows from which quantisation takes its ranges."""
WORDS = "When does the library in Oslo open on Sunday , and can Anna renew 2 books there ?".split()  # noqa: SIM905


@dataclass(frozen=True)
class Exported:
    """What `export` wrote.

    Attributes:
        folder: Where it is.
        calibrator: Its calibrator.
        difference: The furthest that a probability of the float network lay from the checkpoint's.
        cost: In int8: "accuracy" or "span F1", then the checkpoint's and its own on the validation rows.
    """

    folder: Path
    calibrator: Calibrator = field(repr=False)
    difference: float
    cost: tuple[str, float, float] | None = None


def export(
    ckpt_path: str | Path,
    output: str | Path,
    data: Any = None,
    *,
    quantize: bool = False,
    allow_import: Collection[str] = (),
    **options: Any,
) -> Exported:
    """Write a checkpoint's network, tokenizer and calibrator to a folder, as ``uq-nlp export`` does.

    Args:
        ckpt_path: A run's ``best.ckpt``.
        output: A new or empty folder.
        data: With ``quantize``, its validation rows calibrate the quantised model. A path or a
            DataFrame is those rows. Unset: the checkpoint's.
        quantize: Compute in int8.
        allow_import: Modules outside uq_nlp that may be imported for the checkpoint's classes.
        options: Those of sets and abstention, such as ``max_error``, that the folder is to have by default.
    """
    from uq_nlp.serving.graph import to_int8, to_onnx  # Slow to import.

    folder = local_path(output)
    require(
        not folder.exists() or (folder.is_dir() and not any(folder.iterdir())),
        f"{folder} exists already. Give a new folder.",
    )
    require(quantize or data is None, "Only --quantize needs data. To calibrate on other rows, run calibrate first.")
    original = load(ckpt_path, "cpu", allow_import, **options)
    require(isinstance(original.network, MethodNetwork), f"{ckpt_path} is exported already. Give a checkpoint.")
    assert isinstance(original.network, MethodNetwork)
    name = type(original.method).__name__
    require(not original.method.why_not_exported, f"{name} cannot be exported: {original.method.why_not_exported}.")
    held_out = _held_out_rows(ckpt_path, data, allow_import) if quantize else None
    model = to_onnx(original.network, _probes(original, [5, 2, 3]).rows)
    pad_id = original.schema.tokenizer.pad_id
    try:
        network = OnnxNetwork(model, pad_id)
        difference = _difference(original, Predictor(network, original.calibrator, original.card))
    except Exception as error:  # ONNX Runtime's errors share no class.
        raise InputError(
            f"This {name} does not run as ONNX as it does in PyTorch: {first_line(error)[:200]}."
        ) from error
    done = Exported(folder, original.calibrator, difference)
    if held_out:
        selection = held_out[0]["segments"][:]
        rows = original.encode(selection[:: len(selection) // RANGE_ROWS + 1]).rows
        model = to_int8(model, (network.inputs([row]) for row in rows))
        done = _calibrated_again(done, original, OnnxNetwork(model, pad_id, is_quantized=True), held_out)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as scratch:
        (whole := Path(scratch, "whole")).mkdir()
        write_exported(whole, model, quantize, done.calibrator, original.card)
        whole.replace(folder.resolve())
    return done


def _probes(predictor: Predictor, lengths: Sequence[int]) -> Encoding:
    """Made-up sentences of so many words."""
    sentences = [[WORDS[(at + length) % len(WORDS)] for at in range(length)] for length in lengths]
    task = predictor.schema.task
    num_texts = len(predictor.card.columns.text_names(task))
    return predictor.encode([task.segments_of(words, num_texts) for words in sentences])


def _difference(original: Predictor, exported: Predictor) -> float:
    """On batches of other shapes than the traced one, up to the longest row."""
    largest = 0.0
    for lengths in ([1], [9], [*range(1, 20)], [original.card.max_length + 9, 30]):
        due, found = (one.outputs(_probes(original, lengths)) for one in (original, exported))
        largest = max(largest, abs(due.probs - found.probs).max())
        require(largest <= TOLERANCE, f"a probability differs by {largest:.2g}")
        for name, values in due.scores.items():
            require(np.allclose(found.scores[name], values, 10 * TOLERANCE, 10 * TOLERANCE), f"{name} differs")
    return float(largest)


def _held_out_rows(ckpt_path: str | Path, data: TextDataModule | None, allow_import: Collection[str]) -> list[Dataset]:
    try:
        checkpoint, method, data = restored(ckpt_path, None, data, None, allow_import, {}, "val")
        prepare_to_calibrate(checkpoint, method, data, allow_import)
    except InputError as error:
        raise InputError(f"A quantised model must be calibrated again, on held-out rows.\n{error}") from error
    return [data.splits["val"], data.splits["calibration"]]


def _calibrated_again(done: Exported, original: Predictor, network: OnnxNetwork, splits: Sequence[Dataset]) -> Exported:
    """The promises must be the quantised model's own."""
    require(len(splits[1]), "A quantised model must be calibrated again, and calibration_size leaves no rows for that.")
    quantized = Predictor(network, original.calibrator, original.card)
    before, after = ([_labelled_outputs(one, split) for split in splits] for one in (original, quantized))
    fingerprint = {**original.calibrator.fingerprint, "quantized": True}
    calibrator = Calibrator.fit(after[0], after[1], original.calibrator.options, original.method.ood_score, fingerprint)
    old = _task_score(original.calibrator, before)
    new = _task_score(calibrator, after)
    return replace(done, calibrator=calibrator, cost=(new[0], old[1], new[1]))


def _task_score(calibrator: Calibrator, parts: Sequence[Outputs]) -> tuple[str, float]:
    first, second = parts
    whole = Outputs.joined([first, replace(second, sentence=second.sentence + first.sentence.max() + 1)])
    return task_score(calibrator.decide(whole).scaled)


def _labelled_outputs(predictor: Predictor, split: Dataset) -> Outputs:
    outputs = predictor.outputs(predictor.encode(split["segments"][:]), keep_logits=True)
    return outputs.with_labels(split["labels"][:], split["group"][:])
