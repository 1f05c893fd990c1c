"""The manual's examples run as written, but for a tiny backbone and a short fit."""

import re
import runpy
import shlex
import shutil

import pytest

from tests.cli.running import fit, metrics_of, printed_checkpoint, uq_nlp
from tests.making import REPOSITORY, SAMPLES, write

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
SHORT = ["--trainer.max_steps=2", "--trainer.limit_val_batches=2", "--data.train_size=64"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"\S*uq-nlp ", line)]


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/data.md"])
def test_commands(request, monkeypatch, backbones, page):
    if page != "docs/data.md":
        monkeypatch.setenv("UQ_NLP_DATA", str(request.getfixturevalue("corpora")))
    shutil.copytree(REPOSITORY / "configs", "configs")
    copies = {"train.csv": "intents_train.csv", "test.csv": "intents_test.csv", "train.conll": "entities_train.conll"}
    for name, sample in {**copies, "forum.csv": "intents_out_of_scope.csv"}.items():
        shutil.copy(SAMPLES / sample, name)
    configs = [["fit", "--config", str(write("example.yaml", block))] for block in blocks(page, "yaml")]
    assert commands(page)
    checkpoint = None
    for command, *args in configs + commands(page):
        if command == "fit":
            tiny = [f"--model.backbone={backbones['bert']}"] * ("transformer" in str(args).lower())
            checkpoint = printed_checkpoint(uq_nlp(command, *args, *tiny, *SHORT))
        else:
            args = [checkpoint if arg.endswith("best.ckpt") else arg for arg in args]
            assert "accuracy" in uq_nlp(command, *args, "--trainer.limit_test_batches=2")


@pytest.mark.parametrize("index", range(len(blocks("docs/python.md", "python"))))
def test_python(monkeypatch, corpora, backbones, index):
    monkeypatch.setenv("UQ_NLP_DATA", str(corpora))
    code = blocks("docs/python.md", "python")[index].replace(
        "sentence-transformers/all-MiniLM-L6-v2", backbones["bert"]
    )
    data = runpy.run_path(write("example.py", code))["data"]
    data.setup()
    assert (len(data.labels), len(data.splits["train"])) == (150, 1500)


def test_the_example_method():
    write("mine.py", *blocks("docs/methods.md", "python"))
    assert metrics_of(fit(model=["--model=mine.MaxLogit"]))["test/sequence_tau/max_logit"] > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
