import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.cli.running import metrics_of, printed_checkpoint, uq_nlp
from tests.making import SAMPLES
from tests.study.making import rows_of, study_file, written
from uq_nlp import write_report

LSTM, FRAGILE = {"model": "LSTM"}, {"model": "tests.outside.Fragile"}


@pytest.fixture
def _no_figures(monkeypatch):
    monkeypatch.setattr("uq_nlp.study.report.corpus_plots", lambda corpus: [])


def study(*args, **changes):
    return uq_nlp("study", study_file(**changes), "--output=out", *args)


@pytest.mark.slow
def test_a_run_is_an_ordinary_fit_and_test_and_all_methods_see_the_same_rows():
    methods = {"lstm": LSTM, "mine": {"model": "tests.outside.Centroid", "data.batch_size": 8}}
    printed = study("--keep_checkpoints", seeds=[4, 5], methods=methods)
    assert "[4/4]" in printed
    assert "left." in printed
    assert printed.endswith(f"Report: {Path('out/report.html')}\n")
    assert {path.name for path in Path().iterdir()} == {"out", "study.yaml"}
    assert not list(Path("out").rglob("events.out.*")), "trainer.logger is false"

    def rows(run):
        stored = torch.load(f"out/c/{run}/checkpoints/best.ckpt", weights_only=True)
        return stored["uq_nlp"]["schema"]["tokenizer"]["definition"]  # It is learned from the subsample.

    assert rows("lstm/60/4") == rows("mine/60/4") != rows("lstm/60/5")
    again = metrics_of(
        printed_checkpoint(uq_nlp("fit", "--config=out/c/mine/60/5/config.yaml")), "--allow_import=tests"
    )
    assert again == json.loads(Path("out/c/mine/60/5/metrics.json").read_text())
    last = rows_of("out", times=True)[-1]
    assert [*last][:6] == ["corpus", "method", "train_size", "seed", "fit_seconds", "test_seconds"]
    assert {key: last[key] for key in again} == {key: "" if one is None else str(one) for key, one in again.items()}
    assert "| mine | distance | {:.3f} ±".format(
        sum(float(row["other/auroc/distance"]) for row in rows_of("out")[2:]) / 2
    ) in Path("out/table.md").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.usefixtures("_no_figures")
def test_only_what_is_new_changed_or_asked_for_is_run_again():
    overrides = {"data.test_file": str(shutil.copy(SAMPLES / "intents_test.csv", "test.csv"))}

    def repeated(*args, **methods):
        before = written("out")
        study(*args, methods=methods, overrides=overrides)
        return [name.split("/")[1] for name, time in sorted(written("out").items()) if before.get(name) != time]

    other = LSTM | {"model.dropout": 0.1}
    assert repeated(a=LSTM) == ["a"]
    assert not list(Path("out").rglob("*.ckpt"))
    Path("out/c/a/60/0/notes.txt").write_text("mine")
    assert repeated(a=LSTM, b=LSTM) == ["b"]
    assert "changed: model.dropout" in study("--dry-run", methods={"a": other}, overrides=overrides)
    assert repeated(a=other, b=LSTM) == ["a"]
    assert repeated("--rerun=b", a=other, b=LSTM) == ["b"]
    overrides["data.test_file"] = str(Path("test.csv").rename("moved.csv"))
    assert repeated(a=other) == []
    assert [row["method"] for row in rows_of("out")] == ["a"]
    with Path("moved.csv").open("a") as file:
        file.write("one row more,opening_hours\n")
    assert repeated(a=other) == ["a"]
    assert Path("out/c/a/60/0/notes.txt").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.usefixtures("_no_figures")
def test_failed_runs_are_reported_and_stop_no_other(capsys):
    Path("fate-0").write_text("raise once"), Path("fate-1").write_text("die once")
    with pytest.raises(SystemExit, match="1"):
        study("--workers=2", seeds=[0, 1, 2], methods={"m": FRAGILE})
    printed = capsys.readouterr().err
    assert "log.txt: ZeroDivisionError: as asked" in printed
    assert "Its process was killed" in printed
    assert "Traceback" in Path("out/c/m/60/0/log.txt").read_text()
    assert "1 of its 3 runs" in Path("out/report.html").read_text("utf-8")
    assert "of which 1 finished and 2 to do" in study(seeds=[0, 1, 2], methods={"m": FRAGILE})
    assert len(rows_of("out")) == 3


@pytest.mark.slow
@pytest.mark.usefixtures("_no_figures")
def test_an_array_job_does_one_run_and_the_report_leaves_outdated_ones_out(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "1"), monkeypatch.setenv("SLURM_JOB_NAME", "study")
    for index in (1, 0):
        study(f"--index={index}", seeds=[7, 8])
        assert len(written("out")) == 2 - index
        assert "c/lstm/60/8" in written("out")
    assert {path.name for path in Path("out").iterdir()} == {"c", "study.json"}
    study("--index=0", seeds=[7, 8], overrides={"trainer.max_epochs": 1})
    write_report("out")
    assert [row["seed"] for row in rows_of("out")] == ["7"]


def test_prepare_loads_each_backbone_and_runs_nothing(backbones, refused):
    def file(backbone):
        path = study_file(methods={"t": {"model": "Transformer", "model.backbone": backbone}})
        path.write_text("".join(line for line in path.read_text().splitlines(True) if "_size: 16" not in line))
        return path

    assert "c/t is ready" in uq_nlp("study", file(backbones["bert"]), "--prepare")
    assert [path.name for path in Path().iterdir()] == ["study.yaml"]
    refused("c/t: Cannot load", "study", file("./no/such/folder"), "--prepare")


@pytest.mark.slow
def test_the_demo_learns_and_ends_with_its_report(monkeypatch, backbones):
    monkeypatch.setattr("uq_nlp.cli.demo.ENGLISH", backbones["bert"])
    printed = uq_nlp("demo", "--seeds=1")
    assert printed.index("What it may be left to do") < printed.index("A person read") < printed.index("A study")
    frozen = {row["corpus"] for row in rows_of("runs/demo") if row["method"] == "frozen_transformer"}
    assert frozen == {"intents", "entities"}
    assert printed.endswith(f"Report: {Path('runs/demo/report.html')}\n")
    assert "too few seeds" in printed
    assert all("model-written" in Path("runs/demo", name).read_text("utf-8") for name in ("report.html", "table.md"))
    assert 0.4 < float(rows_of("runs/demo")[0]["test/accuracy"]) < 0.95
    drawn = {path.name for path in Path("runs/demo/figures/entities").iterdir()}
    names = ("size_test", "size_chat", "quality", "reliability", "risk_coverage", "training", "data_and_model")
    assert drawn == {f"{name}.{kind}" for name in names for kind in ("pdf", "png")}


def test_the_demo_says_when_it_goes_without_the_encoder(monkeypatch):
    monkeypatch.setattr("uq_nlp.cli.demo.ENGLISH", "./no/such/folder")
    monkeypatch.setattr("uq_nlp.cli.study.run", lambda *_: None)
    assert "only the study, without FrozenTransformer" in uq_nlp("demo")
    assert "Frozen" not in Path("runs/demo/demo.yaml").read_text()
