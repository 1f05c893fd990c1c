import shutil

import pytest
import torch

from tests.backbones import FAMILIES
from tests.making import data_for, entities, intents, measured, ready, trainer, write
from uq_nlp.callbacks import BestCheckpoint
from uq_nlp.data import ClincPlusDataModule, DanPlusDataModule, FinnishUDDataModule
from uq_nlp.errors import InputError
from uq_nlp.methods import Transformer


@pytest.mark.parametrize("family", FAMILIES)
def test_a_checkpoint_needs_no_backbone(backbones, family):
    method = Transformer(shutil.copytree(backbones[family], "backbone"))
    data = data_for(method, entities)
    trainer(callbacks=[BestCheckpoint(".")]).fit(method, datamodule=data)
    before = measured(method, datamodule=data).tables["test"].probs
    shutil.rmtree("backbone")
    loaded = Transformer.load_from_checkpoint("best.ckpt", weights_only=True)
    assert (measured(loaded, datamodule=entities(tokenizer=None)).tables["test"].probs == before).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_frozen_parts_stay_as_pretrained_and_the_rest_moves(backbones, family):
    method = Transformer(backbones[family], frozen_layers=1)
    data = ready(data_for(method, intents, train_size=40))
    method.connect(data)
    before = {name: weight.clone() for name, weight in method.named_parameters() if name.endswith("weight")}
    trainer().fit(method, datamodule=data)
    moved = {name for name, weight in before.items() if not torch.equal(weight, method.get_parameter(name))}
    assert moved == {name for name in before if ".layer.1." in name or ".head." in name}


@pytest.mark.parametrize("tokenizer", ["train", "roberta"])
def test_a_tokenizer_that_does_not_fit_is_refused(backbones, tokenizer):
    with pytest.raises(InputError, match="does not fit the backbone"):
        trainer().fit(Transformer(backbones["bert"]), datamodule=intents(tokenizer=backbones.get(tokenizer, tokenizer)))


@pytest.mark.parametrize(("family", "limit"), [("bert", 66), ("distilbert", 66), ("roberta", 64)])
def test_rows_fit_the_backbones_positions(backbones, family, limit):
    method = Transformer(backbones[family])
    data = data_for(method, entities, test_file=write("long.conll", "a\tO\n" * 200))
    assert measured(method, datamodule=data).metrics["test/num_items"] == 200
    assert next(iter(data.dataloader("test")))["input_ids"].shape[1] == limit
    with pytest.raises(InputError, match=f"at most {limit}"):
        measured(method, datamodule=data_for(method, entities, max_length=limit + 1))


def test_the_default_backbone_knows_the_corpus_language():
    chosen = [
        Transformer().tokenizer_for(cls()) for cls in (ClincPlusDataModule, DanPlusDataModule, FinnishUDDataModule)
    ]
    assert chosen == ["sentence-transformers/all-MiniLM-L6-v2"] + ["distilbert/distilbert-base-multilingual-cased"] * 2
