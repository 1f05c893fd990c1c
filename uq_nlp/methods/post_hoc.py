"""Fit a calibrator to a trained method's outputs for the validation data, and keep it true to the method."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.data import Batch, TextDataModule
from uq_nlp.errors import InputError
from uq_nlp.methods.collector import Collector
from uq_nlp.outputs import OUT_OF_FOLD, Outputs
from uq_nlp.prediction import Prediction


class Trained(Protocol):
    """What this needs of a method that is on its device and in evaluation mode."""

    conformal_options: ConformalOptions
    ood_score: str

    def own_samples(self, loader: Iterable[Batch]) -> Iterator[tuple[Batch, Prediction]]: ...

    def require_finite(self, finite: bool, what: str) -> None: ...

    def fingerprint(self) -> dict[str, Any]: ...


def fit_calibrator(method: Trained, datamodule: TextDataModule) -> tuple[Calibrator, Outputs | None]:
    """The calibrator, and the outputs for the selection rows. All ranks must call this."""
    options, schema = method.conformal_options, datamodule.schema
    if "val" not in datamodule.splits and not datamodule.has_fair_rows:
        return Calibrator.without_rows(
            schema.task, schema.labels, options, method.ood_score, method.fingerprint()
        ), None
    selection, calibration = (_outputs(method, datamodule, split) for split in ("val", "calibration"))
    assert selection is not None
    calibration = calibration or selection.labelled_only(np.zeros_like(selection.labelled))
    return Calibrator.fit(selection, calibration, options, method.ood_score, method.fingerprint()), selection


def held_out_outputs(method: Trained, datamodule: TextDataModule) -> Outputs:
    """A fold's model's, with each item's sentence as its row in the whole training split."""
    outputs, fold = _outputs(method, datamodule, OUT_OF_FOLD), datamodule.fold
    assert outputs is not None
    assert fold is not None
    return replace(outputs, sentence=fold.held_out[outputs.sentence], fold=np.full_like(outputs.sentence, fold.index))


def _outputs(method: Trained, datamodule: TextDataModule, split: str) -> Outputs | None:
    collector = Collector(datamodule.encoded(split), keep_logits=True)
    for batch, prediction in method.own_samples(datamodule.dataloader(split)):
        collector.add(batch, prediction)
    outputs = collector.outputs()
    method.require_finite(outputs is None or not np.isnan(outputs.probs).any(), "model's output")
    return outputs


def calibrator_for(method: Trained, stored: Calibrator, datamodule: TextDataModule | None) -> Calibrator | None:
    """The stored one if it holds for the method as it is now, or else a new one if the validation data is at hand."""
    if not (changed := stored.differences(method.fingerprint())):
        return stored
    cause = f"The model was calibrated with another {', '.join(changed)}"
    try:
        if datamodule is None:
            raise InputError("The Trainer has no DataModule.")
        datamodule.setup("validate")
    except InputError as error:
        left_out = "the calibrated, conformal and selective figures are left out"
        warnings.warn(f"{cause}, and its validation data is not at hand, so {left_out}. {error}", stacklevel=2)
        return None
    warnings.warn(f"{cause}, so it is calibrated again on the validation data.", stacklevel=2)
    return fit_calibrator(method, datamodule)[0]


def plain_values(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON has them. Any other value becomes text that is the same in every process."""

    def described(value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(map(str, value))
        return re.sub(" at 0x[0-9a-fA-F]+", "", str(value))

    return json.loads(json.dumps(dict(arguments), default=described))
