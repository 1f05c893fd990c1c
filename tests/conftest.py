import os
from functools import partial
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests.making import SAMPLES, small_lstm
from uq_nlp.methods import Transformer

# Tiny networks gain nothing from threads, and the cores go to the tests' processes.
os.environ |= {"TOKENIZERS_PARALLELISM": "false", "OMP_NUM_THREADS": "1"}
torch.set_num_threads(1)
FAMILIES = ("bert", "distilbert", "roberta")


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
    return {family: _save_backbone(family, tmp_path_factory.mktemp(family)) for family in FAMILIES}


@pytest.fixture(params=["lstm", *FAMILIES])
def new_method(request, backbones):
    """Makes an untrained LSTM, or a transformer of one family."""
    if request.param == "lstm":
        return small_lstm
    return partial(Transformer, backbones[request.param], learning_rate=3e-3, freeze_vocabulary=False)


def _save_backbone(family, folder):
    from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

    files = [str(SAMPLES / name) for name in ("intents_train.csv", "entities_train.conll")]
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    if family == "roberta":
        specials = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=900, special_tokens=[*specials.values()], initial_alphabet=alphabet)
    else:
        specials = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
        backend = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        backend.normalizer = normalizers.BertNormalizer(lowercase=False)
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        trainer = trainers.WordPieceTrainer(vocab_size=900, special_tokens=[*specials.values()])
    if family == "distilbert":
        sizes = {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64}
    backend.train(files, trainer)
    PreTrainedTokenizerFast(tokenizer_object=backend, **specials).save_pretrained(folder)
    config = AutoConfig.for_model(family, vocab_size=backend.get_vocab_size(), max_position_embeddings=66, **sizes)
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)
