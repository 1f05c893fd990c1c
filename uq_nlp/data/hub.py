"""The splits of a `datasets` data set, from the Hub, from a folder or from memory."""

from collections.abc import Mapping
from pathlib import Path

import datasets
from datasets import Dataset, DatasetDict

from uq_nlp.errors import InputError, first_line, quoted, require

USUAL_NAMES = {"train": ("train",), "val": ("validation", "val", "valid", "dev"), "test": ("test",)}


def load_splits(
    dataset: str | Dataset | DatasetDict, config: str | None, chosen: Mapping[str, str | None]
) -> dict[str, tuple[str, Dataset]]:
    """For each of our splits, what messages call its rows, and the rows. ``chosen`` overrides the usual names."""
    title = f"The data set {dataset!r}" if isinstance(dataset, str) else "The data set"
    loaded = _load(dataset, config) if isinstance(dataset, str) else dataset
    splits = {"train": loaded} if isinstance(loaded, Dataset) else {str(name): loaded[name] for name in loaded}
    usual = {ours: next((name for name in names if name in splits), None) for ours, names in USUAL_NAMES.items()}
    # A split that the user has put to one use does not also serve its usual one.
    names = {ours: name for ours, name in usual.items() if name not in chosen.values()} | dict(chosen)
    for name in filter(None, names.values()):
        require(name in splits, f"{title} has no split {name!r}, only {quoted(splits)}. Check dataset_splits.")
    return {ours: (f"{title}, split {name!r}", splits[name]) for ours, name in names.items() if name}


def _load(name: str, config: str | None) -> Dataset | DatasetDict:
    try:
        if any((Path(name) / marker).exists() for marker in ("dataset_dict.json", "state.json")):
            return datasets.load_from_disk(name)
        return datasets.load_dataset(name, config)
    except Exception as error:  # The Hub, Arrow and datasets each raise their own kinds.
        raise InputError(
            f"Cannot load the data set {name!r}: {first_line(error)}.\n"
            "Give a data set's name on huggingface.co, with dataset_config if it has several, or a folder."
        ) from error
