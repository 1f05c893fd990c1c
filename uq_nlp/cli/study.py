"""``study``: plan the grid, do the runs that are not finished, and report."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import torch

from uq_nlp.checkpoints.earlier_studies import with_earlier_rows
from uq_nlp.cli import report, signals, terminal
from uq_nlp.cli.options import CommandParser, at_least
from uq_nlp.cli.study_runs import data_of, download, fit_and_test, resolve
from uq_nlp.data.base import FIT_SPLITS
from uq_nlp.data.sampling import check_train_size
from uq_nlp.errors import InputError, quoted, require
from uq_nlp.io.files import local_path
from uq_nlp.io.rows import digest
from uq_nlp.study.engines import Engine, LocalEngine, RayEngine
from uq_nlp.study.grid import Run, dotted, read_grid, read_table
from uq_nlp.study.job import Job
from uq_nlp.study.progress import Progress
from uq_nlp.study.records import FOREIGN, LOG_FILE, Recipe, Record, read_layout, read_plan, state_of, write_plan
from uq_nlp.study.report.own_files import earlier_figures


def _parser(command: str) -> CommandParser:
    parser = CommandParser(command)
    add = parser.add_argument
    add("file", type=Path, help="The study's YAML file: seeds, corpora, training sizes and methods.")
    add("--output", help="The study's folder. Unset: runs/study/ and the file's name.")
    add("--rerun", nargs="+", action="extend", default=[], metavar="METHOD", help="Repeat these methods' runs.")
    add("--keep_checkpoints", "--keep-checkpoints", action="store_true", help="Keep each run's best.ckpt.")
    add("--workers", type=at_least(1), help="Local runs at once. Unset: one for each GPU, or else one.")
    add(
        "--cpus_per_run",
        "--cpus-per-run",
        type=at_least(1),
        help="Each run's threads. Unset: the cores divided by the workers, or 1 on Ray.",
    )
    add(
        "--gpus_per_run",
        "--gpus-per-run",
        type=at_least(0, float),
        help="On Ray, each run's share of a GPU, up to 1. Unset: 1 if the cluster has any.",
    )
    add("--ray", nargs="?", const="auto", metavar="ADDRESS", help="Run on a Ray cluster, by default this machine's.")
    add("--index", type=at_least(0), help="Do only this run of the dry run's list, and write no report.")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--dry-run", "--dry_run", action="store_true", help="Check every config and list the runs. Write nothing.")
    instead("--prepare", action="store_true", help="Download the corpora and backbones, for nodes that are offline.")
    return parser


def run(command: str, args: list[str]) -> None:
    options = _parser(command).parse_args(args)
    require(options.ray or options.gpus_per_run is None, "--gpus_per_run is for --ray. Locally, set --workers.")
    require(not (options.ray and options.workers), "On Ray, --cpus_per_run and --gpus_per_run replace --workers.")
    require((options.gpus_per_run or 0) <= 1, "A run uses one device, so --gpus_per_run can be at most 1.")
    terminal.quieten_libraries()
    output = local_path(options.output or Path("runs", "study", options.file.stem))
    require(not output.is_file(), f"{output} is a file. Give --output a folder.")
    grid = read_grid(options.file.expanduser(), resolve)
    methods = dict.fromkeys(one.method for one in grid)
    layout = read_table(options.file.expanduser())
    layout.require_methods(methods)
    unknown = [name for name in options.rerun if name not in methods]
    require(not unknown, f"The study has no method {quoted(unknown)}, only {quoted(methods)}.")
    require((options.index or 0) < len(grid), f"--index must lie between 0 and {len(grid) - 1}.")
    grid, recipes = _with_recipes(grid, read_plan(output) or {}, may_download=not options.dry_run)
    if all(recipe.rows for recipe in recipes.values()):  # A dry run may not have read the data.
        layout.require_splits(sorted({split for recipe in recipes.values() for split in recipe.rows} - set(FIT_SPLITS)))
    if options.prepare:
        return _prepare(grid)
    chosen = grid if options.index is None else [grid[options.index]]
    states = {one.name: state_of(output / one.name, recipes[one.name]) for one in chosen}
    for name, state in states.items():
        require(state != FOREIGN, f"{output / name} {FOREIGN}. Move it away, or rename the method.")
    outdated = [one.name for one in chosen if one.method in options.rerun and states[one.name] == "finished"]
    states |= dict.fromkeys(outdated, "outdated")
    if options.dry_run:
        return _list(grid, states)
    earlier_figures(output, {one.corpus for one in grid})  # Now, and not after hours, if the report would be refused.
    engine, threads = _engine(options, grid)
    if read_plan(output) != recipes or repr(read_layout(output)) != repr(layout):  # Their order counts too.
        write_plan(output, recipes, layout)
    for name in outdated:  # All at once, so that a study which is killed now cannot later mix old code with new.
        replace(_record(output / name), status="outdated").write(output / name)
    jobs = [
        Job(output.absolute(), one.name, one.config, recipes[one.name], fit_and_test, threads, options.keep_checkpoints)
        for one in chosen
        if states[one.name] != "finished"
    ]
    failed = _work(chosen, jobs, states, engine, output)
    if options.index is None and len(failed) < len(grid):
        report.write(output)
    elif options.index is None and (output / "report.html").exists():
        print(
            f"No run is finished, so the report and the tables in {output} are those of earlier runs.", file=sys.stderr
        )
    if failed:
        sys.exit(1)


def _with_recipes(
    grid: list[Run], plan: Mapping[str, Recipe], may_download: bool
) -> tuple[list[Run], dict[str, Recipe]]:
    """Read each corpus once, which finds what is wrong with it before any run starts."""
    rows: dict[str, dict[str, str]] = {}
    for corpus, first in {one.corpus: one for one in grid}.items():
        data = data_of(first.config)
        if data.needs_download and not may_download:
            print(
                f"{corpus} is not downloaded yet, so its training sizes are not checked, and a run listed as finished "
                "may have had other rows. --prepare downloads it."
            )
            continue
        earlier = next((recipe.rows for name, recipe in plan.items() if name.startswith(f"{corpus}/")), {})
        try:
            changes, splits = with_earlier_rows(first.config, data_of, earlier)
            check_train_size(splits["train"], max(one.train_size or 0 for one in grid if one.corpus == corpus))
        except InputError as error:
            raise InputError(f"{corpus}: {error}") from error
        rows[corpus] = {name: digest(split) for name, split in splits.items()}
        if changes:
            grid = [one.with_data_arguments(changes) if one.corpus == corpus else one for one in grid]
    return grid, {one.name: Recipe.of(one.config, one.resolved.given, rows.get(one.corpus, {})) for one in grid}


def _prepare(grid: Sequence[Run]) -> None:
    for name, one in {f"{one.corpus}/{one.method}": one for one in grid}.items():
        try:
            download(one.config)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        print(f"{name} is ready.", flush=True)
    print(f"On offline nodes, set HF_HUB_OFFLINE=1. --index takes 0 to {len(grid) - 1}.")


def _list(grid: Sequence[Run], states: Mapping[str, str]) -> None:
    width = max(map(len, states))
    for index, one in enumerate(grid):
        if one.name in states:
            print(f"{index:>5}  {one.name:<{width}}  {states[one.name]}")
    print(f"{_counts(states)} Every config is valid.")


def _counts(states: Mapping[str, str]) -> str:
    finished = sum(state == "finished" for state in states.values())
    return f"Runs: {len(states)}, of which {finished} finished and {len(states) - finished} to do."


def _engine(options: argparse.Namespace, grid: Sequence[Run]) -> tuple[Engine, int]:
    """The engine, and each run's threads."""
    if options.ray:
        threads = options.cpus_per_run or 1
        on_cpus = all(dotted(one.config)["trainer.accelerator"] == "cpu" for one in grid)
        gpus = 0 if options.gpus_per_run is None and on_cpus else options.gpus_per_run
        return RayEngine(options.ray, threads, gpus), threads
    workers = 1 if options.index is not None else options.workers or max(torch.cuda.device_count(), 1)
    return LocalEngine(workers), options.cpus_per_run or max(torch.get_num_threads() // workers, 1)


def _work(
    runs: Sequence[Run], jobs: Sequence[Job], states: Mapping[str, str], engine: Engine, output: Path
) -> Mapping[str, str]:
    """Do the jobs, and give the causes of those that failed."""
    print(_counts(states), flush=True)
    if not jobs:
        return {}
    for state in dict.fromkeys(state for state in states.values() if state.startswith("changed")):
        print(f"{[*states.values()].count(state)} will be replaced, as their config has {state}.")
    kept = "kept" if jobs[0].keep_checkpoint else "deleted after each test, unless you give --keep_checkpoints"
    print(f"Runs at once: {engine.slots()}. Threads for each: {jobs[0].threads}. Checkpoints are {kept}.", flush=True)
    if not engine.slots():
        print("No node has the CPUs and GPUs for a run. The study waits until one joins.", flush=True)
    finished = [(one, _record(output / one.name)) for one in runs if states[one.name] == "finished"]
    progress = Progress([one for one in runs if states[one.name] != "finished"], finished)
    with (
        signals.if_stopped(lambda: "The same command goes on from the finished runs."),
        closing(engine.run(jobs)) as ended,
    ):
        for job in ended:
            progress.ended(job.name, _record(job.folder), engine.slots())
    if progress.failed:
        print(f"{len(progress.failed)} of the runs failed. The same command tries them again.", file=sys.stderr)
    for name, cause in progress.failed.items():
        print(f"  {output / name / LOG_FILE}: {cause}", file=sys.stderr)
    return progress.failed


def _record(folder: Path) -> Record:
    record = Record.read(folder)
    assert record is not None
    return record
