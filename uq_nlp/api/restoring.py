"""A method and its data, ready to run: new, or as a checkpoint has them."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from datasets import Dataset
from pytorch_lightning import seed_everything

from uq_nlp.calibration import ConformalOptions
from uq_nlp.checkpoints.checkpoint import Checkpoint, class_path
from uq_nlp.checkpoints.imports import allowed_class, stored_config
from uq_nlp.data import TextDataModule
from uq_nlp.data.own_files import HELD_OUT_SHARE
from uq_nlp.errors import InputError, quoted, require
from uq_nlp.methods import Method
from uq_nlp.methods.loading import method_of

CheckpointLike = str | Path | Checkpoint
DECISION_OPTIONS = {field.name for field in fields(ConformalOptions)}


def restored(
    given: CheckpointLike,
    method: Method | None,
    data: Any,
    seed: int | None,
    allow_import: Collection[str],
    options: Mapping[str, Any],
    split: str = "test",
) -> tuple[Checkpoint, Method, TextDataModule]:
    """Give a method and a DataModule a checkpoint's weights, schema and seed. One that is None is made as it was.

    Of ``options``, it takes those of sets and abstention. A path or a DataFrame as ``data`` is the rows of ``split``.
    """
    asked = {name: options[name] for name in options.keys() & DECISION_OPTIONS}
    require(method is None or not asked, f"Give {quoted(asked)} to the method itself.")
    checkpoint = given if isinstance(given, Checkpoint) else Checkpoint.read(given)
    if (seed := checkpoint.config.get("seed_everything") if seed is None else seed) is not None:
        seed_everything(seed, workers=True, verbose=False)
    method = method_of(checkpoint, allow_import, **asked) if method is None else method.restore(checkpoint.content)
    if not isinstance(data, TextDataModule):
        data = stored_data(checkpoint, allow_import, **({} if data is None else {f"{split}_file": data}))
    method.before_reading(data)
    method.connect(data)
    load_data_state(checkpoint, data)
    require(
        data.hparams["tokenizer"] in (None, checkpoint.data_options.get("tokenizer"), data.tokenizer.name),
        f"A trained model keeps its tokenizer, {data.tokenizer.name!r}. Leave data.tokenizer out.",
    )
    for key in ("state_dict", "optimizer_states"):  # They can be gigabytes.
        checkpoint.content.pop(key, None)
    return checkpoint, method, data


def load_data_state(checkpoint: Checkpoint, data: TextDataModule) -> None:
    data.use_folds(checkpoint.data_options.get("folds") or 0)
    if state := checkpoint.content.get(type(data).__qualname__):
        data.load_state_dict(state)


def stored_data(checkpoint: Checkpoint, allow_import: Collection[str], **changes: Any) -> TextDataModule:
    spec = stored_config(checkpoint.config, with_trainer=False).get("data")
    require(spec, f"{checkpoint.path} names no data. Give a DataModule.")
    assert spec is not None
    arguments = {**spec.get("init_args", {}), **spec.get("dict_kwargs", {})}
    require(changes.keys() <= arguments.keys(), f"This run's data takes no {quoted(changes)}. It has its own rows.")
    return allowed_class(spec["class_path"], TextDataModule, allow_import)(**arguments | changes)


def with_stored_precision(checkpoint: Checkpoint, options: dict[str, Any]) -> dict[str, Any]:
    """A Trainer's options, in the precision that the calibration saw. The devices that trained it are no part."""
    given = {name: value for name, value in options.items() if name not in DECISION_OPTIONS}
    return {"precision": checkpoint.entry["calibrated_in"], **given}


def prepare(method: Method, data: TextDataModule, stage: str) -> None:
    """Read the data and build the network, which finds what is wrong with either before any folder is made."""
    method.check_data(data)
    data.tokenizer_name = data.tokenizer_name or method.tokenizer_for(data)
    method.before_reading(data)
    data.setup(stage)
    method.connect(data)


def has_other_validation_rows(checkpoint: Checkpoint, data: TextDataModule) -> bool:
    """Whether a DataModule is told to validate on other rows than the checkpoint's."""
    then = checkpoint.data_options
    now = data.hparams
    if "val_file" in now and not any(now.get(name) for name in ("val_file", "train_file", "dataset")):
        return False
    splits = [(options.get("dataset_splits") or {}).get("val") for options in (then, now)]
    then, now = ({**options, "val_size": options.get("val_size") or HELD_OUT_SHARE} for options in (then, now))
    sizes = [name for name in ("val_size", "calibration_size") if name in then and name in now]
    return splits[0] != splits[1] or any(then.get(name) != now.get(name) for name in ("val_file", *sizes))


def has_stored_class(checkpoint: Checkpoint, data: TextDataModule) -> bool:
    return checkpoint.config.get("data", {}).get("class_path") == class_path(type(data))


def rows_trained_on(
    checkpoint: Checkpoint, allow_import: Collection[str], data: TextDataModule | None = None
) -> Dataset | None:
    """From where the checkpoint says that they are, or if they have moved, from the given data."""
    with suppress(InputError):
        stored = stored_data(checkpoint, allow_import)
        load_data_state(checkpoint, stored)
        if (rows := stored.training_rows()) is not None:
            return rows
    return data.training_rows() if data is not None and has_stored_class(checkpoint, data) else None
