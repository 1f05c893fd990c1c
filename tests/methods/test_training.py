import pytest
import torch
from pytorch_lightning import Callback

from tests.making import data_for, entities, intents, measured, ready, small_lstm, trainer
from tests.outside import Centroid
from uq_nlp.callbacks import BestCheckpoint, LastCheckpoint
from uq_nlp.errors import InputError
from uq_nlp.methods import LSTM, Transformer
from uq_nlp.methods.optimizer import adamw, warmup_then_decay


class AtEachStep(Callback):
    def __init__(self, look):
        self.look, self.seen = look, []

    def on_train_batch_start(self, trainer, method, batch, index):
        self.seen.append(self.look(method, batch))


class Scripted(LSTM):
    """Validation scores are given, and each epoch's weights are kept."""

    def on_fit_start(self):
        self.heads = []

    def on_validation_epoch_end(self):
        self.heads.append(self.network.head.weight.detach().clone())
        self.log("val/task_score", self.scores[self.current_epoch])


@pytest.mark.slow
@pytest.mark.parametrize(("make", "measure"), [(intents, "accuracy"), (entities, "span_f1")])
def test_learns_its_training_data(new_method, make, measure):
    method = new_method()
    data = data_for(method, make, train_size=64, batch_size=8)
    trainer(max_epochs=20, limit_val_batches=0).fit(method, datamodule=data)
    assert measured(method, dataloaders=data.dataloader("train")).metrics[f"train/{measure}"] > 0.85


def test_dropout_is_on_at_every_step_of_a_pretrained_encoder(backbones):
    method = Transformer(backbones["bert"], dropout=0)
    watcher = AtEachStep(lambda method, batch: torch.equal(method(batch), method(batch)))
    data = data_for(method, intents, train_size=10)
    for _ in range(2):  # A fit ends in evaluation mode.
        trainer(max_epochs=2, callbacks=[watcher], num_sanity_val_steps=1).fit(method, datamodule=data)
    assert watcher.seen == [False] * 4


def test_the_learning_rate_rises_and_falls_to_zero():
    optimizer = adamw([(torch.nn.Linear(1, 1), 6.0)], 0, lambda weight: True, fused=False)
    schedule, rates = warmup_then_decay(optimizer, steps=8, warmup=0.25), []
    for _ in range(9):
        rates += schedule.get_last_lr()[:1]
        optimizer.step()
        schedule.step()
    assert rates == pytest.approx([2, 4, 6, 5, 4, 3, 2, 1, 0])


def test_only_matrices_decay_and_the_head_has_its_own_rate(backbones):
    method = Transformer(backbones["bert"], learning_rate=1e-5, head_learning_rate=1e-2, weight_decay=0.3)
    method.connect(ready(data_for(method, intents)))
    groups = adamw(method.parameter_groups(), method.weight_decay, method.decays, fused=False).param_groups
    found = {weight: (group["lr"], group["weight_decay"]) for group in groups for weight in group["params"]}
    assert found == {
        weight: (1e-2 if ".head." in name else 1e-5, 0 if "bias" in name or "LayerNorm" in name else 0.3)
        for name, weight in method.named_parameters()
        if "word_embeddings" not in name and "pooler" not in name
    }


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize(("options", "limit"), [({}, 0.01), ({"gradient_clip_val": 0.02}, 0.02)])
def test_gradients_are_clipped(precision, options, limit):
    method = small_lstm(max_grad_norm=0.01)
    norms = []

    class Norms(Callback):
        def on_train_batch_end(self, *_):
            norms.append(torch.nn.utils.get_total_norm([weight.grad for weight in method.parameters()]).item())

    trainer(callbacks=[Norms()], precision=precision, **options).fit(method, datamodule=intents(train_size=40))
    assert norms == pytest.approx([limit, limit], rel=1e-3)


def test_a_fit_ends_on_the_best_weights_and_last_keeps_the_latest():
    method = small_lstm(Scripted)
    method.scores = [0.5, 0.7, 0.7, 0.6]
    trainer(max_epochs=4, callbacks=[BestCheckpoint("."), LastCheckpoint(".")]).fit(method, datamodule=intents())
    best, last = (torch.load(f"{name}.ckpt")["state_dict"]["network.head.weight"] for name in ("best", "last"))
    assert torch.equal(best, method.heads[2])
    assert torch.equal(method.network.head.weight, method.heads[2])
    assert torch.equal(last, method.heads[3])
    assert not torch.equal(best, last)


@pytest.mark.parametrize(("make", "measure"), [(intents, "accuracy"), (entities, "span_f1")])
def test_selection_rows_alone_pick_the_checkpoint(make, measure):
    method, data, best = small_lstm(), make(batch_size=8), BestCheckpoint(".")
    trainer(max_epochs=4, callbacks=[best]).fit(method, datamodule=data)
    metrics = measured(method, dataloaders=data.val_dataloader()).metrics
    assert 0 < metrics[f"val/{measure}"] == pytest.approx(best.best_model_score.item())
    assert metrics["val/num_sentences"] == len(data.splits["val"])


@pytest.mark.parametrize("options", [{"max_steps": 3}, {"max_steps": 13}, {"limit_val_batches": 0, "max_steps": 3}])
def test_a_fit_cut_short_leaves_its_final_weights_a_chance(options):
    method = small_lstm(Scripted)
    method.scores = [0.1, 0.2]
    trainer(max_epochs=None, callbacks=[BestCheckpoint(".")], **options).fit(method, datamodule=intents())
    assert torch.load("best.ckpt")["global_step"] == options["max_steps"]


def test_a_nan_loss_stops_the_fit_and_spares_the_checkpoints():
    class Diverging(LSTM):
        def loss(self, batch):
            return super().loss(batch) * (torch.nan if self.global_step == 15 else 1)

    run = trainer(max_epochs=5, callbacks=[BestCheckpoint("."), LastCheckpoint(".")])
    with pytest.raises(InputError, match=r"(?s)NaN.*learning_rate.*best\.ckpt"):
        run.fit(small_lstm(Diverging), datamodule=intents())
    for name in ("best.ckpt", "last.ckpt"):
        checkpoint = torch.load(name)
        assert checkpoint["epoch"] == 0
        assert all(weight.isfinite().all() for weight in checkpoint["state_dict"].values())


def test_statistics_belong_to_the_best_weights_and_to_no_others():
    data = intents()
    trainer(max_epochs=2, callbacks=[BestCheckpoint("."), LastCheckpoint(".")]).fit(
        small_lstm(Centroid), datamodule=data
    )
    network = Centroid.load_from_checkpoint("best.ckpt").eval().network
    features = torch.cat([network.features(batch) for batch in data.train_dataloader()])
    torch.testing.assert_close(network.centre, features.mean(0))
    with pytest.raises(InputError, match="lack Centroid's statistics"):
        measured(Centroid.load_from_checkpoint("last.ckpt"), datamodule=data)


@pytest.mark.parametrize(
    ("cls", "option", "value"),
    [
        (LSTM, "learning_rate", 0),
        (LSTM, "dropout", 1),
        (LSTM, "hidden_size", 0),
        (LSTM, "warmup", 100),
        (LSTM, "alpha", 5),
        (LSTM, "num_bins", 0),
        (LSTM, "aggregation", "sum"),
        (Transformer, "frozen_layers", -1),
    ],
)
def test_settings_that_cannot_work_are_refused(cls, option, value):
    with pytest.raises(InputError, match=option):
        cls(**{option: value})
