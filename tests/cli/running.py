"""Run the command as a user would."""

import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.making import REPOSITORY, SAMPLES, small_options
from uq_nlp import methods
from uq_nlp.cli import main

SMALL_LSTM = ["--model=LSTM", "--model.hidden_size=24", "--model.embedding_size=24", "--model.learning_rate=0.02"]
INTENTS = [
    "--data=TextClassificationDataModule",
    f"--data.train_file={SAMPLES / 'intents_train.csv'}",
    f"--data.test_file={SAMPLES / 'intents_test.csv'}",
    f"--data.ood_files={json.dumps({'other': str(SAMPLES / 'intents_out_of_scope.csv')})}",
]
ENTITIES = [
    "--data=TokenClassificationDataModule",
    f"--data.train_file={SAMPLES / 'entities_train.conll'}",
    f"--data.test_file={SAMPLES / 'entities_test.conll'}",
    f"--data.ood_files={json.dumps({'chat': str(SAMPLES / 'entities_chat.conll')})}",
]
QUIET_CPU = ["--trainer.accelerator=cpu", "--trainer.enable_progress_bar=false", "--trainer.logger=false"]
LOGGING = "--trainer.logger=true"
"""TensorBoard's figures take a third of a small fit's time, so only the tests that read them ask for them."""


def small_flags(name, backbone):
    """The class, then the options that make it tiny."""
    few = {"num_samples": 2} if issubclass(getattr(methods, name), methods.Sampling) else {}
    return [
        f"--model={name}",
        *(f"--model.{key}={value}" for key, value in (small_options(name, backbone) | few).items()),
    ]


def uq_nlp(command, *args):
    """Run in this process, and give what was printed."""
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as printed:
        main([command, *QUIET_CPU * (command in ("fit", "validate", "test", "calibrate")), *map(str, args)])
    return printed.buffer.getvalue().decode()


def uq_nlp_process(command, *args, **environment):
    """The same in a process of its own, as several ranks need."""
    done = subprocess.run(
        [sys.executable, "-m", "uq_nlp", command, *QUIET_CPU, *map(str, args)],
        env={**os.environ, "PYTHONPATH": str(REPOSITORY), **environment},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def printed_checkpoint(printed):
    [line] = [line for line in printed.splitlines() if line.startswith("Best checkpoint: ")]
    return Path(line.removeprefix("Best checkpoint: "))


def fit(*args, model=SMALL_LSTM, data=INTENTS, run=uq_nlp):
    return printed_checkpoint(run("fit", *model, *data, "--trainer.max_epochs=2", *args))


def metrics_of(checkpoint, *args, output=None, run=uq_nlp):
    run("test", "--ckpt_path", checkpoint, *(["--output", output] if output else []), *args)
    return json.loads((Path(output or checkpoint.parents[1]) / "metrics.json").read_text())
