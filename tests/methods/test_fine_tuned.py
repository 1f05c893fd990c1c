"""A model that is fine-tuned already gives its own probabilities, and an ordinary run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import uq_nlp as package
from tests.backbones import FAMILIES, save_classifier, save_language_model
from tests.cli.running import metrics_of, printed_checkpoint, uq_nlp
from tests.making import ENTITY_TAGS, INTENT_LABELS, SAMPLES, rows_of, write
from uq_nlp.data import TextClassificationDataModule, TokenClassificationDataModule
from uq_nlp.errors import InputError
from uq_nlp.methods import FineTuned

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "logger": False}
TRAIN, VAL, OTHER = (SAMPLES / f"intents_{name}.csv" for name in ("train", "test", "out_of_scope"))


@pytest.fixture
def model(backbones):
    return save_classifier(backbones["bert"], "model", INTENT_LABELS[::-1])


def calibrated(method, data=None):
    return package.calibrate(method=method, data=data or TextClassificationDataModule(val_file=VAL), **QUIET)


def outputs_for(run, data):
    return package.test(run.checkpoint, data, output="tested", **QUIET).method.evaluation.tables["test"]


def own_probs(folder, *texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        logits = [model(**tokenizer(*row, return_tensors="pt")).logits[0] for row in zip(*texts, strict=True)]
    return pd.DataFrame(torch.stack(logits).softmax(-1).numpy(), columns=list(model.config.id2label.values()))


def own_word_probs(folder, outputs):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model, probs = transformers.AutoModelForTokenClassification.from_pretrained(folder), []
    for sentence in outputs.sentence_texts:
        words = [f" {word}" for word in sentence.split("\n")]
        inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        firsts = [inputs.word_ids().index(at) for at in range(len(words))]
        probs.append(model(**inputs).logits[0, firsts].softmax(-1).detach())
    return torch.cat(probs).numpy()


@pytest.mark.slow
@pytest.mark.parametrize("family", [*FAMILIES, "decoder"])
def test_a_classifier_gives_the_probabilities_of_transformers(backbones, family):
    backbone = backbones.get(family) or save_language_model(backbones["roberta"], "decoder")
    folder = save_classifier(backbone, "model", INTENT_LABELS[::-1])
    expected = own_probs(folder, rows_of("intents_test.csv").text)
    run = calibrated(FineTuned(folder))
    shutil.rmtree(folder)
    found = outputs_for(run, TextClassificationDataModule(test_file=VAL))
    assert list(found.labels) == list(expected.columns)
    np.testing.assert_allclose(found.probs, expected, atol=1e-5)


def test_a_pair_of_texts_gets_its_token_types(model):
    config = json.loads(Path(model, "tokenizer_config.json").read_text())
    write("model/tokenizer_config.json", json.dumps(config | {"model_input_names": ["input_ids", "token_type_ids"]}))
    rows = rows_of("intents_test.csv").assign(second=lambda rows: rows.text[::-1].str[:20].values)
    rows.to_csv("pairs.csv")
    options = {"text_column": ["text", "second"]}
    run = calibrated(FineTuned(model), TextClassificationDataModule(val_file="pairs.csv", **options))
    assert run.data.encoded("val")[0].type_ids[-1] == 1
    found = outputs_for(run, TextClassificationDataModule(test_file="pairs.csv", **options))
    np.testing.assert_allclose(found.probs, own_probs(model, rows.text, rows.second), atol=1e-5)


@pytest.mark.parametrize("families", [["bert"], ["roberta"], ["bert", "roberta"]], ids="+".join)
def test_a_word_has_the_probabilities_of_its_first_subword(backbones, families):
    folders = [save_classifier(backbones[family], family, ENTITY_TAGS, "Token") for family in families]
    file = SAMPLES / "entities_test.conll"
    run = calibrated(FineTuned(folders), TokenClassificationDataModule(val_file=file))
    found = outputs_for(run, TokenClassificationDataModule(test_file=file))
    np.testing.assert_allclose(found.probs, np.mean([own_word_probs(one, found) for one in folders], 0), atol=1e-5)


def test_an_ensemble_averages_by_label_whatever_the_order_and_tokenizer(backbones, model):
    others = [save_classifier(backbones[family], family, INTENT_LABELS, seed=1) for family in ("bert", "roberta")]
    found = outputs_for(calibrated(FineTuned([model, *others])), TextClassificationDataModule(test_file=VAL))
    expected = sum(own_probs(folder, found.text) for folder in (model, *others)) / 3
    np.testing.assert_allclose(found.probs, expected[list(found.labels)], atol=1e-5)
    assert found.scores["mutual_information"].min() > 1e-3


def test_samples_are_passes_with_dropout_that_follow_the_seed(model):
    predictor = package.load(calibrated(FineTuned(model, num_samples=3)).checkpoint)
    [first], [second] = (predictor.predict(["when do you open"]) for _ in range(2))
    assert first == second
    assert first["uncertainty"]["mutual_information"] > 1e-3


def test_training_rows_give_a_distance_and_are_never_held_out(model):
    run = calibrated(FineTuned(model), TextClassificationDataModule(TRAIN, VAL))
    assert len(run.data.splits["train"]) == len(rows_of("intents_train.csv"))
    predictor = package.load(run.checkpoint)
    assert predictor.calibrator.ood_score == "distance"
    seen, strange = (
        np.mean([one["uncertainty"]["distance"] for one in predictor.predict(texts)])
        for texts in (rows_of("intents_train.csv").text, ["7", "? ?", "z"])
    )
    assert seen < strange
    with pytest.raises(InputError, match="There is no test set"):
        package.test(run.checkpoint, **QUIET)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_file": TRAIN}, "needs labelled rows"),
        ({"train_file": TRAIN, "val_size": 0.2}, "val_size would take rows that the model has trained on"),
        ({"train_file": TRAIN, "val_file": TRAIN}, "trained on 420 of the 420"),
        ({"val_file": VAL, "folds": 5}, "has no folds"),
    ],
)
def test_rows_that_it_trained_on_cannot_calibrate(model, options, message):
    with pytest.raises(InputError, match=message):
        calibrated(FineTuned(model), TextClassificationDataModule(**options))


def test_labels_and_entity_types_are_mapped_or_refused(backbones):
    folder = save_classifier(backbones["bert"], "tagger", [f"LABEL_{at}" for at in range(3)], "Token")
    lines = "".join(f"w{at} B-person\nx I-person\ny B-product\nz O\n\n" for at in range(6))

    def tags(**options):
        data = TokenClassificationDataModule(val_file=write("dev.conll", lines), **options)
        return calibrated(FineTuned(folder, labels=["O", "B-PER", "I-PER"]), data).data.splits["val"][0]["labels"]

    for nothing in ("O", None):
        renamed = tags(label_names={"person": "PER", "product": nothing})
        assert [tag[-3:] for tag in renamed] == ["PER", "PER", "O", "O"]
    with pytest.raises(InputError, match=r"lacks: '[BI]-product'\. The model has 'O', 'B-PER', 'I-PER'"):
        tags(label_names={"person": "PER"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["BertModel"]}, "no classification head"),
        ({"problem_type": "regression"}, "regression head"),
        ({"id2label": {"0": "score"}, "label2id": {"score": 0}}, "regression head"),
        ({"auto_map": {"AutoModelForSequenceClassification": "own.Model"}}, "code of its own"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "code of its own"),
        ({"architectures": ["BertCrfForSequenceClassification"]}, "code of its own"),
        ({"num_hidden_layers": 3}, "lacks weights"),
    ],
)
def test_any_other_model_gets_one_line(model, change, message):
    write("model/config.json", json.dumps(json.loads(Path("model/config.json").read_text()) | change))
    with pytest.raises(InputError, match=message) as error:
        calibrated(FineTuned(model))
    assert "\n" not in str(error.value)
    assert not Path("runs").exists()


@pytest.mark.slow
def test_the_commands_take_its_run(model):
    flags = ["--model=FineTuned", f"--model.backbone={model}", f"--data.val_file={TRAIN}"]
    printed = uq_nlp("calibrate", *flags)
    assert "--data.test_file YOUR_TEST_FILE" in printed
    checkpoint = printed_checkpoint(printed)
    accuracy = (
        own_probs(model, rows_of("intents_test.csv").text).idxmax(axis=1) == rows_of("intents_test.csv").label
    ).mean()
    assert metrics_of(checkpoint, f"--data.test_file={VAL}", "--trainer.logger=false")[
        "test/accuracy"
    ] == pytest.approx(accuracy)
    again = printed_checkpoint(uq_nlp("calibrate", "--ckpt_path", checkpoint, f"--data.val_file={VAL}"))
    assert len(package.load(again).calibrator.items) == 65
    assert printed_checkpoint(uq_nlp("calibrate", "--config", checkpoint.parents[1] / "config.yaml")).exists()

    rows_of("intents_train.csv")[::2].to_csv("train.csv"), rows_of("intents_train.csv")[1::2].to_csv("val.csv")
    files = {"data.train_file": "train.csv", "data.val_file": "val.csv", "data.test_file": str(VAL)}
    corpus = {"data": "TextClassificationDataModule", "overrides": files | {"trainer.logger": False}}
    corpus["methods"] = {"mine": {"model": "FineTuned", "model.backbone": model}}
    uq_nlp("study", write("study.yaml", json.dumps({"seeds": [0], "corpora": {"c": corpus}})), "--output=study")
    assert json.loads(Path("study/c/mine/all/0/metrics.json").read_text())["test/accuracy"] == pytest.approx(accuracy)
