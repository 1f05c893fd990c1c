"""Rows that FrozenTransformer reads once, so that a simulation can fit it hundreds of times."""

from collections.abc import Sequence
from pathlib import Path

from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.calibration.cross_validation import fit_out_of_fold
from uq_nlp.data.schema import label_set
from uq_nlp.io.rows import Row, to_dataset
from uq_nlp.methods.head_fitting import Heads
from uq_nlp.methods.stored_frozen import StoredFrozen
from uq_nlp.networks.self_training import Pool
from uq_nlp.outputs import Outputs
from uq_nlp.tasks import Task


class StoredRows:
    """A later run finds the readings in the folder."""

    def __init__(self, folder: Path, backbone: str, task: Task) -> None:
        self.task = task
        self.frozen = StoredFrozen(folder / Path(backbone).name, backbone, task)

    def pool(self, rows: Sequence[Row]) -> Pool:
        texts = [row.segments for row in rows]
        self.frozen.read(texts)
        return Pool(self.frozen.readings.features(texts))

    def fit(
        self, rows: Sequence[Row], options: ConformalOptions, pool: Pool | None = None
    ) -> tuple[Heads, Calibrator, Outputs]:
        """Also the out-of-fold outputs."""
        choice = self.frozen.fit(rows, label_set([to_dataset(rows)], self.task), {}, pool)
        held_out = choice.out_of_fold()
        return choice.fitting.heads, fit_out_of_fold(held_out, options, self.frozen.method.ood_score, {}), held_out

    def outputs(self, heads: Heads, labels: Sequence[str], rows: Sequence[Row]) -> Outputs:
        texts = [row.segments for row in rows]
        self.frozen.read(texts)
        return self.frozen.outputs(heads, labels, texts).with_labels([row.labels for row in rows])
