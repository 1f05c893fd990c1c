"""A cross-validated run's ``out_of_fold.parquet``."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from uq_nlp.methods import Method
from uq_nlp.outputs import Outputs
from uq_nlp.prediction_files import own_metadata, read_out_of_fold, write_predictions


class KeepOutOfFold(Callback):
    """Adds each fold's outputs to the file as it ends, so that a killed fit goes on from there.

    Args:
        path: The file.
        settings: What the outputs depend on. Folds that were fitted under others are replaced.
    """

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.path, self.settings = path, settings

    def read(self) -> Outputs | None:
        """The folds that are finished."""
        if self.path.exists() and own_metadata(self.path).get("settings") == self.settings:
            return read_out_of_fold(self.path)
        return None

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # The one hook after a method's on_fit_end, where it predicts its held-out rows.
        assert isinstance(pl_module, Method)
        if stage == "fit" and trainer.is_global_zero and (outputs := pl_module.out_of_fold):
            earlier = None if pl_module.fits_own_folds else self.read()
            write_predictions(
                self.path, Outputs.joined([earlier, outputs]) if earlier else outputs, None, self.settings
            )
