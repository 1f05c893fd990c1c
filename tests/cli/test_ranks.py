"""Two processes on the CPU, through Lightning's DDP."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from tests.cli.running import ENTITIES, LOGGING, QUIET_CPU, SMALL_LSTM, fit, metrics_of, small_flags, uq_nlp_process
from tests.making import METHODS, REPOSITORY, SAMPLES, write
from tests.methods.test_spectral import outputs
from tests.outside import GivenFeatures
from uq_nlp import methods
from uq_nlp.api.run_folder import snake_case
from uq_nlp.data import TokenClassificationDataModule

pytestmark = pytest.mark.slow
TWO = ["--trainer.devices=2", "--trainer.strategy=ddp"]
DATA = [*ENTITIES, f"--data.ood_val_file={SAMPLES / 'entities_chat.conll'}", "--data.batch_size=9"]
DATA += ["--data.max_length=16", "--data.train_size=45"]


def torchrun(launches, commands, folder):
    """Start each launch at once, with every rank running the commands in turn."""
    (folder / "commands.json").write_text(
        json.dumps([[command, *QUIET_CPU, LOGGING, *args] for command, *args in commands])
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    program = ["-m", "tests.cli.commands_in_turn", "commands.json"]
    environment = {**os.environ, "PYTHONPATH": str(REPOSITORY), "OMP_NUM_THREADS": "1"}
    with (folder / "log").open("w") as log:
        launched = [
            subprocess.Popen(
                [sys.executable, "-m", "torch.distributed.run", *meeting, *launch, *program],
                cwd=folder,
                env=environment,
                stdout=log,
                stderr=log,
            )
            for launch in launches
        ]
    try:
        assert not any(process.wait(timeout=600) for process in launched), (folder / "log").read_text()
    finally:
        for process in launched:
            process.terminate()


def fit_and_test(name, backbone, devices):
    checkpoint = f"runs/token_classification/{snake_case(name)}/version_0/checkpoints/best.ckpt"
    return [
        ["fit", *small_flags(name, backbone), *DATA, "--trainer.max_epochs=2", *devices],
        ["test", f"--ckpt_path={checkpoint}", *devices],
    ]


def check_run(folder, name):
    """A run of two ranks left one set of files, with the figures and statistics of one process."""
    [run] = (folder / "runs" / "token_classification" / snake_case(name)).iterdir()
    assert len([*run.glob("events.*")]) == 2  # The fit's and the test's.
    checkpoint = run / "checkpoints" / "best.ckpt"
    two, one = json.loads((run / "metrics.json").read_text()), metrics_of(checkpoint, output="one")
    assert two == pytest.approx(one, abs=1e-5)
    method = getattr(methods, name).load_from_checkpoint(checkpoint)
    data = TokenClassificationDataModule.load_from_checkpoint(checkpoint)
    if name in ("SNGPTransformer", "DDUTransformer"):
        data.setup()
        _, features, target = outputs(method, data.dataloader("train"))
    if name == "SNGPTransformer":
        torch.testing.assert_close(method.variance.precision, torch.eye(64) + features.T @ features, atol=1e-3, rtol=0)
    if name == "DDUTransformer":
        means = torch.stack([features[target == label].mean(0) for label in target.unique()])
        torch.testing.assert_close(method.gaussians.means, means @ method.gaussians.whitening, atol=1e-3, rtol=0)


@pytest.fixture(scope="module")
def on_two_ranks(tmp_path_factory, backbones):
    folder = tmp_path_factory.mktemp("ranks")
    commands = [command for name in METHODS for command in fit_and_test(name, backbones["bert"], TWO)]
    torchrun([["--nproc-per-node=2"]], commands, folder)
    return folder


@pytest.mark.parametrize("name", METHODS)
def test_every_method_fits_and_tests_on_two_ranks(on_two_ranks, name):
    check_run(on_two_ranks, name)


def test_two_nodes(tmp_path, backbones):
    devices = ["--trainer.devices=1", "--trainer.num_nodes=2", "--trainer.strategy=ddp"]
    launches = [["--nnodes=2", "--nproc-per-node=1", f"--node-rank={node}"] for node in range(2)]
    torchrun(launches, fit_and_test("DDUTransformer", backbones["bert"], devices), tmp_path)
    check_run(tmp_path, "DDUTransformer")


def test_no_row_is_repeated_or_lost():
    write("train.csv", "text,label\nx,a\ny,b\nz,a\n")
    write("val.csv", "text,label\nu,a\nv,b\nw,a\n")
    write("test.csv", "text,label\nfirst,b\nthe second,a\nthird,a\nand the fourth,a\nfifth,a\n")
    write("one.csv", "text,label\nalone,a\n")
    data = ["--data=TextClassificationDataModule", "--data.train_file=train.csv", "--data.val_file=val.csv"]
    data += ["--data.test_file=test.csv", '--data.ood_files={"one": "one.csv"}']
    checkpoint = fit(model=["--model=tests.outside.Lookup", *SMALL_LSTM[1:]], data=data)
    metrics = metrics_of(checkpoint, *TWO, "--allow_import=tests.outside", output="two", run=uq_nlp_process)
    assert (metrics["test/accuracy"], metrics["one/num_items"]) == (0.8, 1)
    assert [*pd.read_parquet("two/predictions/test.parquet").text] == [*pd.read_csv("test.csv").text]


def test_three_rows_on_two_ranks_count_once_each_in_the_statistics(backbones):
    write("rows.csv", "text,label\nx,a\ny,a\nz,b\n")
    data = ["--data=TextClassificationDataModule", "--data.batch_size=2"]
    write("others.csv", "text,label\nu,a\nv,a\nw,b\n")
    data += ["--data.train_file=rows.csv", *(f"--data.{split}_file=others.csv" for split in ("val", "test", "ood_val"))]
    model = ["--model=tests.outside.GivenFeatures", f"--model.backbone={backbones['bert']}"]
    checkpoint = fit(*TWO, model=model, data=data, run=uq_nlp_process)
    assert [*Path().rglob("version_*")] == [checkpoint.parents[1].relative_to(Path.cwd())]
    precision = GivenFeatures.load_from_checkpoint(checkpoint).variance.precision
    torch.testing.assert_close(precision, torch.tensor([[3.0, 0], [0, 2]]).double())


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="Needs two CUDA GPUs.")
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("name", METHODS)
def test_two_gpus(backbones, name, precision):
    devices = [*TWO, "--trainer.accelerator=cuda", f"--trainer.precision={precision}"]
    checkpoint = fit(*devices, model=small_flags(name, backbones["bert"]), data=DATA, run=uq_nlp_process)
    two = metrics_of(checkpoint, *devices, output="two", run=uq_nlp_process)
    one = metrics_of(checkpoint, "--trainer.precision=32-true")
    assert two["test/num_items"] == one["test/num_items"]
    assert two["test/nll"] == pytest.approx(one["test/nll"], rel=0.05)


def test_two_ranks_calibrate_as_one_does(backbones):
    last = fit(model=small_flags("SNGPTransformer", backbones["bert"]), data=DATA).with_name("last.ckpt")
    uq_nlp_process("calibrate", f"--ckpt_path={last}", *TWO)
    uq_nlp_process("calibrate", f"--ckpt_path={last}")
    _, two, one = (metrics_of(path) for path in sorted(Path("runs").rglob("best.ckpt")))
    figures = [key for key in one if not isinstance(one[key], str) and not key.startswith("settings/")]
    assert [two[key] for key in figures] == pytest.approx([one[key] for key in figures], abs=1e-4)
