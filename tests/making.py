"""Small data, models and trainers for the tests."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from pytorch_lightning import Trainer

import uq_nlp
from uq_nlp import methods
from uq_nlp.data import MultiLabelDataModule, TextClassificationDataModule, TokenClassificationDataModule
from uq_nlp.methods import LSTM

SAMPLES = Path(uq_nlp.__file__).parent / "samples"
REPOSITORY = Path(__file__).parents[1]
SAMPLING_SCORES = {"variance", "expected_entropy", "mutual_information"}
METHODS = {
    "LSTM": set(),
    "VariationalLSTM": SAMPLING_SCORES,
    "BayesianLSTM": SAMPLING_SCORES,
    "STTauLSTM": SAMPLING_SCORES,
    "LSTMEnsemble": SAMPLING_SCORES,
    "Transformer": set(),
    "VariationalTransformer": SAMPLING_SCORES,
    "SNGPTransformer": {*SAMPLING_SCORES, "gp_variance"},
    "DDUTransformer": {"density"},
    "TransformerEnsemble": SAMPLING_SCORES,
    "LaplaceTransformer": SAMPLING_SCORES,
    "SWAGTransformer": SAMPLING_SCORES,
    "FrozenTransformer": {"distance", "logit_variance"},
    "FewShotTransformer": {"distance"},
}
"""Every method, with the scores that it has beyond those of one softmax."""


def each_of(names):
    """Runs a test for each method. All but one that trains and one that does not are slow."""
    quick = ("LSTM", "FrozenTransformer")
    return pytest.mark.parametrize(
        "name", [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]
    )


every_method = each_of(METHODS)


def intents(**options):
    defaults = {
        "train_file": SAMPLES / "intents_train.csv",
        "test_file": SAMPLES / "intents_test.csv",
        "ood_files": {"other": SAMPLES / "intents_out_of_scope.csv"},
        "tokenizer": "train",
    }
    return TextClassificationDataModule(**defaults | options)


def entities(**options):
    defaults = {
        "train_file": SAMPLES / "entities_train.conll",
        "test_file": SAMPLES / "entities_test.conll",
        "ood_files": {"chat": SAMPLES / "entities_chat.conll"},
        "tokenizer": "train",
    }
    return TokenClassificationDataModule(**defaults | options)


def topics(**options):
    return MultiLabelDataModule(**{"train_file": SAMPLES / "topics.csv", "tokenizer": "train"} | options)


def ready(datamodule):
    datamodule.setup()
    return datamodule


def data_for(method, make, **options):
    """Sample data with the tokenizer that the method needs."""
    return make(tokenizer=method.tokenizer_for(make()), **options)


def small_lstm(cls=LSTM, **options):
    return cls(**{"embedding_size": 24, "hidden_size": 24, "learning_rate": 0.02} | options)


def trainer(**options):
    defaults = {
        "accelerator": "cpu",
        "max_epochs": 1,
        "logger": False,
        "enable_checkpointing": "callbacks" in options,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    return Trainer(**defaults | options)


def write(name, content, encoding="utf-8"):
    """Write a file in the working folder, line endings as given."""
    Path(name).write_bytes(content.encode(encoding))
    return Path(name)


def measured(method, **options):
    """Test the method, and give its evaluation."""
    trainer().test(method, verbose=False, **options)
    return method.evaluation


def small(name, backbone, **options):
    """A tiny method of any class."""
    return getattr(methods, name)(**small_options(name, backbone) | options)


def small_options(name, backbone):
    if "LSTM" in name:
        options = {"embedding_size": 24, "hidden_size": 24, "learning_rate": 0.02}
    else:
        options = {"backbone": backbone, "learning_rate": 3e-3, "freeze_vocabulary": False}
    special = {
        "SNGPTransformer": {"dense_size": 32, "num_random_features": 64, "random_feature_std": 0.2},
        "DDUTransformer": {"dense_size": 32},
        "SWAGTransformer": {"num_snapshots": 3, "snapshot_steps": 1, "rank": 2},
        "LSTMEnsemble": {"num_members": 2},
        "TransformerEnsemble": {"num_members": 2},
    }
    return options | special.get(name, {})


def least_learned(method):
    """What a tiny method must score on its training rows. A frozen random encoder gives a head little to use."""
    return 0.85 if method.takes_steps else 0.2


def rows_of(name):
    """A sample table."""
    return pd.read_csv(SAMPLES / name)


INTENT_LABELS = sorted(set(rows_of("intents_train.csv").label))
ENTITY_TAGS = sorted(
    {line.split()[-1] for line in (SAMPLES / "entities_train.conll").read_text("utf-8").split("\n") if line}
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"\S*uq-nlp ", line)]
