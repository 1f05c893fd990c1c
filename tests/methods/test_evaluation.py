import math

import numpy as np
import pytest
import torch

from tests.making import SAMPLES, data_for, entities, intents, measured, ready, small_lstm, trainer, write
from tests.outside import Lookup
from uq_nlp.data import TextClassificationDataModule
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.methods import LSTM, VariationalLSTM, collector
from uq_nlp.prediction import Prediction


def labelled(name, labels):
    return write(name, "text,label\n" + "".join(f"{name[:-4]} {row},{label}\n" for row, label in enumerate(labels)))


def lookup(test, **ood):
    files = {name: labelled(f"{name}.csv", labels) for name, labels in ood.items()}
    train, val = labelled("train.csv", "abab"), labelled("val.csv", "abab")
    data = TextClassificationDataModule(train, val, labelled("test.csv", test), files, tokenizer="train")
    return small_lstm(Lookup), data


@pytest.mark.parametrize("make", [intents, entities])
def test_a_row_scores_the_same_alone_and_in_a_padded_batch(new_method, make):
    method = new_method()
    alone, padded = (
        measured(method, datamodule=data_for(method, make, batch_size=size)).tables["test"] for size in (1, 500)
    )
    assert alone.text == padded.text
    assert alone.probs.std(0).min() > 1e-5
    torch.testing.assert_close(alone.probs, padded.probs, atol=1e-6, rtol=0)


def test_sets_are_measured_apart_each_time():
    method, data = lookup("aaa", wrong="bbbb")
    run = trainer()
    for _ in range(2):
        logged = run.test(method, datamodule=data, verbose=False)[0]
        assert (logged["test/accuracy"], logged["wrong/accuracy"]) == (1, 0)
        assert (logged["test/num_items"], logged["wrong/num_items"]) == (3, 4)
        assert method.evaluation.metrics["test/sequence_tau/entropy"] is None


@pytest.mark.filterwarnings("error::uq_nlp.errors.DataWarning")
def test_scoring_only_some_batches_is_warned_of():
    method, data = small_lstm(), intents(batch_size=8, ood_files=None)
    trainer(num_sanity_val_steps=1).fit(method, datamodule=data)
    with pytest.warns(DataWarning, match="In test, only [0-9]{2} of 130 items"):
        trainer(limit_test_batches=2).test(method, datamodule=data, verbose=False)


def test_a_label_that_the_model_lacks_is_an_error_without_a_loss():
    method, data = lookup("aabz")
    with pytest.warns(DataWarning, match="'z'"):
        metrics = measured(method, datamodule=data).metrics
    expected = {
        "num_unknown_labels": 1,
        "accuracy": 0.5,
        "macro_f1": (2 / 3 + 0 + 0) / 3,
        "ece": 0.3,
        "coverage": 0.75,
        "nll": -math.log(0.8 * 0.8 * 0.2) / 3,
        "brier": (0.08 + 0.08 + 1.28 + 1.68) / 4,
    }
    assert {name: metrics[f"test/{name}"] for name in expected} == pytest.approx(expected)


def test_rows_without_labels_count_for_detection_only():
    method, data = lookup("ab", none=["", ""], some=["a", "", "b"])
    metrics = measured(method, datamodule=data).metrics
    assert "none/accuracy" not in metrics
    assert metrics["none/auroc/entropy"] == 0.5
    assert [metrics[f"some/{name}"] for name in ("num_items", "num_labelled", "accuracy")] == [3, 2, 0.5]


def test_every_word_of_a_long_sentence_is_predicted_in_order(new_method):
    words = ["a", "\u200b", "b", *(f"w{index}" for index in range(297))]
    method = new_method()
    long = write("long.conll", "".join(f"{word}\tO\n" for word in words))
    table = measured(method, datamodule=data_for(method, entities, test_file=long, max_length=64)).tables["test"]
    assert table.text == words
    assert table.position.tolist() == list(range(300))


def test_samples_are_averaged_as_probabilities():
    class Two(LSTM):
        def sample(self, batch):
            logits = torch.tensor([[0.99, 0.01], [0.5, 0.5]]).log()[:, None].expand(2, len(batch.target), 2)
            return Prediction(logits, batch.sentence)

    table = measured(small_lstm(Two), datamodule=lookup("ab")[1]).tables["test"]
    assert table.probs[0].tolist() == pytest.approx([0.745, 0.255])
    assert table.scores["mutual_information"].min() > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("make", [intents, entities])
def test_mixed_precision_keeps_scores_in_full(new_method, make):
    method = new_method()
    data = data_for(method, make, train_size=32)
    run = trainer(precision="bf16-mixed")
    run.fit(method, datamodule=data)
    run.test(method, datamodule=data, verbose=False)
    mixed, full = method.evaluation.tables["test"], measured(method, datamodule=data).tables["test"]
    assert mixed.scores["entropy"].dtype == np.float64
    assert len(set(mixed.scores["entropy"])) > 0.95 * len(set(full.scores["entropy"]))
    assert 0 < abs(mixed.probs - full.probs).max() < 0.02


def test_loaders_made_for_another_model_are_refused():
    method = small_lstm()
    method.connect(ready(intents()))
    with pytest.raises(InputError, match="model's labels and tokenizer"):
        measured(method, dataloaders=ready(intents(train_size=20)).test_dataloader())
    with pytest.raises(InputError, match="does classification"):
        measured(method, datamodule=entities())


def test_ood_validation_rows_are_told_from_the_selection_rows():
    method = small_lstm()
    trainer().validate(method, datamodule=intents(ood_val_file=SAMPLES / "intents_out_of_scope.csv"), verbose=False)
    val, ood = (method.evaluation.tables[split].scores["entropy"] for split in ("val", "ood_val"))
    assert (len(val), len(ood)) == (31, 80)
    expected = (ood[:, None] > val).mean()
    assert method.evaluation.metrics["ood_val/auroc/entropy"] == pytest.approx(expected)


def test_scoring_a_batch_in_chunks_changes_nothing(monkeypatch):
    method = small_lstm(VariationalLSTM)
    trainer().fit(method, datamodule=intents())
    whole = measured(method, datamodule=intents()).metrics
    monkeypatch.setattr(collector, "CHUNK_LOGITS", 700)
    assert measured(method, datamodule=intents()).metrics == pytest.approx(whole)
