"""``audit``: the labelled rows, from the most doubtful label down."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from uq_nlp.analysis import confused_pairs, doubtful_labels
from uq_nlp.api.new_text import name_of
from uq_nlp.errors import require
from uq_nlp.io.columns import Needs
from uq_nlp.io.memory import data_frame
from uq_nlp.io.origins import SUGGESTED, Marks
from uq_nlp.io.probability_tables import TableOptions, read_outputs, rows_of
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.table_files import Cells, beside, new_table, write_table
from uq_nlp.outputs import Outputs
from uq_nlp.tasks import Task

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Audited:
    """What `audit` found.

    Attributes:
        findings: Each row with its cells in the table, the most doubtful first.
        confused_pairs: As `uq_nlp.analysis.confused_pairs` gives them.
    """

    findings: Sequence[tuple[Row, Cells]]
    confused_pairs: Sequence[tuple[str, str, int, float]]

    @property
    def table(self) -> "DataFrame":
        """The input's columns, then the findings."""
        return data_frame(cells for _, cells in self.findings)


def audit(
    ckpt_path: str | Path | None = None,
    output: str | Path | None = None,
    *,
    train_file: Any = None,
    allow_import: Collection[str] = (),
    probabilities: Any = None,
    labels: Sequence[str] | None = None,
    label_column: str = "label",
    task: Literal["classification", "tagging", "multi_label"] | None = None,
    normalize: bool = False,
    encoding: str = "utf-8",
    progress: bool = False,
) -> Audited:
    """Rank the labelled rows by how likely their label is wrong, as ``uq-nlp audit`` does.

    Args:
        ckpt_path: A run's ``best.ckpt``. Its training files are checked.
        output: A new .csv, .tsv, .xlsx, .jsonl or .parquet file for all the rows.
        train_file: Check these files, or this DataFrame, with the run's method and columns.
        allow_import: Modules outside uq_nlp that may be imported for the checkpoint's classes.
        probabilities: In place of ``ckpt_path``, a table of labels and out-of-fold probabilities, as `evaluate` takes.
        labels: Its classes, in the order of a column ``probs`` of lists.
        label_column: Its column of given labels.
        task: Its task. Unset: tagging if the columns ``sentence`` and ``position`` show it, and multi_label if
            a row has several labels.
        normalize: Divide each of its rows by their sum.
        encoding: Its encoding.
        progress: Show the progress of any fits.
    """
    require((ckpt_path is None) != (probabilities is None), "Give either ckpt_path or probabilities.")
    path = None if output is None else new_table(output)
    if ckpt_path is not None:
        from uq_nlp.api.unseen_outputs import unseen_outputs  # Only a checkpoint needs PyTorch.

        rows, outputs = unseen_outputs(ckpt_path, train_file, allow_import, enable_progress_bar=progress)
    else:
        require(train_file is None, "--train_file goes with --ckpt_path.")
        table = TableOptions(labels, label_column, None, Task(task) if task else None, normalize, encoding)
        outputs = read_outputs(probabilities, "input", table, Needs(), only_fair=False)
        rows = rows_of(outputs, name_of(probabilities))
        outputs = replace(outputs, sentence=np.unique(outputs.sentence, return_inverse=True)[1])
    findings = _findings(rows, outputs)
    if path:
        write_table(path, (cells for _, cells in findings))
    return Audited(findings, confused_pairs(outputs))


def _findings(rows: Sequence[Row], outputs: Outputs) -> list[tuple[Row, Cells]]:
    has_several_files = len({row.source[0] for row in rows}) > 1
    findings: list[tuple[Row, Cells]] = []
    for finding in doubtful_labels(outputs):
        row = rows[finding["row"]]
        place: dict[str, Any] = {"file": row.source[0]} if has_several_files else {}
        place["row"] = row.source[1] if row.source[0] else finding["row"]
        if "first_word" in finding and row.places:
            place["place"] = row.places[finding["first_word"]]
        given = dict(row.columns)
        if not given or "span" in finding:
            given.setdefault("text", row.text)
        if row.origin == Origin.PICKED and SUGGESTED not in Marks.of(given).names:
            given[SUGGESTED] = str(Origin.PICKED)  # The table may become the next training file.
        findings.append((row, beside(given, place | finding | place)))
    return findings
