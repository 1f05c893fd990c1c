import json
import re
from pathlib import Path

import pandas as pd
import pytest

import uq_nlp
from tests.labelling.making import WORDS, play, requests, start
from tests.making import SAMPLES
from uq_nlp import LabellingJob
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.labelling.summary import method


def test_a_job_gives_the_whole_file_with_its_guarantee_shares_and_model(checking, table):
    play(checking, table)
    result = checking.result()
    assert list(result) == ["id", "text", "label", "labelled_by", "confidence"]
    assert result[["id", "text"]].equals(table[["id", "text"]])
    assert (result.label != table.label).mean() <= 0.1
    is_persons = result.labelled_by == "person"
    assert is_persons.mean() < 0.5
    assert (result.label == table.label)[is_persons].all()

    facts = json.loads(Path("job/result/guarantee.json").read_text())
    assert (facts["num_read"], facts["most_wrong"]) == (is_persons.sum(), 40)
    shares = pd.read_csv("job/result/shares.csv", index_col="label")
    assert table.label.value_counts(normalize=True)[shares.index].between(shares.low, shares.high).all()
    assert "at most 10% of all the file" in Path("job/result/report.html").read_text()
    [answer] = uq_nlp.load("job/result/model/checkpoints/best.ckpt").predict(["hello closing tonight"])
    assert answer["label"] == "hours"


def test_nothing_is_guaranteed_before_the_end(checking):
    with pytest.raises(InputError, match="not done"):
        checking.result()


def test_the_check_shows_nothing_of_the_model(checking):
    assert list(checking.next_rows()) == ["row", "id", "text"]
    assert [checking.likeliest(text) for text in checking.waiting()[1][:2]] == [{}, {}]


def read_in_the_end(job):
    return len(job.waiting()[1]) + job.progress.read


@pytest.mark.parametrize("answer", [None, "?", "parking"])
@pytest.mark.filterwarnings("ignore:.*is a new class")
def test_a_skip_or_a_new_class_in_the_check_counts_against_the_model(checking, table, answer):
    rows = checking.next_rows()["row"]
    checking.add(rows, [answer] * len(rows))
    assert len(table) - read_in_the_end(checking) <= 40  # No more than may all be wrong.
    play(checking, table)
    facts = checking.outcome().facts
    assert facts["late_classes"] == ["parking"] * (answer == "parking")
    assert facts["num_skipped"] == len(rows) * (answer != "parking")


def test_a_changed_label_can_add_reading_and_never_saves_any(checking, table):
    rows = checking.next_rows()["row"]
    checking.add(rows, table.label[rows])
    before = read_in_the_end(checking)
    checking.add(rows, ["room" if label == "fine" else "fine" for label in table.label[rows]])
    after = read_in_the_end(checking)
    checking.add(rows, table.label[rows])
    assert before < after == read_in_the_end(checking)


def test_the_result_reports_the_errors_that_the_bound_counted(checking, table):
    rows = checking.next_rows()["row"]
    checking.add(rows, ["?"] * len(rows))
    checking.add(rows, table.label[rows])
    play(checking, table)
    outcome = checking.outcome()
    assert outcome.facts["sampled_errors"] == len(rows)
    assert f"On {len(rows)} of them, they differed from it or skipped" in method(outcome)


def test_an_outcome_stays_as_it_was_when_a_label_changes(checking, table):
    rows = checking.next_rows()["row"]
    play(checking, table)
    errors = checking.outcome().facts["sampled_errors"]
    outcome = checking.outcome()
    checking.add(rows, ["?"] * len(rows))
    assert outcome.facts["sampled_errors"] == errors < len(rows)


def test_an_added_class_can_go_once_no_text_has_it(checking):
    checking.add([0], [checking.add_class("Parknig")])
    for name, message in {"parknig": "First change those", "fine": "listed at the start", "x": "no class"}.items():
        with pytest.raises(InputError, match=message):
            checking.remove_class(name)
    checking.add([0], ["fine"])
    checking.remove_class("parknig")
    assert list(LabellingJob("job").classes) == list(WORDS)


def test_a_class_that_the_frozen_model_gives_stays(backbones, table):
    job = start(table, backbones["bert"], labels=["hours", "room"])
    job.add_class("fine")
    play(job, table, until="check")
    taught = [row for row in range(len(table)) if table.label[row] == "fine"]
    job.withdraw(taught)
    with pytest.raises(InputError, match="frozen model gives"):
        job.remove_class("fine")


def test_a_change_after_the_end_writes_a_second_result_and_keeps_the_first(checking, table):
    play(checking, table)
    first = checking.write_results()
    before = (first / "labelled.csv").read_bytes()
    assert checking.write_results() == first
    row = int(checking.result().labelled_by.eq("model").idxmax())
    checking.add([row], ["room"])
    assert checking.result().loc[row, ["label", "labelled_by"]].tolist() == ["room", "person"]
    assert checking.write_results().name == "result_2"
    assert (first / "labelled.csv").read_bytes() == before


def test_a_withdrawn_answer_is_asked_again_and_a_repeated_request_changes_nothing(checking):
    [row] = checking.next_rows(1)["row"]
    checking.add([row], ["fine"], request="a")
    assert row not in checking.next_rows()["row"].tolist()
    checking.withdraw([row])
    checking.add([row], ["fine"], request="a")
    assert checking.next_rows(1)["row"].tolist() == [row]


def test_copies_are_asked_once_and_an_empty_row_never(backbones):
    once = requests(30, noise=0)
    table = pd.concat([once, once.assign(text=once.text.str.upper()), once[:1].assign(text=" ")], ignore_index=True)
    job = start(table, backbones["bert"], max_error=0.01)
    assert sorted(play(job, table)) == list(range(30))
    assert [row["label"] for row in job.outcome().rows] == [*table.label[:60], None]


def test_a_screening_job_finds_its_class(backbones):
    table = requests(noise=0)
    job = start(table, backbones["bert"], max_error=None, min_recall={"room": 0.9})
    assert len(play(job, table)) < len(table)
    result = pd.DataFrame(job.outcome().rows)
    assert (result.label == "room")[table.label == "room"].mean() >= 0.9
    assert set(result.labelled_by[result.label == "room"]) == {"person"}


@pytest.mark.slow
def test_a_good_cheap_column_saves_reading_and_a_bad_one_breaks_nothing(backbones):
    table = requests(noise=0.6)
    read = {}
    for name, cheap in {"good": table.label, "bad": table.label.sample(frac=1, random_state=0).to_numpy()}.items():
        job = start(table.assign(llm=cheap), backbones["bert"], name, cheap_column="llm", confidence=0.99)
        read[name] = len(play(job, table))
        assert (pd.DataFrame(job.outcome().rows).label != table.label).mean() <= 0.1
    assert read["good"] < read["bad"] / 2


@pytest.mark.slow
def test_a_multi_label_job(backbones):
    first, second = requests(noise=0), requests(noise=0, seed=1)
    labels = [sorted({*pair}) for pair in zip(first.label, second.label, strict=True)]
    table = pd.DataFrame({"text": [*(first.text + " and " + second.text), "nothing"], "label": [*labels, []]})
    job = start(table, backbones["bert"], multi_label=True, max_error=0.2)
    play(job, table)
    assert (job.result().label.map(sorted) != table.label).mean() <= 0.2
    assert "labels" in uq_nlp.load("job/result/model/checkpoints/best.ckpt").predict(["late charges"])[0]


def test_a_label_takes_its_classes_spelling_and_a_slip_is_named(fresh):
    with pytest.warns(DataWarning, match="'huors' is a new class. If 'hours' was meant"):
        fresh.add([0, 1], [" FINE ", "huors"])
    assert list(fresh.classes) == [*WORDS, "huors"]
    fresh.add([1], ["hours"])
    assert list(fresh.classes) == list(WORDS)


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([0, 400], ["fine", "fine"], "rows 0 to 399"),
        ([0, -1], ["fine", "fine"], "rows 0 to 399"),
        ([0, 1], ["fine"], "2 rows and 1 labels"),
        ([0, 1], ["fine", "fine;room"], "joins labels"),
        ([0, 1], ["fine", ["fine", "room"]], "several labels"),
    ],
)
def test_bad_labels_are_refused_whole(fresh, rows, labels, message):
    with pytest.raises(InputError, match=message):
        fresh.add(rows, labels)
    assert fresh.progress.read == 0


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"max_error": None}, "must guarantee"),
        ({"max_error": 5}, "max_error"),
        ({"confidence": 90}, "between 0 and 1"),
        ({"min_recall": {"other": 0.9}}, "other"),
        ({"labels": ["fine"]}, "from 2"),
        ({"labels": ["O", "B-PER", "I-PER"]}, "suggest"),
        ({"cheap_column": "llm"}, "llm"),
    ],
)
def test_a_job_that_cannot_start_leaves_no_folder(backbones, table, asked, message):
    with pytest.raises(InputError, match=message):
        start(table, backbones["bert"], **asked)
    assert not list(Path().iterdir())


def test_an_encoder_that_cannot_read_the_file_is_refused_before_any_work(backbones):
    with pytest.raises(InputError, match="unknown to the vocabulary"):
        LabellingJob.start(["مرحبا", "شكرا"], ["a", "b"], 0.1, backbone=backbones["bert"])


def test_tagged_files_are_pointed_to_suggest():
    with pytest.raises(InputError, match="suggest"):
        LabellingJob.start(SAMPLES / "entities_train.conll", ["a", "b"], 0.1)


def test_starting_again_opens_the_job_unless_anything_differs(fresh, backbones, table):
    fresh.add([0], ["fine"])
    assert start(table, backbones["bert"]).progress.read == 1
    with pytest.raises(InputError, match="another input"):
        start(table[::-1], backbones["bert"])
    with pytest.raises(InputError, match="another max_error"):
        start(table, backbones["bert"], max_error=0.2)


def test_a_changed_copy_of_the_input_is_refused(fresh):
    copy = Path("job/input.jsonl")
    copy.write_text("".join(copy.read_text().splitlines(keepends=True)[1:]))
    with pytest.raises(InputError, match="has changed since the job began"):
        LabellingJob("job")


def test_users_text_stays_text_in_the_result(backbones):
    table = pd.DataFrame({"text": ["late charges", "quiet booth"], "label": ["<script>x</script>", "other"]})
    job = start(table, backbones["bert"], labels=table.label.tolist())
    play(job, table)
    page = (job.write_results() / "report.html").read_text()
    assert not re.search("<script", page)
    assert "&lt;script&gt;x" in page
