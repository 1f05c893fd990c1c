"""``study``: plan the grid, do the runs that are not finished, and report."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from uq_nlp.api import signals
from uq_nlp.api.reporting import Reported, write_report
from uq_nlp.checkpoints.earlier_studies import had_other_heads, with_earlier_rows
from uq_nlp.data.base import FIT_SPLITS
from uq_nlp.data.sampling import check_train_size
from uq_nlp.errors import InputError, quoted, require
from uq_nlp.io.files import local_path
from uq_nlp.io.rows import digest
from uq_nlp.report.printing import Say, silent
from uq_nlp.study.engines import Engine, LocalEngine, RayEngine
from uq_nlp.study.fits import data_of, download, fit_and_test, resolve
from uq_nlp.study.grid import PlannedRun, dotted, read_grid, read_table
from uq_nlp.study.job import Job
from uq_nlp.study.layout import TableLayout
from uq_nlp.study.progress import Progress
from uq_nlp.study.records import FOREIGN, Recipe, RunRecord, read_layout, read_plan, state_of, write_plan
from uq_nlp.study.report.own_files import earlier_figures


@dataclass(frozen=True)
class Studied:
    """What `run_study` did.

    Attributes:
        folder: The study's.
        states: For each run's name, whether it was "finished" before, or else why it was to be done.
        failed: For each run that failed, the cause.
        report: Its page and findings, if it wrote any.
    """

    folder: Path
    states: Mapping[str, str] = field(default_factory=dict)
    failed: Mapping[str, str] = field(default_factory=dict)
    report: Reported | None = None


@dataclass(frozen=True)
class Workers:
    """Where the runs go. The fields are the arguments of `run_study` that have their names."""

    workers: int | None
    cpus_per_run: int | None
    gpus_per_run: float | None
    ray: str | None

    def __post_init__(self) -> None:
        require(self.ray or self.gpus_per_run is None, "--gpus_per_run is for --ray. Locally, set --workers.")
        require(not (self.ray and self.workers), "On Ray, --cpus_per_run and --gpus_per_run replace --workers.")
        require(0 <= (self.gpus_per_run or 0) <= 1, "A run uses one device, so --gpus_per_run can be at most 1.")
        for name, count in (("workers", self.workers), ("cpus_per_run", self.cpus_per_run)):
            require(count is None or count >= 1, f"{name} must be at least 1, not {count}.")

    def engine(self, runs: Sequence[PlannedRun], is_one_of_an_array: bool) -> tuple[Engine, int]:
        """The engine, and each run's threads."""
        if self.ray:
            threads = self.cpus_per_run or 1
            on_cpus = all(dotted(run.config)["trainer.accelerator"] == "cpu" for run in runs)
            gpus = 0 if self.gpus_per_run is None and on_cpus else self.gpus_per_run
            return RayEngine(self.ray, threads, gpus), threads
        workers = 1 if is_one_of_an_array else self.workers or max(torch.cuda.device_count(), 1)
        return LocalEngine(workers), self.cpus_per_run or max(torch.get_num_threads() // workers, 1)


def run_study(
    file: str | Path,
    output: str | Path | None = None,
    *,
    rerun: Sequence[str] = (),
    keep_checkpoints: bool = False,
    workers: int | None = None,
    cpus_per_run: int | None = None,
    gpus_per_run: float | None = None,
    ray: str | None = None,
    index: int | None = None,
    dry_run: bool = False,
    prepare: bool = False,
    say: Say = silent,
) -> Studied:
    """Do a study's runs and write its report, as ``uq-nlp study`` does.

    Each run is a process, so a script must call this under ``if __name__ == "__main__"``.

    Args:
        file: The study's YAML file: seeds, corpora, training sizes and methods.
        output: The study's folder. Unset: ``runs/study/`` and the file's name.
        rerun: Repeat these methods' runs.
        keep_checkpoints: Keep each run's ``best.ckpt``.
        workers: Local runs at once. Unset: one for each GPU, or else one.
        cpus_per_run: Each run's threads. Unset: the cores divided by the workers, or 1 on Ray.
        gpus_per_run: On Ray, each run's share of a GPU, up to 1. Unset: 1 if the cluster has any.
        ray: The address of a Ray cluster to run on, or "auto" for this machine's.
        index: Do only this run of the dry run's list, and write no report.
        dry_run: Check every config and list the runs. Write nothing.
        prepare: Only download the corpora and backbones, for nodes that are offline.
        say: Takes each line of progress, as `print` would.
    """
    where = Workers(workers, cpus_per_run, gpus_per_run, ray)
    file = Path(file).expanduser()
    folder = local_path(output or Path("runs", "study", file.stem))
    require(not folder.is_file(), f"{folder} is a file. Give --output a folder.")
    grid, layout = _read(file, rerun, index)
    grid, recipes = _with_recipes(grid, read_plan(folder) or {}, not dry_run, say)
    if all(recipe.rows for recipe in recipes.values()):  # A dry run may not have read the data.
        layout.require_splits(sorted({split for recipe in recipes.values() for split in recipe.rows} - set(FIT_SPLITS)))
    if prepare:
        _prepare(grid, say)
        return Studied(folder)
    chosen = grid if index is None else [grid[index]]
    states = {run.name: state_of(folder / run.name, recipes[run.name]) for run in chosen}
    for name, state in states.items():
        require(state != FOREIGN, f"{folder / name} {FOREIGN}. Move it away, or rename the method.")
    outdated = [run.name for run in chosen if run.method in rerun and states[run.name] == "finished"]
    states |= dict.fromkeys(outdated, "outdated")
    if dry_run:
        _list(grid, states, say)
        return Studied(folder, states)
    _refuse_mixed_versions(folder, grid, states, rerun)
    earlier_figures(folder, {run.corpus for run in grid})  # Now, and not after hours, if the report would be refused.
    engine, threads = where.engine(grid, index is not None)
    if read_plan(folder) != recipes or repr(read_layout(folder)) != repr(layout):  # Their order counts too.
        write_plan(folder, recipes, layout)
    for name in outdated:  # All at once, so that a study which is killed now cannot later mix old code with new.
        replace(_record(folder / name), status="outdated").write(folder / name)
    jobs = [
        Job(folder.absolute(), run.name, run.config, recipes[run.name], fit_and_test, threads, keep_checkpoints)
        for run in chosen
        if states[run.name] != "finished"
    ]
    failed = _work(chosen, jobs, states, engine, folder, say)
    if index is not None or len(failed) == len(grid):
        return Studied(folder, states, failed)
    say("Writing the report.")
    return Studied(folder, states, failed, write_report(folder))


def _read(file: Path, rerun: Sequence[str], index: int | None) -> tuple[list[PlannedRun], TableLayout]:
    grid = read_grid(file, resolve)
    layout = read_table(file)
    methods = dict.fromkeys(run.method for run in grid)
    layout.require_methods(methods)
    unknown = [name for name in rerun if name not in methods]
    require(not unknown, f"The study has no method {quoted(unknown)}, only {quoted(methods)}.")
    require(0 <= (index or 0) < len(grid), f"--index must lie between 0 and {len(grid) - 1}.")
    return grid, layout


def _refuse_mixed_versions(
    folder: Path, grid: Sequence[PlannedRun], states: Mapping[str, str], rerun: Sequence[str]
) -> None:
    """A method's mean over seeds must be of one method."""
    to_do = {run.method for run in grid if states.get(run.name, "finished") != "finished"} - set(rerun)
    for run in grid:
        record = RunRecord.read(folder / run.name) if run.method in to_do else None
        require(
            not (record and record.status == "finished" and had_other_heads(record.recipe.values)),
            f"{run.name} was fitted before version 0.4, which has changed its method. "
            f"Add --rerun {run.method}, or give the new runs another name.",
        )


def _with_recipes(
    grid: list[PlannedRun], plan: Mapping[str, Recipe], may_download: bool, say: Say
) -> tuple[list[PlannedRun], dict[str, Recipe]]:
    """Read each corpus once, which finds what is wrong with it before any run starts."""
    rows: dict[str, dict[str, str]] = {}
    for corpus, first in {one.corpus: one for one in grid}.items():
        data = data_of(first.config)
        if data.needs_download and not may_download:
            say(
                f"{corpus} is not downloaded yet, so its training sizes are not checked, and a run listed as finished "
                "may have had other rows. --prepare downloads it."
            )
            continue
        earlier = next((recipe.rows for name, recipe in plan.items() if name.startswith(f"{corpus}/")), {})
        try:
            changes, splits = with_earlier_rows(first.config, data_of, earlier, say)
            check_train_size(splits["train"], max(one.train_size or 0 for one in grid if one.corpus == corpus))
        except InputError as error:
            raise InputError(f"{corpus}: {error}") from error
        rows[corpus] = {name: digest(split) for name, split in splits.items()}
        if changes:
            grid = [one.with_data_arguments(changes) if one.corpus == corpus else one for one in grid]
    return grid, {one.name: Recipe.of(one.config, one.resolved.given, rows.get(one.corpus, {})) for one in grid}


def _prepare(grid: Sequence[PlannedRun], say: Say) -> None:
    for name, one in {f"{one.corpus}/{one.method}": one for one in grid}.items():
        try:
            download(one.config)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        say(f"{name} is ready.")
    say(f"On offline nodes, set HF_HUB_OFFLINE=1. --index takes 0 to {len(grid) - 1}.")


def _list(grid: Sequence[PlannedRun], states: Mapping[str, str], say: Say) -> None:
    width = max(map(len, states))
    for index, one in enumerate(grid):
        if one.name in states:
            say(f"{index:>5}  {one.name:<{width}}  {states[one.name]}")
    say(f"{_counts(states)} Every config is valid.")


def _counts(states: Mapping[str, str]) -> str:
    finished = sum(state == "finished" for state in states.values())
    return f"Runs: {len(states)}, of which {finished} finished and {len(states) - finished} to do."


def _work(
    runs: Sequence[PlannedRun], jobs: Sequence[Job], states: Mapping[str, str], engine: Engine, output: Path, say: Say
) -> Mapping[str, str]:
    """Do the jobs, and give the causes of those that failed."""
    say(_counts(states))
    if not jobs:
        return {}
    for state in dict.fromkeys(state for state in states.values() if state.startswith("changed")):
        say(f"{[*states.values()].count(state)} will be replaced, as their config has {state}.")
    kept = "kept" if jobs[0].keep_checkpoint else "deleted after each test, unless you give --keep_checkpoints"
    say(f"Runs at once: {engine.slots()}. Threads for each: {jobs[0].threads}. Checkpoints are {kept}.")
    if not engine.slots():
        say("No node has the CPUs and GPUs for a run. The study waits until one joins.")
    finished = [(one, _record(output / one.name)) for one in runs if states[one.name] == "finished"]
    progress = Progress([one for one in runs if states[one.name] != "finished"], finished, say)
    with (
        signals.if_stopped(lambda: "The same command goes on from the finished runs."),
        closing(engine.run(jobs)) as ended,
    ):
        for job in ended:
            progress.ended(job.name, _record(job.folder), engine.slots())
    return progress.failed


def _record(folder: Path) -> RunRecord:
    record = RunRecord.read(folder)
    assert record is not None
    return record
