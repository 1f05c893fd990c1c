"""What users have stored, in any format that was ever written, opens whole."""

import json
import math
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml

import uq_nlp as package
from tests.cli.running import metrics_of, printed_checkpoint, uq_nlp
from tests.making import intents, trainer
from tests.study.making import rows_of
from uq_nlp.checkpoints import checkpoint
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.io.rows import digest
from uq_nlp.methods import LSTM
from uq_nlp.results import storage
from uq_nlp.study import records

HERE = Path(__file__).parent
FORMATS = sorted(HERE.glob("format_*"))
each_format = pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
each_run = pytest.mark.parametrize(
    "run",
    sorted(HERE.glob("format_*/study/*/*/all/0")),
    ids=lambda path: "-".join([path.parts[-6], *path.parts[-4:-2]]),
)


def moved_data(run):
    """The flags that say where a run's files are now."""
    given = yaml.safe_load((run / "config.yaml").read_text())["data"]["init_args"]

    def now(path):
        return str(run.parents[4] / "data" / Path(path).name)

    ood = json.dumps({name: now(path) for name, path in given["ood_files"].items()})
    return [*(f"--data.{key}={now(given[key])}" for key in ("train_file", "test_file")), f"--data.ood_files={ood}"]


def figures(metrics):
    return {key: value for key, value in metrics.items() if key.startswith(("test/", "other/"))}


def test_the_present_format_is_kept():
    newest = max(module.FORMAT_VERSION for module in (checkpoint, storage, records))
    assert HERE / f"format_{newest}" in FORMATS


@each_run
def test_a_checkpoint_gives_its_stored_results(run):
    path = run / "checkpoints" / "best.ckpt"
    now = metrics_of(path, *moved_data(run), "--trainer.logger=false", output="again")
    then = json.loads((run / "metrics.json").read_text())
    assert now.keys() >= then.keys()
    if {"format_1", "entities"} <= {*run.parts}:  # Its sets now cover the entities' words too.
        stored = torch.load(path)["uq_nlp"]
        is_entity = stored["calibration"]["target"] != stored["schema"]["labels"].index("O")
        scores = (1 - stored["calibration"]["gold"]["prob"][is_entity]).sort().values
        rank = math.ceil((1 - then["settings/conformal_alpha"]) * (len(scores) + 1))
        then["fitted/conformal_threshold"] = scores[rank - 1].item()
    kept = [key for key in then if key.startswith(("settings/", "fitted/"))]
    assert {key: now[key] for key in kept} == pytest.approx({key: then[key] for key in kept})

    predictor, rows = package.load(path, "cpu"), pd.read_parquet(run / "predictions" / "test.parquet")
    tagging = predictor.schema.task == "tagging"
    results = predictor.predict(rows.groupby("sentence").text.agg(list))
    confidence = [item["confidence"] for result in results for item in (result["words"] if tagging else [result])]
    # Another build of PyTorch may draw other samples from the same seed.
    tolerance = 0.05 if predictor.method.is_random else 1e-5
    assert confidence == pytest.approx([probs.max() for probs in rows.calibrated_probs], abs=tolerance)
    assert now["test/nll"] == pytest.approx(then["test/nll"], abs=tolerance)


@each_run
def test_predictions_give_their_stored_figures(run):
    test, other = (run / "predictions" / f"{name}.parquet" for name in ("test", "other"))
    now = figures(package.evaluate(test, {"other": other}).metrics)
    then = json.loads((run / "metrics.json").read_text())
    assert {"test/ece", "other/auroc/entropy"} <= now.keys() & then.keys()
    shared = now.keys() & then.keys()
    assert {key: now[key] for key in shared} == pytest.approx({key: then[key] for key in shared})


@each_format
def test_a_config_fits_and_a_fit_resumes(stored):
    run = stored / "study/entities/lstm/all/0"
    assert printed_checkpoint(uq_nlp("fit", f"--config={run / 'config.yaml'}", *moved_data(run))).exists()

    Path("resumed/checkpoints").mkdir(parents=True)
    last = shutil.copy(stored / "last.ckpt", "resumed/checkpoints")
    before = torch.load(last)
    uq_nlp("fit", f"--ckpt_path={last}", "--trainer.max_epochs=3", *moved_data(run))
    [moments, *_] = torch.load(last)["optimizer_states"][0]["state"].values()
    assert moments["step"] == before["global_step"] * 3 / 2


@pytest.mark.slow
@each_format
def test_a_study_stays_finished_and_reports_the_same(stored):
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    assert "and 0 to do" in uq_nlp("study", "study.yaml", "--output=study", "--dry-run")
    Path("study/runs.csv").unlink()
    assert "is model uncertainty" in uq_nlp("report", "study")
    for now, then in zip(rows_of("study", times=True), rows_of(stored / "study", times=True), strict=True):
        assert now.items() >= then.items()


def test_a_checkpoint_of_format_1_keeps_its_held_out_rows():
    run = HERE / "format_1/study/intents/lstm/all/0"
    path, data = run / "checkpoints/best.ckpt", HERE / "format_1/data"
    stored = torch.load(path)["TextClassificationDataModule"]["held_out"]
    assert "accuracy" in uq_nlp("validate", "--ckpt_path", path, *moved_data(run))
    for is_set_up in (False, True):
        module = intents(train_file=data / "intents_train.csv", val_size=0.4)
        if is_set_up:
            module.setup()
        trainer().validate(LSTM.load_from_checkpoint(path), datamodule=module, verbose=False)
        module.setup("fit")
        assert digest(module.splits["train"]) == stored["train"]


@pytest.mark.slow
def test_a_new_run_in_a_study_of_format_1_gets_the_rows_of_the_old_ones():
    shutil.copytree(HERE / "format_1", ".", dirs_exist_ok=True)
    Path("study/entities/lstm/all/0/metrics.json").unlink()
    then = json.loads(Path("study/entities/lstm/all/0/run.json").read_text())["recipe"]["rows"]
    assert "1 to do" in uq_nlp("study", "study.yaml", "--output=study", "--index=10", "--keep_checkpoints")
    state = torch.load("study/entities/lstm/all/0/checkpoints/best.ckpt")["TokenClassificationDataModule"]
    assert state["splits"]["digests"]["val"] == then["val"]


def test_a_tagger_of_format_1_answers_entities_only_once_it_is_calibrated_again():
    run = HERE / "format_1/study/entities/lstm/all/0"
    path, options = run / "checkpoints/best.ckpt", {"max_error": 0.99, "unfamiliar_rate": 0}
    with pytest.warns(DataWarning, match="format 1.* Run uq-nlp calibrate"):
        old = package.load(path, "cpu", **options).calibrator
    again = printed_checkpoint(uq_nlp("calibrate", "--ckpt_path", path, "--output=again", *moved_data(run)))
    new = package.load(again, "cpu", **options).calibrator
    assert (old.ood_score, old.thresholds.certificate) == ("confidence", None)
    assert (new.ood_score, new.items.target.tolist()) == ("dempster_shafer", old.items.target.tolist())
    assert new.items.entities is not None


def test_a_cross_validated_run_gives_its_out_of_fold_figures():
    run = HERE / "format_2/folds"
    metrics = metrics_of(run / "checkpoints/best.ckpt", "--trainer.logger=false", output="folds")
    rows = pd.read_parquet(run / "out_of_fold.parquet")
    assert metrics["out_of_fold/accuracy"] == pytest.approx((rows.label == rows.prediction).mean())


@pytest.mark.slow
def test_a_study_does_not_mix_the_few_label_methods_of_two_versions():
    shutil.copytree(HERE / "format_3", ".", dirs_exist_ok=True)
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace("seeds:\n- 0", "seeds:\n- 0\n- 1"))
    with pytest.raises(InputError, match=r"before version 0.4.* --rerun frozen_transformer"):
        package.run_study("study.yaml", "study")
