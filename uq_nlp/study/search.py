"""Trials on Optuna, kept in SQLite, so that a search goes on where it stopped."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import distribution_to_json
from optuna.trial import FrozenTrial, TrialState
from pytorch_lightning import LightningModule, Trainer
from sqlalchemy.exc import DatabaseError

from uq_nlp.callbacks import History
from uq_nlp.errors import InputError, first_line, quoted, require
from uq_nlp.study.records import FORMAT_VERSION, Recipe
from uq_nlp.study.space import Search

DATABASE = "search.db"
Measure = Callable[[Mapping[str, Any], History], Mapping[str, float | None]]
"""Fits with some flags' values and a callback, and gives the validation figures of the best weights."""


class Pruning(History):
    """Tells Optuna the objective at each validation. One that exists only after a fit cannot prune."""

    def __init__(self, trial: optuna.Trial, objective: str) -> None:
        super().__init__()
        self._trial = trial
        self._objective = objective

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        count = len(self.rows)
        super().on_validation_end(trainer, pl_module)
        if len(self.rows) > count and (value := self.rows[-1].get(self._objective)) is not None:
            self._trial.report(value, count)
            # A lower learning rate starts slowly, and a fit that has ended costs nothing more.
            if 1 / 3 <= (self.rows[-1]["progress"] or 0) < 1 and self._trial.should_prune():
                raise optuna.TrialPruned


def _storage(folder: Path) -> optuna.storages.RDBStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # The path is not in the URL, where ? and % have meanings.
    options = {"creator": lambda: sqlite3.connect(folder / DATABASE, timeout=60)}
    try:
        return optuna.storages.RDBStorage("sqlite:///unused", options)
    except DatabaseError as error:
        raise InputError(f"Cannot open {folder / DATABASE}: {error.orig}. Move it away to start anew.") from error


def earlier_rows(folder: Path) -> Mapping[str, str]:
    """The fingerprints of the rows that the folder's trials had, if there are any."""
    studies = _storage(folder).get_all_studies() if (folder / DATABASE).exists() else []
    return next((study.user_attrs.get("recipe", {}).get("rows", {}) for study in studies), {})


def open_search(search: Search, recipe: Recipe, folder: Path) -> optuna.Study:
    """The folder's trials, which must have been made for the same config, rows, space and objective."""
    storage = _storage(folder)
    pruner = optuna.pruners.MedianPruner(n_startup_trials=3) if search.pruning else optuna.pruners.NopPruner()
    study = optuna.create_study(
        storage=storage, study_name="search", direction=search.direction, pruner=pruner, load_if_exists=True
    )
    space = {key: json.loads(distribution_to_json(one)) for key, one in search.space.items()}
    now = {"space": space, "objective": search.objective}
    if any(trial.state == TrialState.COMPLETE for trial in study.trials):
        stored = study.user_attrs
        require(stored["format_version"] <= FORMAT_VERSION, f"{folder} holds a later release's search. Upgrade uq_nlp.")
        changed = [key for key in now if stored[key] != now[key]] + recipe.changes(Recipe(**stored["recipe"]))
        require(not changed, f"{folder} holds a search that differs in {quoted(changed, 3)}. Give another --output.")
    elif study.trials:  # Nothing came of them, and the user has since had to mend something.
        optuna.delete_study(study_name="search", storage=storage)
        return open_search(search, recipe, folder)
    else:
        for key, value in {"format_version": FORMAT_VERSION, "recipe": asdict(recipe), **now}.items():
            study.set_user_attr(key, value)
    for trial in study.get_trials(states=[TrialState.RUNNING]):  # What a killed search left.
        study.tell(trial.number, state=TrialState.FAIL)
    return study


def ended(study: optuna.Study) -> list[FrozenTrial]:
    """The trials that count: those that were not cut off from outside."""
    trials = study.get_trials(deepcopy=False)
    return [one for one in trials if one.state in (TrialState.COMPLETE, TrialState.PRUNED) or "error" in one.user_attrs]


def run_trials(search: Search, study: optuna.Study, measure: Measure) -> Iterator[FrozenTrial]:
    """Do the trials that remain, and yield each as it ends."""
    while (done := len(ended(study))) < search.trials:
        # Seeded anew for each trial, so that a search which was resumed goes as an unbroken one.
        study.sampler = optuna.samplers.TPESampler(seed=(search.seed * 100_003 + done) % 2**32, constant_liar=False)
        trial = study.ask(dict(search.space))
        try:
            figures = measure(trial.params, Pruning(trial, search.objective))
        except optuna.TrialPruned:
            yield study.tell(trial, state=TrialState.PRUNED)
            continue
        except (InputError, RuntimeError) as error:  # Such as a loss that turns NaN, or too little memory.
            trial.set_user_attr("error", first_line(error))
            yield study.tell(trial, state=TrialState.FAIL)
            continue
        like = [key for key in figures if key.split("/")[1] == search.objective.split("/")[1]] or [*figures]
        require(search.objective in figures, f"Validation gives no {search.objective}. It has {quoted(like)}.")
        if (value := figures[search.objective]) is None:
            trial.set_user_attr("error", f"{search.objective} is undefined")
        yield study.tell(trial, value, TrialState.FAIL if value is None else TrialState.COMPLETE)
