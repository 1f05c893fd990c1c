import numpy as np
import pandas as pd
import pytest
import torch

import uq_nlp
from tests.making import SAMPLES, data_for, entities, intents, measured, ready, small, trainer
from uq_nlp.data.batching import collate, joined
from uq_nlp.data.label_texts import label_texts
from uq_nlp.errors import DataWarning
from uq_nlp.methods import head_fitting
from uq_nlp.methods.embedding import Embedded, names_fit
from uq_nlp.networks import TransformerEncoder

BOTH = pytest.mark.parametrize("name", ["FrozenTransformer", "FewShotTransformer"])
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False}
ROWS = pd.read_csv(SAMPLES / "intents_train.csv")


def fit_on(rows, method, folds=None, **options):
    rows.to_csv("rows.csv", index=False)
    data = intents(train_file="rows.csv", test_file=None, ood_files=None, tokenizer=None, folds=folds)
    return uq_nlp.fit(method, data, **QUIET | options)


@pytest.mark.slow
@BOTH
def test_it_cross_validates_only_without_validation_data(backbones, name):
    def guarantee(**options):
        data = intents(tokenizer=None, train_size=40, **options)
        return uq_nlp.fit(small(name, backbones["bert"]), data, max_steps=1, **QUIET).method.calibrator.guarantee

    assert guarantee() == "approximate"
    assert {guarantee(val_size=0.2), guarantee(val_file=SAMPLES / "intents_test.csv"), guarantee(folds=0)} == {"exact"}


def test_the_frozen_encoder_reads_each_row_once_and_stays_as_it_was(backbones, monkeypatch):
    method = small("FrozenTransformer", backbones["bert"], use_label_names=False)
    method.connect(ready(data_for(method, intents)))
    before, read, run = (
        {key: value.clone() for key, value in method.encoders[0].state_dict().items()},
        [],
        TransformerEncoder.layers,
    )
    monkeypatch.setattr(
        TransformerEncoder, "layers", lambda self, ids, *more: read.append(len(ids)) or run(self, ids, *more)
    )
    fit_on(ROWS, method)
    assert sum(read) == len(method.out_of_fold.sentence) == len(ROWS)
    torch.testing.assert_close(method.encoders[0].state_dict(), before, rtol=0, atol=0)


def test_a_frozen_fold_is_a_fit_on_the_other_rows(backbones, monkeypatch):
    monkeypatch.setattr(head_fitting, "fitted_shares", lambda *_: np.array([0.5, 0.7, 0.3]))
    run = fit_on(ROWS, small("FrozenTransformer", backbones["bert"]))
    fold, outputs = run.data.training_folds()[2], run.method.out_of_fold
    alone = fit_on(ROWS.iloc[fold.train], small("FrozenTransformer", backbones["bert"])).method
    expected = measured(alone, dataloaders=run.data.dataloader("train")).tables["train"].rows(fold.held_out)
    np.testing.assert_allclose(outputs.probs[outputs.fold == 2], expected.probs, atol=0.02)
    np.testing.assert_allclose(outputs.scores["distance"][outputs.fold == 2], expected.scores["distance"], rtol=1e-3)


@pytest.mark.slow
@BOTH
def test_only_the_ngrams_grow_with_the_rows_and_the_checkpoint_has_no_text(backbones, name):
    runs = [fit_on(rows, small(name, backbones["bert"]), 2, max_steps=1) for rows in (ROWS[::2], ROWS)]
    few, many = (
        {key: value.shape for key, value in run.method.state_dict().items() if "ngrams" not in key} for run in runs
    )
    assert few == many
    stored = runs[1].checkpoint.read_bytes()
    assert not [text for text in ROWS.text if " " in text and text.encode() in stored]


@BOTH
def test_a_class_of_one_or_two_rows_trains_with_a_notice(backbones, name):
    rare = pd.DataFrame({"text": ["lost my umbrella", "pizza please", "more pizza"], "label": ["lost", "food", "food"]})
    with pytest.warns(DataWarning, match="little is known of them: 'food', 'lost'"):
        run = fit_on(pd.concat([ROWS[::5], rare]), small(name, backbones["bert"]), 2, max_epochs=1)
    assert np.isfinite(run.method.out_of_fold.nll[run.method.out_of_fold.known]).all()
    assert {"food", "lost"} < set(uq_nlp.load(run.checkpoint).schema.labels)


@BOTH
@pytest.mark.slow
def test_numbers_as_labels_give_what_no_names_would(backbones, name):
    rows = ROWS[::3].assign(label=lambda table: table.label.factorize()[0])
    on, off = (
        fit_on(rows, small(name, backbones["bert"], use_label_names=use), 2, max_epochs=1) for use in (True, False)
    )
    np.testing.assert_array_equal(on.method.out_of_fold.probs, off.method.out_of_fold.probs)


@BOTH
@pytest.mark.slow
def test_names_that_fit_teach_a_class_and_never_calibrate(backbones, name):
    """Each label is named by one of its texts, which is no longer among the rows."""
    rows = ROWS[::8].assign(label=lambda table: table.groupby("label").text.transform("first"))
    rows = rows.assign(text=rows.label + " " + rows.text.str.split().str[-1]).drop_duplicates("text")
    on, off = (
        fit_on(rows, small(name, backbones["bert"], use_label_names=use), 2, max_epochs=1) for use in (True, False)
    )
    assert len(label_texts(on.data.labels)) == 10
    assert len(on.method.calibrator.items) == len(off.method.calibrator.items) > 0.8 * len(rows)
    assert set(on.method.out_of_fold.text) <= set(rows.text)
    assert abs(on.method.out_of_fold.probs - off.method.out_of_fold.probs).max() > 0.01


def test_names_fit_only_if_they_point_at_their_own_rows():
    def items(features, target):
        return Embedded(features, target, target, target, torch.ones(len(target)))

    target, centres = torch.arange(8).repeat(6), torch.randn(8, 20)
    rows = items(centres[target] + torch.randn(48, 20), target)
    assert names_fit(items(centres + torch.randn(8, 20), torch.arange(8)), rows)
    assert sum(names_fit(items(torch.randn(8, 20), torch.arange(8)), rows) for _ in range(200)) < 20


def many_classes(**options):
    return intents(train_file=ROWS.assign(label=np.arange(len(ROWS)) % 31), test_file=None, **options)


@pytest.mark.parametrize("make", [many_classes, entities])
def test_few_shot_starts_at_the_class_means_of_words_and_of_many_classes(backbones, make):
    method = small(
        "FewShotTransformer", backbones["bert"], learning_rate=1e-12, head_learning_rate=1e-12, use_label_names=False
    )
    data = data_for(method, make, train_size=100)
    trainer(max_steps=1).fit(method, datamodule=data)
    batches = list(data.dataloader("train"))
    features = torch.cat([method.network.features(batch) for batch in batches])
    target = torch.cat([batch.target for batch in batches])
    for label in target.unique():
        mean = features[target == label].mean(0)
        torch.testing.assert_close(method.network.head.weight[label], mean / mean.norm(), atol=1e-4, rtol=0)


def test_token_dropout_hides_its_share_and_spares_the_ends(backbones):
    method = small("FewShotTransformer", backbones["bert"], token_dropout=0.3)
    batch = next(iter(ready(data_for(method, intents, batch_size=300)).dataloader("train")))
    mask = batch["attention_mask"].clone()
    hidden = method._with_hidden_tokens(batch)["attention_mask"]
    assert batch["attention_mask"].equal(mask)
    assert hidden[:, 0].all()
    assert hidden[batch.row, batch.last_piece].all()
    assert (mask - hidden).sum() / (mask.sum() - 2 * len(mask)) == pytest.approx(0.3, abs=0.03)


def test_joined_batches_are_the_batch_of_all_their_rows():
    data = ready(intents())
    rows = sorted(data.encoded("train").rows[:9], key=lambda row: len(row.input_ids))
    first, second, whole = (collate(part, 7, data.task) for part in (rows[:3], rows[3:], rows))
    found = joined(first, second, 7)
    for name in ("segments", "texts", "task"):
        assert vars(found).pop(name) == vars(whole).pop(name)
    torch.testing.assert_close(vars(found), vars(whole))
