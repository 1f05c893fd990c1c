"""``search``: tune a config on validation data, and write the best one."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from uq_nlp.callbacks import History
from uq_nlp.checkpoints.earlier_studies import with_earlier_rows
from uq_nlp.cli import printing, signals, terminal
from uq_nlp.cli.options import CommandParser, at_least
from uq_nlp.cli.study_runs import data_of, fit_and_validate, resolve
from uq_nlp.data.sampling import check_train_size
from uq_nlp.errors import InputError, require
from uq_nlp.io.files import csv_text, is_own, local_path, refuse_others, write_text
from uq_nlp.io.rows import digest
from uq_nlp.study.grid import dotted
from uq_nlp.study.records import Recipe
from uq_nlp.study.yaml_file import flags, read_yaml

try:
    import optuna
except ImportError as error:
    raise InputError("search needs Optuna. In the project's folder: pip install '.[search]'") from error

from uq_nlp.study.search import DATABASE, earlier_rows, ended, open_search, run_trials
from uq_nlp.study.space import Search


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    add = parser.add_argument
    add("file", type=Path, help="The search's YAML file: a config, the ranges to try, and the objective.")
    add("--output", help="The search's folder. Unset: runs/search/ and the file's name.")
    add("--trials", type=at_least(1), help="The number of trials in all, earlier ones included. Unset: the file's.")
    options = parser.parse_args(args)
    terminal.quieten_libraries()
    search = Search.read(options.file.expanduser())
    search = replace(search, trials=options.trials or search.trials)
    folder = local_path(options.output or Path("runs", "search", options.file.stem))
    if not (folder / DATABASE).exists():
        refuse_others([folder / "best.yaml", folder / "trials.csv"])
    earlier = earlier_rows(folder)
    try:
        search, recipe = _checked(search, earlier)
    except InputError as error:
        raise InputError(f"{options.file}: {error}") from error
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (
            FileLock(folder / ".lock", timeout=0),
            signals.if_stopped(lambda: "The same command goes on from the finished trials."),
        ):
            _search(search, open_search(search, recipe, folder), folder)
    except Timeout as error:
        raise InputError(f"Another search is running in {folder}. Wait for it, or give another --output.") from error


def _checked(search: Search, earlier: Mapping[str, str]) -> tuple[Search, Recipe]:
    """Find what is wrong with the config, the ranges or the data before any trial runs."""
    checked = [resolve([*search.args, *flags(values)]) for values in search.extremes()]
    first = checked[0]
    changes, splits = with_earlier_rows(first.config, data_of, earlier)
    search = replace(search, args=[*search.args, *(f"--data.{name}={value}" for name, value in changes.items())])
    check_train_size(splits["train"], max(dotted(one.config)["data.train_size"] or 0 for one in checked))
    judged_on = search.objective.split("/")[0]
    require(judged_on in splits, f"{search.objective} needs an OOD validation set. Give data.ood_val_file.")
    return search, Recipe.of(
        first.config, first.given, {name: digest(splits[name]) for name in ("train", "val", judged_on)}
    )


def _measure(search: Search, values: Mapping[str, Any], callback: History) -> Mapping[str, float | None]:
    try:
        return fit_and_validate(resolve([*search.args, *flags(values)]).config, callback)
    finally:  # A trial that a signal has cut off has not failed, whatever error came of it.
        signals.stop_if_signalled()


def _require_own_files(search: Search, study: optuna.Study, folder: Path) -> None:
    """``best.yaml`` invites editing. It is the search's own only while it is the config of a trial."""
    if not is_own(folder / "trials.csv", "trial,state,"):
        refuse_others([folder / "trials.csv"])
    if (best := folder / "best.yaml").exists():
        stored = read_yaml(best)
        values = dotted(stored) | {"data.split_version": None} if isinstance(stored, dict) else {}
        trials = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
        trials.sort(key=lambda trial: trial.number != study.best_trial.number)
        configs = (dotted(resolve([*search.args, *flags(trial.params)]).given) for trial in trials)
        require(
            any(config | {"data.split_version": None} == values for config in configs),
            f"{best} would be replaced, and is not as the search wrote it. Move it away.",
        )


def _search(search: Search, study: optuna.Study, folder: Path) -> None:
    _require_own_files(search, study, folder)
    print(
        f"Trials: {search.trials}, of which {len(ended(study))} done. To {search.direction}: {search.objective}.",
        flush=True,
    )
    for trial in run_trials(search, study, partial(_measure, search)):
        outcome = f"{trial.value:.4f}" if trial.state == optuna.trial.TrialState.COMPLETE else _state(trial)
        print(f"[{len(ended(study))}/{search.trials}] {_shown(trial.params)}: {outcome}", flush=True)
        _write(search, study, folder)
    require(_write(search, study, folder), f"No trial gave a value. {folder / 'trials.csv'} has their errors.")
    best = folder / "best.yaml"
    print(f"\nBest {search.objective}: {study.best_value:.4f}, with {_shown(study.best_params)}.")
    print(f"Next: {printing.command('uq-nlp', 'fit', '--config', str(best))}")


def _write(search: Search, study: optuna.Study, folder: Path) -> bool:
    """``trials.csv``, and ``best.yaml`` if there is a best trial."""
    trials = ended(study)
    rows = [[at, _state(one), one.value, *map(one.params.get, search.space)] for at, one in enumerate(trials, 1)]
    write_text(folder / "trials.csv", csv_text([["trial", "state", search.objective, *search.space], *rows]))
    if not any(one.state == optuna.trial.TrialState.COMPLETE for one in trials):
        return False
    config = resolve([*search.args, *flags(study.best_params)]).given
    write_text(folder / "best.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    return True


def _state(trial: optuna.trial.FrozenTrial) -> str:
    return f"failed: {trial.user_attrs['error']}" if "error" in trial.user_attrs else trial.state.name.lower()


def _shown(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in values.items()
    )
