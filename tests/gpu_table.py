"""Every method in both mixed precisions, on tiny encoders and with no network, as one table: ``make test-gpu``."""

import argparse
import contextlib
import sys
import tempfile
import time
import warnings

import numpy as np
import torch
from transformers.utils import logging

import uq_nlp
from tests.backbones import save_backbone, save_classifier, save_language_model
from tests.making import INTENT_LABELS, METHODS, SAMPLES, intents, rows_of, small
from uq_nlp import methods
from uq_nlp.errors import first_line
from uq_nlp.report import terminal

NAMES = [*METHODS, "FineTuned", "LanguageModel"]
PRECISIONS = ["bf16-mixed", "16-mixed"]
OWN_NOISE = ("STTauLSTM", "VariationalTransformer")
"""These draw noise from the device's own generator, so their answers differ among devices."""
LEAST_ACCURACY = 0.25
"""Chance is 0.1. The models that are given have random weights, and need reach none."""
LARGEST_GAP = 0.01


def checked(name, accelerator, precision, bert, roberta):
    """Fit and test in the precision. Then the checkpoint must answer on the device as it does on the CPU."""
    options = {"accelerator": accelerator, "devices": 1, "precision": precision}
    options |= {"logger": False, "enable_progress_bar": False}
    if name in METHODS:
        data = intents(tokenizer=None, val_size=0.2, batch_size=24, max_length=24)
        run = uq_nlp.fit(small(name, bert), data, max_epochs=12, check_val_every_n_epoch=12, resumable=False, **options)
    else:
        is_tuned = name == "FineTuned"
        folder = save_classifier(bert, name, INTENT_LABELS) if is_tuned else save_language_model(roberta, name)
        data = intents(tokenizer=None, train_file=None, val_file=SAMPLES / "intents_train.csv")
        run = uq_nlp.calibrate(method=getattr(methods, name)(folder), data=data, **options)
    accuracy = uq_nlp.test(run.checkpoint, **options).metrics["test/accuracy"]
    texts = list(rows_of("intents_test.csv").text[:20])
    here, on_cpu = (
        [result["confidence"] for result in uq_nlp.load(run.checkpoint, device).predict(texts)]
        for device in (accelerator, "cpu")
    )
    gap = abs(np.subtract(here, on_cpu)).max()
    assert name not in METHODS or accuracy > LEAST_ACCURACY, f"the accuracy is {accuracy:.2f}"
    assert name in OWN_NOISE or gap < LARGEST_GAP, f"a confidence lies {gap:.2g} from the CPU's"
    return f"ok: accuracy {accuracy:.2f}, {gap:.0e} from the CPU"


def main(args=None):
    parser = argparse.ArgumentParser("python -m tests.gpu_table", description=__doc__)
    parser.add_argument("--accelerator", choices=["cuda", "mps", "cpu"], help="Unset: this machine's GPU.")
    parser.add_argument("--methods", nargs="+", choices=NAMES, default=NAMES)
    options = parser.parse_args(args)
    found = torch.accelerator.current_accelerator(check_available=True)
    accelerator = options.accelerator or (found and found.type)
    if accelerator is None:
        sys.exit("PyTorch finds no GPU on this machine.")
    card = (
        torch.cuda.get_device_name()
        if accelerator == "cuda"
        else {"mps": "An Apple GPU", "cpu": "The CPU"}[accelerator]
    )
    terminal.quieten_libraries()
    logging.disable_progress_bar()
    print(f"{card}, with PyTorch {torch.__version__} and uq_nlp {uq_nlp.__version__}\n")
    print(f"| Method | {' | '.join(PRECISIONS)} | Seconds |\n|---|---|---|---|")
    failures = 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), warnings.catch_warnings(action="ignore"):
        backbones = [save_backbone(family, f"{folder}/{family}") for family in ("bert", "roberta")]
        for name in options.methods:
            start = time.perf_counter()
            cells = []
            for precision in PRECISIONS:
                try:
                    cells.append(checked(name, accelerator, precision, *backbones))
                except Exception as error:  # The table goes on, so that one run shows every fault.
                    cells.append(f"FAILED: {type(error).__name__}: {first_line(error)[:150]}")
                    failures += 1
            print(f"| {name} | {' | '.join(cells)} | {time.perf_counter() - start:.0f} |", flush=True)
    return failures


if __name__ == "__main__":
    sys.exit(min(main(), 1))
