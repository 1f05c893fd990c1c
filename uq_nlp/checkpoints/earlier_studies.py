"""A study or search of an earlier release kept a fingerprint of each split, and not the rules that chose its rows."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from datasets import Dataset

from uq_nlp.data import TextDataModule
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.io.rows import digest

Config = dict[str, Any]


def with_earlier_rows(
    config: Config, data_of: Callable[[Config], TextDataModule], earlier: Mapping[str, str], say: Callable[[str], None]
) -> tuple[dict[str, Any], dict[str, Dataset]]:
    """The data's arguments that give a folder's ``earlier`` rows, if any do, and the whole splits under them.

    New runs are then comparable with the old ones, and those stay finished.
    """

    def has_earlier_rows(changes: Mapping[str, Any]) -> bool:
        with suppress(InputError), warnings.catch_warnings(action="ignore", category=DataWarning):
            splits = data_of(with_data_arguments(config, changes)).whole_splits()
            return all(name in splits and digest(splits[name]) == rows for name, rows in earlier.items())
        return False

    changes: dict[str, Any] = {}
    if earlier and "split_version" in config["data"]["init_args"]:
        changes = next(filter(has_earlier_rows, ({}, {"split_version": 2}, {"split_version": 1})), {})
    for name, value in changes.items():
        say(f"This folder's runs had the rows of data.{name} {value}, so its new runs get them too.")
    return changes, data_of(with_data_arguments(config, changes)).whole_splits()


def with_data_arguments(config: Config, changes: Mapping[str, Any]) -> Config:
    return {**config, "data": {**config["data"], "init_args": {**config["data"]["init_args"], **changes}}}


def had_other_heads(values: Mapping[str, Any]) -> bool:
    """Whether a run's recipe is that of a few-label method before version 0.4, which read only the mean of a text."""
    is_few_label = str(values.get("model")).endswith((".FrozenTransformer", ".FewShotTransformer"))
    return is_few_label and "model.max_tokens" not in values
