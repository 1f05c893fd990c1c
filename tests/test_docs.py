"""The manual's examples run as written, but for a tiny backbone and a short fit."""

import importlib
import json
import os
import pkgutil
import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import uq_nlp as package
from tests.backbones import save_classifier, save_language_model
from tests.calibration.making import calibrator
from tests.cli.running import fit, printed_checkpoint, uq_nlp
from tests.making import ENTITY_TAGS, REPOSITORY, SAMPLES, blocks, commands, rows_of, write
from uq_nlp.calibration import ConformalOptions

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted((REPOSITORY / "docs").rglob("*.md"))]
SHORT = ["--trainer.max_steps=2", "--trainer.limit_val_batches=2", "--data.train_size=64"]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/data.md"])
def test_commands(request, monkeypatch, backbones, page):
    if page != "docs/data.md":
        monkeypatch.setenv("UQ_NLP_DATA", str(request.getfixturevalue("corpora")))
    shutil.copytree(REPOSITORY / "configs", "configs")
    shutil.copytree(SAMPLES, "uq_nlp/samples")
    copies = {"train.csv": "intents_train.csv", "test.csv": "intents_test.csv", "train.conll": "entities_train.conll"}
    for name, sample in {**copies, "forum.csv": "intents_out_of_scope.csv"}.items():
        shutil.copy(SAMPLES / sample, name)
    configs = [["fit", "--config", str(write("example.yaml", block))] for block in blocks(page, "yaml")]
    assert commands(page)
    checkpoint = None
    for command, *args in configs + commands(page):
        if command == "fit":
            tiny = [f"--model.backbone={backbones['bert']}"] * bool(
                re.search("transformer|^--data.train_file", " ".join(args).lower())
            )
            checkpoint = printed_checkpoint(uq_nlp(command, *args, *tiny, *SHORT))
        elif command == "predict":
            uq_nlp(command, *args)
            assert pd.read_csv("answers.csv").text.equals(rows_of("intents_test.csv").text)
        else:
            args = [checkpoint if arg.endswith("best.ckpt") else arg for arg in args]
            assert "accuracy" in uq_nlp(command, *args, "--trainer.limit_test_batches=2")


def json_lines(name):
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


@pytest.mark.slow
def test_the_guide(backbones):
    shutil.copytree(SAMPLES, "uq_nlp/samples")
    for command, *args in commands("docs/guide.md"):
        uq_nlp(
            command, *args, *[f"--model.backbone={backbones['bert']}", "--trainer.max_epochs=2"] * (command == "fit")
        )
    classifier, tagger = (json.loads(Path(run, "metrics.json").read_text()) for run in ("intents", "tagger"))
    assert {
        "out_of_fold/selective/answered",
        "off_topic/auroc/entropy",
        "out_of_fold/calibrated/ece",
    } <= classifier.keys()
    assert tagger["fitted/conformal_threshold"] is not None
    assert [result["abstain"] in (True, False) for result in json_lines("predictions.jsonl")] == [True] * 130
    assert [bool(result["words"]) for result in json_lines("entities.jsonl")] == [True] * 25


@pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
@pytest.mark.parametrize(("max_error", "rows"), [(0.1, 23), (0.05, 47), (0.02, 119)])
def test_the_numbers_of_rows_that_a_promise_takes(max_error, rows):
    def certificate(count):
        """The least sure rows are the ones flagged."""
        doubt = np.linspace(0.01, 0.2, count)
        target = np.arange(count) % 2
        probs = np.where(target[:, None] == [0, 1], 1 - doubt[:, None], doubt[:, None])
        return calibrator(ConformalOptions(max_error=max_error), probs, target, ood=doubt).thresholds.certificate

    assert certificate(rows)
    assert not certificate(rows - 1)
    assert str(rows) in (REPOSITORY / "docs" / "promises.md").read_text("utf-8")


@pytest.mark.slow
def test_the_pages_on_calibration_and_prediction():
    shutil.move(fit().parents[1], "RUN")
    shutil.copy(SAMPLES / "intents_test.csv", "more.csv")
    write("new.txt", "a\n"), write("new.csv", "id,text\n1,b\n")
    for command in commands("docs/calibration.md") + commands("docs/predict.md"):
        uq_nlp(*command, *["--trainer.max_steps=2"] * (command[0] == "fit"))
    assert json.loads(Path("folded/metrics.json").read_text())["fitted/guarantee"] == "approximate"
    assert json.loads(Path("strict/metrics.json").read_text())["settings/conformal_alpha"] == 0.1
    assert [result["id"] for result in json_lines("new.jsonl")] == ["1"]
    assert runpy.run_path(str(write("example.py", *blocks("docs/predict.md", "python"))))["results"][1]["id"] == 7


@pytest.mark.slow
def test_the_page_on_other_models():
    shutil.copytree(SAMPLES, "uq_nlp/samples")
    example = runpy.run_path(write("example.py", blocks("docs/evaluate.md", "python")[0]))
    for command in commands("docs/evaluate.md"):
        uq_nlp(*command)
    results = runpy.run_path(write("new.py", blocks("docs/evaluate.md", "python")[1]), example)["results"]
    assert [one["label"] for one in results] == list(example["model"].predict(["when do you open", "renew my books"]))
    assert [one["text"] for one in json_lines("forum.jsonl")] == list(example["sets"]["forum"].text)
    metrics, test = json.loads(Path("tfidf/metrics.json").read_text()), example["sets"]["test"]
    assert metrics["test/accuracy"] == pytest.approx(example["model"].score(test.text, test.label))
    assert metrics["test/calibrated/ece"] < metrics["test/ece"]


@pytest.mark.slow
def test_the_page_on_a_model_that_you_have(backbones):
    tiny = {"dslim/bert-base-NER": save_classifier(backbones["bert"], "tagger", ENTITY_TAGS, "Token")}
    tiny["HuggingFaceTB/SmolLM2-135M-Instruct"] = save_language_model(backbones["roberta"], "decoder")
    for name, sample in (("dev", "train"), ("test", "test")):
        write(f"{name}.conll", (SAMPLES / f"entities_{sample}.conll").read_text("utf-8").replace("-PER", "-person"))
    shutil.copy(SAMPLES / "intents_test.csv", "labelled.csv")
    write("new.txt", "when do you open\n")
    train = rows_of("intents_train.csv")
    for name, rows in {"calibration": train[::2], "test": train[1::2], "new": train[:5]}.items():
        log_probs = pd.get_dummies(train.label).loc[rows.index].map({True: -0.5, False: np.nan}.get)
        rows.join(log_probs).drop(columns=["label"] * (name == "new")).to_csv(f"{name}_log_probs.csv", index=False)
    runpy.run_path(write("example.py", *blocks("docs/own_model.md", "python")))
    for command in commands("docs/own_model.md"):
        uq_nlp(*(tiny.get(arg, arg) for arg in command))
    assert json.loads(Path("ner/metrics.json").read_text())["test/num_unknown_labels"] == 0
    assert [word["text"] for word in json_lines("entities.jsonl")[0]["words"]] == ["when", "do", "you", "open"]
    assert json_lines("intents.jsonl")[0]["label"] in set(train.label)
    assert [(one["label"], one["abstain"]) for one in json_lines("decided.jsonl")] == [
        (one, False) for one in train.label[:5]
    ]


@pytest.fixture
def tiny_default(monkeypatch, backbones):
    shutil.copytree(SAMPLES, "uq_nlp/samples")
    for name in ("ENGLISH", "ENGLISH_TOKENS"):
        monkeypatch.setattr(f"uq_nlp.methods.backbones.{name}", backbones["bert"])


@pytest.mark.slow
@pytest.mark.usefixtures("tiny_default")
def test_the_readmes_python():
    answers = runpy.run_path(write("example.py", *blocks("README.md", "python")))["answers"]
    assert answers.prediction[0] == "opening_hours"


@pytest.mark.slow
@pytest.mark.usefixtures("tiny_default")
def test_the_pages_on_having_no_labels(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # As in an activated environment.
    [command] = commands("docs/whole_file.md")
    assert uq_nlp(*command) == blocks("docs/whole_file.md", "text")[0]
    example = runpy.run_path(write("example.py", *blocks("docs/whole_file.md", "python")))
    assert (example["labelled"].label == example["rows"].label).mean() > 0.85

    [command] = commands("docs/less_than_labels.md")
    assert " ".join(blocks("docs/less_than_labels.md", "text")[0].split()) in uq_nlp(*command)
    rows = example["labelled"].assign(gpt_3_5=lambda rows: rows.label, label=example["rows"].label[::3])
    rows[["text", "gpt_3_5", "label"]].to_csv("sentences.csv", index=False)
    assert "of the 140 random labels" in uq_nlp(*commands("docs/count.md")[0])


def check_the_estimator(names):
    model, rows = names["model"], names["rows"]
    assert (model.predict(rows.text) == rows.label).mean() > 0.3
    [saved, _] = package.load("model.ckpt", "cpu").predict(names["new"])
    assert saved["confidence"] == pytest.approx(model.predict_proba(names["new"])[0].max())


def check_the_functions(names):
    metrics = json.loads((names["run"].folder / "metrics.json").read_text())
    assert metrics["test/accuracy"] > 0.1  # Chance is 1 in 150.
    assert len(names["data"].splits["train"]) == 1500


def check_the_arrays(names):
    assert names["doubtful_labels"](names["outputs"])[0]["row"] == 2


def check_the_own_model(names):
    model = names["model"]
    assert model.trainer.global_step == 47
    assert 0 < model.trainer.callback_metrics["ece"] < 0.1


def check_the_other_package(names):
    import lightning.pytorch

    names["data"].setup()
    assert isinstance(names["data"], lightning.pytorch.LightningDataModule)
    assert (len(names["data"].labels), len(names["data"].train_dataloader())) == (150, 47)


def check_the_own_trainer(names):
    [written] = Path().rglob("metrics.json")
    metrics = json.loads(written.read_text())
    usual, strange = (pd.read_parquet(written.parent / "predictions" / f"{name}.parquet") for name in ("test", "ood"))
    auroc = roc_auc_score([0] * len(usual) + [1] * len(strange), pd.concat([usual, strange])["score/entropy"])
    assert names["method"].evaluation.metrics["ood/auroc/entropy"] == pytest.approx(auroc)
    assert (metrics["test/accuracy"] > 0.1, metrics["fitted/guarantee"]) == (True, "exact")


CHECKS = (
    *(check_the_estimator, check_the_functions, check_the_arrays),
    *(check_the_own_model, check_the_other_package, check_the_own_trainer),
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "check"),
    list(zip(blocks("docs/python.md", "python"), CHECKS, strict=True)),
    ids=[one.__name__ for one in CHECKS],
)
def test_python(request, monkeypatch, backbones, code, check):
    if "Clinc" in code:
        monkeypatch.setenv("UQ_NLP_DATA", str(request.getfixturevalue("corpora")))
    shutil.copytree(SAMPLES, "uq_nlp/samples")
    monkeypatch.setattr("uq_nlp.methods.backbones.ENGLISH", backbones["bert"])
    code = code.replace("sentence-transformers/all-MiniLM-L6-v2", backbones["bert"])
    check(runpy.run_path(write("example.py", code)))


@pytest.mark.slow
def test_the_pages_on_studies_and_searches():
    shutil.copytree(REPOSITORY / "configs", "configs")
    shutil.copy(SAMPLES / "intents_train.csv", "train.csv")
    shutil.copy(SAMPLES / "intents_out_of_scope.csv", "forum.csv")
    assert "Runs: 36," in uq_nlp("study", write("study.yaml", "".join(blocks("docs/study.md", "yaml"))), "--dry-run")
    short = "overrides: {trainer.max_steps: 2}\n"
    search = write("search.yaml", blocks("docs/search.md", "yaml")[0] + short)
    assert "Best val/nll" in uq_nlp("search", search, "--trials=1")


@pytest.mark.slow
def test_the_example_method():
    write("mine.py", *blocks("docs/new_method.md", "python"))
    predictor = package.load(fit(model=["--model=mine.Nearest"]), allow_import=["mine"])
    distances = [one["uncertainty"]["nearest"] for one in predictor.predict(rows_of("intents_train.csv").text)]
    assert (np.array(distances) < 0.01).sum() == 357  # The rows that it trained on.
    assert predictor.calibrator.ood_score == "nearest"


@pytest.mark.parametrize(
    "name", ["", "analysis", "api", "calibration", "callbacks", "data", "methods", "metrics", "plots", "serving"]
)
def test_the_reference_has_every_public_name(name):
    listed = re.findall("^::: (.*)", "".join(page.read_text() for page in PAGES), re.MULTILINE)
    module = importlib.import_module(f"uq_nlp.{name}".rstrip("."))
    public = {getattr(module, one) for one in module.__all__}
    assert public <= set(map(pkgutil.resolve_name, listed))
    assert all(one.__doc__ for one in public)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
