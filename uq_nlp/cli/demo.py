"""``demo``: a small study on the sample corpora, with no download."""

from importlib.resources import files
from typing import Any

import torch
import yaml

from uq_nlp.cli import study
from uq_nlp.cli.options import CommandParser, at_least
from uq_nlp.files import is_own, local_path, refuse_others, write_text

SAMPLES = files("uq_nlp") / "samples"


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    parser.add_argument("--output", default="runs/demo", help="The study's folder (default: %(default)s).")
    parser.add_argument("--seeds", type=at_least(1), default=5, help="The number of seeds (default: %(default)s).")
    options = parser.parse_args(args)
    path = local_path(options.output) / "demo.yaml"
    if not is_own(path, "intents_out_of_scope.csv"):
        refuse_others([path])
    write_text(
        path, yaml.safe_dump(_study(options.seeds), sort_keys=False, default_flow_style=None, allow_unicode=True)
    )
    print("The sample corpora are small, model-written and model-labelled. Their figures say nothing of quality.")
    print(f"The study's file is {path}.\n", flush=True)
    workers = min(torch.get_num_threads(), 4)
    study.run("study", [str(path), f"--output={options.output}", f"--workers={workers}", "--cpus_per_run=1"])


def _study(seeds: int) -> dict[str, Any]:
    small: dict[str, Any] = {"model.embedding_size": 48, "model.hidden_size": 48, "model.learning_rate": 0.02}
    small |= {"data.batch_size": 16, "trainer.max_epochs": 6, "trainer.accelerator": "cpu"}
    entities = {
        "data": "TokenClassificationDataModule",
        "train_sizes": [50, 100],
        "overrides": {
            "data.train_file": str(SAMPLES / "entities_train.conll"),
            "data.test_file": str(SAMPLES / "entities_test.conll"),
            "data.ood_files": {"chat": str(SAMPLES / "entities_chat.conll")},
            "data.val_size": 30,
            **small,
        },
        "methods": {
            "lstm": {"model": "LSTM"},
            "variational_lstm": {"model": "VariationalLSTM"},
            "lstm_ensemble": {"model": "LSTMEnsemble", "model.num_members": 3},
        },
    }
    intents = {
        "data": "TextClassificationDataModule",
        "overrides": {
            "data.train_file": str(SAMPLES / "intents_train.csv"),
            "data.test_file": str(SAMPLES / "intents_test.csv"),
            "data.ood_files": {"out_of_scope": str(SAMPLES / "intents_out_of_scope.csv")},
            **small,
        },
        "methods": {"lstm": {"model": "LSTM"}, "lstm_ensemble": {"model": "LSTMEnsemble", "model.num_members": 3}},
    }
    return {"seeds": list(range(seeds)), "corpora": {"intents": intents, "entities": entities}}
