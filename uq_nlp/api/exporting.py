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
from uq_nlp.data.encoding import Encoding, TokenRow
from uq_nlp.data.tokenizer import TRAIN
from uq_nlp.errors import InputError, first_line, require
from uq_nlp.io.files import local_path
from uq_nlp.methods.few_labels import FewLabelTransformer
from uq_nlp.outputs import Outputs
from uq_nlp.results.measures import task_score
from uq_nlp.serving import Predictor, load
from uq_nlp.serving.checkpoints import MethodNetwork
from uq_nlp.serving.exported import MODEL_FILE, NETWORK_FILE, TOKENIZER_FILE, OnnxNetwork, write_exported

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
        reveals: What someone who gets the folder can learn of the training data, as a sentence.
    """

    folder: Path
    calibrator: Calibrator = field(repr=False)
    difference: float
    cost: tuple[str, float, float] | None = None
    reveals: str = ""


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
    folder = local_path(output)
    require(
        not folder.exists() or (folder.is_dir() and not any(folder.iterdir())),
        f"{folder} exists already. Give a new folder.",
    )
    require(quantize or data is None, "Only --quantize needs data. To calibrate on other rows, run calibrate first.")
    original = load(ckpt_path, "cpu", allow_import, **options)
    require(isinstance(original.network, MethodNetwork), f"{ckpt_path} is exported already. Give a checkpoint.")
    name = type(original.method).__name__
    require(not original.method.why_not_exported, f"{name} cannot be exported: {original.method.why_not_exported}.")
    held_out = _held_out_rows(ckpt_path, data, allow_import) if quantize else None
    # An empty folder may be the working one, or a mounted volume. Those cannot be replaced, so its files move in.
    beside = folder if folder.exists() else folder.parent
    beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=beside, prefix=f".{folder.name}.") as scratch:
        (whole := Path(scratch, "whole")).mkdir()
        done = _write(whole, Path(scratch), original, held_out)
        if beside == folder:
            for path in sorted(whole.iterdir(), key=lambda path: path.name == MODEL_FILE):
                path.replace(folder / path.name)
        else:
            whole.replace(folder.resolve())
    return replace(done, folder=folder)


def _write(folder: Path, scratch: Path, original: Predictor, held_out: Sequence[Dataset] | None) -> Exported:
    """Given ``held_out`` rows, in int8."""
    from uq_nlp.serving.graph import to_int8, to_onnx  # Slow to import.

    assert isinstance(original.network, MethodNetwork)
    in_float = (scratch if held_out else folder) / NETWORK_FILE
    to_onnx(original.network, _traced_rows(original), in_float)
    pad_id = original.schema.tokenizer.pad_id
    try:
        network = OnnxNetwork(in_float, pad_id)
        difference = _difference(original, Predictor(network, original.calibrator, original.card))
    except Exception as error:  # ONNX Runtime's errors share no class.
        name = type(original.method).__name__
        raise InputError(
            f"This {name} does not run as ONNX as it does in PyTorch: {first_line(error)[:200]}."
        ) from error
    done = Exported(folder, original.calibrator, difference, reveals=_revealed_by(original))
    if held_out:
        selection = held_out[0]["segments"][:]
        rows = original.encode(selection[:: len(selection) // RANGE_ROWS + 1]).rows
        to_int8(in_float, folder / NETWORK_FILE, (network.inputs([row]) for row in rows))
        quantized = OnnxNetwork(folder / NETWORK_FILE, pad_id, is_quantized=True)
        done = _calibrated_again(done, original, quantized, held_out)
    write_exported(folder, bool(held_out), done.calibrator, original.card)
    return done


def _traced_rows(predictor: Predictor) -> list[TokenRow]:
    """With a text in windows, so that the graph does not take a batch's rows for its items."""
    return _probes(predictor, [5, 2, 3, *([predictor.card.max_length] if predictor.schema.max_tokens else [])]).rows


def _revealed_by(predictor: Predictor) -> str:
    parts = ["the labels", "the calibration rows' labels and confidences", "whatever the weights have memorised"]
    if predictor.schema.tokenizer.name == TRAIN:
        parts.insert(1, f"any word or name that stands twice in the training text (see {TOKENIZER_FILE})")
    if isinstance(predictor.method, FewLabelTransformer) and predictor.method.text_head.reads_ngrams:
        parts.insert(1, "whether a run of up to five characters stands in two training rows")
    return f"The folder holds no row, but reveals {', '.join(parts[:-1])}, and {parts[-1]}."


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
