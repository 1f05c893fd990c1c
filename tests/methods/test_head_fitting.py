import random

import numpy as np
import pandas as pd
import pytest
import torch

import uq_nlp
from tests.backbones import FAMILIES
from tests.making import intents, measured, rows_of, small
from uq_nlp.data import TextClassificationDataModule
from uq_nlp.methods import head_fitting
from uq_nlp.methods.explaining import explained
from uq_nlp.networks import TransformerEncoder, frozen_layers
from uq_nlp.networks.frozen_layers import FrozenLayers
from uq_nlp.networks.token_head import TokenHead

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
ROWS = rows_of("intents_train.csv")
THINGS = ["kettle", "lamp", "toaster", "blender", "heater", "radio", "scale", "fan", "iron", "clock", "mixer", "desk"]


def frozen(backbones, rows, **options):
    data = TextClassificationDataModule(pd.DataFrame(rows), **options)
    return uq_nlp.fit(small("FrozenTransformer", backbones["bert"]), data, **QUIET)


def accuracy(outputs):
    return outputs.correct.mean()


@pytest.mark.parametrize("classes", [2, 32])
def test_characters_that_the_vocabulary_lacks_are_learnt(backbones, classes):
    signs = [chr(0x1F600 + index) for index in range(max(classes, 8))]
    rows = pd.DataFrame(
        {"text": f"Today at home I got the {thing}, and this is how I feel about it{sign}", "label": index % classes}
        for thing in THINGS
        for index, sign in enumerate(signs)
    )
    is_new = rows.text.str.contains("mixer|desk")
    run = frozen(backbones, rows[~is_new], test_file=rows[is_new])
    assert run.data.tokenizer.unknown_share(signs) == 1
    assert accuracy(measured(run.method, datamodule=run.data).tables["test"]) == 1
    [words] = explained(run.method.eval(), [[rows.text[0].replace("it" + signs[0], "it " + signs[0])]], 64)
    first, *others = run.data.task.evidence(words, 0, range(classes), np.ones(classes))
    assert first["text"] == signs[0]
    assert all(word["weight"] < first["weight"] / 2 for word in others)


@pytest.mark.slow
def test_the_shares_do_not_flatter_random_labels(backbones):
    found = []
    for seed in range(12):
        labels = random.Random(seed).sample(["a", "b"] * 20, 40)
        rows = ROWS.sample(40, random_state=seed).assign(label=labels)
        found.append(accuracy(frozen(backbones, rows).method.out_of_fold))
    assert np.mean(found) < 0.5 + 2 * 0.5 / np.sqrt(12 * 40)


def test_rows_past_the_token_budget_get_their_own_folds_head(backbones, monkeypatch):
    """No more tokens are held than the budget, and the rows that come later are scored as if they had been."""
    monkeypatch.setattr(head_fitting, "MOST_TOKEN_VALUES", 32 * 1500)
    held, fit = [], TokenHead.fit
    monkeypatch.setattr(TokenHead, "fit", lambda *given: held.append(sum(map(len, given[1]))) or fit(*given))
    run = frozen(backbones, ROWS.assign(label=ROWS.label.factorize()[0]), max_length=12)
    split, method = run.data.encoded("train"), run.method
    assert max(held) <= 1500 < sum(split.lengths) / 3
    fitting = method.fit_heads(folds=run.data.training_folds()).fitting
    batch = next(iter(run.data.dataloader("train")))
    with torch.no_grad():
        tokens = method.eval().network.read(batch).tokens[batch["attention_mask"].bool()]
    texts = tokens.split([split.lengths[row] for row in batch.sentence])
    for fold, heads in zip(fitting._folds, fitting._fold_heads, strict=True):
        for row, text in zip(batch.sentence.tolist(), texts, strict=True):
            if row in fold.held_out:
                due = heads.text.tokens.of_texts([text])[0]
                torch.testing.assert_close(fitting._token_logits[row], due, atol=0.02, rtol=0)


def test_many_classes_have_the_mean_head_alone(backbones):
    head = frozen(backbones, ROWS.assign(label=np.arange(len(ROWS)) % 31)).method.text_head
    assert not head.state_dict()


@pytest.mark.parametrize(
    "rows", [{"text": ["renew my loan", "pay the fine"], "label": ["renew_loan", "pay_fine"]}, ROWS[:44:11]]
)
def test_too_few_rows_for_folds_get_the_usual_shares(backbones, rows):
    rows = pd.DataFrame(rows).assign(label=lambda table: ["renew_loan", "pay_fine"] * (len(table) // 2))
    run = frozen(backbones, rows, val_file=ROWS[ROWS.label.isin(rows.label)][1::11])
    assert run.method.text_head.shares.tolist() == [1.0, 0.1]


def test_fine_tuning_starts_as_the_frozen_method(backbones):
    still = {"learning_rate": 1e-12, "head_learning_rate": 1e-12, "frozen_layers": 1}
    probs = []
    for name in ("FrozenTransformer", "FewShotTransformer"):
        data = intents(tokenizer=None, train_size=100, val_size=0.2)
        method = uq_nlp.fit(small(name, backbones["bert"], **still), data, max_steps=1, **QUIET).method
        probs.append(measured(method, datamodule=data).tables["test"].probs)
    np.testing.assert_allclose(*probs, atol=2e-3)


@pytest.mark.parametrize("most_bytes", [0, 2**20])
@pytest.mark.parametrize("family", FAMILIES)
def test_kept_layers_give_the_states_of_a_whole_pass(backbones, family, most_bytes, monkeypatch):
    monkeypatch.setattr(frozen_layers, "MOST_BYTES", most_bytes)
    encoder = TransformerEncoder.from_pretrained(backbones[family]).eval()
    ids, mask = torch.randint(5, 200, (4, 9)), (torch.arange(9) < torch.tensor([9, 4, 6, 6])[:, None]).long()
    due = torch.stack(encoder.layers(ids, mask))[:, mask.bool()]
    encoder.skip_frozen(FrozenLayers(), 1)
    passes = []
    next(encoder.stack[0].children()).register_forward_hook(lambda *_: passes.append(1))
    encoder.layers(ids[1:3, :6], mask[1:3, :6])
    for _ in range(3):
        torch.testing.assert_close(torch.stack(encoder.layers(ids, mask))[:, mask.bool()], due, atol=1e-5, rtol=0)
    assert len(passes) == (2 if most_bytes else 4)


def test_the_frozen_layers_read_each_row_once_for_all_epochs_and_folds(backbones, monkeypatch):
    rows, computed = [], FrozenLayers._computed
    monkeypatch.setattr(FrozenLayers, "_computed", lambda *given: rows.append(len(given[4])) or computed(*given))
    method = small("FewShotTransformer", backbones["bert"], frozen_layers=1, use_label_names=False)
    uq_nlp.fit(method, intents(tokenizer=None, train_size=60, folds=2), max_epochs=2, **QUIET)
    assert sum(rows) == 60 + 1  # And the probe.
