"""The exports, calibrators, sheets and checkpoints of each release give the answers that they gave then."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

import uq_nlp as package
from tests.cli.running import metrics_of, printed_checkpoint, uq_nlp
from tests.labelling.making import play
from uq_nlp.data import TextClassificationDataModule, TokenClassificationDataModule
from uq_nlp.labelling.sheets import exchange_sheets

HERE = Path(__file__).parent
RELEASES = sorted(HERE.glob("release_*"))
pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
each_release = pytest.mark.parametrize("stored", RELEASES, ids=lambda path: path.name)
MODELS = {name: f"exports/{name}" for name in ("classifier", "int8")} | {
    name: f"{name}/checkpoints/best.ckpt" for name in ("frozen", "laplace", "swag", "fine_tuned", "language_model")
}


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def assert_same(now, then, keys=("label", "prediction_set", "abstain", "unfamiliar"), tolerance=1e-5):
    assert [[one[key] for key in keys] for one in now] == [[one[key] for key in keys] for one in then]
    assert [one["confidence"] for one in now] == pytest.approx([one["confidence"] for one in then], abs=tolerance)


def is_on_threshold(probability, predictor):
    return abs(1 - probability - predictor.calibrator.thresholds.sets[0]) < 1e-6


def test_the_present_release_is_kept():
    assert HERE / "_".join(["release", *package.__version__.split(".")[:2]]) in RELEASES


@each_release
@pytest.mark.parametrize("name", MODELS)
def test_a_classifier_gives_its_stored_answers(stored, name):
    predictor = package.load(stored / MODELS[name], "cpu")
    now = predictor.predict(pd.read_csv(stored / "data/new.csv").text)
    then = json_lines(stored / f"answers/{name}.jsonl")
    if name == "fine_tuned":  # These rows calibrated it, so one lies on the threshold, where rounding decides.
        for result in (*now, *then):
            on_it = [one["label"] for one in result["alternatives"] if is_on_threshold(one["probability"], predictor)]
            result["prediction_set"] = [label for label in result["prediction_set"] if label not in on_it]
        for new, old in zip(now, then, strict=True):  # Each row's OOD score ties with its own, too.
            if abs(new["familiarity"] - old["familiarity"]) == pytest.approx(1 / (len(predictor.calibrator.items) + 1)):
                new["unfamiliar"] = old["unfamiliar"]
                new["abstain"] = old["abstain"]
    assert_same(now, then, tolerance=1e-3 if name == "int8" else 1e-5)


@pytest.mark.parametrize("folder", sorted(HERE.glob("release_*/exports/frozen")), ids=lambda path: path.parts[-3])
def test_an_export_that_reads_ngrams_gives_its_stored_answers(folder):
    stored = folder.parents[1]
    now = package.load(folder).predict(pd.read_csv(stored / "data/new.csv").text)
    assert_same(now, json_lines(stored / "answers/frozen_export.jsonl"))


@each_release
def test_a_tagger_gives_its_stored_answers(stored):
    now = package.load(stored / "exports/tagger").predict((stored / "data/new.txt").read_text().splitlines())
    for new, old in zip(now, json_lines(stored / "answers/tagger.jsonl"), strict=True):
        assert_same(new["words"], old["words"], ("label", "prediction_set", "start"))
        assert_same(new["entities"], old["entities"], ("label", "abstain", "start"))


@each_release
def test_a_calibrator_gives_its_stored_decisions(stored):
    package.decide(stored / "calibrator.json", stored / "data/probabilities.csv", "decided.jsonl")
    assert_same(json_lines("decided.jsonl"), json_lines(stored / "answers/decided.jsonl"))


@each_release
def test_a_checkpoint_keeps_its_rows_among_groups_and_near_copies(stored):
    path, moved = stored / "classifier/checkpoints/best.ckpt", f"--data.train_file={stored / 'data/train.csv'}"
    then = json.loads((stored / "classifier/metrics.json").read_text())
    now = metrics_of(path, moved, "--trainer.logger=false", output="tested")
    assert {key: now[key] for key in then} == pytest.approx(then, abs=1e-5)
    again = printed_checkpoint(uq_nlp("calibrate", "--ckpt_path", path, moved, "--output=again"))
    assert torch.load(again)["uq_nlp"]["splits"]["parts"].keys() == {"train", "val", "test"}
    now = metrics_of(again, "--trainer.logger=false")
    assert {key: now[key] for key in then} == pytest.approx(then, abs=1e-5)


@each_release
def test_a_config_repeats_its_folds(stored, backbones):
    files = f"--data.train_file=[{stored / 'data/train.csv'}, {stored / 'data/picks.csv'}]"
    config = f"--config={stored / 'frozen/config.yaml'}"
    uq_nlp("fit", config, files, f"--model.backbone={backbones['bert']}", "--output=again")
    now, then = (pd.read_parquet(Path(run, "out_of_fold.parquet")) for run in ("again", stored / "frozen"))
    assert now[["text", "fold"]].equals(then[["text", "fold"]])


@each_release
@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl"])
def test_a_taggers_sheet_comes_back(stored, ending):
    path = stored / f"sheets/words.{ending}"
    if ending == "jsonl":
        Path(path.name).write_text(path.read_text().replace("null", '"O"'))
    else:
        kind = "csv" if ending == "csv" else "excel"
        sheet = getattr(pd, f"read_{kind}")(path).assign(labels="O").sort_values("words")
        getattr(sheet, f"to_{kind}")(path.name, index=False)
    rows = TokenClassificationDataModule(path.name).given_rows("train")
    assert sorted(row.text for row in rows) == (stored / "data/new.txt").read_text().splitlines()


@each_release
def test_the_other_tables_come_back(stored):
    assert "picked" in {
        row.origin for row in TextClassificationDataModule(stored / "data/picks.csv").given_rows("train")
    }
    audited = TextClassificationDataModule(stored / "sheets/doubtful.csv").given_rows("train")
    assert sorted(row.text for row in audited) == sorted(pd.read_csv(stored / "data/train.csv").text)
    shutil.copy(stored / "answers/classifier.csv", ".")
    assert package.predict(stored / "exports/classifier", stored / "data/new.csv", "classifier.csv").num_rows == 39
    shutil.copytree(stored / "monitored", "monitored")
    assert package.monitor(stored / "exports/classifier", ["hello"], "monitored", group_column=None).unfamiliar_file


@pytest.mark.parametrize("model", ["multi_label/checkpoints/best.ckpt", "exports/multi_label"])
@pytest.mark.parametrize("stored", [path.parent for path in HERE.glob("*/multi_label")], ids=lambda path: path.name)
def test_a_model_of_several_labels_gives_its_stored_answers(stored, model):
    now = package.load(stored / model, "cpu").predict(pd.read_csv(stored / "data/new.csv").text)
    assert_same(now, json_lines(stored / "answers/multi_label.jsonl"), ("labels", "open", "prediction_set", "abstain"))


@pytest.mark.parametrize("stored", [path.parent for path in HERE.glob("*/job")], ids=lambda path: path.name)
def test_a_job_goes_on_from_its_sheet_to_its_stored_labels(stored):
    table = pd.read_csv(stored / "data/train.csv")
    job = package.LabellingJob(shutil.copytree(stored / "job", "job"))
    sheet = pd.read_excel("job/sheet_001.xlsx")
    sheet.assign(label=table.label[sheet.row].to_numpy()).to_excel("job/sheet_001.xlsx", index=False)
    assert exchange_sheets(job).num_taken == len(sheet)
    play(job, table)
    columns = ["label", "labelled_by"]
    assert pd.DataFrame(job.outcome().rows)[columns].equals(pd.read_csv(stored / "answers/labelled.csv")[columns])
