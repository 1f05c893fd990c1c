"""A fit from the labels' names, with unlabelled rows or a machine's labels, and from balanced rows to skewed ones."""

import argparse
import random
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.stored_rows import StoredRows
from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.calibration.shifted_shares import adapted
from uq_nlp.data import TextClassificationDataModule
from uq_nlp.data.unlabelled import name_rows, usable_pool
from uq_nlp.io.rows import Origin, Row
from uq_nlp.methods.backbones import ENGLISH, ENGLISH_TOKENS
from uq_nlp.outputs import Outputs
from uq_nlp.results.rates import decided_rates
from uq_nlp.tasks import Task


def rows_of(folder: Path, name: str) -> list[Row]:
    return TextClassificationDataModule(folder / f"{name}.csv").given_rows("train")


def labels_of(rows: Sequence[Row]) -> list[str]:
    return sorted({str(row.labels[0]) for row in rows})


def skewed(rows: Sequence[Row], seed: int, draw: int = 0) -> list[Row]:
    """By Zipf's law, but for the commonest twenty-fifth of the classes, which keep all their rows."""
    labels = random.Random(seed).sample(labels_of(rows), len(labels_of(rows)))
    kept = {label: max(len(labels) / 25, 1) / rank for rank, label in enumerate(labels, start=1)}
    generator = random.Random(draw)
    return [row for row in rows if generator.random() < kept[str(row.labels[0])]]


def pools(rows: Sequence[Row], off_topic: Sequence[Row]) -> Iterator[tuple[str, Sequence[Row]]]:
    labels = labels_of(rows)
    yield "none", []
    yield "whole", rows
    yield "skewed", skewed(rows, 0)
    for name, share in (("a quarter", 4), ("half", 2)):
        yield f"without {name} of the classes", [row for row in rows if labels.index(str(row.labels[0])) % share]
    count = min(len(off_topic), len(rows) * 3 // 7)
    yield "30% off topic", [*random.Random(0).sample(rows, count * 7 // 3), *off_topic[:count]]


def accuracy_with(stored: StoredRows, train: Sequence[Row], pool: Sequence[Row], test: Sequence[Row]) -> float:
    labels = labels_of(test)
    usable = usable_pool(pool, [*train, *test], 0)
    rows = train or name_rows(dict.fromkeys(labels, ""))
    heads = stored.frozen.fit(rows, labels, {}, stored.pool(usable) if usable else None).fitting.heads
    return float(stored.outputs(heads, labels, test).correct.mean())


def unlabelled(options: argparse.Namespace) -> None:
    stored = StoredRows(options.cache, ENGLISH, Task.CLASSIFICATION)
    rows = rows_of(options.folder, "whole_files/banking77")
    test = rows_of(options.folder, f"few_shot/banking77_{options.split}")
    off_topic = rows_of(options.folder, "few_shot/clinc150_valid")
    for count in options.rows:
        train = random.Random(0).sample(rows, count)
        found = {name: round(accuracy_with(stored, train, pool, test), 3) for name, pool in pools(rows, off_topic)}
        print(f"The names and {count} random rows, by pool: {found}", flush=True)


def few_classes(options: argparse.Namespace) -> None:
    """From the names alone. A task's 300 training rows are the pool."""
    stored = StoredRows(options.cache, ENGLISH_TOKENS, Task.CLASSIFICATION)
    for task in ("news", "emotion", "sentiment", "questions"):
        rows, test = (rows_of(options.folder, f"tasks/{task}_{split}") for split in ("train", options.split))
        own = {"none": [], "whole": rows, "skewed": skewed(rows, 0), "otherwise skewed": skewed(rows, 1)}
        print(task, {name: round(accuracy_with(stored, [], pool, test), 3) for name, pool in own.items()}, flush=True)


def cheap(options: argparse.Namespace) -> None:
    """100 people's labels of bias.csv, beside 1,000 of a machine's or of a coin's."""
    stored = StoredRows(options.cache, ENGLISH_TOKENS, Task.CLASSIFICATION)
    rows = rows_of(options.folder, "whole_files/bias")
    labels = labels_of(rows)
    for column in (None, "gpt_4", "gpt_3_5", "coin"):
        figures = []
        for seed in range(options.draws):
            generator = random.Random(seed)
            drawn = generator.sample(rows, len(rows))
            others = [
                replace(row, labels=[row.columns.get(str(column)) or generator.choice(labels)], origin=Origin.CHEAP)
                for row in (drawn[100:1100] if column else [])
            ]
            fitting = stored.frozen.fit(drawn[:100] + others, labels, {}).fitting
            figures.append((stored.outputs(fitting.heads, labels, drawn[1100:]).correct.mean(), fitting.cheap_weight))
        accuracies, weights = zip(*figures, strict=True)
        print(f"With {column}: accuracy {np.mean(accuracies):.3f}, by the weights {weights}", flush=True)


def shares(options: argparse.Namespace) -> None:
    """Five rows of each of BANKING77's classes train. The pool and the test rows are skewed alike, or are not."""
    stored = StoredRows(options.cache, ENGLISH, Task.CLASSIFICATION)
    train = rows_of(options.folder, "few_shot/banking77_train_5")
    rows = rows_of(options.folder, "whole_files/banking77")
    test = rows_of(options.folder, f"few_shot/banking77_{options.split}")
    for seed in (None, *range(options.draws)):
        pool = usable_pool(rows if seed is None else skewed(rows, seed), [*train, *test], 0)
        traffic = test if seed is None else [row for draw in range(10) for row in skewed(test, seed, draw)]
        heads, calibrator, _ = stored.fit(train, ConformalOptions(max_error=0.1))
        before = _figures(calibrator, stored.outputs(heads, calibrator.labels, traffic))
        heads, calibrator, held_out = stored.fit(train, ConformalOptions(max_error=0.1), stored.pool(pool))
        calibrator = adapted(calibrator, held_out, stored.outputs(heads, calibrator.labels, pool[:3000]))
        after = _figures(calibrator, stored.outputs(heads, calibrator.labels, traffic))
        print(f"Skew {seed}: {before} without the pool, {after} with it. Adapted: {bool(calibrator.class_weights)}")


def _figures(calibrator: Calibrator, outputs: Outputs) -> dict[str, float]:
    decisions = calibrator.decide(outputs)
    rates = decided_rates(decisions)
    figures = {key: rates[key].value or 0 for key in ("conformal/coverage", "selective/answered", "selective/error")}
    figures["accuracy"] = float(decisions.scaled.correct.mean())
    return {key.rpartition("/")[2]: round(value, 3) for key, value in figures.items()}


def main() -> None:
    parts = {part.__name__: part for part in (unlabelled, few_classes, cheap, shares)}
    parser = argparse.ArgumentParser("python -m benchmarks.less_than_labels", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, help="It holds whole_files/, few_shot/ and tasks/.")
    parser.add_argument("--split", choices=["valid", "test"], default="valid", help="Choose settings on valid alone.")
    parser.add_argument("--cache", type=Path, default=Path("runs/readings"), help="For the encoders' readings.")
    parser.add_argument("--rows", type=int, nargs="+", default=[0, 100, 400])
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    with warnings.catch_warnings(action="ignore"):
        parts[options.part](options)


if __name__ == "__main__":
    main()
