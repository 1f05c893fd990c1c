"""A study on DaN+ gives the same figures unbroken, killed, and on a Ray cluster that loses a worker."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.cli.running import uq_nlp
from tests.making import REPOSITORY
from tests.study.making import rows_of, study_file, written

pytestmark = pytest.mark.slow


def danplus(corpora):
    data = {"class_path": "DanPlusDataModule", "init_args": {"data_dir": str(corpora)}}
    methods = {
        "variational": {"model": "VariationalLSTM", "model.num_samples": 2},
        "m": {"model": "tests.outside.Fragile"},
    }
    path = study_file([0, 1], methods, data=data, train_sizes=[200])
    return [str(path), "--output=out", "--cpus_per_run=1"]


@pytest.fixture(scope="module")
def unbroken(corpora, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("unbroken")):
        uq_nlp("study", *danplus(corpora), "--workers=2")
        return rows_of("out")


def until(condition):
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def start(*args):
    command = [sys.executable, "-m", "uq_nlp", "study", *args]
    return subprocess.Popen(command, env={**os.environ, "PYTHONPATH": str(REPOSITORY)})


def hanging_worker(study):
    Path("fate-1").write_text("hang once")
    until(lambda: study.poll() is not None or (Path("hanging").exists() and Path("hanging").read_text()))
    return psutil.Process(int(Path("hanging").read_text()))


def test_killed_and_started_again(corpora, unbroken):
    study = start(*danplus(corpora))
    try:
        worker = hanging_worker(study)
    finally:
        study.kill(), study.wait()
    until(lambda: not worker.is_running())
    before = written("out")
    assert len(before) == 3
    uq_nlp("study", *danplus(corpora))
    assert before.items() <= written("out").items()
    assert rows_of("out") == unbroken


@contextmanager
def ray_cluster(folder):
    """Two nodes of one CPU each, on loopback. Ray would replace 127.0.0.1 by the machine's outside address."""
    with socket.socket() as free:
        free.bind(("127.0.0.2", 0))
        port = free.getsockname()[1]
    ray = [sys.executable, "-m", "ray.scripts.scripts"]
    subprocess.run([*ray, "get-auth-token", "--generate"], check=True, capture_output=True)
    ray += ["start", "--block", "--num-cpus=1", "--num-gpus=0"]
    ray += ["--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0"]
    head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={folder}"]
    nodes = []
    try:
        for name, flags in {"127.0.0.2": head, "127.0.0.3": [f"--address=127.0.0.2:{port}"]}.items():
            with Path(name).open("w") as log:
                nodes.append(psutil.Popen([*ray, f"--node-ip-address={name}", *flags], stdout=log, stderr=log))
            until(lambda name=name: "--block" in Path(name).read_text() or nodes[-1].poll() is not None)
            assert nodes[-1].poll() is None, Path(name).read_text()
        yield f"127.0.0.2:{port}"
    finally:
        for process in [one for node in nodes if node.poll() is None for one in (node, *node.children(recursive=True))]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="Ray runs several nodes only on Linux.")
def test_on_ray_with_a_worker_killed_midway(corpora, unbroken, monkeypatch, capfd):
    # Ray reports nothing. Without this file, it would ask the clouds' metadata hosts where it is.
    Path("ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONUNBUFFERED": "1"}
    for name, value in {**quiet, "HOME": str(Path.cwd()), "PYTHONPATH": str(REPOSITORY)}.items():
        monkeypatch.setenv(name, value)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short, ray_cluster(short) as address:
        study = start(*danplus(corpora), f"--ray={address}")
        try:
            hanging_worker(study).kill()
            assert study.wait(600) == 0
        finally:
            study.kill()
    assert "Runs at once: 2." in capfd.readouterr().out
    assert rows_of("out") == unbroken
