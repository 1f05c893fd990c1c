"""Where labels came from, and which of them may calibrate and test."""

import json
import random

import pandas as pd
import pytest

from tests.making import SAMPLES, ready, rows_of, write
from uq_nlp.data import TextClassificationDataModule, TokenClassificationDataModule
from uq_nlp.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
ANSWER = {"confidence": 0.9, "abstain": False, "unfamiliar": False, "familiarity": 0.5}


def saved(name, rows):
    pd.DataFrame(rows).to_csv(name, index=False)
    return name


def json_lines(name, rows):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def origins(path, **options):
    return [row.origin for row in TextClassificationDataModule(path, **options).given_rows("train")]


def texts_of(split):
    return {text for [text] in split["segments"][:]}


@pytest.mark.parametrize(
    "columns",
    [
        "suggested_by",
        "Suggested By",
        "SUGGESTED-BY ",
        "row,why,margin",
        "row,mutual_information",
        "row,ood_score",
    ],
)
def test_a_sheets_rows_are_picked_however_it_was_renamed(columns):
    cells = ",".join("margin" for _ in columns.split(","))
    assert origins(write("sheet.csv", f"text,{columns},label\nis it open,{cells},a\n")) == ["picked"]


def test_a_sheets_random_rows_are_fair_unless_they_lack_the_groups():
    sheet = write("sheet.csv", "text,suggested_by,label\nis it open,margin,a\nis it shut,random,b\n")
    assert origins(sheet) == ["picked", "random"]
    assert origins(sheet, group_column="thread") == ["picked", "picked"]


def test_a_file_with_a_margin_of_its_own_is_no_sheet():
    assert origins(write("sales.csv", "row,text,label,margin\n1,is it open,a,0.3\n")) == ["random"]


@pytest.mark.parametrize(
    ("labels", "abstain", "expected"),
    [
        (["a", "b", "a"], [True, True, False], ["random"] * 3),
        (["a", "b", None], [True, True, False], ["picked"] * 2),
        (["a", "b", "a"], [True, True, True], ["picked"] * 3),
    ],
    ids=["wholly labelled", "only the abstained rows", "the other rows removed"],
)
def test_a_persons_labels_in_a_table_of_answers(labels, abstain, expected):
    table = {"text": ["one", "two", "three"], "prediction": "a", **ANSWER, "abstain": abstain, "label": labels}
    assert origins(saved("answers.csv", table)) == expected


@pytest.mark.parametrize("column", ["prediction", "alternative_2", "input_prediction"])
def test_our_own_answers_are_labels_only_in_a_cheap_file(column):
    saved("answers.csv", {"text": ["one", "two"], "prediction": ["a", "b"], **ANSWER, column: ["a", "b"]})
    with pytest.raises(InputError, match=r"(?s)a model's own answers.*label_column.*cheap_file"):
        origins("answers.csv", label_column=column)
    rows = TextClassificationDataModule(cheap_file="answers.csv", label_column=column).files.cheap
    assert [(row.labels, row.origin) for row in rows] == [(["a"], "cheap"), (["b"], "cheap")]


def test_so_are_answers_that_were_renamed_to_label_and_a_taggers():
    with pytest.raises(InputError, match="own answers"):
        origins(saved("answers.csv", {"text": ["one", "two"], "label": ["a", "b"], **ANSWER}))
    entity = {"text": "Oslo", "start": 3, "end": 7, "label": "LOC"}
    log = json_lines("log.jsonl", [{"text": "in Oslo", **ANSWER, "words": [{"text": "in"}], "entities": [entity]}])
    for path in (log, write("answers.conll", "in\tO\t0.9912\tanswer\nOslo\tB-LOC\t0.7000\tabstain\n")):
        with pytest.raises(InputError, match="own answers"):
            TokenClassificationDataModule(path).given_rows("train")
        assert TokenClassificationDataModule(cheap_file=path).files.cheap[0].labels == ["O", "B-LOC"]


def test_only_accepted_annotations_count():
    answers = ["accept", "reject", "ignore", "accept"]
    rows = [{"text": f"text {at}", "label": "a", "_task_hash": at, "answer": one} for at, one in enumerate(answers)]
    del rows[2]["label"]
    for split in ("train", "val", "test"):
        with pytest.warns(DataWarning, match="2 rows .*were rejected or ignored"):
            kept = TextClassificationDataModule(**{f"{split}_file": json_lines("a.jsonl", rows)}).given_rows(split)
        assert [row.text for row in kept] == ["text 0", "text 3"]
    assert origins(json_lines("loans.jsonl", [{"text": "a loan", "label": "a", "answer": "reject"}])) == ["random"]


def test_only_accepted_spans_count():
    def row(answer, *spans):
        spans = [{"start": start, "end": end, "label": "LOC", "answer": own} for start, end, own in spans]
        return {"text": "ferry to Oslo", "spans": spans, "_input_hash": 1, "answer": answer}

    rows = [row("reject", (0, 5, "reject")), row("accept", (0, 5, "reject"), (9, 13, "accept"))]
    kept = TokenClassificationDataModule(json_lines("a.jsonl", rows)).given_rows("train")
    assert [one.labels for one in kept] == [["O", "O", "B-LOC"]]


def test_a_real_row_may_be_its_labels_name():
    rows = pd.DataFrame({"text": ["yes", "sure", "not now", "who knows"], "label": ["yes", "yes", "no", "maybe"]})
    assert all(row.is_fair for row in TextClassificationDataModule(saved("a.csv", rows)).given_rows("train"))


def test_a_labels_name_only_trains():
    rows = rows_of("intents_train.csv")
    names = pd.DataFrame({"label": sorted(set(rows.label))})
    names["text"] = names.label.str.replace("_", " ").str.capitalize() + "."
    data = ready(TextClassificationDataModule(saved("a.csv", pd.concat([names, rows])), tokenizer="train", folds=3))
    assert {text for [text] in data.splits["train"][-10:]["segments"]} == set(names.text)
    assert max(fold.held_out.max() for fold in data.training_folds()) < len(data.splits["train"]) - 10
    with pytest.raises(InputError, match="has only 10 rows that are a label's name"):
        ready(TextClassificationDataModule("a.csv", saved("names.csv", names), tokenizer="train"))


@pytest.mark.parametrize("people", ["train_file", "val_file"])
def test_cheap_rows_only_train_and_never_on_a_text_that_is_held_out(people):
    own = rows_of("intents_test.csv")
    machine = pd.concat([rows_of("intents_train.csv"), own.assign(label="other"), own.assign(text=own.text + "?")])
    machine.iloc[0, machine.columns.get_loc("label")] = None
    files = {people: saved("people.csv", own), "cheap_file": saved("llm.csv", machine.rename(columns={"label": "llm"}))}
    data = ready(TextClassificationDataModule(**files, cheap_column="llm", tokenizer="train"))
    held_out = set().union(*(texts_of(split) for name, split in data.splits.items() if name != "train"))
    assert held_out <= set(own.text)
    assert ("test" in data.splits) == (people == "train_file")
    trained = {text.rstrip("?") for text in texts_of(data.splits["train"])}
    assert trained.intersection(text.rstrip("?") for text in held_out) == set()
    assert data.splits["train"]["origin"][:].count("cheap") >= 415
    assert "other" not in data.labels  # Where a person has labelled the text, that label wins.


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_rows_that_calibrate_or_test_need_the_group_column(split):
    grouped = saved("grouped.csv", rows_of("intents_train.csv").assign(thread=range(420)))
    files = {"train_file": grouped, f"{split}_file": saved("plain.csv", rows_of("intents_test.csv"))}
    with pytest.raises(InputError, match=r"(?s)plain.csv has no column 'thread'.*group_column to null"):
        ready(TextClassificationDataModule(**files, group_column="thread", tokenizer="train"))


SENTENCES = {"row 0": "Trains leave Oslo for the fjord of the north", "row 1": "We flew from Rome to Paris"}
TAGS = {"Oslo": "B-LOC", "Rome": "B-LOC", "Paris": "B-LOC"}


def sheet(with_position, tags=TAGS):
    return [
        {"text": text, "suggested_by": "margin", "sentence_id": name, "words": word, "labels": tags.get(word, "O")}
        | ({"position": position} if with_position else {})
        for name, text in SENTENCES.items()
        for position, word in enumerate(text.split())
    ]


@pytest.mark.parametrize("with_position", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_taggers_sheet_reads_the_same_in_any_order(with_position, seed):
    rows = sheet(with_position)
    random.Random(seed).shuffle(rows)
    found = TokenClassificationDataModule(saved("sheet.csv", rows)).given_rows("train")
    assert {row.id: (row.text, row.labels) for row in found} == {
        name: (text, [TAGS.get(word, "O") for word in text.split()]) for name, text in SENTENCES.items()
    }


def test_without_positions_a_sorted_word_with_two_tags_is_refused():
    rows = sheet(with_position=False)
    rows[4]["labels"] = "B-LOC"
    assert TokenClassificationDataModule(saved("sheet.csv", rows)).given_rows("train")[0].labels[4] == "B-LOC"
    with pytest.raises(InputError, match="'the' stands twice with different tags"):
        TokenClassificationDataModule(saved("sheet.csv", rows[::-1])).given_rows("train")


def test_rows_that_may_have_taught_our_own_answers_only_train():
    train, pool = SAMPLES / "intents_train.csv", rows_of("intents_test.csv")
    answers = pool.rename(columns={"label": "prediction"}).assign(confidence=0.9, abstain=False, unfamiliar=False)
    with pytest.warns(DataWarning, match="may have learnt from train_file"):
        taught = ready(TextClassificationDataModule(train, cheap_file=saved("a.csv", answers), tokenizer="train"))
    assert (list(taught.splits), taught.has_fair_rows) == (["train"], False)
    assert TextClassificationDataModule(train, cheap_file=saved("b.csv", pool)).has_fair_rows
