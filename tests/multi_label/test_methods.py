"""Each method either learns several labels a text, or refuses at once."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.model_selection import cross_val_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import uq_nlp
from tests.backbones import save_classifier
from tests.making import METHODS, SAMPLES, data_for, each_of, measured, rows_of, small, topics, trainer
from uq_nlp import methods
from uq_nlp.errors import InputError
from uq_nlp.networks.bayesian_head import BayesianHead
from uq_nlp.networks.label_heads import fit_label_heads
from uq_nlp.networks.text_head import TextHead

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
REFUSING = ["SNGPTransformer", "DDUTransformer", "LaplaceTransformer"]
ROWS = rows_of("topics.csv")
LABEL_SETS = [[] if cell == "[]" else cell.split(";") for cell in ROWS["labels"]]
NAMES = sorted({label for labels in LABEL_SETS for label in labels})


@each_of([name for name in METHODS if name not in REFUSING])
def test_it_learns(backbones, name):
    method = small(name, backbones["distilbert"])
    data = data_for(method, topics, batch_size=16)
    trainer(max_epochs=25, limit_val_batches=0).fit(method, datamodule=data)
    # A label has a share of about .23, which is the average precision of chance.
    assert measured(method, dataloaders=data.dataloader("train")).metrics["train/average_precision"] > 0.8
    evaluation = measured(method, datamodule=data)
    assert evaluation.metrics["test/average_precision"] > 0.33
    assert evaluation.tables["test"].scores.keys() >= METHODS[name]


@pytest.mark.parametrize("name", [*REFUSING, "LanguageModel"])
def test_it_refuses_before_it_loads_anything(name):
    with pytest.raises(InputError, match=f"{name} cannot give a text several labels: its"):
        uq_nlp.fit(getattr(methods, name)("no/such-model"), topics(tokenizer=None, val_size=0.2))


def test_a_name_teaches_a_label_only_if_the_names_fit():
    """Label k is present if a token points along axis k. No training text has label 0."""

    def text(labels):
        return torch.cat([torch.eye(32)[labels], torch.zeros(4, 32)]) + 0.05 * torch.randn(len(labels) + 4, 32)

    target = torch.nn.functional.pad((torch.rand(60, 5) < 0.3).long(), (1, 0))
    texts = [text(own.nonzero()[:, 0]) for own in target]
    features = torch.stack([one.mean(0) for one in texts])

    def lead(directions):
        heads = BayesianHead(), TextHead(1)
        fit_label_heads(heads, features, texts, target, torch.ones(60), directions, 0.04)
        logits = heads[1].tokens.of_texts([text([0, 3]), text([3])])
        return logits[0, 0] - logits[1, 0]

    assert lead(torch.eye(32)[:6]) > 4
    assert abs(lead(torch.eye(32)[[0, 9, 10, 11, 12, 13]])) < 2


def test_descriptions_are_checked_and_kept(backbones):
    described = {"fine": "money that is owed"}
    run = uq_nlp.fit(methods.FrozenTransformer(backbones["bert"], descriptions=described), SAMPLES / "topics.csv")
    assert ["money that is owed"] in run.method.name_rows().segments
    assert uq_nlp.load(run.checkpoint).method.descriptions == described
    with pytest.raises(InputError, match="descriptions names 'fee'"):
        uq_nlp.fit(methods.FrozenTransformer(backbones["bert"], descriptions={"fee": "owed"}), SAMPLES / "topics.csv")


def test_a_fine_tuned_model_keeps_its_own_probabilities(backbones):
    folder = save_classifier(backbones["bert"], "model", NAMES, problem_type="multi_label_classification")
    data = topics(train_file=None, val_file=SAMPLES / "topics.csv", tokenizer=None)
    run = uq_nlp.calibrate(method=methods.FineTuned(folder), data=data, output="run")
    predictor = uq_nlp.load(run.checkpoint)
    inputs = AutoTokenizer.from_pretrained(folder)("renew it", return_tensors="pt")
    due = AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits.sigmoid().detach()
    np.testing.assert_allclose(predictor.outputs(predictor.encode([["renew it"]])).probs, due, atol=1e-5)
    assert predictor.predict(["renew it"])[0]["probabilities"].keys() == set(NAMES)


def test_the_estimator_takes_lists_and_matrices(backbones):
    flags = pd.DataFrame([[name in labels for name in NAMES] for labels in LABEL_SETS], columns=NAMES)
    of_lists, of_flags = (
        uq_nlp.TextClassifier(backbone=backbones["bert"]).fit(ROWS.text, y) for y in (LABEL_SETS, flags)
    )
    assert list(of_lists.classes_) == list(of_flags.classes_) == NAMES
    np.testing.assert_allclose(of_lists.predict_proba(ROWS.text), of_flags.predict_proba(ROWS.text))
    assert of_lists.score(ROWS.text, LABEL_SETS) == of_flags.score(ROWS.text, flags) > 0.8
    decided = [sorted(labels) for labels in of_lists.decide(ROWS.text).prediction]
    assert decided == [list(of_lists.classes_[own == 1]) for own in of_lists.predict(ROWS.text)]


@pytest.mark.slow
def test_the_estimator_in_cross_validation(backbones):
    flags = np.array([[name in labels for name in NAMES] for labels in LABEL_SETS], int)
    model = uq_nlp.TextClassifier(backbone=backbones["bert"])
    assert cross_val_score(model, ROWS.text, flags, cv=2, scoring="average_precision").min() > 0.35
