"""Measure tables of predictions, calibrate them, and write what a run's test would."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from uq_nlp.calibration import Calibrator, ConformalOptions
from uq_nlp.data.overlap import originals_of
from uq_nlp.data.split_names import check_ood_names
from uq_nlp.errors import quoted, require, warn_of_data
from uq_nlp.io.columns import Needs
from uq_nlp.io.files import is_own, local_path, refuse_other_figures, refuse_others, whole_file
from uq_nlp.io.near_copies import without_punctuation
from uq_nlp.io.probability_tables import TableOptions, read_outputs, rows_of, stored_metadata
from uq_nlp.io.tables import as_label
from uq_nlp.outputs import Outputs
from uq_nlp.plots.evaluation import reliability_figures, uncertainty_figures
from uq_nlp.report.run_page import refuse_other_page, write_evaluation_page
from uq_nlp.results import Evaluation, Settings
from uq_nlp.results.storage import METRICS_FILE, conflict, write_results
from uq_nlp.tasks import Task

CALIBRATOR_FILE = "calibrator.json"


def evaluate(
    test: Any,
    ood: Mapping[str, Any] | None = None,
    calibration: Any = None,
    output: str | Path | None = None,
    *,
    labels: Sequence[Any] | None = None,
    label_column: str = "label",
    task: str | None = None,
    normalize: bool = False,
    headline_score: str | None = None,
    ood_score: str | None = None,
    group_column: str | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> Evaluation:
    """Measure any model's predictions. A table is a path, a DataFrame, a Dataset or a mapping of columns.

    Args:
        test: A row for each item, with its label and a probability for each class.
        ood: Such tables for out-of-distribution sets, by name. They may lack labels.
        calibration: Such a table for rows that had no part in training, tuning or the test. Half of them fit
            the scaling, and the others the thresholds of prediction sets and abstention.
        output: A folder for ``metrics.json``, ``predictions/``, ``report.html``, the plots and ``calibrator.json``.
        labels: The classes, in the order of a column ``probs`` of lists.
        label_column: The column of gold labels.
        task: "tagging" if rows are words. Unset: so if the columns ``sentence`` and ``position`` show it.
            "multi_label" if each label has a probability of its own. Unset: so if a row has several labels.
        normalize: Divide each row's probabilities by their sum.
        headline_score: The score that tables and figures show first.
        ood_score: The score by which text is flagged as unfamiliar. Unset: dempster_shafer, or else entropy.
        group_column: Rows that share a value of this column, such as a document's, count as dependent.
        encoding: Text files' encoding.
        options: Fields of `uq_nlp.results.Settings` and `uq_nlp.calibration.ConformalOptions`, such as ``num_bins`` or
            ``max_error``. For a run's own prediction files, the settings default to that run's.
    """
    require(isinstance(ood, Mapping | None), "ood must map each set's name to its table, as in {'forum': table}.")
    check_ood_names(list(ood or {}))
    asked = {field.name: options.pop(field.name) for field in fields(ConformalOptions) if field.name in options}
    require(calibration is not None or not asked, f"{quoted(asked)} needs a calibration table. Give one.")
    conformal_options = ConformalOptions(**asked)
    names = None if labels is None else [as_label(label, "labels") or "" for label in labels]
    sources = {"test": test, **(ood or {}), **({} if calibration is None else {"calibration": calibration})}
    reading = TableOptions(names, label_column, group_column, None if task is None else Task(task), normalize, encoding)
    tables: dict[str, Outputs] = {}
    for split, source in sources.items():
        is_held_out = split in ("test", "calibration")
        tables[split] = read_outputs(source, split, reading, Needs(labels=is_held_out, groups=is_held_out))
        reading = replace(reading, labels=tables["test"].labels, task=tables["test"].task)
    stored = stored_metadata(test).get("settings", {})
    settings = Settings(**{one.name: stored[one.name] for one in fields(Settings) if one.name in stored} | options)
    scores = tables["test"].scores
    require(headline_score in (None, *scores), f"There is no score {headline_score!r}, only {quoted(scores)}.")
    headline = headline_score or stored.get("headline_score", "entropy")
    record = {**asdict(settings), "headline_score": headline, "model": "external"}
    record |= {f"data/{split}": _fingerprint(table) for split, table in tables.items()}
    calibrator = None
    if calibration is not None:
        same = record["data/calibration"] == record["data/test"]
        require(not same, "The calibration table is the test table. Give it rows of its own.")
        _warn_of_shared_text(tables["test"], tables["calibration"])
        record |= asdict(conformal_options)
        is_everywhere = all("dempster_shafer" in table.scores for table in tables.values())
        record["ood_score"] = ood_score or ("dempster_shafer" if is_everywhere else "entropy")
        record |= {"group_column": group_column} if group_column else {}
        calibrator = Calibrator.fit(*_halves(tables.pop("calibration")), conformal_options, record["ood_score"])
        calibrator = replace(calibrator, group_column=group_column)
        tables = {split: calibrator.scale(table) for split, table in tables.items()}
    evaluation = Evaluation(tables, settings, headline, calibrator)
    if output is not None:
        _write(local_path(output), evaluation, record, sources.values())
    return evaluation


def _warn_of_shared_text(test: Outputs, calibration: Outputs) -> None:
    texts = set(map(without_punctuation, calibration.sentence_texts)) - {""}
    if shared := sum(without_punctuation(text) in texts for text in test.sentence_texts):
        warn_of_data(
            f"{shared} of the test sentences are also in the calibration table, which can flatter the figures."
        )


def _halves(table: Outputs) -> tuple[Outputs, Outputs]:
    """A fixed, random half of the units fits the scaling, since the thresholds' rows may have no part in it."""
    table = _without_copies(table)
    units = np.random.default_rng(0).permutation(np.unique(table.unit[table.labelled]))
    selection = np.isin(table.unit, units[: len(units) // 2])
    return table.labelled_only(selection), table.labelled_only(~selection)


def _without_copies(table: Outputs) -> Outputs:
    """Of a text's copies and near copies, only one keeps its labels, so that it counts once."""
    rows = rows_of(table, "calibration")
    with_text = [index for index, row in enumerate(rows) if row.text.strip() and any(row.labels)]
    is_copy = np.zeros(len(rows), bool)
    is_copy[with_text] = np.arange(len(with_text)) != originals_of([rows[index] for index in with_text], table.task)
    if is_copy.any():
        warn_of_data(
            f"{is_copy.sum():,} calibration sentences repeat another one's text, or nearly so. Each text counts once."
        )
    return table.labelled_only(~np.repeat(is_copy, table.sentence_lengths))


def _fingerprint(table: Outputs) -> str:
    hashed = hashlib.sha256(json.dumps([table.labels, table.text, table.gold, list(table.scores)]).encode())
    for values in (table.sentence, table.probs, *table.scores.values()):
        hashed.update(np.ascontiguousarray(values).data)
    return hashed.hexdigest()[:16]


def _write(folder: Path, evaluation: Evaluation, settings: Mapping[str, Any], sources: Iterable[Any]) -> None:
    reason = conflict(folder, settings, asdict(Settings()) | asdict(ConformalOptions()))
    inputs = {Path(source).expanduser().resolve() for source in sources if isinstance(source, str | os.PathLike)}
    for split in evaluation.tables:
        if (path := folder / "predictions" / f"{split}.parquet").resolve() in inputs:
            reason = f"The results would replace the input {path}."
    require(reason is None, f"{reason}\nGive --output a new folder, so that both are kept.")
    figures = dict([*reliability_figures(evaluation), *uncertainty_figures(evaluation)])
    refuse_other_figures((folder / "figures" / f"{tag}.png" for tag in figures), (folder / METRICS_FILE).exists())
    is_earlier = (folder / METRICS_FILE).exists() and is_own(folder / CALIBRATOR_FILE, '"calibrator": {"task"')
    if evaluation.calibrator and not is_earlier:
        refuse_others([folder / CALIBRATOR_FILE])
    refuse_other_page(folder)
    write_results(folder, evaluation, settings)
    write_evaluation_page(folder, evaluation, settings)
    if evaluation.calibrator:
        evaluation.calibrator.save(folder / CALIBRATOR_FILE)
    with SummaryWriter(str(folder)) as board:
        for key, value in evaluation.scalars.items():
            board.add_scalar(key, value, 0)
        for tag, figure in figures.items():
            board.add_figure(tag, figure, 0, close=False)
            with whole_file(folder / "figures" / f"{tag}.png") as scratch:
                figure.savefig(scratch, format="png", dpi=150)
