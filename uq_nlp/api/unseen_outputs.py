"""A run's labelled rows, each with the output of a model that did not train on it."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset

from uq_nlp.api.cross_validating import cross_validate, stored_out_of_fold
from uq_nlp.api.restoring import rows_trained_on, stored_data
from uq_nlp.api.run_folder import run_folder_of
from uq_nlp.calibration import Calibrator
from uq_nlp.checkpoints.checkpoint import Checkpoint
from uq_nlp.data import Schema, TextDataModule
from uq_nlp.data.overlap import originals_of, with_originals
from uq_nlp.data.schema import label_set
from uq_nlp.errors import DataWarning, InputError, require, warn_of_data
from uq_nlp.io.near_copies import text_key
from uq_nlp.io.prediction_files import OUT_OF_FOLD_FILE, own_metadata
from uq_nlp.io.rows import Origin, Row, digest, to_dataset, to_rows
from uq_nlp.methods.loading import method_of, untrained_method
from uq_nlp.outputs import Outputs
from uq_nlp.serving import load


class _AllRows(TextDataModule):
    """Some rows as the training split, of which none is set aside."""

    corpus = "audit"

    def __init__(self, rows: Dataset, like: Schema, **kwargs: Any) -> None:
        self.task, self._rows = like.task, rows  # type: ignore[misc]
        super().__init__(**kwargs)
        self.schema = replace(like, labels=label_set([rows], like.task))

    def read_training(self) -> dict[str, Dataset]:
        return {"train": self._rows}

    def read_tests(self) -> dict[str, Dataset]:
        return {}


def unseen_outputs(
    ckpt_path: str | Path,
    train_file: Any = None,
    allow_import: Collection[str] = (),
    **trainer_options: Any,
) -> tuple[list[Row], Outputs]:
    """All the rows of the training files, and their calibrated out-of-fold outputs, as ``uq-nlp audit`` ranks them.

    The run's own serve if they are for just these rows. Otherwise its method is fitted in five folds. A model that is
    not trained here gives the rows of its validation file instead. An item's ``sentence`` is its index among the rows.
    """
    checkpoint = Checkpoint.read(ckpt_path)
    method = untrained_method(checkpoint, allow_import)
    require(
        train_file is None or method.learns_from_rows,
        f"{type(method).__name__} is audited on its validation file. To check other rows, calibrate it on those first.",
    )
    changes = {} if train_file is None else {"train_file": train_file}
    data = stored_data(checkpoint, allow_import, **changes)
    if not method.learns_from_rows:
        predictor = load(ckpt_path, allow_import=allow_import)
        data.schema = predictor.schema
        rows = data.given_rows("val")
        outputs = predictor.outputs(predictor.encode([row.segments for row in rows])).calibrated
        assert outputs is not None
        return rows, outputs.with_labels([row.labels for row in rows])
    rows = data.given_rows("train")
    marked = with_originals(rows, originals_of(rows, data.task))
    # Picked rows calibrate nothing here, and need checking as much as any.
    split = to_dataset(replace(row, origin=Origin.RANDOM) for row in marked)
    if (outputs := _stored(checkpoint, split, marked, allow_import)) is None:
        warnings.warn(
            f"The run has no out-of-fold outputs for these rows, so {type(method).__name__} is fitted in five folds.",
            stacklevel=2,
        )
        options = {name: getattr(data, name) for name in ("batch_size", "max_length", "split_seed")}
        everything = _AllRows(
            split, Schema.from_dict(checkpoint.entry["schema"]), vocab_size=data.hparams.get("vocab_size"), **options
        )
        then = checkpoint.config.get("trainer", {})
        trainer = {name: then[name] for name in ("max_epochs", "max_steps", "precision") if name in then}
        seed = checkpoint.config.get("seed_everything") or 0
        outputs = cross_validate(method, everything, seed=seed, **{"devices": 1} | trainer | trainer_options)
    outputs = replace(outputs, is_unseen=None)
    logits = outputs.sample_logits()
    scaling = Calibrator.of_task(outputs.task).fit_scaling(logits, outputs.target, outputs.unit)
    probs, _ = scaling(logits, outputs.target)
    return rows, _with_copies(replace(outputs, probs=probs, logits=None), marked)


def _stored(
    checkpoint: Checkpoint, split: Dataset, rows: Sequence[Row], allow_import: Collection[str]
) -> Outputs | None:
    folder = run_folder_of(checkpoint.path)
    path = folder / OUT_OF_FOLD_FILE
    if not path.is_file() or own_metadata(path).get("settings", {}).get("rows") != digest(split):
        return None
    try:
        outputs = stored_out_of_fold(folder, method_of(checkpoint, allow_import), checkpoint.data_options.get("folds"))
    except InputError:
        return None
    held_out = {_key(rows[index]) for index in outputs.sentence.tolist()}
    is_one_of_each = len(outputs.sentence_starts) == len(held_out) == len({_key(row) for row in rows})
    return outputs if is_one_of_each else None


def _key(row: Row) -> str:
    return row.original or text_key(row.text)


def _with_copies(outputs: Outputs, rows: Sequence[Row]) -> Outputs:
    """A fold predicts each text once, and trains on no near copy of it. So that output serves them all."""
    ends = np.cumsum(outputs.sentence_lengths)
    items = {
        _key(rows[outputs.sentence[start]]): range(start, end)
        for start, end in zip(outputs.sentence_starts, ends, strict=True)
    }
    counts = [len(outputs.task.item_texts(row.segments)) for row in rows]
    kept = [at for at, row in enumerate(rows) if len(items[_key(row)]) == counts[at]]
    if len(kept) < len(rows):
        warn_of_data(
            f"{len(rows) - len(kept):,} sentences are near copies with other numbers of words, and are left out."
        )
    chosen = outputs.rows(np.array([*chain.from_iterable(items[_key(rows[at])] for at in kept)]))
    sentence = np.repeat(kept, [counts[at] for at in kept])
    text = [text for at in kept for text in outputs.task.item_texts(rows[at].segments)]
    return replace(chosen, sentence=sentence, text=text).with_labels([rows[at].labels for at in kept])


def labelled_texts(ckpt_path: str | Path, allow_import: Collection[str] = ()) -> list[str]:
    """Those of a run's training, validation and test rows."""
    checkpoint = Checkpoint.read(ckpt_path)
    data = stored_data(checkpoint, allow_import)
    had_training = "train" in (checkpoint.entry["splits"] or {}).get("digests", {})
    require(data.has_training or not had_training, "A checkpoint keeps no DataFrame that it was fitted on.")
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The fit has given them.
        return [row.text for split in data.given_splits for row in data.given_rows(split)]


def training_rows(ckpt_path: str | Path, allow_import: Collection[str] = ()) -> list[Row] | None:
    """Those that a run trained on. If its files have changed since, all that they now hold. None if they are gone."""
    checkpoint = Checkpoint.read(ckpt_path)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        if (rows := rows_trained_on(checkpoint, allow_import)) is not None:
            return to_rows(rows)
        with suppress(InputError):
            data = stored_data(checkpoint, allow_import)
            if not data.needs_download:
                return data.given_rows("train")
    return None
