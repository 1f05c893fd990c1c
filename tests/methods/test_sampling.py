"""The variational, Bayesian and ST-tau methods."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from pytorch_lightning.callbacks import LambdaCallback

from tests.backbones import FAMILIES
from tests.making import data_for, entities, intents, measured, ready, small, small_lstm, trainer
from uq_nlp.errors import InputError
from uq_nlp.methods import BayesianLSTM, STTauLSTM, Transformer, VariationalLSTM, VariationalTransformer
from uq_nlp.methods.optimizer import adamw

DRAWING = ["VariationalLSTM", "BayesianLSTM", "STTauLSTM", "VariationalTransformer"]


def connected(method, make=intents, **options):
    """The method built and in evaluation mode, and a batch."""
    data = ready(data_for(method, make, **options))
    method.connect(data)
    return method.eval(), next(iter(data.val_dataloader()))


def backbone_with(folder, attention=0.0, **settings):
    path = Path(shutil.copytree(folder, "backbone")) / "config.json"
    config = json.loads(path.read_text())
    config |= {key: attention if "attention" in key else 0.0 for key in config if "dropout" in key}
    path.write_text(json.dumps(config | settings))
    return path.parent


@pytest.mark.parametrize("name", DRAWING)
def test_samples_differ_follow_the_seed_and_leave_the_random_state_alone(backbones, name):
    method, batch = connected(small(name, backbones["bert"], num_samples=3))
    state, logits = torch.get_rng_state(), method.sample(batch).logits
    assert torch.equal(torch.get_rng_state(), state)
    assert len(logits.unique(dim=0)) == 3
    torch.rand(1)
    assert torch.equal(method.sample(batch).logits, logits)
    torch.manual_seed(1)
    assert not torch.equal(method.sample(batch).logits, logits)


@pytest.mark.parametrize("cls", [VariationalLSTM, BayesianLSTM])
def test_draws_of_weights_are_the_same_at_any_batch_size(cls):
    method = small_lstm(cls)
    small_batches, large = (measured(method, datamodule=entities(batch_size=size)).tables["test"] for size in (3, 64))
    torch.testing.assert_close(small_batches.scores, large.scores, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("family", FAMILIES)
def test_attention_dropout_alone_makes_samples_differ_and_modes_come_back(backbones, family, attention):
    method, batch = connected(VariationalTransformer(backbone_with(backbones[family], 0.3), dropout=0, num_samples=3))
    model = method.encoders[0].model
    model.set_attn_implementation(attention)
    assert model.config._attn_implementation == attention
    method.network.head.train()
    modes = [module.training for module in method.modules()]
    assert len(method.sample(batch).logits.unique(dim=0)) == 3
    assert [module.training for module in method.modules()] == modes
    assert torch.equal(method(batch), method(batch))


def test_mc_dropout_needs_dropout(backbones):
    backbone = backbone_with(backbones["bert"])
    with pytest.raises(InputError, match="no dropout and dropout is 0"):
        connected(VariationalTransformer(backbone, dropout=0))
    with pytest.warns(UserWarning, match="only by the dropout before the head"):
        connected(VariationalTransformer(backbone))
    with pytest.raises(InputError, match="Without dropout"):
        VariationalLSTM(dropout=0, recurrent_dropout=0, piece_dropout=0)


def test_mc_dropout_trains_exactly_as_the_baseline_does(backbones):
    fitted = []
    for cls in (Transformer, VariationalTransformer):
        torch.manual_seed(0)
        fitted.append(cls(backbones["bert"]))
        trainer(max_epochs=2).fit(fitted[-1], datamodule=data_for(fitted[-1], intents, train_size=40))
    torch.testing.assert_close(*(method.state_dict() for method in fitted), rtol=0, atol=0)


def test_the_bayesian_loss_divides_kl_by_the_training_words():
    method, data = small_lstm(BayesianLSTM, kl_weight=0.5, kl_warmup=0), entities(train_size=20)
    trainer().fit(method, datamodule=data)
    batch, words = next(iter(data.val_dataloader())), sum(map(len, data.splits["train"]["segments"][:]))
    torch.manual_seed(1)
    logits, kl = method.network.output_and_kl(batch)
    torch.manual_seed(1)
    torch.testing.assert_close(
        method.loss(batch), torch.nn.functional.cross_entropy(logits, batch.target) + 0.5 * kl / words
    )


def test_the_kl_term_rises_to_its_weight():
    betas = []
    watch = LambdaCallback(on_train_batch_start=lambda _, method, *__: betas.append(method.beta))
    method = small_lstm(BayesianLSTM, kl_weight=0.8, kl_warmup=0.5)
    trainer(max_epochs=6, callbacks=[watch], enable_checkpointing=False).fit(method, datamodule=intents(train_size=20))
    assert betas == pytest.approx([0.2, 0.4, 0.6, 0.8, 0.8, 0.8])


def test_more_kl_leaves_the_posterior_wider():
    def fitted_std(kl_weight):
        method = small_lstm(BayesianLSTM, kl_weight=kl_weight)
        trainer(max_epochs=5, limit_val_batches=0).fit(method, datamodule=intents())
        return torch.nn.functional.softplus(torch.cat([rho.flatten() for rho in method.network.rho])).mean()

    assert fitted_std(1) > 1.3 * fitted_std(1e-9)


def test_the_posterior_has_no_weight_decay():
    method, _ = connected(small_lstm(BayesianLSTM))
    groups = adamw(method.parameter_groups(), 0.1, method.decays, fused=False).param_groups
    [[decayed]] = [group["params"] for group in groups if group["weight_decay"]]
    assert decayed is method.network.means.encoder.embedding.weight


def test_the_temperature_is_learned():
    method = small_lstm(STTauLSTM)
    trainer(max_epochs=3, limit_val_batches=0).fit(method, datamodule=intents())
    taus = [direction.tau.item() for direction in method.network.encoder.layers[0]]
    assert len(taus) == 2
    assert all(tau > 0 and abs(tau - 1) > 1e-3 for tau in taus)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        *((name, "num_samples", 1) for name in [*DRAWING, "SNGPTransformer"]),
        ("LSTMEnsemble", "num_members", 1),
        ("TransformerEnsemble", "num_members", 1),
        ("VariationalLSTM", "recurrent_dropout", 1),
        ("BayesianLSTM", "kl_weight", 0),
        ("BayesianLSTM", "kl_warmup", 1),
        ("BayesianLSTM", "prior_wide_share", 2),
        ("STTauLSTM", "num_states", 1),
        ("SNGPTransformer", "ridge", 0),
        ("SNGPTransformer", "spectral_pattern", "*.dense"),
        ("DDUTransformer", "spectral_bound", 0),
        ("DDUTransformer", "shrinkage", 1.5),
        ("DDUTransformer", "jitter", 0),
    ],
)
def test_settings_that_cannot_work_are_refused(name, option, value):
    with pytest.raises(InputError, match=option):
        small(name, None, **{option: value})


@pytest.mark.parametrize("name", ["VariationalLSTM", "BayesianLSTM"])
def test_evaluation_draws_its_networks_from_the_cpus_generator_on_any_device(monkeypatch, name):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # The meta device has none.
    method, batch = connected(small(name, None))
    states = []
    for device in ("cpu", "meta"):
        torch.manual_seed(0)
        start = torch.get_rng_state()
        method.network.to(device)(batch.to(device))
        states.append(torch.get_rng_state())
    assert states[0].equal(states[1])
    assert not states[0].equal(start)
