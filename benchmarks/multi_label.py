"""Several labels a text: micro F1 on NLU++ and GoEmotions, the promises over repeated draws, and the time."""

import argparse
import json
import random
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.fixed_split import fit_and_test
from benchmarks.stored_rows import StoredRows
from uq_nlp.calibration import ConformalOptions
from uq_nlp.data import MultiLabelDataModule
from uq_nlp.io.loaded import keeping_pretrained
from uq_nlp.io.rows import Row
from uq_nlp.methods.backbones import ENGLISH, ENGLISH_TOKENS
from uq_nlp.results.rates import decided_rates
from uq_nlp.tasks import Task

FIRST_VALID_FOLD = 15


def banking(options: argparse.Namespace, flags: list[str]) -> None:
    """The command's fit on each of the first five training sets, of one fold and of two."""
    table = pd.read_json(options.folder / "banking.jsonl", lines=True)
    is_valid = table.fold >= FIRST_VALID_FOLD
    if options.descriptions:
        flags = [*flags, f"--model.descriptions={(options.folder / 'banking_descriptions.json').read_text()}"]
    for size in (1, 2):
        scores = []
        for index in range(5):
            trains = table.fold // size == index
            tests = is_valid if options.split == "valid" else ~is_valid & ~trains
            scores.append(_fitted(table[trains], table[tests], flags)["micro_f1"])
        print(f"From {size} fold(s): micro F1 {np.mean(scores):.3f}, of {scores}", flush=True)


def _fitted(train: pd.DataFrame, test: pd.DataFrame, flags: Sequence[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "train.jsonl"), Path(folder, "test.jsonl")
        for rows, path in zip((train, test), files, strict=True):
            rows.to_json(path, orient="records", lines=True)
        return fit_and_test(*files, flags)


def emotions(options: argparse.Namespace, flags: list[str]) -> None:
    """Beside one-against-rest logistic regression on the mean features, at its best penalty and threshold there."""
    files = [options.folder / f"emotions_{split}.csv" for split in ("train", options.split)]
    print(f"The fit: micro F1 {fit_and_test(files[0], files[1], flags)['micro_f1']:.3f}", flush=True)
    train, test = map(_rows, files)
    flags_of = MultiLabelBinarizer().fit([row.labels for row in train + test]).transform
    for backbone in (ENGLISH, ENGLISH_TOKENS):
        stored = StoredRows(options.cache, backbone, Task.MULTI_LABEL)
        features = [stored.pool(rows).features.numpy() for rows in (train, test)]
        best = 0.0
        for strength in (1, 10, 100, 1000):
            model = OneVsRestClassifier(LogisticRegression(C=strength, max_iter=1000))
            probs = model.fit(features[0], flags_of([row.labels for row in train])).predict_proba(features[1])
            precision, recall, _ = precision_recall_curve(flags_of([row.labels for row in test]).ravel(), probs.ravel())
            best = max(best, (2 * precision * recall / (precision + recall + 1e-12)).max())
        print(f"Logistic regression on {backbone}: {best:.3f}", flush=True)


def _rows(path: Path) -> list[Row]:
    return MultiLabelDataModule(path).given_rows("train")


def draws(options: argparse.Namespace, flags: list[str]) -> None:
    """Each draw fits on random rows, and is measured on all the others."""
    rows = _rows(options.folder / options.file)
    stored = StoredRows(options.cache, options.backbone, Task.MULTI_LABEL)
    keys = ("selective/label_error", "selective/label_recall", "conformal/recall", "selective/answered")
    figures = []
    for seed in range(options.draws):
        drawn = random.Random(seed).sample(rows, len(rows))
        heads, calibrator, _ = stored.fit(drawn[: options.rows], ConformalOptions(max_error=options.max_error))
        rates = decided_rates(calibrator.decide(stored.outputs(heads, calibrator.labels, drawn[options.rows :])))
        figures.append([rates[key].value or 0 for key in keys])
    broken = np.mean(np.array(figures)[:, 0] > options.max_error)
    print(json.dumps({"broken": broken} | dict(zip(keys, np.mean(figures, 0).round(4), strict=True))))


def seconds(options: argparse.Namespace, flags: list[str]) -> None:
    """Beside a fit of the same texts with one label each, the rarest of their own."""
    table = pd.read_json(options.folder / "banking.jsonl", lines=True)
    table = table[table.labels.map(len) > 0]
    counts = table.labels.explode().value_counts()
    single = pd.DataFrame({"text": table.text, "label": table.labels.map(lambda labels: min(labels, key=counts.get))})
    for size in (100, 400, 1900):
        times = [[_fitted(rows[:size], rows[-20:], flags)["seconds"] for rows in (table, single)] for _ in range(3)]
        several, one = np.median(times, 0)
        print(f"{size} rows: {several:.1f} s against {one:.1f} s, a ratio of {several / one:.2f}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (banking, emotions, draws, seconds)}
    parser = argparse.ArgumentParser("python -m benchmarks.multi_label", description=__doc__, allow_abbrev=False)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, help="It holds banking.jsonl, its descriptions, and emotions_SPLIT.csv.")
    parser.add_argument("--split", choices=["valid", "test"], default="valid", help="Choose settings on valid alone.")
    parser.add_argument("--descriptions", action="store_true", help="Give the fit those of the banking labels.")
    parser.add_argument("--cache", type=Path, default=Path("runs/readings"), help="For the encoders' readings.")
    add = parser.add_argument_group("for draws").add_argument
    add("--file", default="banking.jsonl")
    add("--backbone", default=ENGLISH)
    add("--draws", type=int, default=100)
    add("--rows", type=int, default=400)
    add("--max_error", type=float, default=0.05)
    options, flags = parser.parse_known_args()
    torch.set_num_threads(1)
    with keeping_pretrained(), warnings.catch_warnings(action="ignore"):
        parts[options.part](options, flags)


if __name__ == "__main__":
    main()
