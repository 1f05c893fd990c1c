"""The bare ``fit`` on every task of a folder, beside TF-IDF with logistic regression, and beside SetFit if asked."""

import argparse
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from benchmarks.fixed_split import fit_and_test
from uq_nlp.io.loaded import keeping_pretrained
from uq_nlp.methods.backbones import ENGLISH

GROUP_COLUMN = "article"
SHOWN = ("accuracy", "tf_idf", "calibrated/ece", "conformal/coverage", "conformal/width", "seconds")


def task_files(folder: Path, split: str) -> Iterator[tuple[str, Path, Path]]:
    """Each task's name, its training file and the file to measure on."""
    for pattern in ("tasks/*_train.csv", "few_shot/*_train_10.csv"):
        for train in sorted(folder.glob(pattern)):
            name = train.name.partition("_train")[0]
            yield name, train, train.with_name(f"{name}_{split}.csv")


def tf_idf_accuracy(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """On one and two words, and on runs of two to five characters."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, characters), LogisticRegression(C=30, max_iter=1000))
    return model.fit(train["text"], train["label"]).score(test["text"], test["label"])


def measured(train_file: Path, test_file: Path, flags: list[str]) -> dict[str, Any]:
    train, test = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in (train_file, test_file))
    groups = [f"--data.group_column={GROUP_COLUMN}"] if GROUP_COLUMN in train else []
    return fit_and_test(train_file, test_file, [*groups, *flags]) | {"tf_idf": tf_idf_accuracy(train, test)}


def beside_setfit(python: str, name: str, train_file: Path, test_file: Path) -> None:
    """Both on SetFit's usual small encoder, one after the other."""
    command = [python, Path(__file__).with_name("setfit_fit.py"), ENGLISH, train_file, test_file, "1"]
    printed = subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True).stdout
    theirs = json.loads(printed.splitlines()[-1])
    ours = fit_and_test(train_file, test_file, [f"--model.backbone={ENGLISH}"])
    print(
        f"{name}, on {ENGLISH}: SetFit has {theirs['accuracy']:.3f} in {theirs['seconds']:.0f} s, "
        f"and this {ours['accuracy']:.3f} in {ours['seconds']:.1f} s.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tasks", description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="It holds tasks/NAME_train.csv and few_shot/NAME_train_10.csv.")
    parser.add_argument("--split", choices=["valid", "test"], default="valid", help="Choose settings on valid alone.")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="Unset: all the tasks.")
    parser.add_argument("--setfit", metavar="PYTHON", help="That of an environment which has setfit. Run it instead.")
    options, flags = parser.parse_known_args()
    torch.set_num_threads(1)
    files = [one for one in task_files(options.folder, options.split) if not options.only or one[0] in options.only]
    if options.setfit:
        for task in files:
            beside_setfit(options.setfit, *task)
        return
    print(f"| Task | {' | '.join(SHOWN)} |\n{'|---' * (len(SHOWN) + 1)}|")
    rows = []
    with keeping_pretrained():
        for name, train_file, test_file in files:
            figures = measured(train_file, test_file, flags)
            rows.append([figures[key] for key in SHOWN])
            print(f"| {name} | {' | '.join(f'{value:.3f}' for value in rows[-1])} |", flush=True)
    print(f"| Mean | {' | '.join(f'{value:.3f}' for value in np.mean(rows, 0))} |")


if __name__ == "__main__":
    main()
