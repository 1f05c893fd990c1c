"""Encoders of other families than the defaults': each works as its makers meant, or is refused in one line."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer as Backend
from tokenizers import models, pre_tokenizers, processors

from tests.cli.running import ENTITIES, fit, uq_nlp_process
from tests.making import SAMPLES, data_for, entities, intents, measured, ready, trainer, write
from uq_nlp import load
from uq_nlp.callbacks import BestCheckpoint
from uq_nlp.data import Tokenizer
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.methods import Transformer, VariationalTransformer
from uq_nlp.networks.pooling import pool

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
SPECIAL = {
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2},
    "xlnet": {"d_model": 16, "d_inner": 16, "n_layer": 1, "n_head": 2},
    "gpt2": {"n_embd": 16, "n_layer": 1, "n_head": 2},
    "convbert": SIZES | {"embedding_size": 16},
    "longformer": SIZES | {"attention_window": 4, "pad_token_id": 0},
}


def backbone(backbones, family, cls=transformers.AutoModel):
    """A tiny random model with the tiny BERT's tokenizer."""
    folder = shutil.copytree(backbones["bert"], family, ignore=shutil.ignore_patterns("config.json", "model.*"))
    config = transformers.AutoConfig.for_model(family, vocab_size=900, **SPECIAL.get(family, SIZES))
    getattr(cls, "from_config", cls)(config).save_pretrained(folder)
    return folder


def fitted(method, make=intents, **options):
    data = data_for(method, make, train_size=32, **options)
    trainer(callbacks=[BestCheckpoint(".")]).fit(method, datamodule=data)
    return data


def test_a_pair_gets_the_tokenizers_own_inputs_and_the_encoder_reads_them(backbones):
    folder = shutil.copytree(backbones["bert"], "bert")
    vocabulary = transformers.AutoTokenizer.from_pretrained(folder).get_vocab()
    (tokenizer := transformers.BertTokenizer(vocab=vocabulary)).save_pretrained(folder)
    rows = pd.read_csv(SAMPLES / "intents_train.csv")
    rows.assign(before=rows.text.shift(1, fill_value="hi")).to_csv("pairs.csv")
    method = Transformer(folder)
    data = fitted(method, train_file="pairs.csv", text_column=["before", "text"], test_file=None, ood_files=None)
    batch = next(iter(data.dataloader("test")))
    pairs = [data.splits["test"][row]["segments"] for row in batch.sentence.tolist()]
    own = tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt")
    torch.testing.assert_close({key: batch[key] for key in batch if key != "labels"}, dict(own))
    states = method.eval().encoders[0].model(**own).last_hidden_state
    torch.testing.assert_close(method.network.features(batch), pool(states, own["attention_mask"], "mean"))
    confidence = measured(method, datamodule=data).tables["test"].calibrated.confidence[batch.sentence[0]].item()
    assert load("best.ckpt").predict(pairs[:1])[0]["confidence"] == pytest.approx(confidence, abs=1e-5)


def test_text_that_the_vocabulary_lacks_stops_the_fit(backbones):
    def data(unknown):
        rows = "".join(f"{'ሰላም ለሁሉም' if row < unknown else 'pay my fine'} {row},{row % 2}\n" for row in range(100))
        return intents(train_file=write("a.csv", "text,label\n" + rows), tokenizer=backbones["bert"])

    with pytest.raises(InputError, match=r"% of the training text is unknown .*multilingual-MiniLM"):
        Transformer(backbones["bert"]).connect(ready(data(100)))
    with pytest.warns(DataWarning, match="of the training text is unknown"):
        Transformer(backbones["bert"]).connect(ready(data(20)))


@pytest.mark.parametrize(
    "pooling", [{"pooling_mode_cls_token": True}, {"pooling_mode": "mean", "include_prompt": False}]
)
def test_a_sentence_model_keeps_its_prompt_pooling_and_dense_layer(backbones, pooling):
    folder = Path(shutil.copytree(backbones["bert"], "model"))
    modules = {"": "Transformer", "1_Pooling": "Pooling", "2_Dense": "Dense", "3_Normalize": "Normalize"}
    files = {
        "modules.json": [
            {"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules.items()
        ],
        "1_Pooling/config.json": pooling,
        "2_Dense/config.json": {"in_features": 32, "out_features": 5, "activation_function": "torch.nn.Tanh"},
        "config_sentence_transformers.json": {"prompts": {"a": "my ", "b": "the "}, "default_prompt_name": "b"},
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    save_file(
        dense := {"linear.weight": torch.randn(5, 32), "linear.bias": torch.randn(5)},
        folder / "2_Dense/model.safetensors",
    )
    method = Transformer(folder)
    method.connect(data := ready(data_for(method, intents)))
    batch = next(iter(data.dataloader("test")))
    [text] = data.splits["test"][batch.sentence[-1].item()]["segments"]
    inputs = transformers.AutoTokenizer.from_pretrained(folder)("the " + text, return_tensors="pt")
    [states] = transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state
    vector = states[2:].mean(0) if "include_prompt" in pooling else states[0]
    expected = torch.tanh(dense["linear.weight"] @ vector + dense["linear.bias"])
    torch.testing.assert_close(method.eval().network.features(batch)[-1], expected, atol=1e-4, rtol=0)

    data = fitted(method)
    confidence = measured(method, datamodule=data).tables["test"].calibrated.confidence[batch.sentence[-1]].item()
    shutil.rmtree(folder)
    assert load("best.ckpt").predict([text])[0]["confidence"] == pytest.approx(confidence, abs=1e-5)


@pytest.mark.parametrize(
    ("pooling", "value"),
    [
        ("cls", 1),
        ("max", 4),
        ("mean", 2.5),
        ("mean_sqrt_len_tokens", 5 / 2**0.5),
        ("lasttoken", 4),
        ("weightedmean", 3),
    ],
)
def test_poolings(pooling, value):
    assert pool(torch.tensor([[[1.0], [4.0], [9.0]]]), torch.tensor([[1, 1, 0]]), pooling).item() == pytest.approx(
        value
    )


def test_a_head_that_is_dropped_is_pointed_out(backbones):
    method = Transformer(backbone(backbones, "bert", transformers.AutoModelForSequenceClassification))
    with pytest.warns(UserWarning, match="fine-tuned head, which is dropped"):
        method.connect(ready(data_for(method, intents)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "cls", "make"),
    [
        ("t5", transformers.T5EncoderModel, entities),
        ("deberta", transformers.AutoModel, entities),
        ("xlnet", transformers.AutoModel, entities),
        ("longformer", transformers.AutoModel, entities),
        ("gpt2", transformers.AutoModel, intents),
        ("llama", transformers.AutoModel, intents),
    ],
)
def test_other_families_fit_and_load_again(backbones, family, cls, make):
    method = Transformer(backbone(backbones, family, cls))
    data = fitted(method, make)
    before = measured(method, datamodule=data).tables["test"].probs
    torch.testing.assert_close(measured(load("best.ckpt").method, datamodule=data).tables["test"].probs, before)


@pytest.mark.parametrize(
    ("family", "make", "message"),
    [
        ("dpr", intents, "gives no state for each token"),
        ("t5", intents, "has a decoder"),
        ("convbert", intents, "depends on padding"),
        ("gpt2", entities, "is a decoder"),
        ("llama", entities, "is a decoder"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(backbones, family, make, message):
    with pytest.raises(InputError, match=f"^[^\n]*{message}[^\n]*$"):
        fitted(Transformer(backbone(backbones, family)), make)


def test_a_precision_that_the_backbone_cannot_run_in_is_refused(backbones):
    method = Transformer(backbone(backbones, "deberta"))
    with pytest.raises(InputError, match=r"does not run in bf16-mixed.*Use precision 32-true"):
        trainer(precision="bf16-mixed").fit(method, datamodule=data_for(method, intents, train_size=32))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["xlnet", "longformer"])
def test_weights_that_get_no_gradient_do_not_stop_ddp(backbones, family):
    model = ["--model=Transformer", f"--model.backbone={backbone(backbones, family)}"]
    checkpoint = fit("--trainer.devices=2", "--trainer.strategy=ddp", model=model, data=ENTITIES, run=uq_nlp_process)
    assert load(checkpoint).predict(["hi"])[0]["words"]


def test_special_tokens_in_a_text_are_text_for_sentencepiece_too():
    pieces = [(piece, 0.0) for piece in ("<s>", "<pad>", "</s>", "<unk>")] + [(letter, -5.0) for letter in "▁a</s>"]
    backend = Backend(models.Unigram(pieces, unk_id=3))
    backend.pre_tokenizer, backend.post_processor = (
        pre_tokenizers.Metaspace(),
        processors.RobertaProcessing(("</s>", 2), ("<s>", 0)),
    )
    backend.add_special_tokens(["<s>", "<pad>", "</s>", "<unk>"])
    [ids] = Tokenizer("mine", backend.to_str(), 1, 3).pieces(["a</s><s>"])
    assert [backend.id_to_token(piece) for piece in ids] == list("▁a</s><s>")


@pytest.mark.slow
@pytest.mark.parametrize("make", [VariationalTransformer, lambda name: Transformer(name, frozen_layers=1)])
def test_on_apples_gpus_attention_with_dropout_is_eager(backbones, monkeypatch, make):
    fused = torch.nn.functional.scaled_dot_product_attention

    def as_on_mps(query, *args, dropout_p=0.0, **kwargs):
        if dropout_p and not query.requires_grad:
            raise NotImplementedError("MPS does not support dropout")
        return fused(query, *args, dropout_p=dropout_p, **kwargs)

    method = make(backbones["bert"])
    method.connect(ready(data_for(method, intents)))
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", as_on_mps)
    with pytest.raises(NotImplementedError):
        fitted(method)
    method.encoders[0].suit_attention_to(torch.device("mps"))
    assert measured(method, datamodule=fitted(method)).metrics["test/num_items"] == 130


@pytest.mark.parametrize(
    ("name", "prompts", "prompt"),
    [
        ("e5-small-v2", {}, "query: "),
        ("multilingual-e5-large", {}, "query: "),
        ("multilingual-e5-large-instruct", {}, ""),
        ("nomic-embed-text-v1.5", {}, "classification: "),
        (
            "model",
            {"query": "find: ", "Classification": "task: classification | query: "},
            "task: classification | query: ",
        ),
        ("model", {"query": "find: "}, ""),
    ],
)
def test_an_encoder_gets_its_makers_prompt_and_settings(backbones, name, prompts, prompt):
    folder = Path(shutil.copytree(backbones["bert"], name))
    (folder / "config_sentence_transformers.json").write_text(json.dumps({"prompts": prompts}))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 40, "do_lower_case": True}))
    tokenizer = Tokenizer.from_pretrained(str(folder))
    assert (tokenizer.prompt, tokenizer.max_length) == (prompt, 40)
    assert tokenizer.pieces(["Anna IS"]) == Tokenizer.from_pretrained(backbones["bert"]).pieces(["anna is"])


@pytest.mark.parametrize("prompt", ["", "my book: "])
def test_a_given_prompt_takes_its_place_and_the_checkpoint_keeps_it(backbones, prompt):
    folder = shutil.copytree(backbones["bert"], "e5-small")
    fitted(Transformer(folder, prompt=prompt))
    [row] = load("best.ckpt").encode([["renew"]]).rows
    assert row.input_ids == transformers.AutoTokenizer.from_pretrained(folder)(prompt + "renew")["input_ids"]
    with pytest.raises(InputError, match="fitted with prompt"):
        Transformer.load_from_checkpoint("best.ckpt", prompt="query: ")
