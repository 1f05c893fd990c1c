"""Two processes on the CPU, through Lightning's DDP."""

from pathlib import Path

import pandas as pd
import pytest

from tests.cli.running import ENTITIES, SMALL_LSTM, fit, metrics_of, uq_nlp_process
from tests.making import write

TWO = ["--trainer.devices=2", "--trainer.strategy=ddp"]


def test_no_row_is_repeated_or_lost():
    write("train.csv", "text,label\nx,a\ny,b\nz,a\n")
    write("test.csv", "text,label\nfirst,b\nthe second,a\nthird,a\nand the fourth,a\nfifth,a\n")
    write("one.csv", "text,label\nalone,a\n")
    data = ["--data=TextClassificationDataModule", "--data.train_file=train.csv", "--data.val_file=train.csv"]
    data += ["--data.test_file=test.csv", '--data.ood_files={"one": "one.csv"}']
    checkpoint = fit(model=["--model=tests.outside.Lookup", *SMALL_LSTM[1:]], data=data)
    metrics = metrics_of(checkpoint, *TWO, output="two", run=uq_nlp_process)
    assert (metrics["test/accuracy"], metrics["one/num_items"]) == (0.8, 1)
    assert [*pd.read_parquet("two/predictions/test.parquet").text] == [*pd.read_csv("test.csv").text]


def test_two_ranks_fit_one_run_and_measure_as_one_does(backbones):
    model = ["--model=Transformer", f"--model.backbone={backbones['bert']}"]
    checkpoint = fit(
        *TWO, "--data.batch_size=9", "--data.max_length=16", model=model, data=ENTITIES, run=uq_nlp_process
    )
    assert [*Path().rglob("version_*")] == [Path("runs/token_classification/transformer/version_0")]
    assert len([*Path().rglob("events.*")]) == 1
    two = metrics_of(checkpoint, *TWO, output="two", run=uq_nlp_process)
    assert two == pytest.approx(metrics_of(checkpoint), abs=1e-5)
