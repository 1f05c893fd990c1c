"""What a fit makes of its validation data, for every method."""

import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from pytorch_lightning.plugins import MixedPrecision

import uq_nlp
from tests.making import (
    SAMPLES,
    data_for,
    entities,
    every_method,
    intents,
    measured,
    small,
    small_lstm,
    trainer,
    write,
)
from tests.outside import Lookup
from uq_nlp.callbacks import BestCheckpoint
from uq_nlp.errors import DataWarning
from uq_nlp.methods import LSTM, VariationalLSTM


@pytest.fixture(autouse=True)
def flat_prior(monkeypatch):
    """So that a few rows move the temperature, to a value that can be worked out by hand."""
    monkeypatch.setattr("uq_nlp.calibration.scaling.PRIOR_SCALE", math.inf)


@every_method
@pytest.mark.parametrize("make", [intents, entities])
def test_every_method_is_calibrated_on_the_right_rows_and_predicts_as_it_tests(backbones, name, make):
    method = small(name, backbones["bert"], conformal_alpha=0.2, conformal_score="aps")
    data = data_for(method, make, train_size=60, batch_size=16)
    trainer(max_epochs=3, callbacks=[BestCheckpoint(".")]).fit(method, datamodule=data)
    held_out = {split: data.dataloader(split) for split in ("val", "calibration")}
    evaluation = measured(method, dataloaders=held_out)
    metrics, table = evaluation.metrics, evaluation.tables["calibration"]
    assert metrics["fitted/temperature"] != 1
    fitted = method.calibrator
    method.calibrator = replace(fitted, obeys_scheme=False)  # The scheme is chosen by span F1, and can raise the NLL.
    assert measured(method, dataloaders=held_out).metrics["val/calibrated/nll"] < metrics["val/nll"]
    parts = {"coverage": len(table.sentence)}
    if make is entities:
        parts["entity_coverage"] = sum(label != "O" for label in table.gold)
    options = replace(method.conformal_options, conformal_score="lac")  # It draws nothing, so the count is exact.
    method.calibrator = replace(fitted, options=options)
    metrics = measured(method, dataloaders=held_out).metrics
    spare = [metrics[f"calibration/conformal/{key}"] * n - math.ceil((n + 1) * 0.8 - 1e-9) for key, n in parts.items()]
    assert min(spare) == pytest.approx(0, abs=1e-9)

    torch.manual_seed(123)
    state = torch.get_rng_state()
    results = uq_nlp.load("best.ckpt", "cpu").predict(data.splits["calibration"]["segments"])
    assert torch.get_rng_state().equal(state)
    items = [item for result in results for item in result.get("words", [result])]
    assert [item["confidence"] for item in items] == pytest.approx(table.calibrated.confidence.tolist())
    assert [item["label"] for item in items] == [table.labels[label] for label in table.calibrated.prediction]
    assert [len(item["prediction_set"]) for item in items] == evaluation.decisions["calibration"].sets.sum(-1).tolist()
    for score, values in table.scores.items():
        assert [item["uncertainty"][score] for item in items] == pytest.approx(values.tolist())


def test_the_calibration_rows_have_no_part_in_the_temperature():
    def fitted(calibration_labels):
        data = intents(
            train_file=write("a.csv", "text,label\nx,a\ny,b\n"),
            test_file="a.csv",
            ood_files=None,
            val_file=write("b.csv", "text,label\n" + "".join(f"z{row},{'aaab'[row % 4]}\n" for row in range(8))),
        )
        data.setup()
        data.splits["calibration"] = data.splits["calibration"].map(lambda _: {"labels": [calibration_labels]})
        method = small_lstm(Lookup, conformal_alpha=0.5)
        trainer().fit(method, datamodule=data)
        return method.calibrator.scaling.temperature, 1 - method.calibrator.items.gold.prob.max()

    # The selection rows are three a and one b, to which the model gives 0.8 and 0.2.
    assert fitted("a") == pytest.approx((math.log(4) / math.log(3), 0.25), rel=1e-5)
    assert fitted("b") == pytest.approx((math.log(4) / math.log(3), 0.75), rel=1e-5)


def test_without_calibration_rows_sets_are_full_and_nothing_is_answered():
    method, data = small_lstm(max_error=0.5), intents(calibration_size=0)
    trainer().fit(method, datamodule=data)
    with pytest.warns(DataWarning, match="there are 0|support no rate"):
        metrics = measured(method, datamodule=data).metrics
    assert [metrics[f"test/{key}"] for key in ("conformal/width", "selective/answered", "selective/error")] == [
        10,
        0,
        None,
    ]


def test_a_calibration_made_with_other_samples_is_made_again_or_left_out():
    train = write("train.csv", (SAMPLES / "intents_train.csv").read_text())
    method = small_lstm(VariationalLSTM, num_samples=2)
    trainer(max_epochs=2, callbacks=[BestCheckpoint(".")]).fit(method, datamodule=intents(train_file=train))

    def tested(**changes):
        return measured(
            VariationalLSTM.load_from_checkpoint("best.ckpt", **changes), datamodule=intents(train_file=train)
        ).metrics

    with pytest.warns(UserWarning, match="another num_samples, so it is calibrated again"):
        assert tested(num_samples=9)["fitted/temperature"] != method.calibrator.scaling.temperature
    Path(train).unlink()
    assert tested(conformal_alpha=0.3)["fitted/temperature"] == method.calibrator.scaling.temperature
    with pytest.warns(UserWarning, match="figures are left out"):
        assert not [key for key in tested(num_samples=9) if "calibrat" in key or "conformal" in key]


class Listed(LSTM):
    def __init__(self, sizes=(1, 2), weights=None, **kwargs):
        super().__init__(**kwargs)


@pytest.mark.parametrize("changes", [{"sizes": [1, 3]}, {"weights": {"a": 2}}])
def test_a_calibrator_belongs_to_the_lists_and_mappings_among_the_arguments_too(changes):
    trainer(callbacks=[BestCheckpoint(".")]).fit(method := small_lstm(Listed, weights={"a": 1}), datamodule=intents())
    assert method.calibrator.differences(Listed.load_from_checkpoint("best.ckpt").fingerprint()) == []
    with pytest.warns(UserWarning, match=f"another {next(iter(changes))}, so it is calibrated again"):
        measured(Listed.load_from_checkpoint("best.ckpt", **changes), datamodule=intents())


def test_a_fit_in_half_precision_is_calibrated_on_what_is_served(backbones):
    method = small("Transformer", backbones["bert"])
    data = data_for(method, intents, train_size=60)
    half = MixedPrecision("bf16-mixed", "cpu")
    trainer(plugins=[half], callbacks=[BestCheckpoint(".")]).fit(method, datamodule=data)
    served = uq_nlp.load("best.ckpt", "cpu").predict(text for [text] in data.splits["calibration"]["segments"][:])
    assert [one["confidence"] for one in served] == pytest.approx(method.calibrator.items.top.prob, abs=1e-6)
