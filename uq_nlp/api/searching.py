"""``search``: tune a config on validation data, and write the best one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from pandas import DataFrame

from uq_nlp.api import signals
from uq_nlp.callbacks import History
from uq_nlp.checkpoints.earlier_studies import with_earlier_rows
from uq_nlp.data.sampling import check_train_size
from uq_nlp.errors import InputError, require
from uq_nlp.io.files import csv_text, is_own, local_path, refuse_others, write_text
from uq_nlp.io.rows import digest
from uq_nlp.report.printing import Say, shown, silent
from uq_nlp.study.fits import data_of, fit_and_validate, resolve
from uq_nlp.study.grid import dotted
from uq_nlp.study.records import Recipe
from uq_nlp.study.yaml_file import flags, read_yaml

try:
    import optuna
except ImportError as error:
    raise InputError("search needs Optuna. In the project's folder: pip install '.[search]'") from error

from uq_nlp.study.search import DATABASE, earlier_rows, ended, open_search, run_trials
from uq_nlp.study.space import Search


@dataclass(frozen=True)
class Searched:
    """What `search` found.

    Attributes:
        objective: What the trials were judged by.
        best_value: Its value in the best trial.
        best_options: That trial's values of the flags that were tuned.
        best_config: The file ``best.yaml``, which ``fit`` takes.
        trials: The table of ``trials.csv``.
    """

    objective: str
    best_value: float
    best_options: Mapping[str, Any]
    best_config: Path
    trials: DataFrame


def search(
    file: str | Path, output: str | Path | None = None, *, trials: int | None = None, say: Say = silent
) -> Searched:
    """Tune a config on validation data, as ``uq-nlp search`` does.

    Args:
        file: The search's YAML file: a config, the ranges to try, and the objective.
        output: The search's folder. Unset: ``runs/search/`` and the file's name.
        trials: The number of trials in all, earlier ones included. Unset: the file's.
        say: Takes each line of progress, as `print` would.
    """
    require(trials is None or trials >= 1, f"trials must be at least 1, not {trials}.")
    plan = Search.read(Path(file).expanduser())
    plan = replace(plan, trials=trials or plan.trials)
    folder = local_path(output or Path("runs", "search", Path(file).stem))
    if not (folder / DATABASE).exists():
        refuse_others([folder / "best.yaml", folder / "trials.csv"])
    earlier = earlier_rows(folder)
    try:
        plan, recipe = _checked(plan, earlier, say)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (
            FileLock(folder / ".lock", timeout=0),
            signals.if_stopped(lambda: "The same command goes on from the finished trials."),
        ):
            return _search(plan, open_search(plan, recipe, folder), folder, say)
    except Timeout as error:
        raise InputError(f"Another search is running in {folder}. Wait for it, or give another --output.") from error


def _checked(plan: Search, earlier: Mapping[str, str], say: Say) -> tuple[Search, Recipe]:
    """Find what is wrong with the config, the ranges or the data before any trial runs."""
    checked = [resolve([*plan.args, *flags(values)]) for values in plan.extremes()]
    first = checked[0]
    changes, splits = with_earlier_rows(first.config, data_of, earlier, say)
    plan = replace(plan, args=[*plan.args, *(f"--data.{name}={value}" for name, value in changes.items())])
    check_train_size(splits["train"], max(dotted(one.config)["data.train_size"] or 0 for one in checked))
    judged_on = plan.objective.split("/")[0]
    require(judged_on in splits, f"{plan.objective} needs an OOD validation set. Give data.ood_val_file.")
    return plan, Recipe.of(
        first.config, first.given, {name: digest(splits[name]) for name in ("train", "val", judged_on)}
    )


def _measure(plan: Search, values: Mapping[str, Any], callback: History) -> Mapping[str, float | None]:
    try:
        return fit_and_validate(resolve([*plan.args, *flags(values)]).config, callback)
    finally:  # A trial that a signal has cut off has not failed, whatever error came of it.
        signals.stop_if_signalled()


def _require_own_files(plan: Search, study: optuna.Study, folder: Path) -> None:
    """``best.yaml`` invites editing. It is the search's own only while it is the config of a trial."""
    if not is_own(folder / "trials.csv", "trial,state,"):
        refuse_others([folder / "trials.csv"])
    if (best := folder / "best.yaml").exists():
        stored = read_yaml(best)
        values = dotted(stored) | {"data.split_version": None} if isinstance(stored, dict) else {}
        trials = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
        trials.sort(key=lambda trial: trial.number != study.best_trial.number)
        configs = (dotted(resolve([*plan.args, *flags(trial.params)]).given) for trial in trials)
        require(
            any(config | {"data.split_version": None} == values for config in configs),
            f"{best} would be replaced, and is not as the search wrote it. Move it away.",
        )


def _search(plan: Search, study: optuna.Study, folder: Path, say: Say) -> Searched:
    _require_own_files(plan, study, folder)
    say(
        f"Trials: {plan.trials}, of which {len(ended(study))} done. To {plan.direction}: {plan.objective}.",
    )
    for trial in run_trials(plan, study, partial(_measure, plan)):
        outcome = f"{trial.value:.4f}" if trial.state == optuna.trial.TrialState.COMPLETE else _state(trial)
        say(f"[{len(ended(study))}/{plan.trials}] {shown(trial.params)}: {outcome}")
        _write(plan, study, folder)
    require(_write(plan, study, folder), f"No trial gave a value. {folder / 'trials.csv'} has their errors.")
    header, *rows = _trial_rows(plan, study)
    trials = DataFrame(rows, columns=header)
    return Searched(plan.objective, study.best_value, study.best_params, folder / "best.yaml", trials)


def _trial_rows(plan: Search, study: optuna.Study) -> list[list[Any]]:
    rows: list[list[Any]] = [["trial", "state", plan.objective, *plan.space]]
    for number, trial in enumerate(ended(study), 1):
        rows.append([number, _state(trial), trial.value, *map(trial.params.get, plan.space)])
    return rows


def _write(plan: Search, study: optuna.Study, folder: Path) -> bool:
    """``trials.csv``, and ``best.yaml`` if there is a best trial."""
    write_text(folder / "trials.csv", csv_text(_trial_rows(plan, study)))
    if not any(trial.state == optuna.trial.TrialState.COMPLETE for trial in ended(study)):
        return False
    config = resolve([*plan.args, *flags(study.best_params)]).given
    write_text(folder / "best.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    return True


def _state(trial: optuna.trial.FrozenTrial) -> str:
    return f"failed: {trial.user_attrs['error']}" if "error" in trial.user_attrs else trial.state.name.lower()
