"""Signals, full disks, and the way on from them."""

import errno
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.cli.running import INTENTS, QUIET_CPU, SMALL_LSTM, metrics_of, printed_checkpoint, uq_nlp
from tests.making import REPOSITORY, write
from tests.study.making import INTENTS as INTENTS_CLASS
from tests.study.making import TINY

SIGNALLED = ["--model=tests.outside.Signalled", *SMALL_LSTM[1:], *INTENTS, "--trainer.max_epochs=3"]
BEST = Path("runs/text_classification/signalled/version_0/checkpoints/best.ckpt")
pytestmark = pytest.mark.skipif(os.name == "nt", reason="Needs POSIX signals and limits.")


@pytest.fixture(autouse=True)
def _ctrl_c():
    """A shell starts a job in the background with it ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def stopped(capsys, *args):
    with pytest.raises(SystemExit) as stop:
        uq_nlp(*args)
    return stop.value.code, capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(("order", "status"), [("SIGTERM 1", 143), ("SIGINT 2", 130), ("SIGTERM end", 143)])
def test_a_stopped_fit_says_so_is_not_tested_and_resumes_as_it_says(capsys, refused, order, status):
    write("signal", order)
    code, said = stopped(capsys, "fit", *SIGNALLED)
    assert code == status
    refused("(?s)not calibrated.*fit --ckpt_path .*last.ckpt", "test", "--ckpt_path", BEST, "--allow_import=tests")
    resumed = uq_nlp(*shlex.split(re.search("Stopped. To resume: (.*)", said)[1])[1:])
    assert printed_checkpoint(resumed) == BEST.absolute()
    assert "calibrated/ece" in uq_nlp(*shlex.split(re.search("Next: (.*)", resumed)[1])[1:])


@pytest.mark.slow
def test_calibrate_completes_a_fit_that_was_stopped_after_its_last_epoch(capsys):
    write("signal", "SIGTERM end")
    stopped(capsys, "fit", *SIGNALLED)
    completed = printed_checkpoint(uq_nlp("calibrate", "--ckpt_path", BEST, "--allow_import=tests"))
    assert "epochs" not in capsys.readouterr().err
    write("signal", "SIGTERM 99")
    unbroken = printed_checkpoint(uq_nlp("fit", *SIGNALLED))
    assert metrics_of(completed, "--allow_import=tests") == metrics_of(unbroken, "--allow_import=tests")


def test_before_the_first_epoch_ends_there_is_nothing_to_resume(capsys):
    write("signal", "SIGTERM 0")
    assert stopped(capsys, "fit", *SIGNALLED) == (
        143,
        "\nStopped. No epoch was saved, so give the same command to start again.\n",
    )


def test_the_last_weights_can_be_tested_but_not_unsaid(capsys, checkpoint):
    assert "test/calibrated/ece" not in metrics_of(checkpoint.with_name("last.ckpt"))
    assert "figures are left out" in capsys.readouterr().err


def test_a_signal_while_a_checkpoint_is_written_leaves_no_part(capsys, monkeypatch):
    monkeypatch.setattr(torch, "save", lambda _, file: (file.write(b"half"), os.kill(os.getpid(), signal.SIGTERM)))
    assert stopped(capsys, "fit", *SMALL_LSTM, *INTENTS)[0] == 143
    assert [*Path().rglob("*.part"), *Path().rglob("*.ckpt")] == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGINT", 130)])
def test_a_stopped_search_goes_on(capsys, name, status):
    search = {"config": {"model": "tests.outside.Signalled", **TINY}, "data": INTENTS_CLASS, "trials": 1}
    write("search.yaml", str(search | {"space": {"model.dropout": [0.1]}})), write("signal", f"{name} 1")
    code, said = stopped(capsys, "search", "search.yaml")
    assert (code, "The same command goes on" in said) == (status, True)
    assert "Best val/task_score" in uq_nlp("search", "search.yaml")


def process(*args, **options):
    command = [sys.executable, "-m", "uq_nlp", "fit", *QUIET_CPU, *args]
    environment = {**os.environ, "PYTHONPATH": str(REPOSITORY)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, **options)


@pytest.mark.slow
def test_a_signal_to_the_first_rank_ends_all():
    write("signal", "SIGTERM 1")
    done = process(*SIGNALLED, "--trainer.devices=2", "--trainer.strategy=ddp")
    assert (done.returncode, done.stderr.count("To resume"), "Traceback" in done.stderr) == (143, 1, False)


@pytest.mark.slow
@pytest.mark.parametrize("most_bytes", [8_000, 100_000], ids=["in the events", "in a checkpoint"])
def test_a_file_that_cannot_grow_gives_one_line_and_harms_none(checkpoint, most_bytes):
    import resource

    before = {path: path.read_bytes() for path in checkpoint.parent.iterdir()}
    done = process(
        f"--ckpt_path={checkpoint.with_name('last.ckpt')}",
        "--trainer.max_epochs=8",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
    )
    assert done.returncode == 2
    assert re.fullmatch("Error: .*File too large.*\n", done.stderr)
    assert {path: path.read_bytes() for path in checkpoint.parent.iterdir()} == before


def test_a_folder_that_cannot_be_written_gives_one_line(refused, checkpoint, monkeypatch):
    def read_only(path, *_):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "touch", read_only)
    refused(
        r"Read-only.*'out.jsonl'",
        "predict",
        "--ckpt_path",
        checkpoint,
        "--input",
        write("a.txt", "hi"),
        "--output=out.jsonl",
    )
    last = checkpoint.with_name("last.ckpt")
    refused(r"Read-only.*config\.yaml'", "fit", "--ckpt_path", last, "--trainer.max_epochs=8")
