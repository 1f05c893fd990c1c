"""``demo``: a fit, a labelling job and a small study, on the sample corpora."""

from copy import deepcopy
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
import yaml

from uq_nlp.cli import study
from uq_nlp.cli.demo_jobs import show_a_fit, show_a_labelling_job
from uq_nlp.cli.options import CommandParser, at_least
from uq_nlp.data import Tokenizer
from uq_nlp.errors import InputError
from uq_nlp.io.files import is_own, local_path, refuse_others, write_text
from uq_nlp.methods.backbones import ENGLISH
from uq_nlp.networks import TransformerEncoder
from uq_nlp.report import terminal

SAMPLES = Path(str(files("uq_nlp"))) / "samples"


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    parser.add_argument("--output", default="runs/demo", help="Its folder (default: %(default)s).")
    parser.add_argument("--seeds", type=at_least(1), default=5, help="The number of seeds (default: %(default)s).")
    options = parser.parse_args(args)
    path = local_path(options.output) / "demo.yaml"
    if not is_own(path, "intents_out_of_scope.csv"):
        refuse_others([path])
    pretrained = _pretrained_methods()
    content = _study(options.seeds, pretrained)
    write_text(path, yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True))
    print("The sample corpora are small, model-written and model-labelled. Their figures say nothing of quality.\n")
    if pretrained:
        show_a_fit(SAMPLES, ENGLISH, path.with_name("fit"))
        show_a_labelling_job(SAMPLES, ENGLISH, path.with_name("job"))
    print(f"{'3. ' * bool(pretrained)}A study compares methods. Its file is {path}.\n", flush=True)
    workers = min(torch.get_num_threads(), 4)
    study.run("study", [str(path), f"--output={options.output}", f"--workers={workers}", "--cpus_per_run=1"])


def _pretrained_methods() -> dict[str, Any]:
    terminal.quieten_libraries()
    try:
        TransformerEncoder.from_pretrained(ENGLISH)
        Tokenizer.from_pretrained(ENGLISH)
    except InputError:
        print(f"The encoder {ENGLISH} cannot be downloaded, so there is only the study, without FrozenTransformer.")
        return {}
    return {"frozen_transformer": {"model": "FrozenTransformer", "model.backbone": ENGLISH}}


def _study(seeds: int, pretrained: dict[str, Any]) -> dict[str, Any]:
    small = {"model.embedding_size": 48, "model.hidden_size": 48, "model.learning_rate": 0.02}
    shared = {"data.batch_size": 16, "trainer.max_epochs": 6, "trainer.accelerator": "cpu"}
    lstm = {"lstm": {"model": "LSTM", **small}}
    variational = {"variational_lstm": {"model": "VariationalLSTM", **small}}
    ensemble = {"lstm_ensemble": {"model": "LSTMEnsemble", "model.num_members": 3, **small}}
    entities = {
        "data": "TokenClassificationDataModule",
        "train_sizes": [50, 100],
        "overrides": {
            "data.train_file": str(SAMPLES / "entities_train.conll"),
            "data.test_file": str(SAMPLES / "entities_test.conll"),
            "data.ood_files": {"chat": str(SAMPLES / "entities_chat.conll")},
            "data.val_size": 30,
            **shared,
        },
        "methods": deepcopy(lstm | variational | ensemble | pretrained),  # YAML would write shared parts as aliases.
    }
    intents = {
        "data": "TextClassificationDataModule",
        "overrides": {
            "data.train_file": str(SAMPLES / "intents_train.csv"),
            "data.test_file": str(SAMPLES / "intents_test.csv"),
            "data.ood_files": {"out_of_scope": str(SAMPLES / "intents_out_of_scope.csv")},
            **shared,
        },
        "methods": lstm | ensemble | pretrained,
    }
    return {"seeds": list(range(seeds)), "corpora": {"intents": intents, "entities": entities}}
