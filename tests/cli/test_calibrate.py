"""calibrate, and the same steps from Python."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

import uq_nlp as package
from tests.cli.running import SMALL_LSTM, fit, metrics_of, printed_checkpoint, small_flags, uq_nlp
from tests.making import SAMPLES
from uq_nlp.data import TextClassificationDataModule
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.methods import LSTM

TRAIN, TEST = SAMPLES / "intents_train.csv", SAMPLES / "intents_test.csv"


def calibrate(checkpoint, *args):
    return printed_checkpoint(uq_nlp("calibrate", "--ckpt_path", checkpoint, *args))


def refusal(capsys, *args):
    with pytest.raises(SystemExit, match="2"):
        uq_nlp(*args)
    return capsys.readouterr().err


@pytest.fixture
def checkpoint():
    shutil.copy(TRAIN, "train.csv")
    shutil.copy(TEST, "more.csv")
    return fit(data=["--data=TextClassificationDataModule", "--data.train_file=train.csv"])


def test_the_fits_own_rows_give_the_fits_own_figures(checkpoint):
    before = checkpoint.read_bytes()
    again = calibrate(checkpoint)
    assert again.parents[1].name == "version_1"
    assert metrics_of(again) == metrics_of(checkpoint)
    assert checkpoint.read_bytes() == before


def test_new_rows_give_new_thresholds_for_the_same_weights_and_test_rows(checkpoint):
    again = calibrate(checkpoint, "--data.val_file=more.csv", "--model.max_error=0.5")
    old, new = metrics_of(checkpoint), metrics_of(again)
    assert old["fitted/num_calibration_items"] < 60 < new["fitted/num_calibration_items"] < 70
    assert (new["test/nll"], new["test/num_items"]) == (old["test/nll"], old["test/num_items"])
    Path("more.csv").unlink()
    assert package.load(again).predict(["when do you open"])[0]["abstain"] is not None


@pytest.mark.parametrize("name", ["train.csv", "mixed.csv"])
def test_rows_that_the_model_trained_on_are_refused(capsys, checkpoint, name):
    some = pd.read_csv(TRAIN).sample(20, random_state=0)
    pd.concat([pd.read_csv(TEST), some.assign(text=some.text.str.upper())]).to_csv("mixed.csv", index=False)
    assert "The model trained on" in refusal(capsys, "calibrate", "--ckpt_path", checkpoint, f"--data.val_file={name}")
    assert not checkpoint.parents[2].joinpath("version_1").exists()


def test_a_larger_share_of_the_training_file_is_refused(capsys, checkpoint):
    assert "trained on" in refusal(capsys, "calibrate", "--ckpt_path", checkpoint, "--data.val_size=0.5")


def test_new_rows_need_no_training_file(capsys, checkpoint):
    Path("train.csv").unlink()
    assert len(package.load(calibrate(checkpoint, "--data.val_file=more.csv")).calibrator.items) > 60
    assert "nothing has checked" in capsys.readouterr().err


def test_test_refuses_validation_rows(capsys, checkpoint):
    assert "uq-nlp calibrate" in refusal(capsys, "test", "--ckpt_path", checkpoint, "--data.val_file=more.csv")


@pytest.mark.slow
def test_python_gives_the_commands_figures(checkpoint):
    method = LSTM(**{name[8:]: json.loads(value) for name, value in (flag.split("=") for flag in SMALL_LSTM[1:])})
    run = package.fit(method, TextClassificationDataModule(train_file="train.csv"), max_epochs=2, accelerator="cpu")
    figures = package.test(run.checkpoint, accelerator="cpu").metrics
    assert "test/calibrated/ece" in figures
    assert figures.items() <= metrics_of(checkpoint).items()
    more = TextClassificationDataModule(train_file="train.csv", val_file="more.csv")
    ours, theirs = package.calibrate(run.checkpoint, more).checkpoint, calibrate(checkpoint, "--data.val_file=more.csv")
    assert metrics_of(ours) == metrics_of(theirs)
    assert torch.load(ours, weights_only=True)["state_dict"].keys() == method.state_dict().keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SNGPTransformer", "DDUTransformer"])
def test_weights_without_their_statistics_get_those_of_a_finished_fit(backbones, name):
    best = fit("--trainer.max_epochs=1", model=small_flags(name, backbones["bert"]))
    finished, completed = metrics_of(best), metrics_of(calibrate(best.with_name("last.ckpt")))
    figures = [key for key in finished if not isinstance(finished[key], str) and not key.startswith("settings/")]
    assert [completed[key] for key in figures] == pytest.approx([finished[key] for key in figures], rel=1e-4)


def test_the_rows_of_a_group_count_as_one():
    rows = pd.read_csv(TRAIN)
    rows.assign(thread=rows.index // 5).to_csv("threads.csv", index=False)
    data = ["--data=TextClassificationDataModule", "--data.train_file=threads.csv", "--data.group_column=thread"]
    printed = uq_nlp("fit", *SMALL_LSTM, *data, "--data.val_size=0.3", "--trainer.max_epochs=1")
    rows, groups = map(int, re.search(r"(\d+) calibration rows in (\d+) groups", printed).groups())
    assert rows == 5 * groups


def test_python_refuses_trained_rows_in_a_datamodule_of_their_own(checkpoint):
    pd.read_csv(TRAIN)[:-1].to_csv("almost.csv", index=False)
    with pytest.raises(InputError, match="The model trained on"):
        package.calibrate(checkpoint, TextClassificationDataModule(val_file="almost.csv"))
    run = package.calibrate(checkpoint, TextClassificationDataModule(val_file="more.csv"), max_error=0.9)
    with pytest.warns(DataWarning, match="cannot support max_error 0.001"):
        tested = package.test(run.checkpoint, TextClassificationDataModule(test_file=TRAIN), max_error=0.001)
    assert (package.load(run.checkpoint).calibrator.options.max_error, tested.metrics["test/selective/answered"]) == (
        0.9,
        0,
    )


def test_trained_rows_that_were_added_to_the_fits_validation_file_are_refused(capsys):
    shutil.copy(TEST, "val.csv")
    checkpoint = fit("--data.val_file=val.csv")
    pd.concat([pd.read_csv(TEST), pd.read_csv(TRAIN)[:9]]).to_csv("val.csv", index=False)
    assert "trained on 9 of" in refusal(capsys, "calibrate", "--ckpt_path", checkpoint)


def test_testing_on_the_calibration_rows_is_warned_of(capsys, checkpoint):
    metrics_of(calibrate(checkpoint, "--data.val_file=more.csv"), f"--data.test_file={TEST}")
    assert "130 of 130 sentences are also in the validation rows" in capsys.readouterr().err
