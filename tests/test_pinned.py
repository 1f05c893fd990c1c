"""The figures and the answers of a few seeded runs, which no change of structure may move.

After a change that is meant to move them: ``python -m tests.test_pinned``.
"""

import json
import os
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import pytest
import torch

import uq_nlp
from tests.backbones import save_backbone
from tests.making import entities, intents, small

PINNED = Path(__file__).with_name("pinned.json")
TEXTS = ["can I renew the book that I took out in March", "Anna Berg flew from Oslo to Rome on Sunday", "zzz", ""]
RUNS = {
    "intents": ("LSTM", intents, {"val_size": 0.3}),
    "intents in folds": ("FrozenTransformer", intents, {"folds": 4, "test_file": None}),
    "entities": ("LSTMEnsemble", entities, {"val_size": 0.3}),
    "entities in folds": ("LSTM", entities, {"folds": 2, "test_file": None}),
}


def flat(value, prefix=""):
    if not isinstance(value, dict | list):
        return {prefix: value}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, inner in pairs for key, leaf in flat(inner, f"{prefix}/{name}").items()}


def halfway(x1, f1, g1, x2, f2, g2, bounds=None):
    """In place of the line search's cubic. On its first short step, rounding decides whether that has a minimum."""
    return sum(bounds or (x1, x2)) / 2


@mock.patch("torch.optim.lbfgs._cubic_interpolate", halfway)
@mock.patch("uq_nlp.networks.token_head.ROUNDS", 2)  # Each further round magnifies the rounding.
def results(name, backbone):
    method, make, options = RUNS[name]
    data = make(tokenizer=None, batch_size=16, **options)
    quiet = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False}
    with warnings.catch_warnings(action="ignore"):
        run = uq_nlp.fit(small(method, backbone, max_error=0.6), data, max_epochs=4, **quiet)
        metrics = uq_nlp.test(run.checkpoint, **quiet).metrics
        answers = uq_nlp.load(run.checkpoint, "cpu").predict(TEXTS)
    for answer in answers:
        answer["words"] = answer.get("words", [])[:2]
    return {**metrics, **flat(answers, "answers")}


@pytest.mark.parametrize("name", RUNS)
def test_a_seeded_run_gives_its_pinned_results(name, backbones):
    pinned, found = json.loads(PINNED.read_text())[name], results(name, backbones["bert"])
    assert len(pinned) > 150
    # Another processor rounds otherwise, and training carries that on.
    due = {
        key: pytest.approx(one, rel=1e-3, abs=1e-3) if isinstance(one, float) else one for key, one in pinned.items()
    }
    assert {key: found.get(key, "missing") for key in pinned} == due


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        bert = save_backbone("bert", Path(folder, "bert"))
        PINNED.write_text(json.dumps({name: results(name, bert) for name in RUNS}, indent=0) + "\n")
