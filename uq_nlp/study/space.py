"""A search's file: the config to tune, the ranges to try, and the validation figure to judge by."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from uq_nlp.errors import InputError, quoted, require
from uq_nlp.methods.base import TASK_SCORE
from uq_nlp.results.directions import HIGHER, LOWER, measure_of
from uq_nlp.study.grid import PLACES
from uq_nlp.study.yaml_file import flags, mapping, read_yaml, run_flags, short

CHOOSE_ROWS = (
    *("split_seed", "calibration_size", "val_size", "test_size", "ood_labels", "group_column", "label_column"),
    *("label_names", "case_sensitive_labels", "folds", "split_version", "cheap_column"),
    *("data", "dataset", "dataset_config", "dataset_splits", *PLACES),
)


@dataclass(frozen=True)
class Search:
    """What a search's file says.

    Attributes:
        args: The flags of ``fit`` that every trial begins with.
        space: For each flag to tune, its range or its choices.
        objective: A key of ``validate``'s.
        trials: How many to run in all.
        seed: The sampler's.
        pruning: Whether a trial that lags behind is stopped.
    """

    args: list[str]
    space: Mapping[str, BaseDistribution]
    objective: str
    trials: int
    seed: int
    pruning: bool

    @classmethod
    def read(cls, path: Path) -> "Search":
        optional = ["data", "overrides", "objective", "trials", "seed", "pruning"]
        file = mapping(read_yaml(path), str(path), ["config", "space"], optional)
        args = run_flags(file["config"], file.get("data"), path, f"{path}: config")
        args += flags(mapping(file.get("overrides"), f"{path}: overrides"))
        space = {
            str(key): _range(entry, f"{path}: {key}") for key, entry in mapping(file["space"], f"{path}: space").items()
        }
        moving = [key for key in space if short(key).removeprefix("data.") in CHOOSE_ROWS]
        require(not moving, f"{path}: {quoted(moving)} would change the rows that trials are judged on. Leave it out.")
        search = cls(
            args,
            space,
            str(file.get("objective", TASK_SCORE)),
            file.get("trials", 20),
            file.get("seed", 0),
            file.get("pruning", True),
        )
        require(type(search.trials) is int and search.trials > 0, f"{path}: trials must be a whole number above 0.")
        require(type(search.seed) is int and 0 <= search.seed < 2**31, f"{path}: seed must be a whole number from 0.")
        require(isinstance(search.pruning, bool), f"{path}: pruning must be true or false.")
        require(
            search.objective.startswith(("val/", "ood_val/")),
            f"{path}: the objective must begin with val/ or ood_val/, as in val/nll. Test sets choose nothing.",
        )
        require(
            search._measure in (*HIGHER, *LOWER),
            f"{path}: {search.objective} cannot be an objective. Use one of {', '.join([*HIGHER, *LOWER])}.",
        )
        return search

    @property
    def _measure(self) -> str:
        return measure_of(self.objective.partition("/")[2])

    @property
    def direction(self) -> Literal["maximize", "minimize"]:
        return "maximize" if self._measure in HIGHER else "minimize"

    def extremes(self) -> Iterator[dict[str, Any]]:
        """Few trials that together have each choice and each end of a range, to check before any runs."""
        values = {key: getattr(one, "choices", None) or (one.low, one.high) for key, one in self.space.items()}  # type: ignore[attr-defined]
        for at in range(max(map(len, values.values()))):
            yield {key: own[at % len(own)] for key, own in values.items()}


def _range(entry: Any, where: str) -> BaseDistribution:
    if isinstance(entry, list):
        require(
            entry and all(isinstance(one, str | int | float | None) for one in entry),
            f"{where} must list one or more numbers, texts, true, false or null.",
        )
        return CategoricalDistribution(entry)
    require(
        isinstance(entry, Mapping), f"{where} must be a list of choices, or a range such as {{low: 0.1, high: 0.5}}."
    )
    entry = mapping(entry, where, ["low", "high"], ["log", "step"])
    log = entry.pop("log", False)
    try:
        # PyYAML reads 1e-3 as text, for want of a point.
        numbers = {key: value if type(value) is int else float(value) for key, value in entry.items()}
        require(all(map(math.isfinite, numbers.values())) and isinstance(log, bool), "it needs finite numbers")
        whole = all(type(value) is int for value in numbers.values())
        return (IntDistribution if whole else FloatDistribution)(**numbers, log=log)  # type: ignore[arg-type]
    except (ValueError, TypeError) as error:
        raise InputError(f"{where} is no range: {str(error).rstrip('.')}.") from error
