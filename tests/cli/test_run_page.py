"""The page of one run."""

import html
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import recall_score

from tests.cli.running import metrics_of, uq_nlp
from tests.making import ENTITY_TAGS, REPOSITORY, write
from uq_nlp import evaluate


def row_of(page, title):
    [cells] = re.findall(f"<tr><td>{re.escape(title)}</td>(.*?)</tr>", page)[:1]
    return re.findall("<td[^>]*>(.*?)</td>", cells)


def verdict_of(page):
    box = re.search('<div class="verdict">(.*?)</div>', page, re.DOTALL)[1]
    return [html.unescape(text) for text in re.findall("<p>(.*?)</p>", box)]


@pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
@pytest.mark.parametrize(
    ("max_error", "wrong_in_test", "may_do"),
    [(0.1, 0, "answer alone where it is sure"), (None, 0, "Nothing limits"), (0.1, 200, "It broke its limit of 10%")],
)
def test_the_page_opens_with_what_the_model_may_be_left_to_do(max_error, wrong_in_test, may_do):
    def table(num_wrong):
        """600 rows are sure and right, but for some of 'b', and 400 are coin tosses."""
        sure = [("b" if row < num_wrong else "a", 0.99 - row / 1e5) for row in range(500)] + [("b", 0.015)] * 100
        rows = sure + [("ab"[row % 2], 0.5 + row / 1e4) for row in range(400)]
        return pd.DataFrame([{"label": label, "a": prob, "b": 1 - prob} for label, prob in rows])

    evaluate(table(wrong_in_test), output="out", calibration=table(0)[1:], max_error=max_error, unfamiliar_rate=0)
    page = Path("out/report.html").read_text("utf-8")
    allowed, saved, fails = verdict_of(page)
    assert may_do in allowed
    assert "It is weakest on 'b'" in fails
    if "alone where" in may_do:
        answered = json.loads(Path("out/metrics.json").read_text())["test/selective/answered"]
        assert f"it settles about {round(1000 * answered)} " in saved
    else:
        assert "A person still reads everything" in saved
    assert not re.search("NLL|AURC|ECE", allowed + saved + fails)


def test_test_writes_the_page_that_report_makes_from_its_files(checkpoint, refused):
    refused("no results yet", "report", "run")
    write("run/report.html", "mine")
    refused("did not write it", "test", "--ckpt_path", checkpoint)
    Path("run/report.html").unlink()
    metrics = metrics_of(checkpoint, "--model.max_error=0.9", "--trainer.logger=false")
    page = Path("run/report.html").read_text("utf-8")
    assert "Under max_error 0.9 it answers" in uq_nlp("report", "run")
    assert Path("run/report.html").read_text("utf-8") == page
    keys = {"Accuracy": "calibrated/accuracy", "Conformal coverage": "conformal/coverage", "NLL": "calibrated/nll"}
    keys |= {"Answered": "selective/answered", "Error if answered": "selective/error"}
    for title, key in keys.items():
        assert row_of(page, title)[0].startswith(f"{metrics[f'test/{key}']:.3f} (")
    assert row_of(page, "AUROC by dempster_shafer")[1].startswith(f"{metrics['other/auroc/dempster_shafer']:.3f} (")
    rows = pd.read_parquet("run/predictions/test.parquet")
    labels = sorted(set(rows.label))
    for label, recall in zip(labels, recall_score(rows.label, rows.prediction, average=None), strict=True):
        assert row_of(page, label)[1].startswith(f"{recall:.3f} (")


def test_a_taggers_page_is_about_entities(tagger):
    metrics = metrics_of(tagger, "--model.max_error=0.9", "--trainer.logger=false", output="tested")
    page = Path("tested/report.html").read_text("utf-8")
    keys = {"Span F1": "calibrated/span_f1", "Answered": "selective/entity_answered"}
    keys |= {"Error if answered": "selective/entity_error", "Conformal coverage": "conformal/entity_coverage"}
    for title, key in keys.items():
        assert row_of(page, title)[0].startswith(f"{metrics[f'test/{key}']:.3f} (")
    assert (
        sum(int(row_of(page, kind)[0]) for kind in {tag[2:] for tag in ENTITY_TAGS} - {""})
        == metrics["test/num_entities"]
    )


def test_the_weak_class_is_named_and_text_stays_text():
    evil = "<script>alert(1)</script>"
    table = {"label": ["a"] * 60 + [evil] * 40 + ["rare"], "text": [f"{evil} or not"] * 101, "rare": [0.0] * 101}
    table["a"] = [0.9] * 85 + [0.1] * 15 + [0.9]
    table[evil] = [1 - share for share in table["a"]]
    with pytest.warns(UserWarning, match="probability 0"):
        evaluate(table, output="out")
    page = Path("out/report.html").read_text("utf-8")
    assert "<script" not in page
    assert f"weakest on '{evil}', where it finds 37.5%" in html.unescape(page)


@pytest.mark.parametrize(
    ("rows", "right", "verdict"),
    [(10, 6, "within the noise"), (100, 60, "It is overconfident"), (100, 95, "It is underconfident")],
)
def test_a_gap_to_the_confidence_counts_once_the_rows_can_show_it(rows, right, verdict):
    evaluate({"label": ["a"] * right + ["b"] * (rows - right), "a": [0.8] * rows, "b": [0.2] * rows}, output="out")
    sentences = rf"mean confidence is 80\.0%, and {right / rows:.1%} of [^.]*\. [^.]*{verdict}"
    assert re.search(sentences, Path("out/report.html").read_text("utf-8"))


def test_a_run_of_the_first_release_gets_a_page():
    shutil.copytree(REPOSITORY / "tests/stored/format_1/study/entities/lstm/all/0", "old")
    assert "prediction sets should hold the label of 80%" in uq_nlp("report", "old")
