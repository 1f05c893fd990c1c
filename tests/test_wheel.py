"""The package as a stranger installs it: from a wheel, with no checkout beside it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.making import REPOSITORY, write

PROGRAM = """
import json, sys, uq_nlp.cli
assert uq_nlp.cli.__file__.startswith(sys.argv[1]), uq_nlp.cli.__file__
for command in json.loads(sys.argv[2]):
    uq_nlp.cli.main(command)

import threading, urllib.request, uq_nlp.web
job = uq_nlp.LabellingJob.start(["when do you open"], ["hours", "fines"], 0.1, backbone=sys.argv[3])
page = uq_nlp.web.open_page(job)
threading.Thread(target=page.server.serve_forever, daemon=True).start()
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for name in ("", "page.js", "outbox.js", "elements.js", "page.css", "look.css", "state"):
    assert direct.open(page.url + name).read(), name
job.add([0], ["hours"])
assert b"A person read" in direct.open(page.url + "result").read()
page.worker.stopped.set()
page.worker.join()
"""


def copy_source():
    shutil.copytree(REPOSITORY / "uq_nlp", "source/uq_nlp", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "setup.py", "pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, "source")
    return Path("source").absolute()


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_an_installed_package_fits_calibrates_exports_predicts_reports_and_serves_the_page(tmp_path, backbones, origin):
    source = copy_source()
    pip, offline = [sys.executable, "-m", "pip", "--quiet"], ["--no-deps", "--no-index"]
    offline.append("--no-build-isolation")
    if origin == "wheel":
        subprocess.run([*pip, "wheel", *offline, source], check=True)
        [address] = Path().glob("*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "all"],
        ):
            subprocess.run(["git", *step], cwd=source, check=True, capture_output=True)
        address = f"git+{source.as_uri()}"
    site = tmp_path / "site"
    subprocess.run([*pip, "install", *offline, f"--target={site}", address], check=True)
    shutil.rmtree(source)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "uq_nlp"}

    checkpoint = "--ckpt_path=runs/text_classification/lstm/version_0/checkpoints/best.ckpt"
    data = ["--data=TextClassificationDataModule", f"--data.train_file={site / 'uq_nlp/samples/intents_train.csv'}"]
    commands = [
        ["fit", "--model=LSTM", *data, "--trainer.max_epochs=1", "--trainer.devices=1", "--trainer.logger=false"],
        ["test", checkpoint, "--output=study/c/lstm/294/0", "--trainer.devices=1", "--trainer.logger=false"],
        ["calibrate", checkpoint, f"--data.val_file={site / 'uq_nlp/samples/intents_test.csv'}", "--output=again"],
        ["export", "--ckpt_path=again/checkpoints/best.ckpt", "--output=served"],
        ["predict", "--ckpt_path=served", f"--input={write('new.txt', 'when do you open')}", "--output=new.jsonl"],
        ["report", "study"],
    ]
    program = [sys.executable, "-c", PROGRAM, site, json.dumps(commands), backbones["bert"]]
    subprocess.run(program, env={**os.environ, "PYTHONPATH": str(site)}, check=True)
    assert json.loads(Path("new.jsonl").read_text())["text"] == "when do you open"
    assert "lstm has accuracy" in Path("study/report.html").read_text("utf-8")
