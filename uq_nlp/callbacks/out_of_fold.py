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
        path: The file for all of them. Until the last fold ends, they lie in another beside it. None: in memory.
        settings: What the outputs depend on. Folds that were fitted under others are replaced.
    """

    def __init__(self, path: Path | None, settings: Mapping[str, Any]) -> None:
        self.path = path
        self.settings = settings
        self._in_memory: Outputs | None = None

    def read(self) -> Outputs | None:
        """The folds that are finished."""
        if self.path is None:
            return self._in_memory
        for path in (self.path, self.path.with_name(UNFINISHED_FOLDS_FILE)):
            if path.exists() and own_metadata(path).get("settings") == self.settings:
                return read_out_of_fold(path)
        return None

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # The one hook after on_fit_end, where a method predicts its held-out rows.
        assert isinstance(pl_module, Method)
        if stage != "fit" or not trainer.is_global_zero or pl_module.out_of_fold is None:
            return
        earlier = None if pl_module.fits_own_folds else self.read()
        outputs = Outputs.joined([earlier, pl_module.out_of_fold]) if earlier else pl_module.out_of_fold
        if self.path is None:
            self._in_memory = outputs
        elif len(outputs.folds) < (pl_module.data.folds or 0):
            write_predictions(self.path.with_name(UNFINISHED_FOLDS_FILE), outputs, None, self.settings)
        else:
            write_predictions(self.path, outputs, None, self.settings)
            self.path.with_name(UNFINISHED_FOLDS_FILE).unlink(missing_ok=True)
