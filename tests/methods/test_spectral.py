"""SNGP and DDU, with the statistics that a fit gives them."""

import numpy as np
import pytest
import torch

from tests.making import data_for, entities, intents, measured, ready, small, trainer, write
from tests.outside import GivenFeatures
from uq_nlp.callbacks import BestCheckpoint, LastCheckpoint
from uq_nlp.data import TextClassificationDataModule
from uq_nlp.errors import InputError
from uq_nlp.methods import DDUTransformer, SNGPTransformer
from uq_nlp.methods.ddu_transformer import SHRINKAGES
from uq_nlp.networks.class_gaussians import ClassGaussians, ClassMoments
from uq_nlp.networks.spectral import BoundedLinear
from uq_nlp.scores import mutual_information

BOTH = ["SNGPTransformer", "DDUTransformer"]


class FirstIsBest(BestCheckpoint):
    def check_monitor_top_k(self, trainer, current=None):
        return self.best_model_score is None


def fitted(name, backbone, make=intents, epochs=8, **options):
    method = small(name, backbone, **options)
    data = data_for(method, make)
    trainer(max_epochs=epochs, limit_val_batches=0).fit(method, datamodule=data)
    return method, data


@torch.no_grad()
def outputs(method, loader):
    """The float64 logits and last features, and the targets, of all of a loader's items."""
    parts = [(*method.eval().network.logits_and_last_features(batch), batch.target) for batch in loader]
    logits, features, target = map(torch.cat, zip(*parts, strict=True))
    return logits.double(), features.double(), target


@pytest.mark.parametrize(("epochs", "batch_size"), [(1, 1), (3, 2), (2, 32)])
def test_the_precision_counts_each_training_item_once(backbones, epochs, batch_size):
    rows, method = write("rows.csv", "text,label\nx,a\ny,a\nz,b\n"), GivenFeatures(backbones["bert"])
    others = write("others.csv", "text,label\nu,a\nv,a\nw,b\n")
    data = TextClassificationDataModule(rows, others, others, tokenizer=backbones["bert"], batch_size=batch_size)
    trainer(max_epochs=epochs).fit(method, datamodule=data)
    torch.testing.assert_close(method.variance.precision, torch.tensor([[3.0, 0], [0, 2]]).double())


def test_statistics_are_those_of_the_best_checkpoints_own_weights(backbones):
    for name in BOTH:
        method = small(name, backbones["bert"])
        data = data_for(method, entities)
        trainer(max_epochs=3, callbacks=[FirstIsBest(name), LastCheckpoint(name)]).fit(method, datamodule=data)
        best, last = (type(method).load_from_checkpoint(f"{name}/{which}.ckpt") for which in ("best", "last"))
        assert not torch.equal(best.network.head.weight, last.network.head.weight)
        _, features, target = outputs(best, data.dataloader("train"))
        if name == "SNGPTransformer":
            torch.testing.assert_close(best.variance.precision, torch.eye(64) + features.T @ features)
        else:
            means = torch.stack([features[target == label].mean(0) for label in target.unique()])
            torch.testing.assert_close(best.gaussians.means, means @ best.gaussians.whitening)
        with pytest.raises(InputError, match=f"lack {name}'s statistics"):
            measured(last, datamodule=data)


def test_sngp_predicts_by_the_mean_field_and_scores_by_draws(backbones):
    method, data = fitted("SNGPTransformer", backbones["bert"], num_samples=4000)
    method.variance.scale.fill_(5)
    batch = next(iter(data.val_dataloader()))
    logits, features, _ = outputs(method, [batch])
    variance = (features @ method.variance.precision.inverse() * features).sum(1)
    prediction = method.sample(batch)
    torch.testing.assert_close(prediction.scores["gp_variance"], variance)
    torch.testing.assert_close(prediction.logits, (logits / (1 + 5 * variance[:, None]).sqrt())[None])
    draws = torch.distributions.Normal(logits, (5 * variance[:, None]).sqrt()).sample((4000,))
    torch.testing.assert_close(prediction.scores["mutual_information"], mutual_information(draws), rtol=0.15, atol=0)


@pytest.mark.slow
def test_lambda_minimises_the_selection_rows_nll(backbones):
    method, data = fitted("SNGPTransformer", backbones["bert"], epochs=25, head_learning_rate=0.05)
    scale = method.variance.scale.item()

    def nll(factor):
        method.variance.scale.fill_(scale * factor)
        return measured(method, dataloaders=data.val_dataloader()).metrics["val/nll"]

    assert nll(1) < min(nll(0), nll(0.7), nll(1.4))


def test_shrinkage_maximises_the_selection_rows_likelihood(backbones):
    method, data = fitted("DDUTransformer", backbones["bert"])
    moments, gaussians, nll = ClassMoments.zeros(len(data.labels), 32, method.device), ClassGaussians(), {}
    moments.add(*outputs(method, data.dataloader("train"))[1:])
    for shrinkage in SHRINKAGES:
        gaussians.fit(moments, shrinkage, method.jitter)
        nll[shrinkage] = gaussians(outputs(method, data.val_dataloader())[1]).sum()
    assert 0 < method.gaussians.shrinkage.item() == min(nll, key=nll.get)
    assert fitted("DDUTransformer", backbones["bert"], epochs=1, shrinkage=0.25)[0].gaussians.shrinkage == 0.25


@pytest.mark.slow
@pytest.mark.parametrize("name", BOTH)
def test_the_score_is_higher_away_from_the_training_data(backbones, name):
    method, data = fitted(name, backbones["bert"])
    loaders = {split: data.dataloader(split) for split in ("train", "other")}
    near, far = (table.scores[method.headline_score] for table in measured(method, dataloaders=loaders).tables.values())
    assert (far > np.median(near)).mean() > 0.85


def test_the_dense_layer_and_the_named_ones_are_bounded(backbones):
    options = {"spectral_bound": 0.3, "spectral_pattern": r"layer\.1\..*output\.dense"}
    method, _ = fitted("DDUTransformer", backbones["bert"], learning_rate=0.02, **options)
    layers = {name: layer for name, layer in method.network.named_modules() if isinstance(layer, BoundedLinear)}
    assert [name.removeprefix("encoder.model.encoder.layer.") for name in layers] == [
        "1.attention.output.dense",
        "1.output.dense",
        "neck.0",
    ]
    for layer in layers.values():
        applied = layer(torch.eye(layer.weight.shape[1])) - layer.bias
        assert torch.linalg.svdvals(applied)[0].item() == pytest.approx(0.3, rel=1e-4)


@pytest.mark.parametrize("pattern", ["no_such_layer", "pooler"])
def test_a_pattern_that_matches_no_layer_in_use_is_refused(backbones, pattern):
    method = SNGPTransformer(backbones["bert"], spectral_pattern=pattern)
    with pytest.raises(InputError, match=r"(?s)matches none.*attention\.self\.query"):
        method.connect(ready(data_for(method, intents)))


def test_a_bound_that_would_erase_the_pretraining_is_warned_of(backbones):
    method = SNGPTransformer(backbones["bert"], spectral_pattern="dense", spectral_bound=0.01)
    with pytest.warns(UserWarning, match="erase the pretraining"):
        method.connect(ready(data_for(method, intents)))


@pytest.mark.parametrize(("option", "value"), [("spectral_bound", 2.0), ("shrinkage", 0.5), ("jitter", 1.0)])
def test_a_setting_behind_the_statistics_cannot_change_after_the_fit(backbones, option, value):
    method = small("DDUTransformer", backbones["bert"])
    trainer(callbacks=[BestCheckpoint(".")]).fit(method, datamodule=data_for(method, intents, train_size=30))
    with pytest.raises(InputError, match=f"fitted with {option}"):
        DDUTransformer.load_from_checkpoint("best.ckpt", **{option: value})
