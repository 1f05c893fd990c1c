"""No command replaces a file that it did not write."""

import os
import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.cli.running import INTENTS, fit, metrics_of, printed_checkpoint, uq_nlp
from tests.cli.test_evaluate import CLEAN
from tests.making import SAMPLES, write
from tests.study.making import INTENTS as INTENTS_CLASS
from tests.study.making import TINY, put, study_file


def mine(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return write(name, "mine")


def test_evaluate_keeps_its_input(refused):
    Path("predictions").mkdir()
    pd.read_csv(write("a.csv", CLEAN)).to_parquet("predictions/test.parquet")
    for source in ("predictions/test.parquet", "a.csv"):
        refused("predictions/test.parquet", "evaluate", "--test", source, "--output=.")
    uq_nlp("evaluate", "--test=a.csv", "--output=out")
    refused("would replace the input", "evaluate", "--test=out/predictions/test.parquet", "--output=out")
    mine("out/figures/test/reliability.png")
    refused("did not write it", "evaluate", "--test=a.csv", "--output=out")


@pytest.mark.slow
def test_a_search_keeps_a_best_config_that_the_user_has_changed(capsys):
    search = {
        "config": {"model": "LSTM", **TINY},
        "data": INTENTS_CLASS,
        "space": {"model.dropout": [0.1]},
        "trials": 1,
    }
    uq_nlp("search", write("search.yaml", str(search)), "--output=out")
    best = write("out/best.yaml", Path("out/best.yaml").read_text().replace("0.1", "0.2"))
    with pytest.raises(SystemExit):
        uq_nlp("search", "search.yaml", "--output=out")
    assert ("not as the search wrote it" in capsys.readouterr().err, "0.2" in best.read_text()) == (True, True)


def test_predictions_of_another_test_stay_without_their_metrics(refused, checkpoint):
    metrics_of(checkpoint)
    Path("run/metrics.json").unlink()
    refused("test.parquet holds .* 'num_bins'", "test", "--ckpt_path", checkpoint, "--model.num_bins=3")


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("figures/test/reliability.png", "evaluate --test=a.csv --output=out"),
        ("predictions/other.parquet", "test --ckpt_path=run/checkpoints/best.ckpt --output=out"),
        ("shift.csv", f"inspect {INTENTS[0]} {INTENTS[1]} --output=out"),
        ("table.tex", "study study.yaml --output=out"),
        ("c/lstm/60/0/checkpoints/best.ckpt", "study study.yaml --output=out"),
        ("best.yaml", "search search.yaml --output=out"),
        ("demo.yaml", "demo --output=out"),
    ],
    ids=lambda value: value.split()[0],
)
def test_a_file_of_the_same_name_stays(refused, checkpoint, name, command):
    write("a.csv", CLEAN), study_file(), write("search.yaml", "{config: {model: LSTM}, space: {model.dropout: [0]}}")
    mine(f"out/{name}")
    refused("did not write it|no results of uq_nlp|no study wrote", *command.split())


@pytest.mark.parametrize("name", ["runs.csv", "report.html", "table.md", "table.tex", "figures/c/quality.png"])
def test_a_report_replaces_only_its_own_files(refused, name):
    put("c/a/10/0")
    other, path = mine("out/figures/paper/quality.png"), mine(f"out/{name}")
    refused("did not write it", "report", "out")
    path.unlink()
    if name == "runs.csv":
        uq_nlp("report", "out"), uq_nlp("report", "out")
        assert other.read_text() == "mine"


@pytest.mark.parametrize("command", ["evaluate --test=a.csv", "study study.yaml", "demo", "predict --ckpt_path=x"])
def test_an_address_is_no_output(refused, command):
    write("a.csv", CLEAN), study_file()
    refused("no local path", *command.split(), "--output=gs://bucket/out")


@pytest.mark.parametrize("folder", [".", "checkpoints"])
def test_a_checkpoint_among_other_files_resumes_in_a_new_run(checkpoint, folder):
    files = [mine("config.yaml"), mine("checkpoints/best.ckpt")]
    last = shutil.copy(checkpoint.with_name("last.ckpt"), folder)
    best = printed_checkpoint(uq_nlp("fit", "--ckpt_path", last, "--trainer.max_epochs=7"))
    assert best == Path("runs/text_classification/lstm/version_0/checkpoints/best.ckpt").absolute()
    assert [path.read_text() for path in files] == ["mine"] * 2


def test_resuming_updates_a_runs_config_unless_the_user_has_changed_it(checkpoint):
    last, config = checkpoint.with_name("last.ckpt"), Path("run/config.yaml")
    uq_nlp("fit", "--ckpt_path", last, "--trainer.max_epochs=7")
    assert yaml.safe_load(config.read_text())["trainer"]["max_epochs"] == 7
    mine(config)
    assert printed_checkpoint(uq_nlp("fit", "--ckpt_path", last, "--trainer.max_epochs=8")) == checkpoint.absolute()
    assert config.read_text() == "mine"


def test_predict_keeps_the_training_file(refused):
    pd.read_csv(SAMPLES / "intents_train.csv").to_json("rows.jsonl", orient="records", lines=True)
    checkpoint = fit(data=[INTENTS[0], "--data.train_file=rows.jsonl"])
    refused(
        "would replace", "predict", "--ckpt_path", checkpoint, "--input", write("a.txt", "hi"), "--output=rows.jsonl"
    )


@pytest.mark.skipif(os.name == "nt", reason="Needs POSIX files.")
def test_an_output_keeps_its_mode_and_its_link(checkpoint):
    uq_nlp("predict", "--ckpt_path", checkpoint, "--input", write("a.txt", "earlier"), "--output=real.jsonl")
    Path("real.jsonl").chmod(0o600)
    Path("out.jsonl").symlink_to("real.jsonl")
    uq_nlp("predict", "--ckpt_path", checkpoint, "--input", write("a.txt", "hi"), "--output=out.jsonl")
    assert (stat.S_IMODE(Path("real.jsonl").stat().st_mode), "earlier" in Path("real.jsonl").read_text()) == (
        0o600,
        False,
    )


@pytest.mark.skipif(os.name == "nt", reason="Needs POSIX files.")
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_file_that_the_shell_has_opened_gets_lines_added(checkpoint, name):
    earlier = os.dup(1)
    with write("log", "earlier\n").open("a") as log:
        os.dup2(log.fileno(), 1)
        try:
            uq_nlp("predict", "--ckpt_path", checkpoint, "--input", write("a.txt", "hi"), "--output", name)
        finally:
            os.dup2(earlier, 1), os.close(earlier)
    assert Path("log").read_text().startswith('earlier\n{"text": "hi"')
