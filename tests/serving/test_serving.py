"""The page on serving: its commands, its server, and its small environment."""

import json
import re
import runpy
import shutil
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pandas as pd
import pytest
from werkzeug.serving import make_server

import uq_nlp as package
from tests.cli.running import fit, small_flags, uq_nlp
from tests.making import REPOSITORY, blocks, commands, write
from tests.test_wheel import copy_source

HEAVY = {"torch", "pytorch_lightning", "transformers", "datasets", "matplotlib", "pyarrow"}


@pytest.fixture(scope="module")
def _run(backbones, tmp_path_factory):
    root = f"--trainer.default_root_dir={tmp_path_factory.mktemp('run')}"
    return fit(root, model=small_flags("Transformer", backbones["bert"])).parents[1]


@pytest.fixture
def served(_run):
    shutil.copytree(_run, "RUN")
    write("new.csv", "id,text\n7,when do you open\n")
    uq_nlp(*commands("docs/serving.md")[0])
    return package.load("RUN/checkpoints/best.ckpt", "cpu").predict(["when do you open"])[0]


@pytest.mark.slow
def test_the_commands_and_the_server(served):
    for command in commands("docs/serving.md")[1:]:
        uq_nlp(*command)
    assert pd.read_csv("answers.csv").confidence[0] == pytest.approx(served["confidence"], abs=1e-5)
    server = make_server(
        "127.0.0.1", 0, runpy.run_path(write("server.py", *blocks("docs/serving.md", "python")))["app"]
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(body):
        address, kind = f"http://127.0.0.1:{server.port}/predict", {"Content-Type": "application/json"}
        return json.load(opener.open(urllib.request.Request(address, json.dumps(body).encode(), kind)))

    try:
        assert post(["when do you open"])[0]["confidence"] == pytest.approx(served["confidence"], abs=1e-5)
        for body in ("one text", 5, None, [{"no": "text"}]):
            with pytest.raises(urllib.error.HTTPError, match="400"):
                post(body)
    finally:
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "needed"), [("served", set()), ("RUN/checkpoints/best.ckpt", HEAVY - {"datasets", "pyarrow"})]
)
def test_predict_imports_only_what_it_uses(served, path, needed):
    program = "import sys, uq_nlp.cli; uq_nlp.cli.main(sys.argv[1:]); print(*sys.modules)"
    flags = ["predict", f"--ckpt_path={path}", "--input=new.csv", "--output=out.csv"]
    imported = subprocess.run([sys.executable, "-c", program, *flags], check=True, capture_output=True, text=True)
    assert HEAVY & set(imported.stdout.split()) <= needed
    assert pd.read_csv("out.csv").prediction[0] == served["label"]


@pytest.mark.slow
def test_a_new_environment_with_the_pages_packages_serves(served):
    subprocess.run([sys.executable, "-m", "venv", "small"], check=True)
    source, pinned = copy_source(), f"--constraint={REPOSITORY / 'constraints.txt'}"
    for line in re.findall("^pip .*", "".join(blocks("docs/serving.md", "console")), re.MULTILINE):
        subprocess.run([Path("small/bin/pip").absolute(), *line.split()[1:], "--quiet", pinned], check=True, cwd=source)
    assert not HEAVY & {path.name for path in Path("small").glob("lib/*/site-packages/*")}
    predict = ["small/bin/uq-nlp", "predict", "--input=new.csv", "--max_error=0.5", "--ckpt_path"]
    found = json.loads(subprocess.run([*predict, "served"], check=True, capture_output=True).stdout)
    assert found["confidence"] == pytest.approx(served["confidence"], abs=1e-5)
    refused = subprocess.run([*predict, "RUN/checkpoints/best.ckpt"], capture_output=True, text=True)
    assert (refused.returncode, "a checkpoint needs torch" in refused.stderr) == (2, True)
