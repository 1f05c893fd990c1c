"""What a checkpoint can make a command do, and what it tells of the training text."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import torch

from tests.cli.running import INTENTS, fit, metrics_of, printed_checkpoint, uq_nlp
from tests.making import SAMPLES, write
from uq_nlp import load
from uq_nlp.errors import InputError
from uq_nlp.networks import TransformerEncoder

MODULE = """
from pathlib import Path
from pytorch_lightning import Callback
from uq_nlp.methods import LSTM

Path("imported").touch()

class Model(LSTM): pass
class Hook(Callback): pass
"""


@pytest.fixture(autouse=True)
def _strangers_module(monkeypatch):
    monkeypatch.syspath_prepend(write("stranger.py", MODULE).parent.absolute())
    yield
    sys.modules.pop("stranger", None)


def edited(path, edit):
    content = torch.load(path)
    edit(content["uq_nlp"]["config"])
    torch.save(content, path)
    return path


def test_a_class_from_outside_is_imported_only_on_the_users_word(refused, checkpoint):
    edited(checkpoint, lambda config: config["model"].update(class_path="stranger.Model"))
    for command in ("test", "validate", "predict"):
        refused("(?s)code in 'stranger'.*--allow_import stranger", command, "--ckpt_path", checkpoint)
    with pytest.raises(InputError, match=r"allow_import=\['stranger'\]"):
        load(checkpoint)
    assert type(load(checkpoint, allow_import=["stranger"]).method).__name__ == "Model"
    assert metrics_of(checkpoint, "--allow_import", "stranger")["settings/model"] == "stranger.Model"


@pytest.mark.parametrize(
    "trainer",
    [
        {"callbacks": [{"class_path": "stranger.Hook"}]},
        {"callbacks": ["stranger.Hook"]},
        {"callbacks": "{class_path: stranger.Hook}"},
        {"callbacks+": "stranger.Hook"},
        {"callbacks": [{"class_path": "WeightAveraging", "init_args": {"avg_fn": "stranger.Hook"}}]},
        {"strategy": "stranger.Hook"},
        {"profiler": "hook"},
    ],
    ids=str,
)
def test_so_is_a_part_of_the_trainer(refused, checkpoint, trainer):
    write("hook", "class_path: stranger.Hook")
    last = edited(checkpoint.with_name("last.ckpt"), lambda config: config["trainer"].update(trainer))
    refused("code in 'stranger'|not as uq_nlp writes it", "fit", "--ckpt_path", last)


@pytest.mark.parametrize(
    "value", [{"class_path": "stranger.Model"}, "{class_path: stranger.Model}", "stranger.Model", "hook"]
)
def test_or_an_argument_of_the_data(checkpoint, value, monkeypatch):
    monkeypatch.setattr("uq_nlp.data.sources.load_splits", lambda *_: {})
    write("hook", "class_path: stranger.Hook")
    edited(checkpoint, lambda config: config["data"]["init_args"].update(dataset=value))
    with suppress(SystemExit):
        uq_nlp("test", "--ckpt_path", checkpoint)
    assert not Path("imported").exists()


@pytest.mark.slow
def test_a_checkpoint_picks_no_place_to_write(checkpoint):
    own = {"class_path": "pytorch_lightning.callbacks.ModelCheckpoint"}
    own["init_args"] = {"dirpath": "chosen", "filename": "../../chosen/x", "every_n_train_steps": 5}
    trainer = {"default_root_dir": "chosen", "callbacks": [own], "max_epochs": 7}
    trainer["logger"] = {"class_path": "pytorch_lightning.loggers.CSVLogger", "init_args": {"save_dir": "chosen"}}
    last = edited(checkpoint.with_name("last.ckpt"), lambda config: config["trainer"].update(trainer))
    best = printed_checkpoint(uq_nlp("fit", "--ckpt_path", last.rename("loose.ckpt")))
    assert metrics_of(edited(best, lambda config: config.update(output="chosen")))
    assert list(Path().rglob("chosen")) == []


def test_an_encoders_config_names_no_kernel_to_fetch(backbones):
    config = json.loads(TransformerEncoder.from_pretrained(backbones["bert"]).config)
    encoder = TransformerEncoder.from_config(json.dumps(config | {"attn_implementation": "flex_attention"}))
    assert encoder.model.config._attn_implementation == "sdpa"


def test_a_checkpoint_holds_no_number_from_the_text_and_only_the_place_of_each_training_row():
    rows = pd.read_csv(SAMPLES / "intents_train.csv")
    rows.loc[::30, "text"] += " card 4539148803436467"
    rows.to_csv("a.csv")
    content = torch.load(fit(data=[INTENTS[0], "--data.train_file=a.csv"]))
    vocabulary = json.loads(content["uq_nlp"]["schema"]["tokenizer"]["definition"])["model"]["vocab"]
    assert {piece for piece in vocabulary if re.search("[0-9]", piece)} <= set("0123456789")
    assert content["TextClassificationDataModule"].keys() == {"schema", "splits", "folds"}
    assert not re.search("[a-z] [a-z]|4539", json.dumps(content["TextClassificationDataModule"]["splits"]))


@pytest.mark.slow
def test_nor_a_draw_that_a_calibration_rows_text_has_seeded():
    def draws(name):
        items = torch.load(fit(f"--data.val_file={name}", "--trainer.max_epochs=6"))["uq_nlp"]["calibrator"]["items"]
        mass, prob, rank = (torch.tensor(items["gold"][name]) for name in ("mass", "prob", "rank"))
        return (mass / prob).where(rank == 1, torch.nan)

    rows = pd.read_csv(SAMPLES / "intents_test.csv")
    rows.to_csv("a.csv"), rows.assign(text=rows.text.str.upper()).to_csv("b.csv")
    torch.testing.assert_close(first := draws("a.csv"), draws("b.csv"), equal_nan=True)
    assert first.isfinite().sum() > 10
