import os
import subprocess
import sys
from pathlib import Path

import lightning.pytorch
import pytest
import pytorch_lightning
import torch
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

from tests.making import REPOSITORY, SAMPLES, entities, intents, ready, write
from uq_nlp.data import (
    ClincPlusDataModule,
    DanPlusDataModule,
    FinnishUDDataModule,
    TextClassificationDataModule,
    TokenClassificationDataModule,
)
from uq_nlp.errors import DataWarning, InputError


def texts(split):
    return [segments[0] for segments in split["segments"]]


def test_one_file_is_split_four_ways_without_overlap():
    splits = ready(intents(test_file=None, ood_files=None)).splits
    assert {name: len(split) for name, split in splits.items()} == {
        "train": 294,
        "val": 31,
        "calibration": 32,
        "test": 63,
    }
    assert len({text for split in splits.values() for text in texts(split)}) == 420


def test_held_out_splits_follow_split_seed_alone():
    first, other_subsample, other_split = (
        ready(intents(train_size=50, **seeds)).splits for seeds in ({}, {"subsample_seed": 1}, {"split_seed": 1})
    )
    assert texts(first["val"]) == texts(other_subsample["val"]) != texts(other_split["val"])
    assert texts(first["train"]) != texts(other_subsample["train"])


def test_labels_come_from_the_whole_files_and_pieces_from_the_subsample():
    small, whole = ready(intents(train_size=3)), ready(intents())
    assert small.labels == whole.labels == sorted(whole.labels)
    assert set("".join(small.tokenizer.backend.get_vocab())) <= set(
        "".join(texts(small.splits["train"])).lower() + "▁[PADUNK]"
    )


@pytest.mark.slow
def test_ids_and_subsamples_do_not_depend_on_the_hash_seed():
    script = (
        "from tests.making import *; data = ready(entities(train_size=60));"
        "print(data.labels, [row.input_ids for row in data.encoded('train').rows])"
    )
    there = subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "PYTHONHASHSEED": "12345"},
        cwd=REPOSITORY,
        capture_output=True,
        text=True,
        check=True,
    )
    data = ready(entities(train_size=60))
    assert there.stdout.strip() == f"{data.labels} {[row.input_ids for row in data.encoded('train').rows]}"


def test_number_labels_keep_their_order():
    path = write("a.csv", "text,label\n" + "".join(f"a{row},{row % 12}\n" for row in range(48)))
    assert ready(intents(train_file=path)).labels == [str(label) for label in range(12)]


@pytest.mark.parametrize("make", [intents, entities])
def test_batches_hold_every_row_with_little_padding(make):
    datamodule = ready(make(batch_size=8))
    loader = datamodule.train_dataloader()
    first, second = list(loader), list(loader)
    assert len(first) == len(loader)
    assert sum(len(batch["input_ids"]) for batch in first) == len(datamodule.splits["train"])
    assert all(batch["attention_mask"][:, -1].any() for batch in first)
    assert torch.cat([batch["attention_mask"].flatten() for batch in first]).float().mean() > 0.9
    assert [batch.sentence.tolist() for batch in first] != [batch.sentence.tolist() for batch in second]


def test_batches_cross_from_worker_processes_whole():
    alone, with_workers = (next(iter(ready(entities(num_workers=count)).val_dataloader())) for count in (0, 1))
    assert torch.equal(alone.position, with_workers.position)
    assert torch.equal(alone["labels"], with_workers["labels"])


def test_moving_a_batch_moves_its_attributes():
    batch = next(iter(ready(entities()).val_dataloader()))
    moved = batch.to("meta")
    assert (moved["labels"].is_meta, moved.target.is_meta, batch["labels"].is_meta) == (True, True, False)


@pytest.mark.filterwarnings("error::uq_nlp.errors.DataWarning")
@pytest.mark.parametrize("order", ["fit", "state, then test", "test, then state"])
def test_training_text_in_a_held_out_set_is_warned_of(order):
    files = {"train_file": write("a.csv", "text,label\nGood day,a\nbye,b\nhi,a\nciao,b\n"), "ood_files": None}
    files |= {"val_file": write("b.csv", "text,label\nhello,a\nso long,b\n")}
    files |= {"test_file": write("d.csv", "text,label\nmorning,a\n")}
    state = ready(intents(**files)).state_dict()
    later = intents(**files | {"test_file": write("c.csv", "text,label\ngood  DAY ,b\nhey,a\ngood,a\n")})
    if order == "test, then state":
        later.schema = ready(intents(**files)).schema
        later.setup("test")
    if order == "state, then test":
        later.load_state_dict(state)
    step = {"fit": later.setup, "state, then test": lambda: later.setup("test")}
    with pytest.warns(DataWarning, match="In test, 1 of 3 sentences are also in the training rows"):
        step.get(order, lambda: later.load_state_dict(state))()


def test_held_out_rows_that_changed_since_fit_are_refused():
    content = (SAMPLES / "intents_train.csv").read_text()
    options = {"train_file": write("a.csv", content), "test_file": None}
    state = ready(intents(**options)).state_dict()
    tested = ready(intents(**options)).splits["test"][:]
    new = "".join(f"new row {row},new\n" for row in range(40))
    write("a.csv", content + new)
    later = intents(**options)
    later.load_state_dict(state)
    later.setup("test")
    assert later.splits["test"][:] == tested
    write("a.csv", content.replace("\n", "\n" + new, 1))
    later = intents(**options)
    later.load_state_dict(state)
    with pytest.raises(InputError, match="may have trained on them"):
        later.setup("test")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": None}, "needs tokenizer="),
        ({"train_file": None}, "needs a train_file"),
        ({"ood_files": {"test": "a.csv"}}, "cannot name an OOD set"),
        ({"ood_files": {"a/b": "a.csv"}}, "cannot name an OOD set"),
        ({"calibration_size": 1.0}, "share between 0 and 1 or a whole number"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ready(intents(**options))


def fit_a_strangers_model(package, datamodule, backbone):
    """A project that knows nothing of ours but the DataModule: a Hugging Face model, and Lightning's defaults."""
    auto = AutoModelForTokenClassification if datamodule.task == "tagging" else AutoModelForSequenceClassification

    class Theirs(package.LightningModule):
        def __init__(self, batch_size=1):
            super().__init__()
            self.save_hyperparameters()
            self.items = [0, 0]

        def setup(self, stage):
            self.model = auto.from_pretrained(backbone, num_labels=len(self.trainer.datamodule.labels))

        def training_step(self, batch):
            return self.model(**batch).loss

        def validation_step(self, batch):
            self.log("loss", self.model(**batch).loss, batch_size=len(batch["labels"]))

        def test_step(self, batch, batch_idx, dataloader_idx=0):
            self.items[dataloader_idx] += int((batch["labels"] != -100).sum())

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    model, trainer = Theirs(), package.Trainer(max_epochs=1)
    trainer.fit(model, datamodule)
    assert trainer.callback_metrics["loss"].isfinite()
    torch.load(trainer.checkpoint_callback.best_model_path, weights_only=True)
    trainer.test(model, datamodule, ckpt_path="best")
    return model.items[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
@pytest.mark.parametrize("package", [pytorch_lightning, lightning.pytorch], ids=lambda package: package.__name__)
@pytest.mark.parametrize(
    ("cls", "files", "test_items"),
    [
        (TextClassificationDataModule, "intents_{}.csv", 130),
        (TokenClassificationDataModule, "entities_{}.conll", 427),
        (ClincPlusDataModule, None, 4500),
        (DanPlusDataModule, None, 10023),
        (FinnishUDDataModule, None, 21070),
    ],
)
def test_works_in_a_strangers_project(request, backbones, package, cls, files, test_items):
    if files:
        source = {f"{split}_file": SAMPLES / files.format(split) for split in ("train", "test")}
    else:
        source = {"data_dir": Path(request.getfixturevalue("corpora"))}
    if package is lightning.pytorch:

        class Bridged(cls, lightning.pytorch.LightningDataModule):
            pass

        cls = Bridged
    datamodule = cls(**source, tokenizer=backbones["bert"], train_size=64, max_length=64)
    assert fit_a_strangers_model(package, datamodule, backbones["bert"]) == test_items
