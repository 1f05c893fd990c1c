"""``inspect``: how far subsamples, test sets and OOD sets lie from the whole training set."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from datasets import Dataset
from pandas import DataFrame

from uq_nlp.api.defaults import as_datamodule
from uq_nlp.data.sampling import subsample
from uq_nlp.data.shift import Profile, shift_table
from uq_nlp.errors import require
from uq_nlp.io.files import csv_text, is_own, local_path, refuse_other_figures, refuse_others, write_text
from uq_nlp.plots.shift import shift_figures
from uq_nlp.plots.style import save


def inspect(data: Any, output: str | Path | None = None, *, train_sizes: Sequence[int] | None = None) -> DataFrame:
    """A row of figures for each set, under its name, as ``uq-nlp inspect`` prints them.

    Args:
        data: A DataModule, or a path or DataFrame as its ``train_file``.
        output: A folder for ``shift.csv`` and the figures.
        train_sizes: The subsamples to check. Unset: the DataModule's ``train_size``.
    """
    data = as_datamodule(data)
    if train_sizes is None:
        train_sizes = [data.train_size] if data.train_size else []
    require(all(size > 0 for size in train_sizes), "--train_sizes must be at least 1.")
    splits = data.whole_splits()
    train = splits.pop("train")
    drawn = {f"{size} drawn": subsample(train, size, data.subsample_seed) for size in sorted(set(train_sizes))}
    table = shift_table(train, drawn | splits)
    if output is not None:
        _write(local_path(output), table, {"train": train} | drawn | splits)
    return DataFrame.from_dict(table, orient="index").rename_axis("set")


def _write(folder: Path, table: Mapping[str, Mapping[str, Any]], splits: Mapping[str, Dataset]) -> None:
    figures = dict(shift_figures({name: Profile.of(split) for name, split in splits.items()}))
    if not is_own(folder / "shift.csv", "set,sentences,mean_length"):
        refuse_others([folder / "shift.csv"])
    drawn = (folder / "figures" / f"{name}.{kind}" for name in figures for kind in ("pdf", "png"))
    refuse_other_figures(drawn, (folder / "shift.csv").exists())
    rows = [[name, *own.values()] for name, own in table.items()]
    write_text(folder / "shift.csv", csv_text([["set", *table["train"]], *rows]))
    for name, figure in figures.items():
        save(figure, folder / "figures" / name)
