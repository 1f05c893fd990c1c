"""The verdict that opens a run's page, for tables whose figures are known."""

from pathlib import Path

import pandas as pd
import pytest

import uq_nlp
from uq_nlp.report import tested
from uq_nlp.report.advice import advice

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
ALONE = "Let it answer alone"
SUGGESTS = "Let it only suggest"


def table(lost=0, common=800, rare=200):
    """The model is sure and right, but for so many of the rare rows, which it is sure are common."""
    probs = [0.9 + row / 1e4 for row in range(rare - lost)] + [0.01] * lost + [0.02] * common
    rows = pd.DataFrame({"label": ["rare"] * rare + ["common"] * common, "rare": probs})
    return rows.assign(common=1 - rows.rare)


def said(test, calibration, **options):
    options |= {} if calibration is None else {"unfamiliar_rate": 0}
    uq_nlp.evaluate(test[::-1], calibration=calibration, output="run", **options)
    return list(advice(tested.Tested.read(Path("run"))).values())


def test_a_model_that_keeps_its_limit_may_answer_alone():
    may_do, saves, _ = said(table(lost=10), table(), max_error=0.05)
    assert may_do.startswith(ALONE)
    assert "With 90% confidence, at most 5% of those are wrong. In this test, 1.0% were." in may_do
    left = pd.read_parquet("run/predictions/test.parquet").abstain.sum()
    assert f"it settles about {1000 - left:,} " in saves
    assert saves.endswith(f"and leaves {left}.")


def test_rows_in_groups_make_the_confidence_approximate():
    test, calibration = (one.assign(mail=one.index // 2 + at) for at, one in ((0, table(lost=10)), (1000, table())))
    assert "With about 90% confidence" in said(test, calibration, max_error=0.05, group_column="mail")[0]


@pytest.mark.parametrize(
    ("lost", "calibration", "options", "reason"),
    [
        (10, None, {}, "has not been set by a random sample"),
        (10, table(), {}, "Nothing limits how often it is wrong"),
        (10, table(common=16, rare=4), {"max_error": 0.05}, "cannot show that it keeps its errors below 5%"),
        (100, table(), {"max_error": 0.05}, "broke its limit of 5% in this test: 10.0%"),
        (80, table(), {"max_error": 0.2, "min_recall": {"rare": 0.8}}, "to find 80% of 'rare' in this test"),
    ],
)
def test_otherwise_it_may_only_suggest(lost, calibration, options, reason):
    may_do, saves, _ = said(table(lost), calibration, **options)
    assert may_do.startswith(SUGGESTS)
    assert reason in may_do
    assert "screen" not in may_do
    assert f"about {1000 - lost} need no change" in saves


def test_a_promise_of_recall_stands_alone():
    may_do, _, _ = said(table(lost=10), table(), min_recall={"rare": 0.8})
    assert may_do.startswith(SUGGESTS)
    assert may_do.endswith("It may screen for 'rare'. With 90% confidence, it misses at most 20% of those.")


def test_a_low_error_does_not_hide_a_rare_class_that_is_lost():
    may_do, _, fails = said(table(lost=20, common=960, rare=40), table(), max_error=0.05)
    assert may_do.startswith(ALONE)
    assert "It gets 50% of 'rare' wrong without asking anyone." in fails
