"""Fit on a training file alone, test on another, and print the figures and the time as a line of JSON."""

import argparse
import json
import tempfile
import time
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import scipy.optimize  # noqa: F401  Importing belongs to the start-up, which is not timed.
import torch
from pytorch_lightning import seed_everything
from torch.utils import tensorboard  # noqa: F401
from transformers import AutoModel, AutoTokenizer

from benchmarks.setting import Setting
from uq_nlp import api
from uq_nlp.api.cross_validating import CrossValidation
from uq_nlp.api.restoring import prepare

FIGURES = (
    *("accuracy", "span_f1", "micro_f1", "ece", "calibrated/ece", "selective/answered", "selective/error"),
    *("conformal/coverage", "conformal/width", "unfamiliar"),
)


@torch.inference_mode()
def embedding_seconds(backbone: str, texts: list[str]) -> float:
    """One bare pass of the encoder, in batches of 32 texts of similar length."""
    tokenizer, model = AutoTokenizer.from_pretrained(backbone), AutoModel.from_pretrained(backbone)
    model(**tokenizer(texts[:1], return_tensors="pt"))
    start = time.perf_counter()
    rows = sorted(tokenizer(texts)["input_ids"], key=len)
    for at in range(0, len(rows), 32):
        model(**tokenizer.pad({"input_ids": rows[at : at + 32]}, return_tensors="pt")).last_hidden_state.mean(1)
    return time.perf_counter() - start


def fit_and_test(
    train_file: Path, test_file: Path, flags: Sequence[str], with_folds: bool = True, bare_pass: bool = False
) -> dict[str, float]:
    """The seconds are those of the fit, once the files are read and the encoder is loaded."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        files = [f"--data.train_file={train_file}", f"--data.test_file={test_file}"]
        command = Setting(Path(folder), "32-true").command("fit", *files, *flags, "--model.max_error=0.05")
        method = command.model
        data = command.datamodule
        quiet: dict[str, Any] = {"enable_progress_bar": False, "accelerator": "cpu"}
        data.use_folds(method.default_folds)
        seed_everything(command.seed, verbose=False)
        prepare(method, data, "fit")
        start = time.perf_counter()
        with nullcontext() if with_folds else patch.object(CrossValidation, "finish"):
            api.fit(method, data, seed=command.seed, output=folder, **command.trainer_options | quiet)
        figures: dict[str, float | None] = {"seconds": time.perf_counter() - start}
        api.measuring.test_in(Path(folder), method, data, quiet | {"logger": False}, page=False)
    if bare_pass:
        texts = [data.tokenizer.prompt + text for [text] in data.splits["train"]["segments"][:]]
        figures["embedding_seconds"] = embedding_seconds(data.tokenizer.name, texts)
    assert method.evaluation is not None
    figures |= {key: method.evaluation.metrics.get(f"test/{key}") for key in FIGURES}
    return {key: round(value, 4) for key, value in figures.items() if value is not None}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fixed_split", description=__doc__, allow_abbrev=False)
    parser.add_argument("train_file", type=Path)
    parser.add_argument("test_file", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--without_folds", action="store_true", help="Only the served model, and so no calibration.")
    parser.add_argument("--bare_pass", action="store_true", help="Also time one pass of the encoder over the rows.")
    options, flags = parser.parse_known_args()
    torch.set_num_threads(options.threads)
    figures = fit_and_test(options.train_file, options.test_file, flags, not options.without_folds, options.bare_pass)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
