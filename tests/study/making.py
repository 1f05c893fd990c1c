"""Study files on the sample corpus, and what their studies leave."""

import csv
import json
from pathlib import Path

import yaml

from tests.making import SAMPLES, write

TINY = {"model.hidden_size": 16, "model.embedding_size": 16, "model.learning_rate": 0.02, "trainer.max_epochs": 2}
TINY |= {"trainer.logger": False, "trainer.accelerator": "cpu"}
INTENTS = {
    "class_path": "TextClassificationDataModule",
    "init_args": {
        "train_file": str(SAMPLES / "intents_train.csv"),
        "test_file": str(SAMPLES / "intents_test.csv"),
        "ood_files": {"other": str(SAMPLES / "intents_out_of_scope.csv")},
    },
}


def study_file(seeds=(0,), methods=None, overrides=None, **more):
    corpus = {"data": INTENTS, "train_sizes": [60], "overrides": TINY | (overrides or {})}
    corpus |= {"methods": methods or {"lstm": {"model": "LSTM"}}, **more}
    return write("study.yaml", yaml.safe_dump({"seeds": list(seeds), "corpora": {"c": corpus}}, sort_keys=False))


def rows_of(folder, times=False):
    with Path(folder, "runs.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [{key: value for key, value in row.items() if times or not key.endswith("_seconds")} for row in rows]


def written(folder):
    """When each finished run's results were written."""
    return {
        str(path.parent.relative_to(folder)): path.stat().st_mtime_ns for path in Path(folder).rglob("metrics.json")
    }


def put(name, **figures):
    """A run of which only the metrics were kept."""
    figures = {"test/num_items": 10, "test/accuracy": 0.9, "test/ece": 0.1, "settings/alpha": 0.05} | figures
    Path("out", name).mkdir(parents=True)
    Path("out", name, "metrics.json").write_text(json.dumps({"format_version": 1, **figures}))
