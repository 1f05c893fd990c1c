"""A study's file, and the runs that it asks for."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uq_nlp.checkpoints.earlier_studies import with_data_arguments
from uq_nlp.errors import InputError, quoted, require
from uq_nlp.study.layout import TableLayout
from uq_nlp.study.yaml_file import flags, mapping, read_yaml, run_flags, short

Config = dict[str, Any]
"""A whole run config, as ``config.yaml`` has it."""

OWN_FILES = ("figures", "report.html", "runs.csv", "study.json", "table.md", "table.tex")
PLACES = ("data_dir", "train_file", "val_file", "test_file", "ood_val_file", "ood_files", "cheap_file")
"""Arguments that say where data lies. A run depends on the rows, wherever they are."""
NO_EFFECT = (
    *("trainer.default_root_dir", "trainer.enable_progress_bar", "data.split_version"),
    *(f"data.{name}" for name in PLACES),
)
SET_BY_GRID = ("seed_everything", "data.subsample_seed", "data.train_size")
OWN_TO_A_METHOD = ("tokenizer", "batch_size", "max_length", "num_workers", "vocab_size", "train_size")
"""The DataModule's arguments that leave the rows of each split alone, or that the grid compares by."""


@dataclass(frozen=True)
class Resolved:
    """A checked run config, and the part of it that differs from the classes' defaults."""

    config: Config
    given: Config


@dataclass(frozen=True)
class PlannedRun:
    """One fit and its test."""

    corpus: str
    method: str
    train_size: int | None
    seed: int
    resolved: Resolved

    @property
    def name(self) -> str:
        """Its folder within the study's."""
        return f"{self.corpus}/{self.method}/{self.train_size or 'all'}/{self.seed}"

    def with_data_arguments(self, changes: Mapping[str, Any]) -> "PlannedRun":
        config = with_data_arguments(self.resolved.config, changes)
        return replace(self, resolved=replace(self.resolved, config=config))

    @property
    def config(self) -> Config:
        """The seed sets the weights and the subsample, so all methods see the same rows."""
        config = self.resolved.config
        arguments = {**config["data"]["init_args"], "train_size": self.train_size, "subsample_seed": self.seed}
        return {**config, "seed_everything": self.seed, "data": {**config["data"], "init_args": arguments}}


def dotted(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config's values under the names of their flags.

    >>> dotted({"model": {"class_path": "A", "init_args": {"size": 1}}, "trainer": {"devices": 1}})
    {'model': 'A', 'model.size': 1, 'trainer.devices': 1}
    """
    values = {}
    for group, entry in config.items():
        if not isinstance(entry, Mapping):
            values[group] = entry
            continue
        if "class_path" in entry:
            values[group] = entry["class_path"]
        if "class_path" in entry or "init_args" in entry:
            entry = mapping(entry.get("init_args"), "init_args") | mapping(entry.get("dict_kwargs"), "dict_kwargs")
        values |= {f"{group}.{name}": value for name, value in entry.items()}
    return values


def read_grid(path: Path, resolve: Callable[[list[str]], Resolved]) -> list[PlannedRun]:
    """Every run, a seed at a time, so that an unfinished study has all its methods. ``resolve`` checks flags."""
    study = mapping(read_yaml(path), str(path), ["seeds", "corpora"], ["table"])
    seeds = _numbers(study["seeds"], f"{path}: seeds", 0)
    cells = [
        cell
        for name, corpus in _named(study["corpora"], f"{path}: corpora", OWN_FILES).items()
        for cell in _cells(path, name, corpus, resolve)
    ]
    return [
        PlannedRun(corpus, method, size, seed, resolved) for seed in seeds for corpus, method, size, resolved in cells
    ]


def read_table(path: Path) -> TableLayout:
    """What a study's file, which `read_grid` has checked, says of its table."""
    return TableLayout.of(read_yaml(path).get("table"), f"{path}: table")


def _cells(
    path: Path, name: str, corpus: Any, resolve: Callable[[list[str]], Resolved]
) -> Iterator[tuple[str, str, int | None, Resolved]]:
    where = f"{path}: {name}"
    corpus = mapping(corpus, where, ["methods"], ["data", "train_sizes", "overrides"])
    overrides = mapping(corpus.get("overrides"), f"{where}: overrides")
    _leave_to_grid(overrides, f"{where}: overrides", SET_BY_GRID)
    of_grid = [key for key in SET_BY_GRID if key != "data.train_size" or corpus.get("train_sizes") is not None]
    methods = {}
    for method, run in _named(corpus["methods"], f"{where}: methods").items():
        _leave_to_grid(run, f"{where}/{method}", of_grid)
        args = [*run_flags(run, corpus.get("data"), path, f"{where}/{method}"), *flags(overrides)]
        try:
            methods[method] = resolve(args)
        except InputError as error:
            raise InputError(f"{where}/{method}: {error}") from error
    _require_same_rows(methods, where)
    if corpus.get("train_sizes") is None:
        yield from ((name, method, dotted(one.config)["data.train_size"], one) for method, one in methods.items())
        return
    for size in _numbers(corpus["train_sizes"], f"{where}: train_sizes", 1, word="all"):
        yield from ((name, method, None if size == "all" else size, one) for method, one in methods.items())


def _leave_to_grid(options: Any, where: str, keys: Collection[str]) -> None:
    taken = [key for key in dotted(options) if short(key) in keys] if isinstance(options, Mapping) else []
    require(not taken, f"{where} cannot set {quoted(taken)}. Use seeds and train_sizes.")


def _require_same_rows(methods: Mapping[str, Resolved], where: str) -> None:
    free = {f"data.{name}" for name in (*OWN_TO_A_METHOD, "subsample_seed")}
    (first, usual), *others = ((name, dotted({"data": one.config["data"]})) for name, one in methods.items())
    for name, data in others:
        differing = [key for key in {**usual, **data} if key not in free and usual.get(key) != data.get(key)]
        require(
            not differing,
            f"{where}: {first} and {name} differ in {quoted(differing, 3)}, so they would not see the same rows.\n"
            "Set it for the whole corpus, under data or overrides.",
        )


def _numbers(values: Any, where: str, least: int, word: str | None = None) -> list[Any]:
    require(
        isinstance(values, list)
        and values
        and all((type(one) is int and least <= one < 2**32) or (word and one == word) for one in values),
        f"{where} must be a list of whole numbers from {least}{f', or {word}' if word else ''}, as in [1, 2], "
        f"not {quoted([values])}.",
    )
    require(len(set(values)) == len(values), f"{where} has a number twice. Remove the copy.")
    return values


def _named(entries: Any, where: str, reserved: tuple[str, ...] = ()) -> dict[str, Any]:
    """Entries whose names can be folders on any system."""
    entries = mapping(entries, where)
    folded = [str(name).casefold() for name in entries]
    for name in entries:
        require(type(name) in (str, int), f"{where}: YAML reads a name as {name}. Put it in quotes.")
        require(
            re.fullmatch(r'(?![. ])[^\x00-\x1f<>:"/\\|?*]{1,80}(?<![. ])', str(name))
            and str(name).casefold() not in reserved,
            f"{where}: {name!r} cannot name a folder of the study. Use letters, digits, '_' and '-'.",
        )
        require(folded.count(str(name).casefold()) == 1, f"{where}: {name!r} differs from another name only in case.")
    return {str(name): entry for name, entry in entries.items()}
