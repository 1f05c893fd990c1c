"""``monitor``: whether new text has drifted from the calibration rows, and whether the promises still hold."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uq_nlp.analysis import DriftMonitor
from uq_nlp.api.new_rows import Labelling, NewRows, open_new_rows
from uq_nlp.api.new_text import AS_AT_FIT, TextOptions, is_path
from uq_nlp.calibration import Calibrator
from uq_nlp.errors import require, warn_of_data
from uq_nlp.io.files import is_own, local_path, read_json, refuse_others, write_json
from uq_nlp.io.memory import data_frame
from uq_nlp.io.origins import without_answers
from uq_nlp.io.rows import Row
from uq_nlp.io.table_files import Cells, beside, write_table
from uq_nlp.serving.exported import is_exported

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_VERSION = 1
FINDINGS_FILE = "monitor.json"


@dataclass(frozen=True)
class Monitored:
    """What `monitor` found.

    Attributes:
        findings: The content of ``monitor.json``.
        strangest: The most unfamiliar rows, with their OOD scores.
        unfamiliar_file: Where those were written, if they were.
    """

    findings: Mapping[str, Any]
    strangest: Sequence[tuple[Row, float]]
    unfamiliar_file: Path | None = None

    @property
    def is_alarm(self) -> bool:
        """Whether there is drift, or labels show a broken promise."""
        checks = self.findings["labelled"] or {}
        promises = [checks.get("coverage", {}), checks.get("error", {}), *checks.get("min_recall", {}).values()]
        return self.findings["drift"] or any(promise.get("broken") for promise in promises)

    @property
    def unfamiliar(self) -> "DataFrame":
        """The strangest rows, with the input's columns."""
        return data_frame(_sheet(self.strangest))


def monitor(
    ckpt_path: str | Path | None = None,
    input: Any = None,
    output: str | Path | None = None,
    *,
    level: float = 0.05,
    label_column: str | None = None,
    group_column: str | None = AS_AT_FIT,
    train_file: Any = None,
    calibrator: Calibrator | str | Path | None = None,
    normalize: bool = False,
    **options: Any,
) -> Monitored:
    """Compare new text with the calibration rows, as ``uq-nlp monitor`` does.

    Args:
        ckpt_path: A run's ``best.ckpt``, or a folder that `export` wrote.
        input: The new rows, as `predict` takes them. Its own output serves too.
        output: A folder for ``monitor.json`` and ``unfamiliar.csv``.
        level: The share of false alarms that you accept.
        label_column: The column of any labels. Unset: as at fit, or "label".
        group_column: The column of groups. None if each row stands alone. Unset: as at fit.
        train_file: The files or DataFrames that the model trained on, whose rows are left out. Unset: the run's own.
        calibrator: In place of ``ckpt_path``, that of `evaluate`. The input is then a table of probabilities.
        normalize: Divide each row's probabilities by their sum.
        options: As in `predict`.
    """
    folder = None if output is None else local_path(output)
    if folder:
        require(folder.is_dir() or not folder.exists(), f"{folder} is a file. Give --output a folder.")
        if not is_own(folder / FINDINGS_FILE, '"estimate_is_trusted"'):
            refuse_others([folder / FINDINGS_FILE])
    labelling = Labelling(label_column, group_column)
    with open_new_rows(input, ckpt_path, calibrator, normalize, options, labelling) as new:
        trained_on = _training_texts(new, train_file, ckpt_path, TextOptions.among(options)[0])
        watch = DriftMonitor(new.calibrator, level, trained_on=trained_on)
        for chunk in new.chunks:
            watch.add_empty(chunk.num_empty)
            if chunk.outputs is not None:
                watch.add(chunk.outputs, chunk.rows)
    findings = watch.findings()
    strangest = watch.unfamiliar()
    if trained_on is None and findings["labelled"] and ckpt_path is not None:
        warn_of_data("The training rows are not at hand, and would flatter these labelled ones. Give train_file.")
    if folder is None:
        return Monitored(findings, strangest)
    path = _free_sheet(folder, input)
    write_table(path, _sheet(strangest), ["row", "ood_score"])
    written = {"unfamiliar_file": {"name": path.name, "sha256": _checksum(path)}}
    write_json(folder / FINDINGS_FILE, {"format_version": FORMAT_VERSION, **findings, **written})
    return Monitored(findings, strangest, path)


def _training_texts(
    new: NewRows, train_file: Any, ckpt_path: str | Path | None, options: TextOptions
) -> list[str] | None:
    if train_file is not None:
        return new.texts_of(train_file, options.encoding)
    if ckpt_path is None or is_exported(Path(ckpt_path).expanduser()):
        return None
    from uq_nlp.api.unseen_outputs import training_rows  # Only a checkpoint needs PyTorch.

    rows = training_rows(ckpt_path, options.allow_import)
    return None if rows is None else [row.text for row in rows]


def _sheet(strangest: Sequence[tuple[Row, float]]) -> list[Cells]:
    return [
        beside(without_answers(row.columns), {"row": row.source[1], "ood_score": score}) for row, score in strangest
    ]


def _free_sheet(folder: Path, source: Any) -> Path:
    """The first name that is not taken, or whose file is still as it was written. A person may label in it."""
    earlier = read_json(folder / FINDINGS_FILE, FORMAT_VERSION) if (folder / FINDINGS_FILE).exists() else {}
    for number in count(1):
        path = folder / ("unfamiliar.csv" if number == 1 else f"unfamiliar_{number}.csv")
        if not path.exists():
            break
        is_input = is_path(source) and local_path(source).resolve() == path.resolve()
        if not is_input and earlier.get("unfamiliar_file") == {"name": path.name, "sha256": _checksum(path)}:
            break
    return path


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
