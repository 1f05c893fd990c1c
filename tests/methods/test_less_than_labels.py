"""A fit from names, with unlabelled rows, or with a machine's labels."""

import json

import pandas as pd
import pytest
import torch

import uq_nlp as package
from tests.cli.running import metrics_of, printed_checkpoint, uq_nlp
from tests.labelling.making import WORDS, requests
from uq_nlp.errors import InputError
from uq_nlp.networks.self_training import Pool

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")


def fitted(backbone, output, *flags, **tables):
    for name, table in tables.items():
        table.to_csv(f"{output}_{name}.csv", index=False)
    files = [f"--data.{name}_file={output}_{name}.csv" for name in tables]
    printed = uq_nlp("fit", f"--model.backbone={backbone}", f"--output={output}", *files, *flags)
    return printed_checkpoint(printed), printed


def test_a_fit_from_names_alone_promises_nothing_until_it_is_calibrated(backbones):
    labels = json.dumps({label: " ".join(words) for label, words in WORDS.items()})
    flags = [f"--data.labels={labels}", "--model.max_error=0.3"]
    checkpoint, printed = fitted(backbones["bert"], "names", *flags, unlabelled=requests(100)[["text"]])
    assert "It promises nothing" in printed
    answers = package.load(checkpoint).predict([" ".join(words) for words in WORDS.values()])
    assert [one["label"] for one in answers] == list(WORDS)
    assert all(one["abstain"] and set(one["prediction_set"]) == set(WORDS) for one in answers)

    requests(200, seed=1).to_csv("val.csv", index=False)
    uq_nlp("calibrate", f"--ckpt_path={checkpoint}", "--data.val_file=val.csv", "--output=calibrated")
    assert package.load("calibrated/checkpoints/best.ckpt").calibrator.guarantee == "exact"


def test_an_unlabelled_files_labels_are_never_read(backbones):
    train, pool = requests(60), requests(200, seed=1)
    pools = {"true": pool, "false": pool.assign(label="room")}
    checkpoints = [fitted(backbones["bert"], name, train=train, unlabelled=one)[0] for name, one in pools.items()]
    first, second = (package.load(one).predict(["quiet booth"])[0]["confidence"] for one in checkpoints)
    assert first == second


def test_balanced_rows_adapt_to_a_skewed_pool_and_others_do_not(backbones):
    rows = requests(400, noise=0.2)
    pool = requests(600, seed=1)[["text"]]
    for name, train in {"balanced": rows.groupby("label").head(25), "random": rows[:75]}.items():
        checkpoint, _ = fitted(backbones["bert"], name, train=train, unlabelled=pool)
        assert bool(metrics_of(checkpoint).get("fitted/adapted_shares")) == (name == "balanced")
        if name == "balanced":
            weights = dict(zip(WORDS, package.load(checkpoint).calibrator.class_weights, strict=True))
            assert weights["fine"] > 2 * weights["room"]


def test_wrong_cheap_labels_get_no_weight(backbones):
    train, cheap, test = requests(60, noise=0), requests(300, seed=1), requests(100, noise=0, seed=2)
    wrong = cheap.assign(label=cheap.label.map({"fine": "hours", "hours": "room", "room": "fine"}))
    checkpoint, printed = fitted(backbones["bert"], "wrong", train=train, cheap=wrong)
    assert "give a cheap row the weight 0," in printed
    answers = pd.Series(one["label"] for one in package.load(checkpoint).predict(test.text))
    assert (answers == test.label).mean() > 0.9


def test_self_training_moves_poor_names_to_their_clusters():
    centres = 4 * torch.eye(4, 16)
    target = torch.arange(400) % 4
    pool = Pool(centres[target] + 0.5 * torch.randn(400, 16))
    found = pool.labelled_by(centres + torch.randn(4, 16), torch.arange(4), torch.ones(4), 4)
    assert (found.features[:, :4].argmax(1) == found.target).float().mean() > 0.98
    assert found.covers(4)
    assert not found.covers(8)


def test_a_method_that_cannot_use_unlabelled_rows_says_so():
    data = package.data.TextClassificationDataModule(requests(60), unlabelled_file=requests(9), tokenizer="train")
    with pytest.raises(InputError, match="FrozenTransformer"):
        package.fit(package.methods.LSTM(), data)
