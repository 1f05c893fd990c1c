"""``predictions/<split>.parquet``: the one writer of `Outputs`, and their one reader."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.parquet

from uq_nlp.calibration import Calibrator, Decisions
from uq_nlp.errors import InputError, first_line, require
from uq_nlp.io.files import whole_file
from uq_nlp.outputs import OUT_OF_FOLD, SCORE, Outputs
from uq_nlp.tasks import Task

FORMAT_VERSION = 1
"""That of these files and of ``metrics.json``."""
OUT_OF_FOLD_FILE = f"{OUT_OF_FOLD}.parquet"
UNFINISHED_FOLDS_FILE = "unfinished_folds.parquet"
ALWAYS = {"sentence", "position", "text", "label", "probs", "nll"}


def write_predictions(path: Path, outputs: Outputs, decisions: Decisions | None, settings: Mapping[str, Any]) -> None:
    labels = pyarrow.array(outputs.labels)
    outputs = decisions.unscaled(outputs) if decisions else outputs
    widths = np.full_like(outputs.sentence, len(outputs.labels))
    names = {"id": outputs.id, "group": outputs.group or []}
    columns = {
        "sentence": outputs.sentence,
        "position": outputs.position,
        "text": pyarrow.array(outputs.text, pyarrow.string()),
        **{name: pyarrow.array(values, pyarrow.string()) for name, values in names.items() if any(values)},
        "label": _label_column(outputs.gold, outputs.task),
        "prediction": _label_column(outputs.predicted, outputs.task),
        "probs": _lists(outputs.probs.ravel(), widths),
        "nll": pyarrow.array(outputs.nll, mask=~outputs.known),
        **{SCORE + name: values for name, values in outputs.scores.items()},
    }
    if outputs.is_unseen is not None and outputs.is_unseen.any():
        columns["unseen_class"] = outputs.is_unseen
    if outputs.fold is not None:
        columns["fold"] = outputs.fold
        if outputs.logits is not None and decisions is None:
            columns["logits"] = _lists(outputs.logits.ravel(), widths * outputs.logits.shape[1])
    if decisions:
        columns["calibrated_probs"] = _lists(decisions.scaled.probs.ravel(), widths)
        columns["calibrated_prediction"] = _label_column(decisions.scaled.predicted, outputs.task)
        columns["prediction_set"] = _lists(labels.take(decisions.members), decisions.sets.sum(-1))
        for name, members in decisions.own_sets.items():
            columns[name] = _lists(labels.take(members.nonzero()[1]), members.sum(-1))
        columns |= {"familiarity": decisions.familiarity, "unfamiliar": decisions.unfamiliar}
        if decisions.abstain is not None:
            columns["abstain"] = decisions.abstain
    metadata = {"format_version": FORMAT_VERSION, "labels": outputs.labels, "task": outputs.task, "settings": settings}
    metadata["num_truncated"] = outputs.num_truncated
    table = pyarrow.table(columns, metadata={key: json.dumps(value) for key, value in metadata.items()})
    with whole_file(path) as scratch:
        pyarrow.parquet.write_table(table, scratch)


def _label_column(gold: Sequence[str | None], task: Task) -> pyarrow.Array:
    column = pyarrow.array([task.cell_of(one) for one in gold])
    return column.cast(pyarrow.string()) if pyarrow.types.is_null(column.type) else column


def _lists(values: Any, lengths: np.ndarray) -> pyarrow.ListArray:
    return pyarrow.ListArray.from_arrays([0, *lengths.cumsum().tolist()], values)


def own_metadata(path: Path) -> dict[str, Any]:
    """What one of these files says of itself. Any other file says nothing."""
    try:
        schema = pyarrow.parquet.read_schema(path)
    except pyarrow.ArrowException:
        return {}
    stored = schema.metadata or {}
    if not ({b"format_version", b"labels", b"task"} <= stored.keys() and set(schema.names) >= ALWAYS):
        return {}
    keys = ("format_version", "labels", "task", "settings", "num_truncated")
    metadata = {key: json.loads(stored[key.encode()]) for key in keys if key.encode() in stored}
    version = metadata["format_version"]
    require(version <= FORMAT_VERSION, f"{path} has format {version}, which is newer than this uq_nlp. Upgrade uq_nlp.")
    return metadata


def read_predictions(path: Path, label_column: str = "label") -> Outputs:
    """The outputs as the model gave them. Rows may have been removed or reordered since, and labels changed."""
    metadata = own_metadata(path)
    require(metadata, f"{path} is damaged, or holds no predictions of uq_nlp. Delete it, or repeat the run.")
    try:
        table = pyarrow.parquet.read_table(path)
        require(len(table), f"{path} holds no rows. Check it.")
        require(label_column in table.column_names, f"{path} has no column {label_column!r}. Set label_column.")
        task = Task(metadata["task"])
        table = _in_order(table, task)
        probs = np.array(table["probs"].combine_chunks().flatten(), float).reshape(len(table), len(metadata["labels"]))
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}.") from error

    def texts(name: str) -> list[Any]:
        return table[name].cast(pyarrow.string()).to_pylist() if name in table.column_names else [None] * len(table)

    sentence = table["sentence"].to_numpy().copy() if task.place_columns else np.arange(len(table))
    position = table["position"].to_numpy().copy()
    require(
        not ((np.diff(sentence) == 0) & (np.diff(position) == 0)).any(),
        f"In {path}, two words have the same 'sentence' and 'position'. Mend them.",
    )
    scores = {
        name.removeprefix(SCORE): table[name].to_numpy().astype(float)
        for name in table.column_names
        if name.startswith(SCORE)
    }
    outputs = Outputs(
        task=task,
        labels=metadata["labels"],
        sentence=sentence,
        position=position,
        text=[text or "" for text in texts("text")],
        id=texts("id"),
        gold=[task.gold_of(cell) for cell in table[label_column].to_pylist()],
        probs=probs,
        nll=table["nll"].to_numpy().astype(float),
        scores=scores,
        num_truncated=metadata.get("num_truncated", 0),
        group=texts("group"),
        fold=table["fold"].to_numpy().copy() if "fold" in table.column_names else None,
        is_unseen=np.array([value == "true" for value in texts("unseen_class")]),
    )
    return outputs.with_nll_of_probs()


def _in_order(table: pyarrow.Table, task: Task) -> pyarrow.Table:
    return table.sort_by([(name, "ascending") for name in task.place_columns]) if task.place_columns else table


def read_decisions(path: Path, outputs: Outputs) -> Decisions | None:
    """Those that a test stored beside the outputs of `read_predictions`, if the model was calibrated."""
    table = pyarrow.parquet.read_table(path)
    if "calibrated_probs" not in table.column_names:
        return None
    table = _in_order(table, outputs.task)
    probs = np.array(table["calibrated_probs"].combine_chunks().flatten(), float).reshape(outputs.probs.shape)
    # Release 0.1 flagged nothing.
    columns: dict[str, Any] = {
        "familiarity": np.ones(len(probs)),
        "unfamiliar": np.zeros(len(probs), bool),
        "abstain": None,
    }
    columns |= {name: table[name].to_numpy() for name in columns if name in table.column_names}
    scaled = replace(outputs, probs=probs).with_nll_of_probs()
    if "calibrated_prediction" in table.column_names:
        scaled = replace(scaled, chosen=_ids(table["calibrated_prediction"], outputs.labels))
    kind = Calibrator.of_task(outputs.task).decisions_type
    for field in fields(kind)[len(fields(Decisions)) :]:
        columns[field.name] = _ids(table[field.name], outputs.labels)
    return kind(scaled, _ids(table["prediction_set"], outputs.labels), **columns)


def _ids(column: pyarrow.ChunkedArray, labels: Sequence[str]) -> np.ndarray:
    """``[items]`` from a column of labels. From one of lists, ``[items, labels]``: whether each is listed."""
    values = column.combine_chunks()
    if not pyarrow.types.is_list(values.type):
        return pyarrow.compute.index_in(values, pyarrow.array(labels)).to_numpy().astype(int)
    is_listed = np.zeros((len(values), len(labels)), bool)
    ids = pyarrow.compute.index_in(values.flatten().cast(pyarrow.string()), pyarrow.array(labels))
    is_listed[values.value_parent_indices().to_numpy(), ids.to_numpy()] = True
    return is_listed


def read_out_of_fold(path: Path) -> Outputs:
    """A run's cross-validated outputs, with each item's row in the training split, its fold and its logits."""
    outputs = read_predictions(path)
    try:
        table = pyarrow.parquet.read_table(path, columns=["sentence", "fold", "logits"])
        logits = np.array(table["logits"].combine_chunks().flatten()).reshape(len(table), -1, len(outputs.labels))
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"{path} is not as fit wrote it. Restore it, or fit anew.") from error
    sentence, fold = (table[name].to_numpy().copy() for name in ("sentence", "fold"))
    return replace(outputs, sentence=sentence, fold=fold, logits=logits)
