"""What copies in a training file do to the reported accuracy, and to the sets' coverage of fresh rows."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pytorch_lightning import Trainer, seed_everything

from uq_nlp.callbacks import BestCheckpoint
from uq_nlp.cli import terminal
from uq_nlp.data import ClincPlusDataModule, TextClassificationDataModule
from uq_nlp.methods import LSTM

ROWS, INTENTS = 1200, 30


def _rows(split: str) -> pd.DataFrame:
    rows = ClincPlusDataModule().read_split(split)[:]
    table = pd.DataFrame({"text": [text for [text] in rows["segments"]], "label": [one for [one] in rows["labels"]]})
    return table[table.label.isin(sorted(set(table.label))[:INTENTS])]


def _figures(rows: pd.DataFrame, fresh: pd.DataFrame, seed: int, split_version: int) -> list[float | None]:
    seed_everything(seed, verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(train := Path(folder, "train.csv"))
        fresh.to_csv(other := Path(folder, "fresh.csv"))
        options = {"tokenizer": "train", "split_seed": seed, "split_version": split_version}
        data, method = TextClassificationDataModule(train, ood_files={"fresh": other}, **options), LSTM()  # type: ignore[arg-type]
        trainer = Trainer(
            max_epochs=12,
            callbacks=BestCheckpoint(folder),
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(method, datamodule=data)
        trainer.test(method, datamodule=data, verbose=False)
    assert method.evaluation is not None
    return [method.evaluation.metrics[key] for key in ("test/accuracy", "fresh/accuracy", "fresh/conformal/coverage")]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.copies", description=__doc__)
    parser.add_argument("--draws", type=int, default=5, help="Each has other rows, splits and initial weights.")
    draws = parser.parse_args().draws
    terminal.quieten_libraries()
    warnings.simplefilter("ignore")
    pool = _rows("train").sample(frac=1, random_state=0)
    print("| Rows given | Reported accuracy | Accuracy on fresh rows | Coverage of fresh rows |\n|---|---|---|---|")
    for name, copies, version in (("Once", 1, 2), ("Twice", 2, 2), ("Twice, with `split_version` 1", 2, 1)):
        figures = []
        for seed in range(draws):
            rows = pool.sample(ROWS, random_state=seed)
            figures.append(_figures(pd.concat([rows] * copies), pool.drop(rows.index), seed, version))
        print(f"| {name} |", " | ".join(f"{mean:.3f}" for mean in np.array(figures).mean(0)), "|", flush=True)


if __name__ == "__main__":
    main()
