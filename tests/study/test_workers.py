"""What a run's process may take from the machine around it."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cli.running import uq_nlp
from tests.study.making import rows_of, study_file
from uq_nlp.errors import InputError
from uq_nlp.study import engines


@pytest.mark.slow
def test_a_run_is_one_process_whatever_slurm_says_and_may_import_its_own_class(monkeypatch):
    for name, value in {"NTASKS": "4", "PROCID": "1", "LOCALID": "1", "JOB_NAME": "mine"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setattr(engines, "start_method", lambda: "spawn")  # As on macOS. Lightning reads the rank at import.
    path = study_file(methods={"mine": {"model": "tests.outside.Smoothed"}}, overrides={"trainer.logger": True})
    uq_nlp("study", path, "--output=out")
    assert (len(rows_of("out")), len([*Path("out").rglob("*.tfevents.*")])) == (1, 2)


@pytest.mark.parametrize(("platform", "method"), [("linux", "forkserver"), ("darwin", "spawn"), ("win32", "spawn")])
def test_only_linux_forks(monkeypatch, platform, method):
    monkeypatch.setattr(engines, "sys", SimpleNamespace(platform=platform))
    assert engines.start_method() == method


def stand_in_for_ray(monkeypatch, resources):
    """It runs each task at once, and notes what it reserved."""
    reserved = []

    def remote(num_gpus, **_):
        reserved.append(num_gpus)
        return lambda task: SimpleNamespace(remote=task)

    ray = SimpleNamespace(init=lambda *_, **__: None, cluster_resources=lambda: resources, remote=remote)
    vars(ray).update(wait=lambda tasks: (tasks, []), get=lambda _: None, shutdown=lambda: None)
    monkeypatch.setitem(sys.modules, "ray", ray)
    return reserved


@pytest.mark.parametrize(
    ("resources", "asked", "gpus", "visible"), [({"GPU": 4}, None, 1, "2"), ({"GPU": 4}, 0, 0, ""), ({}, None, 0, "")]
)
def test_on_ray_a_run_sees_only_the_gpu_that_it_reserved(monkeypatch, resources, asked, gpus, visible):
    reserved, seen = stand_in_for_ray(monkeypatch, resources), []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    job = SimpleNamespace(run=lambda: seen.append(os.environ["CUDA_VISIBLE_DEVICES"]))
    list(engines.RayEngine("auto", 1, asked).run([job]))
    assert (reserved, seen) == ([gpus], [visible])


def test_ray_is_never_asked_to_start_a_cluster(monkeypatch):
    stand_in_for_ray(monkeypatch, {})
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(InputError, match="a running cluster"):
        engines.RayEngine("auto", 1, None)


@pytest.mark.slow
def test_the_report_has_the_keys_of_every_option():
    methods = {
        "class": {"model": "LSTM", "model.conformal_scope": "class", "model.conformal_score": "raps"},
        "sentence": {"model": "VariationalLSTM", "model.conformal_scope": "sentence", "model.aggregation": "max"},
    }
    overrides = {"model.max_error": 0.9, "data.ood_labels": ["pay_fine"]}
    uq_nlp("study", study_file([0, 1], methods, overrides), "--output=out", "--workers=2")
    assert [row["test/selective/answered"] != "" for row in rows_of("out")] == [True] * 4
    page = Path("out/report.html").read_text()
    assert [">Answered<" in page, "held_out" in page] == [True, True]
