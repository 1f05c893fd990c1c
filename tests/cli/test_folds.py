"""Cross-validation through the commands."""

import json
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from sklearn.metrics import roc_auc_score

import uq_nlp as package
from tests.cli.running import SMALL_LSTM, fit, metrics_of, printed_checkpoint, small_flags, uq_nlp, uq_nlp_process
from tests.making import METHODS, SAMPLES, every_method, intents, small_lstm, trainer, write
from uq_nlp.calibration import Calibrator
from uq_nlp.calibration.cross_validation import cross_fitted, fit_out_of_fold
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.io.prediction_files import read_out_of_fold
from uq_nlp.methods import calibration

TRAIN = [f"--data.train_file={SAMPLES / 'intents_train.csv'}", "--data.folds=3"]
TAGGED = [f"--data.train_file={SAMPLES / 'entities_train.conll'}", "--data.folds=2"]
OOD = f"--data.ood_files={json.dumps({'other': str(SAMPLES / 'intents_out_of_scope.csv')})}"
ROWS = pd.read_csv(SAMPLES / "intents_train.csv")


@pytest.fixture(scope="module")
def _fitted(tmp_path_factory):
    root = f"--trainer.default_root_dir={tmp_path_factory.mktemp('folds')}"
    return fit(root, "--trainer.max_epochs=12", "--model.max_error=0.45", data=TRAIN).parents[1]


@pytest.fixture
def best(_fitted):
    return Path(shutil.copytree(_fitted, "run")) / "checkpoints" / "best.ckpt"


def test_every_row_trains_and_calibrates_and_the_figures_are_named_out_of_fold(best):
    printed = uq_nlp("test", "--ckpt_path", best)
    metrics, kept = json.loads(Path("run/metrics.json").read_text()), pd.read_parquet("run/out_of_fold.parquet")
    assert "approximate" in printed
    assert "There is no test set" in printed
    assert (metrics["fitted/guarantee"], metrics["fitted/num_calibration_items"]) == ("approximate", len(ROWS))
    assert not [key for key in metrics if key.startswith(("test/", "val/"))]
    assert [*kept.text] == [*ROWS.text]
    assert kept.fold.value_counts().tolist() == [140] * 3
    assert metrics["out_of_fold/accuracy"] == pytest.approx((kept.prediction == ROWS.label).mean())
    answers = pd.DataFrame(package.load(best).predict(ROWS.text))
    assert (answers.label == ROWS.label).mean() > 0.9 > 0.8 > metrics["out_of_fold/accuracy"] > 0.3
    written = pd.read_parquet("run/predictions/out_of_fold.parquet")
    assert metrics["out_of_fold/selective/answered"] == pytest.approx(1 - written.abstain.mean())


def test_random_labels_cannot_be_predicted_out_of_fold_even_with_copies():
    noise = ROWS[:200].assign(label=np.random.default_rng(0).choice(["a", "b"], 200))
    pd.concat([noise] * 3).to_csv("noise.csv")
    checkpoint = fit("--trainer.max_epochs=6", data=["--data.train_file=noise.csv", "--data.folds=2"])
    metrics = metrics_of(checkpoint)
    assert (pd.DataFrame(package.load(checkpoint).predict(noise.text)).label == noise.label).mean() > 0.95
    assert metrics["out_of_fold/num_items"] == 200
    assert metrics["out_of_fold/accuracy"] < 0.6


def test_a_folds_decisions_owe_nothing_to_its_own_labels(best):
    outputs, calibrator = read_out_of_fold(Path("run/out_of_fold.parquet")), package.load(best).calibrator
    own = outputs.fold == 1
    spoiled = replace(
        outputs, gold=[outputs.labels[0] if one else gold for one, gold in zip(own, outputs.gold, strict=True)]
    )
    first, second = cross_fitted(calibrator, outputs), cross_fitted(calibrator, spoiled)
    others = outputs.rows(~own)
    expected = Calibrator.fit(others, others, calibrator.options, calibrator.ood_score).decide(outputs.rows(own))
    for found in (first, second):
        np.testing.assert_array_equal(found.scaled.probs[own], expected.scaled.probs)
        np.testing.assert_array_equal(found.sets[own], expected.sets)
        np.testing.assert_array_equal(found.abstain[own], expected.abstain)
    assert (first.sets[~own] != second.sets[~own]).any()


def test_no_fold_answers_if_the_served_model_does_not(best):
    outputs, calibrator = read_out_of_fold(Path("run/out_of_fold.parquet")), package.load(best).calibrator
    assert not cross_fitted(calibrator, outputs).abstain.all()
    all_wrong = replace(calibrator.items, prediction=np.full_like(calibrator.items.target, -1))
    assert cross_fitted(replace(calibrator, items=all_wrong), outputs).abstain.all()


def test_folds_whose_scores_lie_on_different_scales_are_warned_of(best):
    outputs, options = read_out_of_fold(Path("run/out_of_fold.parquet")), package.load(best).calibrator.options
    scores = np.random.default_rng(0).normal(size=len(ROWS))
    with warnings.catch_warnings(action="error"):
        fit_out_of_fold(replace(outputs, scores={"own": scores}), options, "own", {})
    with pytest.warns(DataWarning, match="different scales"):
        fit_out_of_fold(replace(outputs, scores={"own": scores + 2 * (outputs.fold == 1)}), options, "own", {})


def test_a_class_in_one_group_and_copies_that_disagree_are_pointed_out(capsys):
    rows = ROWS[::4].assign(group=lambda table: table.label.where(table.label == ROWS.label[0], table.text))
    pd.concat([rows, rows[-2:].assign(label=["a", "b"])]).to_csv("rows.csv")
    fit(data=["--data.train_file=rows.csv", "--data.group_column=group", "--data.folds=2"])
    said = capsys.readouterr().err
    assert f"All examples of {ROWS.label[0]!r} lie in one fold" in said
    assert "For 2 of those texts the labels disagree" in said


def test_inspect_takes_a_run_that_has_no_test_rows(best):
    assert "other" in uq_nlp("inspect", "--config=run/config.yaml", OOD, "--output=shift")


def test_ood_sets_are_told_from_the_out_of_fold_rows(best):
    metrics = metrics_of(best, OOD)
    assert metrics["out_of_fold/num_items"] == 420
    usual, other = (pd.read_parquet(f"run/predictions/{name}.parquet") for name in ("out_of_fold", "other"))
    expected = roc_auc_score([0] * len(usual) + [1] * len(other), pd.concat([usual, other])["score/entropy"])
    assert metrics["other/auroc/entropy"] == pytest.approx(expected)


@pytest.mark.slow
def test_held_out_labels_need_no_test_file():
    label = ROWS.label[0]
    metrics = metrics_of(fit(f"--data.ood_labels={label}", data=TRAIN))
    held = (ROWS.label == label).sum()
    assert (metrics["held_out/num_items"], metrics["out_of_fold/num_items"]) == (held, 420 - held)


def test_a_test_file_takes_their_place_and_a_validation_file_makes_the_promise_exact(best):
    test_file = f"--data.test_file={SAMPLES / 'intents_test.csv'}"
    metrics = metrics_of(best, test_file)
    assert (metrics["test/num_items"], metrics["fitted/guarantee"]) == (130, "approximate")
    assert "out_of_fold/accuracy" not in metrics
    printed = uq_nlp("calibrate", "--ckpt_path", best, test_file.replace("test_file", "val_file"))
    assert "approximate" not in printed
    assert metrics_of(printed_checkpoint(printed), test_file)["fitted/guarantee"] == "exact"


def test_predict_calls_the_promise_approximate(best, capsys):
    uq_nlp("predict", "--ckpt_path", best, "--input", write("new.txt", "hello\n"))
    assert "approximate" in capsys.readouterr().err


def test_what_would_need_rows_that_were_not_set_aside_is_refused(best, refused):
    for command in ("validate", "calibrate"):
        refused("No validation rows are set aside", command, "--ckpt_path", best)
    refused("not those held out at fit", "test", "--ckpt_path", best, "--data.folds=0")
    refused("not those held out at fit", "test", "--ckpt_path", best, "--data.test_size=0.2")
    with pytest.raises(InputError, match="trained on"):
        package.calibrate(best, intents(val_file=SAMPLES / "intents_train.csv"))
    refused("cross-validated in 3 folds", "test", "--ckpt_path", best, "--data.folds=4")
    refused("need the run's out_of_fold.parquet", "test", "--ckpt_path", shutil.copy(best, "alone.ckpt"))
    shutil.copy(fit(data=TRAIN).parents[1] / "out_of_fold.parquet", "run")
    refused("is another run's", "test", "--ckpt_path", best)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--data.folds=1"], "folds must be at least 2"),
        (["--data.folds=500"], "500 folds need as many distinct sentences"),
        (["--trainer.callbacks=EarlyStopping", "--trainer.callbacks.monitor=val/nll"], "chooses an epoch"),
    ],
)
def test_mistakes_are_found_before_training(refused, flags, message):
    refused(message, "fit", *SMALL_LSTM, *TRAIN, *flags)


def test_one_trainer_cannot_fit_the_folds_and_a_trained_method_cannot_start_them():
    with pytest.raises(InputError, match=r"call uq_nlp\.fit"):
        trainer().fit(small_lstm(), datamodule=intents(folds=2))
    trainer().fit(method := small_lstm(), datamodule=intents())
    with pytest.raises(InputError, match="trained already"):
        package.fit(method, intents(folds=2))


@pytest.mark.slow
def test_a_fit_that_dies_in_a_fold_goes_on_from_it(monkeypatch, refused):
    unbroken, finish = fit(data=TRAIN), calibration.finish_fit

    def die_in_the_second_fold(method):
        if method.data.fold and method.data.fold.index == 1:
            raise RuntimeError("The machine went down.")
        finish(method)

    with monkeypatch.context() as patch:
        patch.setattr(calibration, "finish_fit", die_in_the_second_fold)
        with pytest.raises(RuntimeError, match="went down"):
            fit("--output=broken", data=TRAIN)
    assert not Path("broken/out_of_fold.parquet").exists()
    refused("not calibrated", "test", "--ckpt_path=broken/checkpoints/best.ckpt")
    printed = uq_nlp("fit", "--ckpt_path=broken/checkpoints/last.ckpt")
    assert [line for line in printed.splitlines() if line.startswith("Fold")] == ["Fold 2 of 3.", "Fold 3 of 3."]
    assert metrics_of(printed_checkpoint(printed)) == metrics_of(unbroken)
    assert [path.name for path in Path("broken").glob("*.parquet")] == ["out_of_fold.parquet"]


@pytest.mark.slow
def test_a_longer_resumed_fit_repeats_the_folds_and_changed_rows_are_refused(refused):
    ROWS.to_csv("rows.csv")
    last = fit(data=["--data.train_file=rows.csv", "--data.folds=2"]).with_name("last.ckpt")
    assert "Fold" not in uq_nlp("fit", "--ckpt_path", last)
    assert "Fold 1 of 2" in uq_nlp("fit", "--ckpt_path", last, "--trainer.max_epochs=3")
    ROWS[1:].to_csv("rows.csv")
    refused("not those of the fit", "fit", "--ckpt_path", last, "--trainer.max_epochs=4")


@every_method
def test_every_method_cross_validates_a_tagger(backbones, name):
    flags = ["--data.train_size=30", "--trainer.max_epochs=1", "--trainer.logger=false"]
    checkpoint = fit(*flags, model=small_flags(name, backbones["bert"]), data=TAGGED)
    metrics = metrics_of(checkpoint, "--trainer.logger=false")
    assert metrics["out_of_fold/num_sentences"] == 30
    assert all(metrics[f"out_of_fold/mean/{score}"] is not None for score in METHODS[name])
    assert 0.5 < metrics["out_of_fold/conformal/entity_coverage"] <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "cls", "method", "own"),
    [
        (TRAIN, "TextClassification", "FrozenTransformer", "prior_precision"),
        (TAGGED, "TokenClassification", "FewShotTransformer", "token_dropout"),
    ],
)
def test_a_file_alone_is_enough_and_fit_says_what_it_chose(backbones, data, cls, method, own):
    flags = [f"--model.backbone={backbones['bert']}", f"--model.{own}=0.1", "--trainer.max_steps=1"]
    printed = uq_nlp("fit", data[0], *flags)
    assert f"--data {cls}DataModule" in printed
    assert f"The method is --model {method}" in printed
    assert ("no use of --trainer.max_steps" if method == "FrozenTransformer" else "Fold 5 of 5") in printed
    config = yaml.safe_load((printed_checkpoint(printed).parents[1] / "config.yaml").read_text())
    assert (config["data"]["class_path"], config["data"]["init_args"]["folds"]) == (f"uq_nlp.data.{cls}DataModule", 5)


@pytest.mark.slow
def test_a_study_cross_validates_on_request_and_always_has_test_rows(backbones):
    frozen = {"frozen": {"model": "FrozenTransformer", "model.backbone": backbones["bert"]}}
    lstm = {"lstm": {"model": "LSTM", "model.hidden_size": 8, "model.embedding_size": 8, "trainer.max_epochs": 1}}
    data = {"data.train_file": str(SAMPLES / "intents_train.csv"), "trainer.accelerator": "cpu"}
    corpora = {
        name: {"data": "TextClassificationDataModule", "overrides": data | more, "methods": frozen | lstm}
        for name, more in (("folds", {"data.folds": 2}), ("held", {}))
    }
    uq_nlp("study", write("a.yaml", yaml.safe_dump({"seeds": [0], "corpora": corpora})), "--output=study")
    found = pd.read_csv("study/runs.csv").groupby("corpus")[["train_size", "fitted/guarantee", "test/num_items"]]
    assert [rows.drop_duplicates().to_numpy().tolist() for _, rows in found] == [
        [[357, "approximate", 63]],
        [[294, "exact", 63]],
    ]
    assert "approximate" in Path("study/report.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "strategy"), [("FrozenTransformer", "ddp"), ("FewShotTransformer", "ddp"), ("DDUTransformer", "ddp_spawn")]
)
def test_folds_on_two_ranks(backbones, name, strategy):
    two, model = ["--trainer.devices=2", f"--trainer.strategy={strategy}"], small_flags(name, backbones["bert"])
    checkpoint = fit(*two, model=model, data=TRAIN, run=uq_nlp_process)
    metrics, outputs = metrics_of(checkpoint, OOD), read_out_of_fold(checkpoint.parents[1] / "out_of_fold.parquet")
    assert outputs.text == [*ROWS.text]
    assert (metrics["fitted/num_calibration_items"], metrics["fitted/guarantee"]) == (420, "approximate")
    if name == "FrozenTransformer":
        one = read_out_of_fold(fit(model=model, data=TRAIN).parents[1] / "out_of_fold.parquet")
        torch.testing.assert_close(outputs.probs, one.probs, atol=1e-4, rtol=0)
