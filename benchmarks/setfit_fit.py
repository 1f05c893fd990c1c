"""One fit of SetFit, for the Python of an environment that has it. It prints its seconds and its accuracy as JSON."""

import json
import sys
import tempfile
import time

import pandas as pd
import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments


def main(backbone: str, train_file: str, test_file: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    train, test = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in (train_file, test_file))
    model = SetFitModel.from_pretrained(backbone, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, num_iterations=20, save_strategy="no", report_to="none", seed=0)
        trainer = Trainer(model, arguments, train_dataset=Dataset.from_pandas(train))
        start = time.perf_counter()
        trainer.train()
        seconds = time.perf_counter() - start
    accuracy = (test.label == list(model.predict(list(test.text)))).mean()
    print("\n" + json.dumps({"seconds": seconds, "accuracy": float(accuracy)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
