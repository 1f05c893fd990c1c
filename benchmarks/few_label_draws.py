"""Whether cross-validated calibration keeps its approximate promises, over repeated draws of a few labelled rows."""

import argparse
import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers.utils import logging

from uq_nlp import api, methods
from uq_nlp.data import Schema, TextClassificationDataModule, Tokenizer
from uq_nlp.data.batching import batches_of
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.io.rows import Row, to_dataset
from uq_nlp.methods import FrozenTransformer, Method
from uq_nlp.methods.collector import Collector
from uq_nlp.networks import Classifier, frozen_layers
from uq_nlp.outputs import Outputs
from uq_nlp.report import terminal

INTENTS, MAX_ERROR = 12, 0.05
COLUMNS = ("Accuracy", "Answered", "Error", "Over 5%", "Coverage", "Flagged", "Far OOD answered", "Near OOD answered")


class EmbeddedOnce(FrozenTransformer):
    """All draws share one encoder, which keeps the states of all its layers for each text that it has read."""

    shared: Classifier | None = None

    def build_network(self, schema: Schema) -> Classifier:
        if EmbeddedOnce.shared is None:
            EmbeddedOnce.shared = super().build_network(schema)
            encoder: Any = EmbeddedOnce.shared.encoder
            frozen_layers.MOST_BYTES = 2**33
            encoder.skip_frozen(frozen_layers.FrozenLayers(), len(encoder.stack))
        return EmbeddedOnce.shared


@cache
def _table(path: Path) -> pd.DataFrame:
    """The near OOD files have a few empty rows."""
    return pd.read_csv(path, dtype=str, keep_default_na=False).query("text != ''")


@torch.no_grad()
def _outputs(method: Method, table: pd.DataFrame) -> Outputs:
    assert method.schema is not None
    labels = table.get("label", [None] * len(table))
    rows = to_dataset(Row([text], [label]) for text, label in zip(table.text, labels, strict=True))
    collector = Collector(
        split := EncodedSplit("fresh", rows, method.schema, method.schema.tokenizer.max_length), keep_logits=True
    )
    for batch in batches_of(split, 32):
        collector.add(batch, method.sample(batch))
    outputs = collector.outputs()
    assert outputs is not None
    return outputs


def _draw(method: Method, folder: Path, split: str, rows: int, seed: int) -> list[float]:
    pool, random = _table(folder / "banking50_train.csv"), np.random.default_rng(seed)
    intents = random.choice(sorted(set(pool.label)), INTENTS, replace=False)
    with tempfile.TemporaryDirectory() as run:
        pool[pool.label.isin(intents)].sample(rows, random_state=random).to_csv(train := Path(run, "train.csv"))
        quiet: dict[str, Any] = {
            "logger": False,
            "enable_checkpointing": False,
            "enable_progress_bar": False,
            "accelerator": "cpu",
        }
        api.fit(method, TextClassificationDataModule(train), seed=seed, default_root_dir=run, **quiet)
    assert method.calibrator is not None
    usual = _table(folder / f"banking50_{split}.csv")
    tables = [
        usual[usual.label.isin(intents)],
        *(_table(folder / f"banking50_{one}_{split}.csv") for one in ("far", "near")),
    ]
    fresh, far, near = (method.calibrator.decide(_outputs(method.eval(), table)) for table in tables)
    answered, far_answered, near_answered = (np.logical_not(one.abstain) for one in (fresh, far, near))  # type: ignore[arg-type]
    correct = fresh.scaled.correct
    error = (~correct[answered]).mean() if answered.any() else np.nan
    covered = fresh.scaled.of_gold(fresh.sets, False)
    figures = [correct, answered, error, error > MAX_ERROR, covered, fresh.unfamiliar, far_answered, near_answered]
    return [float(np.mean(values)) for values in figures]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.few_label_draws", description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds the banking50 files.")
    parser.add_argument("--method", default="FrozenTransformer")
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 400])
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--split", choices=["valid", "test"], default="test", help="Where the fresh rows come from.")
    options = parser.parse_args()
    terminal.quieten_libraries()
    logging.disable_progress_bar()
    warnings.simplefilter("ignore")
    Tokenizer.from_pretrained = cache(Tokenizer.from_pretrained)  # type: ignore[method-assign]
    cls = EmbeddedOnce if options.method == "FrozenTransformer" else getattr(methods, options.method)
    print(f"| Rows | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for rows in options.rows:
        draws = [
            _draw(cls(max_error=MAX_ERROR), options.folder, options.split, rows, seed) for seed in range(options.draws)
        ]
        print(f"| {rows} |", " | ".join(f"{mean:.3f}" for mean in np.nanmean(draws, 0)), "|", flush=True)


if __name__ == "__main__":
    main()
