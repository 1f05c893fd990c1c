"""An exported folder: its files, and its network under ONNX Runtime."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uq_nlp import __version__
from uq_nlp.calibration import Calibrator
from uq_nlp.data.character_ngrams import padded_ngrams
from uq_nlp.data.encoding import TokenRow
from uq_nlp.data.evidence import EFFECTS
from uq_nlp.data.padding import budget_batches, padded
from uq_nlp.data.schema import Schema
from uq_nlp.errors import InputError, first_line, require
from uq_nlp.io.files import read_json, write_json
from uq_nlp.serving.card import ModelCard

FORMAT_VERSION = 3
MODEL_FILE = "model.json"
NETWORK_FILE = "network.onnx"
WEIGHTS_FILE = "network.onnx.data"
"""Only a network that is too large for one ONNX file has it."""
TOKENIZER_FILE = "tokenizer.json"
CALIBRATOR_FILE = "calibrator.json"


class OnnxNetwork:
    """An exported network. Its session may be called from any number of threads.

    Args:
        model: An ONNX file.
        pad_id: The tokenizer's.
        is_quantized: Whether it computes in int8.
        threads: Unset: one for each core that the process may use.
    """

    def __init__(self, model: Path, pad_id: int, is_quantized: bool = False, threads: int | None = None) -> None:
        import onnxruntime  # Only an exported model needs it.

        require(threads is None or threads >= 1, f"threads must be at least 1, not {threads}.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or _allowed_cores()
        options.log_severity_level = 3
        # A pattern is planned and kept for each shape of input, and requests keep bringing new shapes.
        options.enable_mem_pattern = False
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.pad_id = pad_id
        self.is_quantized = is_quantized
        self._inputs = [one.name for one in self.session.get_inputs()]
        self._outputs = [one.name for one in self.session.get_outputs()]

    def batches(self, lengths: Sequence[int], batch_size: int) -> list[list[int]]:
        if not self.is_quantized:
            return budget_batches(lengths, batch_size)
        # Padding changes a float's last digit, which rounding to int8 would magnify. So no row gets any.
        alike = defaultdict(list)
        for row, length in enumerate(lengths):
            alike[length].append(row)
        return [
            [rows[at] for at in own]
            for length, rows in alike.items()
            for own in budget_batches([length] * len(rows), batch_size)
        ]

    def inputs(self, rows: Sequence[TokenRow]) -> dict[str, np.ndarray]:
        arrays = padded(rows, self.pad_id)
        if "ngrams" in self._inputs:
            arrays |= padded_ngrams([row.segments for row in rows])
        return {name: arrays[name] for name in self._inputs}

    def __call__(self, rows: Sequence[TokenRow], with_effects: bool = False) -> dict[str, np.ndarray]:
        names = [name for name in self._outputs if with_effects or not name.startswith(EFFECTS)]
        return dict(zip(names, self.session.run(names, self.inputs(rows)), strict=True))


def _allowed_cores() -> int:
    """0 leaves it to ONNX Runtime, which pins a thread to each of the machine's cores, allowed or not."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return allowed if allowed < (os.cpu_count() or 0) else 0


def is_exported(path: Path) -> bool:
    return (path / MODEL_FILE).exists()


def write_exported(folder: Path, is_quantized: bool, calibrator: Calibrator, card: ModelCard) -> None:
    """All but the network, which lies in the folder already."""
    schema = card.schema.to_dict()
    schema["tokenizer"]["name"] = Path(schema["tokenizer"]["name"]).name  # A folder's path says nothing elsewhere.
    (folder / TOKENIZER_FILE).write_bytes(schema["tokenizer"].pop("definition").encode())
    calibrator.save(folder / CALIBRATOR_FILE)
    content = {"format_version": FORMAT_VERSION, "version": __version__, "quantized": is_quantized, "schema": schema}
    content |= {name: getattr(card, name) for name in ("max_length", "batch_size", "aggregation", "reading")}
    content["sha256"] = _checksums(folder, calibrator, (folder / WEIGHTS_FILE).exists())
    write_json(folder / MODEL_FILE, content)


def read_exported(folder: Path, device: Any, threads: int | None) -> tuple[OnnxNetwork, Calibrator, ModelCard]:
    require(
        device is None or str(device) == "cpu", f"An exported model runs on the CPU. For {device}, load the checkpoint."
    )
    stored = read_json(folder / MODEL_FILE, FORMAT_VERSION)
    try:
        definition = (folder / TOKENIZER_FILE).read_bytes().decode()
        calibrator = Calibrator.load(folder / CALIBRATOR_FILE)
        # Thresholds beside another network would give wrong answers in silence.
        for name, found in _checksums(folder, calibrator, WEIGHTS_FILE in stored["sha256"]).items():
            require(found == stored["sha256"][name], f"its {name} is not the one that was exported")
        schema = Schema.from_dict(
            stored["schema"] | {"tokenizer": stored["schema"]["tokenizer"] | {"definition": definition}}
        )
        card = ModelCard(schema, stored["max_length"], stored["batch_size"], stored["aggregation"], stored["reading"])
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder} is damaged: {first_line(error)}. Copy or export the whole folder again.") from error
    return OnnxNetwork(folder / NETWORK_FILE, schema.tokenizer.pad_id, stored["quantized"], threads), calibrator, card


def _checksums(folder: Path, calibrator: Calibrator, has_weights_file: bool) -> dict[str, str]:
    fitted = json.dumps([calibrator.labels, calibrator.scaling.temperature, calibrator.items.ood_score.tolist()])
    checksums = {CALIBRATOR_FILE: hashlib.sha256(fitted.encode()).hexdigest()}
    for name in (NETWORK_FILE, TOKENIZER_FILE, *[WEIGHTS_FILE] * has_weights_file):
        with (folder / name).open("rb") as file:
            checksums[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums
