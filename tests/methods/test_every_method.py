"""What holds for all the methods, on both tasks."""

import shutil

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.plugins import MixedPrecision
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.making import METHODS, data_for, entities, every_method, intents, least_learned, measured, small, trainer
from uq_nlp.callbacks import BestCheckpoint, LastCheckpoint

pytestmark = every_method
SOFTMAX_SCORES = {"max_prob", "softmax_gap", "entropy", "dempster_shafer"}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a CUDA GPU.")


def assert_same(first, second, **tolerance):
    torch.testing.assert_close([first.probs, first.scores], [second.probs, second.scores], **tolerance)


@torch.no_grad()
def accuracy_of_logistic_regression(method, data):
    """On the same features, which from a frozen random encoder allow little."""
    sides = []
    for split in ("train", "test"):
        batches = [(method.eval().network.features(batch), batch.target) for batch in data.dataloader(split)]
        sides.append([torch.cat(column) for column in zip(*batches, strict=True)])
    accuracy = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)).fit(*sides[0]).score(*sides[1])
    assert accuracy > 0.19
    return accuracy


@pytest.mark.parametrize(("make", "measure"), [(intents, "accuracy"), (entities, "span_f1")])
def test_learns_and_gives_scores_that_vary(backbones, name, make, measure):
    method = small(name, backbones["distilbert"])
    size, epochs = (240, 24) if make is intents else (48, 40)
    data = data_for(method, make, train_size=size, batch_size=24 if make is intents else 12)
    trainer(max_epochs=epochs, limit_val_batches=0).fit(method, datamodule=data)
    assert measured(method, dataloaders=data.dataloader("train")).metrics[f"train/{measure}"] > least_learned(method)
    evaluation = measured(method, datamodule=data)
    # Chance is 0.1 on the intents. A frozen random encoder says next to nothing of entities that it has not seen.
    if method.takes_steps:
        least = 0.33 if make is intents else 0.4
    else:
        least = 0.02 if make is entities else accuracy_of_logistic_regression(method, data) - 0.05
    assert evaluation.metrics[f"test/{measure}"] > least
    scores = evaluation.tables["test"].scores
    assert scores.keys() == SOFTMAX_SCORES | METHODS[name]
    assert method.headline_score in scores
    assert all(len(set(values)) > len(values) / 2 for values in scores.values())


def test_a_checkpoint_alone_gives_the_same_predictions_under_the_same_seed(backbones, name):
    method = small(name, shutil.copytree(backbones["roberta"], "backbone"))
    data = data_for(method, entities, train_size=60)
    trainer(max_epochs=2, callbacks=[BestCheckpoint(".")]).fit(method, datamodule=data)
    before = measured(method, datamodule=data).tables["test"]
    shutil.rmtree("backbone")
    loaded = type(method).load_from_checkpoint("best.ckpt", weights_only=True)
    assert_same(measured(loaded, datamodule=entities(tokenizer=None)).tables["test"], before, rtol=0, atol=0)


def test_a_fit_resumes_with_all_that_it_had(backbones, name):
    if not small(name, None).takes_steps:
        pytest.skip("It has no epochs to resume from.")

    class Stop(Callback):
        def on_train_epoch_start(self, trainer, method):
            if trainer.current_epoch == 1:
                raise OSError("The machine went down.")

    class Reseed(Callback):
        """A checkpoint holds no random state, so both fits take theirs from the step."""

        def on_train_batch_start(self, trainer, *_):
            torch.manual_seed(trainer.global_step)

    def fit(*callbacks, **options):
        torch.manual_seed(0)
        method = small(name, backbones["bert"])
        data = data_for(method, intents, train_size=30)
        data.train_dataloader = lambda: data.dataloader("train")
        trainer(max_epochs=3, callbacks=[Reseed(), *callbacks], enable_checkpointing=bool(callbacks)).fit(
            method, datamodule=data, **options
        )
        return method.state_dict()

    with pytest.raises(OSError, match="went down"):
        fit(Stop(), LastCheckpoint("."))
    torch.testing.assert_close(fit(ckpt_path="last.ckpt", weights_only=True), fit())


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_mixed_precision_trains_and_leaves_the_results_in_full_precision(backbones, name, device, precision):
    def mixed(**options):
        if device == "cuda":
            return trainer(accelerator=device, devices=1, precision=precision, **options)
        # Asked by name, Lightning would give the CPU bfloat16 in place of float16.
        scaler = torch.amp.GradScaler("cpu", 2.0**8) if precision == "16-mixed" else None
        return trainer(plugins=[MixedPrecision(precision, "cpu", scaler)], **options)

    method = small(name, backbones["bert"])
    data = data_for(method, entities, train_size=24, batch_size=8)
    data.setup()
    method.connect(data)
    start = {key: weight.clone() for key, weight in method.named_parameters() if weight.requires_grad}
    mixed(max_epochs=3, check_val_every_n_epoch=3).fit(method, datamodule=data)
    assert not [key for key, weight in start.items() if "weight" in key and weight.equal(method.get_parameter(key))]
    for key, value in method.state_dict().items():
        assert value.dtype == (torch.float32 if key.startswith(("network.", "posterior.")) else torch.float64)
    mixed().test(method, dataloaders=data.val_dataloader(), verbose=False)
    table = method.evaluation.tables["val"]
    assert {values.dtype for values in (table.probs, table.nll, *table.scores.values())} == {np.dtype(float)}
    full = measured(method, dataloaders=data.val_dataloader()).tables["val"]
    assert 0 < abs(table.probs - full.probs).mean() < 0.01
