from dataclasses import replace
from pathlib import Path

import pytest

from tests.cli.running import uq_nlp
from tests.making import REPOSITORY, write
from tests.study.making import study_file
from uq_nlp.study.fits import resolve
from uq_nlp.study.grid import PlannedRun, dotted, read_grid
from uq_nlp.study.progress import seconds_left
from uq_nlp.study.records import Recipe
from uq_nlp.study.yaml_file import read_yaml

SHIPPED = REPOSITORY / "configs" / "study"


@pytest.mark.slow
def test_the_papers_grid_needs_no_download_to_be_checked(monkeypatch):
    monkeypatch.setenv("UQ_NLP_DATA", "nothing")
    printed = uq_nlp("study", SHIPPED / "paper.yaml", "--dry-run")
    names = [line.split()[1].split("/") for line in printed.splitlines() if line.endswith(" new")]
    assert len({*map(tuple, names)}) == 8 * 3 * 3 * 5
    assert {size for corpus, _, size, _ in names if corpus == "finnish_ud"} == {"5000", "7500", "10000"}
    assert printed.count("a run listed as finished may have had other rows") == 3
    assert not list(Path().iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "runs"), [("danplus", 144), ("clinc_plus", 27), ("finnish_ud", 8)])
def test_the_other_shipped_studies(name, runs):
    assert len(read_grid(SHIPPED / f"{name}.yaml", resolve)) == runs


def test_a_config_then_the_data_then_the_methods_options_then_the_overrides():
    Path("configs").mkdir()
    write("configs/base.yaml", (REPOSITORY / "configs" / "danplus" / "sngp_transformer.yaml").read_text())
    text = """
        seeds: [3]
        corpora:
          mine:
            data: {class_path: TokenClassificationDataModule, init_args: {train_file: a.conll, max_length: 50}}
            overrides: {trainer.max_epochs: 7, model.learning_rate: 1e-3}
            methods:
              base: base.yaml
              changed: {config: base.yaml, model.frozen_layers: 2, trainer: {max_epochs: 5}, data.max_length: 40}
    """
    base, changed = (dotted(run.config) for run in read_grid(write("configs/study.yaml", text), resolve))
    keys = ["model.frozen_layers", "data.max_length", "data.batch_size", "trainer.max_epochs", "model.learning_rate"]
    assert [base[key] for key in keys] == [1, 50, 16, 7, 1e-3]
    assert [changed[key] for key in keys] == [2, 40, 16, 7, 1e-3]
    assert [base[key] for key in ("seed_everything", "data.subsample_seed", "data.train_size")] == [3, 3, 4000]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seeds": [1, 1]}, "seeds has a number twice"),
        ({"train_sizes": 50}, "train_sizes must be a list"),
        ({"train_sizes": [5000]}, "c: train_size is 5000, but .* only 357"),
        ({"train_size": [50]}, "has 'train_size', but takes only"),
        ({"methods": {"a": "a.yaml"}}, "c/a: there is no config file"),
        ({"methods": {"../a": {"model": "LSTM"}}}, "cannot name a folder"),
        ({"methods": {"a": {"model": "LSTM"}, "A": {"model": "LSTM"}}}, "only in case"),
        ({"methods": {"a": {"model": "LSTN"}}}, "c/a: There is no class 'LSTN'"),
        ({"methods": {"a": {"model": "LSTM", "model.dropout": 2}}}, "c/a: dropout must be"),
        ({"methods": {"a": {"model": "LSTM"}, "b": {"model": "LSTM", "data.split_seed": 1}}}, "'data.split_seed'"),
        ({"overrides": {"seed_everything": 1}}, "overrides cannot set 'seed_everything'"),
        ({"methods": {"a": {"model": "LSTM", "data": {"init_args": {"train_size": 5}}}}}, "c/a cannot set"),
        ({"overrides": {"trainer.devices": 2}}, "one device"),
        ({"overrides": {"data.test_file": "gone.csv"}}, "gone.csv does not exist"),
    ],
)
def test_a_mistake_is_found_before_anything_runs(refused, changes, message):
    refused(message, "study", study_file(**changes))


def test_mistakes_of_yaml_and_of_flags(refused):
    refused("no method 'lstn', only 'lstm'", "study", study_file(), "--rerun", "lstn")
    refused("between 0 and 0", "study", study_file(), "--index=1")
    refused("line 2: .*'seeds' is given twice", "study", write("twice.yaml", "seeds: [0]\nseeds: [1]\n"))
    refused("line 2: not valid YAML", "study", write("tab.yaml", "corpora:\n\ta: 1\n"))
    refused("This is a study's file", "inspect", "--config", study_file())
    refused("needs 'seeds', 'corpora'", "study", write("empty.yaml", ""))


def test_results_that_no_study_wrote_are_not_replaced(refused):
    Path("out/c/lstm/60/0").mkdir(parents=True)
    write("out/c/lstm/60/0/metrics.json", "{}")
    refused("holds results that no study wrote", "study", study_file(), "--output=out")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_write_it(encoding):
    Path("a.yaml").write_bytes("sizes: [050, 0100]\r\n2024-13-01: ø\r\n".encode(encoding))
    assert read_yaml(Path("a.yaml")) == {"sizes": [50, 100], "2024-13-01": "ø"}


def test_what_counts_as_a_change():
    old = Recipe({"a": 1, "b": 2}, ["a"], {"train": "x"})
    assert replace(old, given=["a", "b"]).changes(old) == []  # A default, written out.
    assert replace(old, values={"a": 1, "b": 2, "new": 0}).changes(old) == []  # A later release's argument.
    assert Recipe({"a": 1, "b": 2, "new": 5}, ["a", "new"], old.rows).changes(old) == ["new"]
    assert replace(old, values={"a": 1, "b": 3}).changes(old) == ["b"]  # A later release's default.
    assert replace(old, rows={"train": "x", "forum": "y"}).changes(old) == ["the forum rows"]


def test_the_time_left_goes_by_the_most_similar_runs():
    def run(method, size):
        return PlannedRun("c", method, size, 0, None)

    took = [(run("quick", 1), 10), (run("quick", 2), 30), (run("slow", 1), 200)]
    assert (
        seconds_left([run("quick", 2), run("quick", 3), run("slow", 2), run("new", 1)], took, 1) == 30 + 20 + 200 + 80
    )
    assert seconds_left([run("quick", 1)] * 6, took, 3) == 20
    assert seconds_left([run("slow", 1)], took, 8) == 200
    assert seconds_left([run("slow", 1)], [], 1) is None
