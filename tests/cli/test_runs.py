import errno
import json
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.cli.running import (
    ENTITIES,
    INTENTS,
    LOGGING,
    SMALL_LSTM,
    fit,
    metrics_of,
    printed_checkpoint,
    small_flags,
    uq_nlp,
    uq_nlp_process,
)
from tests.making import REPOSITORY, SAMPLES, intents, rows_of, small_lstm, trainer
from tests.outside import Interrupted
from tests.references import auroc_of
from uq_nlp import load
from uq_nlp.callbacks import BestCheckpoint
from uq_nlp.methods.collector import Collector


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def test_a_run_leaves_its_files_and_prints_its_figures():
    printed = uq_nlp("fit", LOGGING, *SMALL_LSTM, *INTENTS, "--trainer.max_epochs=2")
    for split, size in {"train": 357, "val": 31, "calibration": 32, "test": 130, "other": 80}.items():
        assert re.search(rf"^{split} +{size}\b", printed, re.MULTILINE)
    checkpoint = printed_checkpoint(printed)
    printed = uq_nlp("test", "--ckpt_path", checkpoint)
    folder = Path("runs/text_classification/lstm/version_0")
    files = {re.sub(r"events\..*", "events", str(path.relative_to(folder))) for path in Path().rglob("*.*")}
    assert files == {
        *("config.yaml", "hparams.yaml", "events", "metrics.json", "checkpoints/best.ckpt", "checkpoints/last.ckpt"),
        *("predictions/test.parquet", "predictions/other.parquet", "report.html"),
    }
    metrics = json.loads((folder / "metrics.json").read_text())
    assert re.search(rf"^accuracy +{metrics['test/accuracy']:.4f}", printed, re.MULTILINE)
    assert re.search(rf"^length +{metrics['other/auroc/length']:.4f}", printed, re.MULTILINE)


@pytest.mark.slow
def test_tensorboard_has_every_overall_figure_of_metrics_json_and_the_curves():
    checkpoint = fit(LOGGING, "--trainer.max_epochs=3", "--data.batch_size=4", data=ENTITIES)
    metrics = metrics_of(checkpoint, LOGGING)
    board = EventAccumulator(str(checkpoint.parents[1]), {"images": 0}).Reload()
    figures = {key: value for key, value in metrics.items() if re.match("test/|chat/", key) and value is not None}
    figures = {key: value for key, value in figures.items() if not re.search("/class/|/interval/", key)}
    assert {key: board.Scalars(key)[-1].value for key in figures} == pytest.approx(figures)
    assert len(board.Images("val/reliability")) == len(board.Scalars("val/ece")) == 3
    assert set(board.Tags()["images"]) >= {
        *("test/reliability", "test/span_reliability", "test/risk_coverage", "chat/reliability"),
        *("chat/risk_coverage", "chat/score_histograms", "chat/roc", "chat/precision_recall"),
        *("test/calibrated/reliability", "test/calibrated/span_reliability"),
    }


@pytest.mark.slow
def test_each_validation_logs_tau_and_detection_from_validation_data_alone():
    watched = f"--data.ood_val_file={SAMPLES / 'entities_chat.conll'}"
    checkpoints = [
        fit(
            LOGGING,
            *options,
            "--trainer.log_every_n_steps=1",
            model=small_flags("VariationalLSTM", None),
            data=ENTITIES,
        )
        for options in ([watched], [watched, f"--data.test_file={SAMPLES / 'entities_chat.conll'}"], [])
    ]
    boards = [EventAccumulator(str(checkpoint.parents[1])).Reload() for checkpoint in checkpoints]
    for key in ("val/token_tau/entropy", "ood_val/sequence_tau/variance", "ood_val/auroc/mutual_information"):
        logged, with_other_test = ([event.value for event in board.Scalars(key)] for board in boards[:2])
        assert len(set(logged)) == 2
        assert logged == with_other_test
    assert {tag.split("/")[0] for tag in boards[0].Tags()["scalars"]} == {"epoch", "train", "val", "ood_val"}
    torch.testing.assert_close(weights(checkpoints[0]), weights(checkpoints[2]), atol=0, rtol=0)


@pytest.mark.slow
def test_more_samples_can_be_drawn_than_at_fit(monkeypatch):
    checkpoint = fit("--model.num_samples=5", model=small_flags("BayesianLSTM", None))
    drawn, add = set(), Collector.add
    monkeypatch.setattr(Collector, "add", lambda *args: (drawn.add(len(args[2].logits)), add(*args)))
    assert metrics_of(checkpoint, "--model.num_samples", "20")["settings/model/num_samples"] == 20
    assert drawn == {20}


@pytest.mark.slow
def test_a_baselines_checkpoint_can_be_tested_with_mc_dropout(backbones):
    checkpoint = fit(model=small_flags("Transformer", backbones["bert"]))
    found = metrics_of(checkpoint, "--model=VariationalTransformer")["other/auroc/mutual_information"]
    assert found == auroc_of(checkpoint.parents[1], "other", "mutual_information")


@pytest.mark.slow
def test_config_yaml_reruns_a_run_from_any_folder(monkeypatch):
    shutil.copy(SAMPLES / "intents_train.csv", "mine.csv")
    first = fit("--seed_everything=3", "--data.train_size=50", data=[INTENTS[0], "--data.train_file=mine.csv"])
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    again = printed_checkpoint(uq_nlp("fit", "--config", first.parents[1] / "config.yaml"))
    other = printed_checkpoint(uq_nlp("fit", "--config", first.parents[1] / "config.yaml", "--seed_everything=4"))
    assert len({first, again, other}) == 3
    torch.testing.assert_close(weights(again), weights(first), atol=0, rtol=0)
    assert not torch.equal(*(weights(path)["network.head.weight"] for path in (first, other)))


def test_validate_gives_the_score_that_picked_the_checkpoint():
    printed = uq_nlp("fit", *SMALL_LSTM, *INTENTS, "--trainer.max_epochs=2", "--data.split_seed=5")
    score = re.search(r"Best validation \w+: (\S+)", printed)[1]
    assert re.search(rf"accuracy +{score}", uq_nlp("validate", "--ckpt_path", printed_checkpoint(printed)))


@pytest.mark.slow
def test_flags_win_over_the_checkpoint_and_the_rest_is_kept():
    checkpoint = fit("--model.num_bins=7", "--model.alpha=0.2")
    stored = metrics_of(checkpoint)
    changed = metrics_of(checkpoint, "--model.alpha=0.5", "--data.ood_files=null", output="changed")
    assert [(one["settings/num_bins"], one["settings/alpha"]) for one in (stored, changed)] == [(7, 0.2), (7, 0.5)]
    assert changed["test/ece"] == stored["test/ece"]
    assert changed["test/width"] < stored["test/width"]
    assert "other/num_items" in stored.keys() - changed.keys()


@pytest.mark.slow
def test_a_moved_checkpoint_needs_no_backbone_training_data_or_network(backbones):
    shutil.copytree(backbones["roberta"], "home/backbone")
    shutil.copy(SAMPLES / "entities_train.conll", "home/train.conll")
    model = ["--model=Transformer", "--model.backbone=home/backbone"]
    checkpoint = fit(
        "--data.train_file=home/train.conll", "--trainer.default_root_dir=home", model=model, data=ENTITIES
    )
    before = metrics_of(checkpoint)
    moved = Path(shutil.move(checkpoint, "moved.ckpt"))
    shutil.rmtree("home")
    offline = partial(uq_nlp_process, HF_HUB_OFFLINE="1", HF_HOME="nowhere")
    assert metrics_of(moved, output="out", run=offline) == before


def test_a_checkpoint_made_in_python_serves_the_command():
    method, data = small_lstm(), intents(train_size=99)
    trainer(callbacks=[BestCheckpoint("run/checkpoints")]).fit(method, datamodule=data)
    trainer().test(method, datamodule=data, verbose=False)
    assert metrics_of(Path("run/checkpoints/best.ckpt")).items() >= method.evaluation.metrics.items()


@pytest.mark.slow
def test_a_broken_fit_resumes_with_its_schedule_optimiser_and_subsample(monkeypatch):
    options = ["--model=tests.outside.Interrupted", *SMALL_LSTM[1:], "--data.train_size=70", "--trainer.max_epochs=4"]
    monkeypatch.setattr(Interrupted, "steps", whole := [])
    fit(*options, model=[])
    monkeypatch.setattr(Interrupted, "steps", pieces := [])
    monkeypatch.setattr(Interrupted, "fail_in", 2)
    with pytest.raises(SystemExit):
        fit(*options, "--trainer.default_root_dir=broken", model=[])
    monkeypatch.setattr(Interrupted, "fail_in", None)
    shutil.move("broken/text_classification/interrupted/version_0", "moved")
    best = printed_checkpoint(uq_nlp("fit", "--ckpt_path=moved/checkpoints/last.ckpt", "--allow_import=tests.outside"))
    assert best == Path("moved/checkpoints/best.ckpt").absolute()
    assert [step[:2] for step in pieces] == [step[:2] for step in whole]
    assert sorted(row for *_, rows in pieces[-3:] for row in rows) == list(range(70))
    resumed, straight = (torch.load(path) for path in ("moved/checkpoints/last.ckpt", *Path("runs").rglob("last.ckpt")))
    assert resumed["optimizer_states"][0]["state"][0]["step"] == 12
    assert resumed["uq_nlp"]["schema"] == straight["uq_nlp"]["schema"]


@pytest.mark.slow
def test_a_method_in_the_working_folder_brings_its_own_score():
    shutil.copy(REPOSITORY / "tests" / "outside.py", "my_methods.py")
    checkpoint = fit(model=["--model=my_methods.Centroid", *SMALL_LSTM[1:]])
    metrics = metrics_of(checkpoint, "--allow_import=my_methods")
    assert metrics["other/auroc/distance"] == auroc_of(checkpoint.parents[1], "other", "distance")
    assert metrics["settings/headline_score"] == "distance"
    assert re.search(
        r"test: score.*\n.*\ndistance", uq_nlp("test", "--ckpt_path", checkpoint, "--model=my_methods.Centroid")
    )


@pytest.mark.slow
def test_scarce_data_gets_more_epochs():
    printed = uq_nlp("fit", *SMALL_LSTM, *INTENTS, "--data.batch_size=15", "--trainer.limit_train_batches=1")
    config = yaml.safe_load((printed_checkpoint(printed).parents[1] / "config.yaml").read_text())
    assert config["trainer"]["max_epochs"] == 13  # 24 steps an epoch, and 300 at least.


@pytest.mark.slow
@pytest.mark.parametrize(("has_bf16", "used"), [(True, "bf16-mixed"), (False, "32-true")])
def test_a_cpu_without_bfloat16_runs_in_full_precision_and_says_so(monkeypatch, capsys, has_bf16, used):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bf16})
    checkpoint = fit("--trainer.precision=bf16-mixed", "--data.train_size=20")
    assert ("no bfloat16" in capsys.readouterr().err) != has_bf16
    assert torch.load(checkpoint)["uq_nlp"]["config"]["trainer"]["precision"] == used
    assert metrics_of(checkpoint)["settings/precision"] == "32-true"


@pytest.mark.slow
@pytest.mark.parametrize("has_new_option", [True, False])
def test_an_option_that_a_class_gains_leaves_a_run_the_same_while_it_has_its_default(
    refused, checkpoint, has_new_option
):
    metrics, path = metrics_of(checkpoint), checkpoint.parents[1] / "metrics.json"
    older = {
        key: value for key, value in metrics.items() if key not in ("settings/model/dropout", "settings/raps_rank")
    }
    path.write_text(json.dumps(older))
    if has_new_option:
        refused("metrics.json .* differs in 'raps_rank'", "test", "--ckpt_path", checkpoint, "--model.raps_rank=5")
    else:
        assert metrics_of(checkpoint) == metrics


def test_a_config_is_utf_8_in_any_locale(monkeypatch):
    first = fit(data=[INTENTS[0], f"--data.train_file={shutil.copy(SAMPLES / 'intents_train.csv', 'blåbær.csv')}"])

    def open_as_on_windows(file, mode="r", *args, plain=open, **kwargs):
        return plain(file, mode, *args, **kwargs if "b" in mode or args else {"encoding": "cp1252"} | kwargs)

    monkeypatch.setattr("builtins.open", open_as_on_windows)
    again = printed_checkpoint(uq_nlp("fit", "--config", first.parents[1] / "config.yaml"))
    torch.testing.assert_close(weights(again), weights(first), atol=0, rtol=0)


def logged(checkpoint, key):
    return [event.value for event in EventAccumulator(str(checkpoint.parents[1])).Reload().Scalars(key)]


def validated_nll(checkpoint):
    return float(re.search(r"^nll +(\S+)", uq_nlp("validate", "--ckpt_path", checkpoint), re.MULTILINE)[1])


def test_the_checkpoint_holds_the_averaged_weights_that_were_scored():
    averaging = "--trainer.callbacks=[{class_path: EMAWeightAveraging, init_args: {decay: 0.95}}]"
    checkpoint = fit(LOGGING, averaging, "--trainer.max_epochs=4")
    scores, losses = logged(checkpoint, "val/task_score"), logged(checkpoint, "val/nll")
    best = max(range(4), key=lambda epoch: (scores[epoch], epoch))
    assert validated_nll(checkpoint) == pytest.approx(losses[best], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("cls", ["ModelCheckpoint", "uq_nlp.callbacks.BestCheckpoint"])
def test_the_user_can_choose_what_picks_the_checkpoint(cls):
    # The worst, so that it cannot be the epoch with the best accuracy by chance.
    own = f"--trainer.callbacks=[{{class_path: {cls}, init_args: {{monitor: val/nll, mode: max}}}}]"
    best = fit(LOGGING, own, "--trainer.max_epochs=4")
    paths = [path for path in best.parent.iterdir() if path.name != "last.ckpt"]
    assert (best.name, len(paths)) == ("best.ckpt", 2 if cls == "ModelCheckpoint" else 1)
    for path in paths:
        assert validated_nll(path) == pytest.approx(max(logged(best, "val/nll")), abs=1e-4)
        assert load(path).predict(["hi"])[0]["confidence"]


def test_training_rows_in_a_later_test_file_are_pointed_out(capsys):
    checkpoint = fit(data=INTENTS[:2])
    metrics_of(checkpoint, f"--data.test_file={SAMPLES / 'intents_train.csv'}")
    assert "In test, 294 of 420 sentences are also in the training rows" in capsys.readouterr().err


def test_so_are_validation_rows_in_the_test_file(capsys):
    fit(f"--data.val_file={SAMPLES / 'intents_test.csv'}")
    assert "In test, 130 of 130 sentences are also in the validation rows" in capsys.readouterr().err


def test_a_column_with_a_colon_in_its_name():
    rows_of("intents_train.csv").set_axis(["Q1: why?", "Q2: topic"], axis=1).to_csv("survey.csv", index=False)
    flags = ["--data.text_column", "Q1: why?", "--data.train_file=survey.csv", "--data.label_column=Q2: topic"]
    assert load(fit(data=flags)).schema.labels == tuple(sorted(set(rows_of("intents_train.csv").label)))


@pytest.mark.parametrize("folds", [0, 2])
def test_a_fit_whose_checkpoint_could_not_be_written_runs_again(monkeypatch, refused, folds):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    flags = ["--output=run", f"--data.folds={folds}", "--data.train_size=40"]
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", full)
        with pytest.raises((OSError, SystemExit)):
            fit(*flags)
    assert Path("run/config.yaml").exists()
    refused("config.yaml exists already", "fit", *SMALL_LSTM, *INTENTS, "--output=run")
    assert fit(*flags).exists()
    refused("exists already", "fit", *SMALL_LSTM, *INTENTS, "--trainer.max_epochs=2", *flags)
