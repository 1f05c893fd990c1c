import csv
from dataclasses import replace
from pathlib import Path

import optuna
import pytest
import yaml

from tests.cli.running import printed_checkpoint, uq_nlp
from tests.making import REPOSITORY, write
from tests.study.making import INTENTS, TINY
from uq_nlp.study.records import Recipe
from uq_nlp.study.search import open_search, run_trials
from uq_nlp.study.space import Search


def search_file(**changes):
    space = {"model.learning_rate": {"low": "1e-3", "high": 0.05, "log": True}, "model.hidden_size": [8, 24]}
    file = {"config": {"model": "LSTM"}, "data": INTENTS, "overrides": TINY, "space": space, "objective": "val/nll"}
    return write("search.yaml", yaml.safe_dump(file | {"trials": 3} | changes))


def trials_of(folder):
    return list(csv.DictReader(Path(folder, "trials.csv").read_text().splitlines()))


@pytest.mark.slow
def test_a_search_resumes_and_its_best_config_gives_its_best_value(refused):
    uq_nlp("search", search_file(), "--output=a?b%20", "--trials=2")
    first = trials_of("a?b%20")
    assert "of which 2 done" in uq_nlp("search", search_file(), "--output=a?b%20")
    assert trials_of("a?b%20")[:2] == first
    assert {path.name for path in Path().iterdir()} == {"a?b%20", "search.yaml"}
    lowest = min(float(row["val/nll"]) for row in trials_of("a?b%20"))
    checkpoint = printed_checkpoint(uq_nlp("fit", "--config=a?b%20/best.yaml"))
    assert ["nll", f"{lowest:.4f}"] in [
        line.split() for line in uq_nlp("validate", "--ckpt_path", checkpoint).splitlines()
    ]
    changed = search_file(overrides=TINY | {"trainer.max_epochs": 3})
    refused("differs in 'trainer.max_epochs'", "search", changed, "--output=a?b%20")


@pytest.mark.slow
def test_other_ood_validation_rows_or_a_damaged_database_are_refused(refused):
    overrides = TINY | {"data.ood_val_file": str(write("ood.csv", "text\nzebra crossing\n"))}
    file = search_file(objective="ood_val/auroc/entropy", overrides=overrides, trials=1)
    uq_nlp("search", file, "--output=out")
    write("ood.csv", "text\nanother one\n")
    refused("differs in 'the ood_val rows'", "search", file, "--output=out")
    write("out/search.db", "no database at all")
    refused("Cannot open", "search", file, "--output=out")


@pytest.mark.slow
def test_a_killed_search_goes_on_as_an_unbroken_one():
    search, recipe, killed = replace(Search.read(search_file()), trials=14), Recipe({}, [], {}), [12]

    def measure(values, callback):
        killed[0] -= 1
        if killed[0] == 0:
            raise KeyboardInterrupt
        return {"val/nll": values["model.learning_rate"]}

    def tried(folder):
        Path(folder).mkdir(exist_ok=True)
        study = open_search(search, recipe, Path(folder))
        list(run_trials(search, study, measure))
        return [trial.params for trial in study.trials if trial.value]

    with pytest.raises(KeyboardInterrupt):
        tried("broken")
    assert len(tried("broken")) == 14
    assert tried("broken") == tried("unbroken")


@pytest.mark.slow
def test_a_trial_that_lags_is_pruned_and_one_that_fails_stops_no_other(monkeypatch):
    rates = iter([0.03, 1e30, 0.02, 0.04, 1e-6])
    monkeypatch.setattr(optuna.samplers.TPESampler, "sample_independent", lambda *_: next(rates))
    space = {"model.learning_rate": {"low": 1e-6, "high": 1e30, "log": True}}
    uq_nlp("search", search_file(space=space, trials=5, overrides=TINY | {"trainer.max_epochs": 3}), "--output=out")
    states = [row["state"].split(":")[0] for row in trials_of("out")]
    assert states == ["complete", "failed", "complete", "complete", "pruned"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"objective": "test/accuracy"}, "Test sets choose nothing"),
        ({"objective": "val/coverage"}, "cannot be an objective"),
        ({"objective": "ood_val/auroc/entropy"}, "needs an OOD validation set"),
        ({"space": {"model.dropout": {"low": 0.5, "high": 0.1}}}, "model.dropout is no range"),
        ({"space": {"model.dropout": {"low": 0.5, "high": 1.5}}}, "dropout must be"),
        ({"space": {"model.dropuot": [0.1]}}, "dropuot"),
        ({"space": {"model.dropout": 0.1}}, "list of choices, or a range"),
        ({"space": {"data.init_args.split_seed": [0, 1]}}, "would change the rows"),
        ({"space": {"data.label_column": ["label", "coarse"]}}, "would change the rows"),
        ({"space": {"data.train_size": [50, 9000]}}, "train_size is 9000"),
    ],
)
def test_a_mistake_is_found_before_any_trial(refused, changes, message):
    refused(message, "search", search_file(**changes))


@pytest.mark.slow
def test_the_shipped_search(corpora, monkeypatch):
    monkeypatch.setenv("UQ_NLP_DATA", str(corpora))
    file = yaml.safe_load((REPOSITORY / "configs/search/danplus_lstm.yaml").read_text())
    file["config"] = str(REPOSITORY / "configs/search" / file["config"])
    file["overrides"] |= {"trainer.max_steps": 2}
    assert "Best val/task_score" in uq_nlp("search", write("search.yaml", yaml.safe_dump(file)), "--trials=1")
