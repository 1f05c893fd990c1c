"""The measures, the reading of data, and start-up."""

import csv
import subprocess
import sys
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv
import torch
from torchmetrics.regression import KendallRankCorrCoef

from benchmarks.race import Lap
from uq_nlp import evaluate
from uq_nlp.data import ClincPlusDataModule, DanPlusDataModule, TextClassificationDataModule
from uq_nlp.data.schema import label_set
from uq_nlp.io.near_copies import originals
from uq_nlp.methods.backbones import ENGLISH
from uq_nlp.metrics import KendallTau
from uq_nlp.outputs import Outputs
from uq_nlp.results import Evaluation, Settings
from uq_nlp.scores import Predictive
from uq_nlp.tasks import Task


def _danish_predictions(words: int, samples: int = 3) -> Outputs:
    """DaN+'s training sentences and labels, repeated as needed, with noisy logits that are mostly right."""
    torch.manual_seed(0)
    corpus = DanPlusDataModule().read_split("train")
    labels = label_set([corpus], Task.TAGGING)
    sentences = cycle(corpus["labels"][:])
    places = ((row, at, label) for row, gold in enumerate(sentences) for at, label in enumerate(gold))
    sentence, position, gold = zip(*islice(places, words), strict=True)
    target = torch.tensor([labels.index(label) for label in gold])
    probs, nll, scores = [], [], []
    for part in target.split(10_000):
        logits = torch.randn(samples, len(part), len(labels)) + 2 * torch.randn(len(part), len(labels))
        predictive = Predictive(logits + 10 * torch.eye(len(labels))[part])
        probs.append(predictive.probs)
        nll.append(predictive.nll(part))
        scores.append(predictive.scores())
    return Outputs(
        Task.TAGGING,
        labels,
        np.array(sentence),
        np.array(position),
        ["word"] * words,
        [None] * words,
        gold,
        np.concatenate(probs),
        np.concatenate(nll),
        {name: np.concatenate([part[name] for part in scores]) for name in scores[0]},
    )


def tau(ours: bool, lap: Lap) -> None:
    table = _danish_predictions(20_000)
    metric = KendallTau() if ours else KendallRankCorrCoef()
    while True:
        metric.reset()
        lap()
        metric.update(torch.from_numpy(table.scores["entropy"]), torch.from_numpy(table.nll))
        metric.compute()


def all_metrics(words: int, lap: Lap) -> None:
    """Every uncalibrated figure of a sampling method, for a test set and an OOD set of half the words each."""
    tables = {split: _danish_predictions(words // 2) for split in ("test", "ood")}
    while True:
        lap()
        fresh = {split: replace(table) for split, table in tables.items()}
        assert Evaluation(fresh, Settings(), "entropy").metrics


def reading(folder: Path, copies: int, lap: Lap) -> None:
    """From one CSV of CLINC's training rows to every split's pieces. Each copy joins its texts to other ones."""
    rows = ClincPlusDataModule().read_split("train")[:]
    texts = [text for [text] in rows["segments"]]
    with (path := folder / f"clinc_{copies}.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for copy in range(copies):
            others = texts[1000 * (copy + 1) :] + texts[: 1000 * (copy + 1)]
            triples = zip(texts, others, rows["labels"], strict=True)
            writer.writerows((f"{text} {other}", label) for text, other, [label] in triples)
    while True:
        lap()
        data = TextClassificationDataModule(path, tokenizer=ENGLISH)
        data.setup()
        for split in data.splits:
            data.encoded(str(split))


def wide_table(folder: Path, rows: int, lap: Lap) -> None:
    """``evaluate`` on a CSV with a column for each of 1,000 classes, written a thousand rows at a time."""
    random, names = np.random.default_rng(0), [f"class_{label}" for label in range(1000)]
    with (path := folder / f"wide_{rows}.csv").open("wb") as file:
        for start in range(0, rows, 1000):
            probs = random.dirichlet([0.05] * len(names), 1000)
            gold = [names[label] for label in (probs.cumsum(1) < random.random((1000, 1))).sum(1)]
            table = pyarrow.table([gold, *probs.T.astype("float32")], ["label", *names])
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=not start))
    while True:
        lap()
        assert evaluate(path, output=folder / f"wide_{rows}").metrics


def python(args: list[str], lap: Lap) -> None:
    while True:
        lap()
        subprocess.run([sys.executable, *args], check=True, capture_output=True)


def near_copies(count: int, lap: Lap) -> None:
    """Each text joins two of CLINC's, and every tenth is the one before it with a doubled letter."""
    rows, random = ClincPlusDataModule().read_split("train")[:], np.random.default_rng(0)
    pairs = random.integers(len(rows["segments"]), size=(count, 2)).tolist()
    texts = [f"{rows['segments'][first][0]} {rows['segments'][second][0]}" for first, second in pairs]
    for index in range(1, count, 10):
        texts[index] = texts[index - 1][:5] + texts[index - 1][4:]
    while True:
        lap()
        assert len(set(originals(texts, [None] * count))) < 0.92 * count
