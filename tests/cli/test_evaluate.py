import json
import math
import re
import tracemalloc
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow
import pytest
from scipy import stats
from sklearn import metrics as sk
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import uq_nlp as package
from tests.cli.running import ENTITIES, INTENTS, LOGGING, fit, metrics_of, small_flags, uq_nlp
from tests.making import write
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.io.probability_columns import PredictionColumns

CLEAN = "label,no,yes\nno,0.75,0.25\nyes,0.4,0.6\nno,0.1,0.9\n"
PROBS = [[0.75, 0.25], [0.4, 0.6], [0.1, 0.9]]
GOLD = ["no", "yes", "no"]
NLL = -math.log(0.75 * 0.6 * 0.1) / 3


def evaluated(*args, output="out"):
    uq_nlp("evaluate", *args, "--output", output)
    return json.loads(Path(output, "metrics.json").read_text())


def overconfident(rows, seed):
    """Labels drawn from probabilities that the table has sharpened to a third of their temperature."""
    random = np.random.default_rng(seed)
    true = random.dirichlet([0.4] * 4, rows)
    sharp = true**3 / (true**3).sum(1, keepdims=True)
    return pd.DataFrame(sharp).assign(label=(true.cumsum(1) < random.random((rows, 1))).sum(1))


@pytest.mark.slow
@pytest.mark.parametrize(("data", "ood"), [(INTENTS, "other"), (ENTITIES, "chat")])
def test_a_runs_own_files_give_its_uncalibrated_figures(data, ood):
    flags = ["--model.num_bins=7", "--model.aggregation=max", "--data.max_length=6"]
    checkpoint = fit(*flags, LOGGING, model=small_flags("LSTMEnsemble", None), data=data)
    run, folder = metrics_of(checkpoint, LOGGING), checkpoint.parents[1] / "predictions"
    again = evaluated("--test", folder / "test.parquet", "--ood", f"{ood}={folder / ood}.parquet")
    raw = {
        key: run[key] for key in run if not re.search("settings/|fitted/|calibrated|conformal|unfamiliar|class/", key)
    }
    assert {key: value for key, value in again.items() if not re.search("settings/|class/", key)} == raw
    tags = [set(EventAccumulator(str(one)).Reload().Tags()["images"]) for one in ("out", checkpoint.parents[1])]
    assert tags[0] == {tag for tag in tags[1] if not re.search("^val/|calibrated", tag)}
    assert {str(path.relative_to("out/figures"))[:-4] for path in Path("out").rglob("*.png")} == tags[0]
    pd.testing.assert_frame_equal(
        *(
            pd.read_parquet(one / "test.parquet")[["sentence", "text", "probs", "nll"]]
            for one in (folder, Path("out/predictions"))
        )
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.csv", CLEAN, []),
        ("a.csv", "\ufeffResults;;\r\nLabel;yes;no\r\nno;0,25;0,75\r\n;;\r\nyes;0,6;0,4\r\nno;9E-01;0,1\r\n", []),
        ("a.csv", ",label,seconds,prob_no,prob/yes\n0,no,3,75%,25%\n1,yes,3,40%,60%\n2,no,3,10%,90%\n", []),
        (
            "a.tsv",
            "y\tnote\tno\tyes\nno\tx\t.075\t.025\nyes\tx\t.4\t.6\nno\tx\t.01\t.09\n",
            ["--label_column=y", "--normalize", "--labels", "no", "yes"],
        ),
        ("a.csv", 'label,probs\nno,[0.75 0.25]\nyes,"[0.4, 0.6]"\nno,[0.1 0.9]\n', ["--labels", "no", "yes"]),
        (
            "a.jsonl",
            "\n".join(
                json.dumps({"label": gold, "probs": {"yes": yes, "no": no}})
                for gold, (no, yes) in zip(GOLD, PROBS, strict=True)
            ),
            [],
        ),
    ],
)
def test_tables_as_people_save_them(name, content, flags):
    metrics = evaluated("--test", write(name, content), *flags)
    assert (metrics["test/accuracy"], metrics["test/nll"]) == pytest.approx((2 / 3, NLL))


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pyarrow.table, datasets.Dataset.from_dict])
def test_tables_in_memory(kind):
    table = kind({"label": [0, 1, 0], "probs": np.array(PROBS) if kind is dict else PROBS})
    assert package.evaluate(table, labels=np.arange(2)).metrics["test/nll"] == pytest.approx(NLL)


def test_detection_by_a_score_of_the_users_and_no_length_without_text():
    test, ood = (overconfident(50, seed).assign(**{"score/mine": np.arange(50) + 20 * seed}) for seed in (0, 1))
    ood.drop(columns="label").iloc[:, ::-1].to_csv("far.csv")
    metrics = package.evaluate(test, {"far": "far.csv"}).metrics
    is_ood, both = np.arange(100) >= 50, pd.concat([test, ood])
    assert metrics["far/auroc/mine"] == pytest.approx(sk.roc_auc_score(is_ood, both["score/mine"]))
    assert metrics["far/auroc/max_prob"] == pytest.approx(sk.roc_auc_score(is_ood, -both[[0, 1, 2, 3]].max(axis=1)))
    assert "far/auroc/length" not in metrics


def test_words_in_any_order():
    rows = "label,sentence,position,O,B-X,I-X\nI-X,s,1,0.1,0.1,0.8\nB-X,t,0,0.6,0.3,0.1\nB-X,s,0,0.2,0.7,0.1\n"
    metrics = evaluated("--test", write("a.csv", rows))
    assert [metrics[f"test/{key}"] for key in ("num_sentences", "span_f1", "span_ece")] == pytest.approx(
        [2, 2 / 3, 0.3]
    )


def test_a_calibration_table_adds_the_post_hoc_figures():
    metrics = package.evaluate(overconfident(6000, 0), calibration=overconfident(6000, 1)).metrics
    assert metrics["fitted/num_calibration_items"] == 3000
    assert metrics["fitted/temperature"] == pytest.approx(3, rel=0.06)
    assert metrics["test/calibrated/ece"] < 0.03 < 0.15 < metrics["test/ece"]
    assert metrics["test/conformal/coverage"] == pytest.approx(0.95, abs=0.015)


@pytest.mark.slow
def test_max_error_holds_for_most_calibration_tables():
    new = overconfident(6000, 0).drop(columns="label").to_numpy()
    true = new ** (1 / 3)
    risk, errors = 1 - true.max(1) / true.sum(1), []
    for seed in range(1, 41):
        calibrator = package.evaluate(
            overconfident(20, 0), calibration=overconfident(2000, seed), max_error=0.2
        ).calibrator
        errors.append(risk[[not one["abstain"] for one in calibrator.predict(new)]].mean())
    assert sum(error > 0.2 for error in errors) <= 4
    assert 0.15 < np.mean(errors) < 0.2


def test_a_few_labels_with_probability_zero_do_not_move_the_temperature():
    def truncated(seed):
        rows = overconfident(6000, seed)
        rows.iloc[::30] = [1.0, 0.0, 0.0, 0.0, 1]
        return rows

    with pytest.warns(DataWarning, match="probability 0 in 200 of the rows"):
        metrics = package.evaluate(truncated(0), calibration=truncated(1)).metrics
    assert (metrics["test/nll"], metrics["test/calibrated/nll"]) == (None, None)
    assert metrics["fitted/temperature"] == pytest.approx(3, rel=0.06)
    assert metrics["test/conformal/coverage"] == pytest.approx(0.95, abs=0.015)


def test_test_sentences_in_the_calibration_table_are_warned_of():
    rows = overconfident(200, 0).assign(text=[f"text {row}" for row in range(200)])
    with pytest.warns(DataWarning, match="50 of the test sentences"):
        package.evaluate(rows[:150], calibration=rows[100:])


def test_tables_without_text_share_no_random_draws():
    first, second = (package.evaluate(overconfident(500, seed)).tables["test"].uniform_draws for seed in (0, 1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.15
    assert stats.kstest(first, "uniform").pvalue > 0.001


def test_columns_taken_from_pandas():
    rows = pd.DataFrame({"label": [*GOLD, None]})
    with pytest.warns(DataWarning, match="missing in 1 of the rows"):
        evaluation = package.evaluate(
            {"label": rows.label.values, "probs": np.array([*PROBS, [1, 0]])}, labels=["no", "yes"]
        )
    assert evaluation.metrics["test/nll"] == pytest.approx(NLL)


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("label,no,yes\nno,2.5,-1\n", [], "line 2: a probability lies outside 0 to 1.*logits"),
        ("label,no,yes\nno,0.5,0.5\nno,0.5,0.1\n", [], "line 3: the probabilities sum to 0.6.*--normalize"),
        ("label,no,yes,right\nno,0.6,0.4,1\nyes,0.6,0.4,0\n", ["--normalize"], "no item has the label 'right'"),
        ("label,no,yes\nno,0.5,\n", [], "line 2: 'yes' must hold a number"),
        ("label,note,no,yes\nno,hi,0.5,0.5\n", [], "name the labels with --labels"),
        ("label,no,yes\n0,0.5,0.5\n", [], "No label in a.csv .'0'. is among"),
        ("label,yes\nno,0.5\n", [], "a column of probabilities for each label"),
        ("label,probs\nno,[0.5 0.5]\n", [], "Give --labels"),
        ("gold,no,yes\nno,0.5,0.5\n", [], "no column 'label'"),
        ("label,sentence,no,yes\nno,1,0.5,0.5\nno,1,0.5,0.5\n", [], "Give --task"),
        ("label,no,yes\n", [], "holds no rows"),
        (CLEAN, ["--max_error=0.1"], "needs a calibration table"),
        (CLEAN, ["--calibration=a.csv"], "is the test table"),
        (CLEAN, ["--ood=val=a.csv"], "cannot name an OOD set"),
        (CLEAN, ["--ood=b.csv"], "b.csv differs .* 'maybe'"),
        (CLEAN, ["--num_bins=3"], "differs in 'num_bins'"),
    ],
)
def test_mistakes(refused, content, flags, message):
    write("metrics.json", '{"format_version": 1, "settings/num_bins": 15}')
    write("b.csv", "prob/no,prob/yes,prob/maybe\n0.2,0.3,0.5\n")
    refused(message, "evaluate", "--test", write("a.csv", content), "--output=.", *flags)


def test_a_gold_label_is_its_class_whatever_its_case():
    with pytest.warns(DataWarning, match="'No' as 'no'"):
        assert package.evaluate(write("a.csv", CLEAN.replace("\nno,", "\nNo,"))).metrics["test/nll"] == pytest.approx(
            NLL
        )


def test_a_stray_tag_is_named():
    table = {"label": ["B-X", "I+X"], "sentence": [0, 0], "position": [0, 1], "O": [0, 0], "B-X": [1, 0], "I-X": [0, 1]}
    with pytest.raises(InputError, match=r"row 2: 'I\+X' is no entity tag"):
        package.evaluate(table)


def test_copies_in_the_calibration_table_count_once():
    rows = overconfident(400, 0).assign(text=[f"text {row}" for row in range(400)])
    with pytest.warns(DataWarning, match="400 calibration sentences repeat"):
        twice = package.evaluate(overconfident(50, 1), calibration=pd.concat([rows, rows])).metrics
    assert twice == package.evaluate(overconfident(50, 1), calibration=rows).metrics


def test_work_in_chunks_gives_the_same_figures(monkeypatch):
    options = {"calibration": overconfident(700, 1), "conformal_score": "aps"}
    whole = package.evaluate(overconfident(700, 0), **options).metrics
    monkeypatch.setattr("uq_nlp.outputs.arrays.CHUNK_VALUES", 100)
    assert package.evaluate(overconfident(700, 0), **options).metrics == whole


@pytest.mark.slow
def test_a_wide_table_takes_little_more_memory_than_its_numbers():
    pd.DataFrame(np.random.default_rng(0).dirichlet([1] * 100, 8000)).assign(label=0).to_csv("a.csv", index=False)
    tracemalloc.start()
    try:
        PredictionColumns.read("a.csv", "test", "label", [], "utf-8")
        assert tracemalloc.get_traced_memory()[1] < 3 * 8 * 100 * 8000
    finally:
        tracemalloc.stop()
