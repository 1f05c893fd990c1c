"""Every command on texts with several labels."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import uq_nlp as package
from tests.cli.running import LOGGING, metrics_of, printed_checkpoint, uq_nlp, uq_nlp_process
from tests.making import SAMPLES, commands, rows_of, write
from uq_nlp.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
TOPICS = SAMPLES / "topics.csv"
NEW = ["please renew my books and tell me the fine", "", "when are you open"]


@pytest.fixture(scope="module")
def best(tmp_path_factory, backbones):
    flags = [f"--model.backbone={backbones['bert']}", "--model.max_error=0.3", f"--data.train_file={TOPICS}"]
    printed = uq_nlp("fit", *flags, "--output", tmp_path_factory.mktemp("topics") / "run")
    assert "read for multi_label" in printed
    assert "No label applies to 10 of them" in printed
    return printed_checkpoint(printed)


def test_the_files_of_a_test_give_its_figures_and_its_page(best):
    metrics = metrics_of(best, LOGGING, output="out")
    table = pd.read_parquet("out/predictions/out_of_fold.parquet")
    flags = MultiLabelBinarizer().fit(table.label).transform
    assert metrics["out_of_fold/micro_f1"] == pytest.approx(
        f1_score(flags(table.label), flags(table.prediction), average="micro")
    )
    assert all(set(row.applied) <= set(row.prediction_set) for row in table.itertuples())
    page = Path("out/report.html").read_text("utf-8")
    assert "of a text&#39;s labels" in page
    assert "<td>opening_hours</td>" in page
    Path("out/report.html").unlink()
    uq_nlp("report", "out")
    assert Path("out/report.html").read_text("utf-8") == page
    assert "out_of_fold/calibrated/label_reliability" in EventAccumulator("out").Reload().Tags()["images"]
    again = package.evaluate("out/predictions/out_of_fold.parquet").metrics
    assert again["test/average_precision"] == pytest.approx(metrics["out_of_fold/average_precision"])


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.jsonl"])
def test_answers_are_replaced_but_are_never_true_labels(best, name):
    for _ in range(2):
        package.predict(best, NEW, name, explain=True)
    with pytest.raises(InputError, match=r"own answers|no column 'labels'"):
        package.data.MultiLabelDataModule(name).given_rows("train")
    [first, *_] = package.data.MultiLabelDataModule(cheap_file=name).files.cheap
    assert first.labels == sorted(package.load(best).predict(NEW)[0]["labels"])


def test_an_answer_that_a_person_has_changed_is_kept(best):
    package.predict(best, NEW, "a.csv")
    table = pd.read_csv("a.csv")
    table.loc[0, "prediction"] = '["thanks", "complaint", "opening_hours"]'
    table.to_csv("a.csv", index=False)
    with pytest.raises(InputError, match="an answer that someone has changed"):
        package.predict(best, NEW, "a.csv")


def test_each_label_has_its_own_words(best):
    first, empty, _ = package.load(best, max_error=None).predict(NEW, explain=True)
    assert {"renewal", "fine"} <= set(first["labels"])
    strongest = {word["label"]: word["text"] for word in reversed(first["evidence"])}
    assert (strongest["renewal"], strongest["fine"]) == ("renew", "fine")
    assert (empty["labels"], empty["evidence"]) == ([], [])


@pytest.mark.slow
def test_an_export_decides_alike(best):
    package.export(best, "export")
    texts = list(rows_of("intents_test.csv").text)
    due, found = (package.load(model).predict(texts, explain=True) for model in (best, "export"))
    for key in ("labels", "open", "abstain"):
        assert [one[key] for one in found] == [one[key] for one in due]


def test_a_sheet_comes_back_as_training_rows(best):
    package.suggest(best, SAMPLES / "intents_test.csv", "sheet.csv", count=4)
    sheet = pd.read_csv("sheet.csv").assign(labels=["fine, renewal", "(none)", None, "Thanks"])
    sheet.to_csv("sheet.csv", index=False)
    rows = package.data.MultiLabelDataModule([TOPICS, "sheet.csv"]).given_rows("train")[-3:]
    assert [row.labels for row in rows] == [["fine", "renewal"], ["(none)"], ["thanks"]]
    assert [row.is_fair for row in rows] == [False, True, True]


def test_audit_writes_a_file_that_trains(best):
    package.audit(best, "audit.csv")
    rows = package.data.MultiLabelDataModule("audit.csv", label_column="given").given_rows("train")
    due = package.data.MultiLabelDataModule(TOPICS).given_rows("train")
    assert {row.text: row.labels for row in rows} == {row.text: row.labels for row in due}
    assert {"missing", "extra", "probability_wrong"} <= set(pd.read_csv("audit.csv"))


def test_monitor_sees_other_labels_and_a_broken_promise(best):
    rows = rows_of("intents_train.csv").query("label == 'opening_hours'")[["text"]].assign(labels="fine;thanks")
    found = package.monitor(best, rows).findings
    assert "classes" in found["alarms"]
    assert found["classes"][0]["label"] == "opening_hours"
    assert found["labelled"]["coverage"]["broken"]
    assert found["labelled"]["error"]["broken"]


def test_evaluate_and_decide_take_a_table_of_probabilities(best):
    table = package.predict(best, rows_of("topics.csv")).table
    table = table.filter(regex="^(text|labels|prob/.*)$")
    table[:100].to_csv("calibration.csv", index=False)
    table[100:].to_csv("test.csv", index=False)
    assert "micro_f1" in uq_nlp("evaluate", "--test=test.csv", "--calibration=calibration.csv", "--output=out")
    uq_nlp("decide", "--calibrator=out/calibrator.json", "--input=test.csv", "--output=decided.jsonl")
    decided = [json.loads(line)["labels"] for line in Path("decided.jsonl").read_text().splitlines()]
    assert any(decided)
    assert [*map(sorted, decided)] == [*map(sorted, pd.read_parquet("out/predictions/test.parquet").applied)]


@pytest.mark.slow
def test_a_study():
    shutil.copy(TOPICS, "topics.csv")
    tiny = "{hidden_size: 24, embedding_size: 24, learning_rate: 0.02}"
    write(
        "lstm.yaml",
        f"model: {{class_path: LSTM, init_args: {tiny}}}\ntrainer: {{max_epochs: 8, accelerator: cpu}}\n"
        "data: {class_path: MultiLabelDataModule, init_args: {train_file: topics.csv, batch_size: 8}}\n",
    )
    write("study.yaml", "corpora: {topics: {methods: {LSTM: lstm.yaml}}}\nseeds: [0, 1]\n")
    uq_nlp("study", "study.yaml", "--output=study")
    page = next(Path("study").rglob("report.html")).read_text("utf-8")
    assert "Micro F1" in page
    assert "Conformal recall" in page


@pytest.mark.slow
@pytest.mark.parametrize("method", ["FrozenTransformer", "Transformer"])
def test_two_ranks_test_as_one_does(backbones, method):
    two = ["--trainer.devices=2", "--trainer.strategy=ddp"]
    flags = [f"--model={method}", f"--model.backbone={backbones['bert']}", f"--data.train_file={TOPICS}"]
    flags += ["--data.test_size=0.3", "--data.batch_size=4", "--trainer.max_epochs=2"]
    checkpoint = printed_checkpoint(uq_nlp_process("fit", *flags, *two))
    of_two = metrics_of(checkpoint, *two, output="two", run=uq_nlp_process)
    of_one = metrics_of(checkpoint, output="one")
    for key in ("micro_f1", "nll", "conformal/recall", "num_items"):
        assert of_two[f"test/{key}"] == pytest.approx(of_one[f"test/{key}"])


@pytest.mark.slow
def test_the_manuals_page(backbones):
    shutil.copytree(SAMPLES, "uq_nlp/samples")
    write("new.txt", NEW[0])
    for command, *args in commands("docs/multi_label.md"):
        uq_nlp(command, *args, *[f"--model.backbone={backbones['bert']}"] * (command == "fit"))
    assert "fine" in json.loads(Path("answers.jsonl").read_text())["prediction_set"]
