"""The finished runs in a study's folder, by corpus, size and method."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from uq_nlp.errors import require
from uq_nlp.io.files import read_json
from uq_nlp.io.prediction_files import FORMAT_VERSION, read_predictions
from uq_nlp.outputs import Outputs
from uq_nlp.results.directions import error_score_beside
from uq_nlp.results.storage import METRICS_FILE
from uq_nlp.study.records import RUN_FILE, RunRecord, read_plan, state_of


@dataclass(frozen=True)
class RunResult:
    """A finished run. One that ``test`` or ``evaluate`` put into the folder has no record."""

    folder: Path
    corpus: str
    method: str
    train_size: int
    seed: int
    metrics: Mapping[str, Any]
    record: RunRecord | None

    @property
    def headline(self) -> str:
        return self.metrics.get("settings/headline_score", "entropy")

    @property
    def error_score(self) -> str:
        return self.metrics.get("settings/error_score") or error_score_beside(self.headline)

    @property
    def times(self) -> dict[str, float | None]:
        return {name: getattr(self.record, name, None) for name in ("fit_seconds", "test_seconds")}

    def predictions(self, split: str) -> Outputs | None:
        """None if the file is gone, as it is from a study of which only the small files were kept."""
        path = self.folder / "predictions" / f"{split}.parquet"
        return read_predictions(path) if path.exists() else None

    def mean_score(self, split: str, name: str) -> float | None:
        """Over the split's items. A ``metrics.json`` of an earlier release lacks it, but the predictions give it."""
        if (key := f"{split}/mean/{name}") in self.metrics:
            return self.metrics[key]
        values = file.scores.get(name) if (file := self.predictions(split)) else None
        return None if values is None else float(values.mean())


@dataclass(frozen=True)
class Corpus:
    """The results on one corpus, in the study file's order of methods."""

    name: str
    results: list[RunResult]

    @cached_property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(result.method for result in self.results))

    @cached_property
    def sizes(self) -> list[int]:
        return sorted({result.train_size for result in self.results})

    @cached_property
    def main_size(self) -> int:
        """The largest of the sizes that have the most methods."""
        return max(self.sizes, key=lambda size: (len(self.at(size)), size))

    @cached_property
    def splits(self) -> list[str]:
        """``test``, then the OOD sets."""
        return [key.removesuffix("/num_items") for key in self.keys if key.endswith("/num_items")]

    @cached_property
    def keys(self) -> dict[str, None]:
        """Those of any run's ``metrics.json``, in order."""
        return dict.fromkeys(key for result in self.results for key in result.metrics)

    @property
    def is_tagging(self) -> bool:
        return any(key.startswith("test/token_tau/") for key in self.keys)

    @property
    def is_sample(self) -> bool:
        """Whether the runs trained on one of the small corpora that ship with the package."""
        configs = (path for run in self.results for path in run.folder.glob("config.yaml"))
        return any(re.search(rb"train_file: .*uq_nlp[/\\]samples", path.read_bytes()) for path in configs)

    def at(self, size: int) -> dict[str, list[RunResult]]:
        """Each method's runs at one size."""
        runs = {
            name: [one for one in self.results if (one.method, one.train_size) == (name, size)] for name in self.methods
        }
        return {name: own for name, own in runs.items() if own}


@dataclass(frozen=True)
class Study:
    """What a folder holds.

    Attributes:
        corpora: The results.
        planned: The number of runs in the study's file.
        missing: Those of them that are not finished, each with the reason.
        ignored: Other runs in the folder that the report leaves out, each with the reason.
    """

    corpora: list[Corpus]
    planned: int
    missing: Mapping[str, str]
    ignored: Mapping[str, str]

    @property
    def results(self) -> list[RunResult]:
        return [result for corpus in self.corpora for result in corpus.results]


def read_study(output: Path) -> Study:
    """The runs that are finished under the present plan, and results that were put beside them."""
    require(output.is_dir(), f"{output} is no folder. Give the --output of a study.")
    plan = read_plan(output)
    states = {name: state_of(output / name, recipe) for name, recipe in (plan or {}).items()}
    missing = {name: _reason(output / name, state) for name, state in states.items() if state != "finished"}
    names = [name for name in states if name not in missing]
    ignored = {}
    for path in sorted(output.glob(f"*/*/*/*/{METRICS_FILE}")):
        name = path.parent.relative_to(output).as_posix()
        if name in states:
            continue
        record = RunRecord.read(path.parent)
        if plan is not None and record:
            ignored[name] = "It is not in the study's file."
        elif record and record.status != "finished":
            ignored[name] = f"Its {RUN_FILE} says {record.status}."
        else:
            names.append(name)
    for path in (path for depth in (2, 3) for path in output.glob("*/" * depth + METRICS_FILE)):
        ignored[path.parent.relative_to(output).as_posix()] = "A run's folder is CORPUS/METHOD/SIZE/SEED."
    results = list(_results(output, names, ignored))
    require(results, f"{output} has no finished run. A run is a folder CORPUS/METHOD/SIZE/SEED with a {METRICS_FILE}.")
    order = {name: at for at, name in enumerate(dict.fromkeys(name.rsplit("/", 2)[0] for name in [*states, *names]))}
    corpora = defaultdict(list)
    for one in sorted(results, key=lambda one: (order[f"{one.corpus}/{one.method}"], one.train_size, one.seed)):
        corpora[one.corpus].append(one)
    return Study([Corpus(name, own) for name, own in corpora.items()], len(states), missing, ignored)


def _reason(folder: Path, state: str) -> str:
    record = RunRecord.read(folder)
    if record and state == "failed":
        return f"failed: {record.error}"
    return "not started" if state == "new" else state


def _results(output: Path, names: list[str], ignored: dict[str, str]) -> Iterable[RunResult]:
    records = {name: RunRecord.read(output / name) for name in names}
    # The folder "all" stands for the number of sentences that the study's own runs found.
    sizes = {tuple(name.split("/")[::2]): record.train_sentences for name, record in records.items() if record}
    results: dict[tuple[str, str, int, int], RunResult] = {}
    for name, record in records.items():
        corpus, method, size, seed = name.split("/")
        count = int(size) if size.isdecimal() else sizes.get((corpus, size))
        if count is None or not seed.isdecimal():
            ignored[name] = "Its size and its seed must be numbers."
        elif (key := (corpus, method, count, int(seed))) in results:
            ignored[name] = "Another folder has the same method, size and seed."
        else:
            result = RunResult(output / name, *key, read_json(output / name / METRICS_FILE, FORMAT_VERSION), record)
            first = next((one for one in results.values() if one.corpus == corpus), None)
            if first and not record and (split := _other_rows(result, first)):
                ignored[name] = f"Its {split} texts or labels are not those of {first.method}."
            else:
                results[key] = result
    return results.values()


def _other_rows(run: RunResult, first: RunResult) -> str | None:
    """A split in which two runs did not predict the same rows."""
    for path in sorted(run.folder.glob("predictions/*.parquet")):
        if (theirs := first.predictions(path.stem)) and not _have_same_rows(theirs, read_predictions(path)):
            return path.stem
    return None


def _have_same_rows(first: Outputs, second: Outputs) -> bool:
    """Whether both have the same texts and labels, in any order. One that lacks either is compared without it."""
    names = [name for name in ("text", "gold") if any(getattr(first, name)) and any(getattr(second, name))]

    def rows(outputs: Outputs) -> Counter[tuple[str, ...]]:
        columns = ([" ".join((value or "").split()) for value in getattr(outputs, name)] for name in names)
        return Counter(zip(*columns, strict=True))

    return len(first.gold) == len(second.gold) and rows(first) == rows(second)
