"""Fit a trained method's temperature to the selection rows, and record the calibration rows under it."""

import warnings
from typing import TYPE_CHECKING, Any

import torch

from uq_nlp.calibration import Calibration, fit_temperature
from uq_nlp.data import TextDataModule
from uq_nlp.errors import InputError
from uq_nlp.methods.collector import Collector, gather

if TYPE_CHECKING:
    from uq_nlp.methods.base import Method


def calibrate(method: "Method", datamodule: TextDataModule) -> None:
    """Set the calibration of a method that is on its device and in evaluation mode. All ranks must call this."""
    own = [(made.logits.cpu(), batch.target.cpu()) for batch, made in method.own_samples(datamodule.dataloader("val"))]
    logits, target = zip(*(batch for rank in gather(own) for batch in rank), strict=True)
    method.require_finite(not any(batch.isnan().any() for batch in logits), "model's output")
    temperature = fit_temperature(torch.cat(logits, 1), torch.cat(target))

    collector = Collector(datamodule.encoded("calibration"), temperature)
    for batch, prediction in method.own_samples(datamodule.dataloader("calibration")):
        collector.add(batch, prediction)
    if table := collector.table():
        method.require_finite(not table.probs.isnan().any(), "model's output")
        method.calibration = table.calibration(temperature)
    else:
        probs, ids = torch.zeros(0, len(datamodule.labels), dtype=torch.float64), torch.zeros(0, dtype=torch.long)
        method.calibration = Calibration.of(temperature, probs, ids, ids, ids)
    method.calibrated_under = _conditions(method)


def keep_calibrated(method: "Method", datamodule: TextDataModule | None) -> bool:
    """Whether the method has a calibration that holds for it now. One made under other conditions is made again."""
    now = _conditions(method)
    changed = [name for name, then in method.calibrated_under.items() if now.get(name) != then]
    if method.calibration is None or not changed:
        return method.calibration is not None
    cause = f"The model was calibrated with another {', '.join(changed)}"
    try:
        if datamodule is None:
            raise InputError("The Trainer has no DataModule.")
        datamodule.setup("validate")
    except InputError as error:
        left_out = "the calibrated, conformal and selective figures are left out"
        warnings.warn(f"{cause}, and its validation data is not at hand, so {left_out}. {error}", stacklevel=2)
        return False
    warnings.warn(f"{cause}, so it is calibrated again on the validation data.", stacklevel=2)
    calibrate(method, datamodule)
    return True


def _conditions(method: "Method") -> dict[str, Any]:
    """All but the weights that a method's probabilities can depend on. A calibration holds only under its own."""
    free = vars(method.settings) | vars(method.promises)
    arguments = {name: value for name, value in method.hparams.items() if name not in free and name[0] != "_"}
    return {
        "class": type(method).__name__,
        **({"seed": torch.initial_seed()} if method.is_random else {}),
        **{name: value for name, value in arguments.items() if isinstance(value, str | int | float | None)},
    }
