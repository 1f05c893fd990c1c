"""The splits of a `datasets` data set, from the Hub, from a folder or from memory."""

from collections.abc import Mapping
from pathlib import Path

import datasets
from datasets import Dataset, DatasetDict

from uq_nlp.errors import InputError, first_line, quoted, require
from uq_nlp.io.reader import Source
from uq_nlp.io.tables import TABLE_READERS
from uq_nlp.io.text import File, endings

USUAL_NAMES = {"train": ("train",), "val": ("validation", "val", "valid", "dev"), "test": ("test",)}


def load_splits(
    dataset: str | Dataset | DatasetDict,
    config: str | None,
    chosen: Mapping[str, str | None],
    encoding: str = "utf-8",
    as_files: bool = True,
) -> dict[str, list[Source]]:
    """What to read for each of our splits. ``chosen`` overrides the usual names.

    With ``as_files``, plain CSV and JSON files are read as any others. `datasets` would guess a type for each column,
    and so turn ``1.10`` into ``1.1`` and ``None`` into a gap.
    """
    title = f"The data set {dataset!r}" if isinstance(dataset, str) else "The data set"
    loaded = _load(dataset, config, encoding, as_files) if isinstance(dataset, str) else dataset
    splits = {"train": loaded} if isinstance(loaded, Dataset) else {str(name): loaded[name] for name in loaded}
    usual = {ours: next((name for name in names if name in splits), None) for ours, names in USUAL_NAMES.items()}
    # A split that the user has put to one use does not also serve its usual one.
    names = {ours: name for ours, name in usual.items() if name not in chosen.values()} | dict(chosen)
    sources: dict[str, list[Source]] = {}
    for ours, name in names.items():
        if name:
            require(name in splits, f"{title} has no split {name!r}, only {quoted(splits)}. Check dataset_splits.")
            rows = splits[name]
            sources[ours] = [(f"{title}, split {name!r}", rows)] if isinstance(rows, Dataset) else [*rows]
    return sources


def _load(
    name: str, config: str | None, encoding: str, as_files: bool
) -> Dataset | DatasetDict | dict[str, list[File]]:
    try:
        if any((Path(name) / marker).exists() for marker in ("dataset_dict.json", "state.json")):
            return datasets.load_from_disk(name)
        if as_files and _is_plain_files(builder := datasets.load_dataset_builder(name, config)):
            download = datasets.DownloadManager().download
            return {
                str(split): [_file(str(address), download(str(address)), encoding) for address in addresses]
                for split, addresses in builder.config.data_files.items()
            }
        return datasets.load_dataset(name, config)
    except Exception as error:  # The Hub, Arrow and datasets each raise their own kinds.
        raise InputError(
            f"Cannot load the data set {name!r}: {first_line(error)}.\n"
            "Give a data set's name on huggingface.co, with dataset_config if it has several, or a folder."
        ) from error


def _is_plain_files(builder: datasets.DatasetBuilder) -> bool:
    """Whether a data set is files in our formats, with no card that gives their types or layout."""
    if builder.name not in ("csv", "json") or builder.info.features is not None:
        return False
    if any(getattr(builder.config, option, None) for option in ("field", "names", "column_names")):
        return False
    return all(endings(str(file))[0] in TABLE_READERS for files in builder.config.data_files.values() for file in files)


def _file(address: str, path: str, encoding: str) -> File:
    ending, compression = endings(address)
    return File(Path(path), address, ending, encoding, compression)
