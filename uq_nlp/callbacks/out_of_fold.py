"""A cross-validated run's ``out_of_fold.parquet``."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from uq_nlp.io.prediction_files import UNFINISHED_FOLDS_FILE, own_metadata, read_out_of_fold, write_predictions
from uq_nlp.methods import Method
from uq_nlp.outputs import Outputs


class KeepOutOfFold(Callback):
    """Keeps each fold's outputs as it ends, so that a killed fit goes on from there.

    Args:
        path: The file for all of them. Until the last fold ends, they lie in another beside it.
        settings: What the outputs depend on. Folds that were fitted under others are replaced.
    """

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.path, self.settings = path, settings
        self._unfinished = path.with_name(UNFINISHED_FOLDS_FILE)

    def read(self) -> Outputs | None:
        """The folds that are finished."""
        for path in (self.path, self._unfinished):
            if path.exists() and own_metadata(path).get("settings") == self.settings:
                return read_out_of_fold(path)
        return None

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # The one hook after a method's on_fit_end, where it predicts its held-out rows.
        assert isinstance(pl_module, Method)
        if stage == "fit" and trainer.is_global_zero and (outputs := pl_module.out_of_fold):
            earlier = None if pl_module.fits_own_folds else self.read()
            outputs = Outputs.joined([earlier, outputs]) if earlier else outputs
            is_whole = len(outputs.folds) == pl_module.data.folds
            write_predictions(self.path if is_whole else self._unfinished, outputs, None, self.settings)
            if is_whole:
                self._unfinished.unlink(missing_ok=True)
