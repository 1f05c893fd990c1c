"""A script plays the person of a labelling job, with a file's own labels. It also repeats the check, and count."""

import argparse
import json
import resource
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.less_than_labels import accuracy_with, rows_of
from benchmarks.stored_rows import StoredRows
from uq_nlp import LabellingJob
from uq_nlp.analysis.shares import Stratum, share_of
from uq_nlp.io.rows import Origin, Row
from uq_nlp.labelling.drawing import drawn_rows
from uq_nlp.labelling.promises import Plan, Promises
from uq_nlp.labelling.teaching import READINGS_FOLDER
from uq_nlp.methods.backbones import ENGLISH
from uq_nlp.results.intervals import wilson
from uq_nlp.tasks import Task

JOBS: dict[str, tuple[str, dict[str, Any]]] = {
    "banking77": ("whole_files/banking77.csv", {"max_error": 0.05}),
    "banking77_strict": ("whole_files/banking77.csv", {"max_error": 0.02}),
    "spam": ("whole_files/spam.csv", {"max_error": 0.01}),
    "bias": ("whole_files/bias.csv", {"max_error": 0.1, "cheap_column": "gpt_4"}),
    "screening": ("whole_files/screening.csv", {"min_recall": {"include": 0.95}}),
    "multi_label": ("multi_label/banking.jsonl", {"max_error": 0.1, "multi_label": True}),
}


def _table(path: Path) -> pd.DataFrame:
    if path.suffix == ".jsonl":
        return pd.read_json(path, lines=True).rename(columns={"labels": "label"})
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@contextmanager
def _job(table: pd.DataFrame, cache: Path | None, **asked: Any) -> Iterator[LabellingJob]:
    """The jobs of one encoder share its readings, if they agree on keeping the tokens."""
    with tempfile.TemporaryDirectory() as folder:
        labels = sorted(table.label.explode().dropna().unique())
        job = LabellingJob.start(table.drop(columns="label"), labels, folder=Path(folder, "job"), **asked)
        if cache:
            name = Path(job.settings.backbone).name + ("" if job.settings.has_tokens else "_without_tokens")
            readings = cache.absolute() / name
            readings.mkdir(parents=True, exist_ok=True)
            (job.folder / READINGS_FOLDER).symlink_to(readings)
        yield job


def jobs(options: argparse.Namespace) -> None:
    for name in options.only or JOBS:
        file, asked = JOBS[name]
        table = _table(options.folder / file)
        for seed in options.seeds:
            with _job(table, options.cache, seed=seed, **asked) as job:
                while len(rows := job.next_rows()):
                    job.add(rows["row"], table.label[rows["row"]])
                facts = job.outcome().facts
                figures = {"read": facts["num_read"] / len(table)} | {
                    key: facts[key] for key in ("num_taught", "num_sampled")
                }
                figures |= _over_checks(job, table, options.draws)
            print(
                name, f"seed {seed}", json.dumps({key: round(value, 4) for key, value in figures.items()}), flush=True
            )


def _over_checks(job: LabellingJob, table: pd.DataFrame, draws: int) -> dict[str, float]:
    """The same frozen model, with other samples. The person gives a text the label of its first row."""
    texts = job.texts
    truth = [
        tuple(job.task.tidied([*label] or ["(none)"]) if isinstance(label, list) else [label])
        for label in table.label[texts.first_row]
    ]
    with job.current() as finished:
        answers = job.model_answers(finished)
    assert finished.check is not None
    outside = finished.check.outside
    is_open = ~np.isin(np.arange(len(texts)), outside)
    promises = Promises(job.settings, finished, answers)
    [label] = [promise.label for promise in promises.each]
    every_answer: dict[int, Any] = {text: [answer] for text, answer in enumerate(truth)}
    is_error = promises.errors(label, every_answer)
    if label is None:
        limit = (job.settings.max_error or 0) * texts.copies.sum()
    else:
        limit = (1 - job.settings.min_recall[label]) * texts.copies[[label in answer for answer in truth]].sum()

    outcomes = []
    for seed in range(draws):
        sample, _ = drawn_rows(texts, is_open, Plan(len(finished.check.sample), 0, 0), 1000 + seed)
        state = replace(finished, check=replace(finished.check, sample=sample), answers={})
        asked = outside + state.sampled_texts
        checked: dict[int, Any] = {text: [truth[text]] for text in state.sampled_texts}
        while asked:  # For a recall, each row that is found can shorten the rest.
            state.answers |= {text: truth[text] for text in asked}  # type: ignore[misc]
            asked = state.unanswered(Promises(job.settings, state, answers).to_read(checked))[: 100 if label else None]
        outcomes.append(
            (texts.copies[is_error & state.is_open()].sum() > limit + 1e-9, len(state.answers) / len(table))
        )
    broken, read = np.array(outcomes).T
    return {"broken": broken.mean(), "mean_read": read.mean(), "read_by_90%": np.quantile(read, 0.9)}


def picked(options: argparse.Namespace) -> None:
    """A fit on the first rows that a job picks, with the file as its unlabelled rows."""
    table = _table(options.folder / "whole_files/banking77.csv")
    rows = rows_of(options.folder, "whole_files/banking77")
    test = rows_of(options.folder, f"few_shot/banking77_{options.split}")
    stored = StoredRows(options.cache, ENGLISH, Task.CLASSIFICATION)
    for seed in options.seeds:
        train: list[Row] = []
        with _job(table, options.cache, max_error=0.05, seed=seed) as job:
            while len(train) < 800:
                asked = job.next_rows(100)["row"]
                job.add(asked, table.label[asked])
                train += [replace(rows[row], origin=Origin.PICKED) for row in asked]
        found = {size: round(accuracy_with(stored, train[:size], rows, test), 4) for size in (400, 800)}
        print(f"Seed {seed}, accuracy by picked rows: {found}", flush=True)


def intervals(options: argparse.Namespace) -> None:
    """Of count, in files of 20,000 rows whose labeller has a precision and a recall of .88, or of .6."""
    generator = np.random.default_rng(0)
    for quality in (0.88, 0.6):
        for size in (100, 300, 1000):
            covered = {}
            for share in (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5):
                counts = np.array([quality, 1 - quality, 1 - quality, 0]) * share * 20_000
                counts[3] = 20_000 - counts.sum()
                covered[share] = _coverage_and_width(counts.round().astype(int), size, options.draws, generator)[0]
            print(f"Quality {quality}, {size} labels: mean {np.mean([*covered.values()]):.4f} of {covered}", flush=True)
    table = _table(options.folder / "whole_files/bias.csv")
    counts = pd.crosstab(table.gpt_4 != "biased", table.label != "biased").to_numpy().ravel()
    for size in (100, 300, 1000):
        coverage, width = _coverage_and_width(counts, size, options.draws, generator)
        print(f"bias.csv, {size} labels: coverage {coverage}, at {width:.3f} of the width from the labels alone")


def _coverage_and_width(
    counts: np.ndarray, size: int, draws: int, generator: np.random.Generator
) -> tuple[float, float]:
    """``counts`` has the true and false yeses, then the false and true noes. The width is over Wilson's."""
    total = int(counts.sum())
    samples, times = np.unique(generator.multivariate_hypergeometric(counts, size, draws), axis=0, return_counts=True)
    figures = []
    for sample in samples:
        strata = [
            Stratum(int((counts - sample)[own].sum()), int(sample[own].sum()), int(sample[own][0]), guess)
            for own, guess in ((slice(2), 1.0), (slice(2, 4), 0.0))
        ]
        found = share_of(int(sample[::2].sum()), strata, total)
        low, high = wilson(sample[::2].sum() / size, size)
        alone = (high - low) * np.sqrt(1 - size / total)
        figures.append((found.low <= counts[::2].sum() / total <= found.high, found.high - found.low, alone))
    coverage, width, alone = np.average(figures, 0, times)
    return round(float(coverage), 4), float(width / alone)


def repeated_table(folder: Path, num_rows: int) -> pd.DataFrame:
    """BANKING77, filled up with numbered repeats."""
    table = _table(folder / "whole_files/banking77.csv")
    more = table.sample(max(num_rows - len(table), 0), replace=True, random_state=0)
    more["text"] += [f" ({number})" for number in range(len(more))]
    return pd.concat([table, more], ignore_index=True)


def rounds(options: argparse.Namespace) -> None:
    """The time of the first pass and of each round, and the memory."""
    table = repeated_table(options.folder, options.rows)
    if options.classes:
        table["label"] = [f"topic {number % options.classes}" for number in pd.factorize(table.label)[0]]
    with _job(table, None, max_error=0.05, backbone=options.backbone) as job:
        start = time.perf_counter()
        assert job.teacher
        first_pass = time.perf_counter() - start
        seconds = []
        while True:
            start = time.perf_counter()
            if not len(rows := job.next_rows(options.count)):
                break
            seconds.append(time.perf_counter() - start)
            job.add(rows["row"], table.label[rows["row"]])
        job.result()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"The pass: {first_pass:.1f} s. The rounds: {np.round(seconds, 1)}. At most {peak:.2f} GB.")


def main() -> None:
    parts = {part.__name__: part for part in (jobs, picked, intervals, rounds)}
    parser = argparse.ArgumentParser("python -m benchmarks.whole_file", description=__doc__)
    add = parser.add_argument
    add("part", choices=parts)
    add("folder", type=Path, help="It holds whole_files/, few_shot/ and multi_label/.")
    add("--only", nargs="+", choices=JOBS)
    add("--seeds", type=int, nargs="+", default=[0])
    add("--draws", type=int, default=1000)
    add("--split", choices=["valid", "test"], default="valid", help="Choose settings on valid alone.")
    add("--cache", type=Path, default=Path("runs/readings"), help="For the encoders' readings.")
    add = parser.add_argument_group("for rounds").add_argument
    add("--rows", type=int, default=10_000)
    add("--classes", type=int, help="Join the classes into so many.")
    add("--count", type=int)
    add("--backbone")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with warnings.catch_warnings(action="ignore"):
        parts[options.part](options)


if __name__ == "__main__":
    main()
