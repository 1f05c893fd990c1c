import os
from functools import partial
from pathlib import Path

import pytest
import torch

from tests.backbones import FAMILIES, save_backbone
from tests.making import small_lstm
from uq_nlp.methods import Transformer

# Tiny networks gain nothing from threads, and the cores go to the tests' processes.
os.environ |= {"TOKENIZERS_PARALLELISM": "false", "OMP_NUM_THREADS": "1"}
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test has its own working folder, seed and environment."""
    monkeypatch.chdir(tmp_path)
    environment = dict(os.environ)
    torch.manual_seed(0)
    yield
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture(scope="session")
def corpora():
    """The folder with the real corpora."""
    folder = Path(os.environ.get("UQ_NLP_DATA") or Path(__file__).parents[2] / "shared" / "data").absolute()
    if not all((folder / name).is_dir() for name in ("clinc_plus", "danplus", "finnish_ud")):
        pytest.skip("Needs the three corpora: set UQ_NLP_DATA to a folder that holds them.")
    return folder


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    """For each family, the folder of a tiny random encoder with a vocabulary from the sample corpora."""
    return {family: save_backbone(family, tmp_path_factory.mktemp(family)) for family in FAMILIES}


@pytest.fixture(params=["lstm", *FAMILIES])
def new_method(request, backbones):
    """Makes an untrained LSTM, or a transformer of one family."""
    if request.param == "lstm":
        return small_lstm
    return partial(Transformer, backbones[request.param], learning_rate=3e-3, freeze_vocabulary=False)
