"""Every way to write down several labels gives the same rows."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.making import ready, rows_of, topics, write
from uq_nlp.data import MultiLabelDataModule, TextClassificationDataModule, TokenClassificationDataModule
from uq_nlp.data.detection import datamodule_for
from uq_nlp.errors import DataWarning, InputError

TEXTS = ["one text", "a second", "the third", "number four"]
LABELS = [["fee", "late"], ["fee"], ["late"], []]
RIGHT = [["fee", "late"], ["fee"], ["late"], ["(none)"]]


def read(name, **options):
    """As the bare fit does."""
    cls = datamodule_for(train_file=name, **options)
    assert cls is MultiLabelDataModule
    return [row.labels for row in cls(name, **options).given_rows("train")]


def table(cells, column="labels"):
    pd.DataFrame({"text": TEXTS[: len(cells)], column: cells}).to_csv("a.csv", index=False)
    return "a.csv"


def lines(records):
    return write("a.jsonl", "".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("column", ["label", "labels", "Tags"])
@pytest.mark.parametrize("mark", [";", "; ", ",", ", ", "|", "#", "+"])
def test_joined_cells(mark, column):
    assert read(table([mark.join(labels) or "[]" for labels in LABELS], column)) == RIGHT


@pytest.mark.parametrize("column", ["label", "labels"])
@pytest.mark.parametrize(
    "printed", [str, json.dumps, lambda labels: str(np.array(labels)), lambda labels: f"[{', '.join(labels)}]"]
)
def test_lists_as_a_csv_holds_them(printed, column):
    assert read(table([*map(printed, LABELS)], column)) == RIGHT


def test_lists_in_json_parquet_and_a_dataframe():
    frame = pd.DataFrame({"text": TEXTS, "labels": [["late", "fee", "Late"], *LABELS[1:]]})
    frame.to_parquet("a.parquet")
    with pytest.warns(DataWarning, match="differ only in case"):
        assert read(frame) == read("a.parquet") == read(lines(frame.to_dict("records"))) == RIGHT


def test_a_mark_within_a_label_joins_nothing():
    assert read(table(["c++;c#", "c#", "food, drink;c++", "food, drink"]))[::2] == [
        ["c#", "c++"],
        ["c++", "food, drink"],
    ]
    assert read(table(["food#price,staff#manner", "staff#manner", "food#price"]))[0] == ["food#price", "staff#manner"]
    assert read(lines({"text": "a", "labels": own} for own in (["a;b", "c"], ["a"], ["b"])))[0] == ["a;b", "c"]


def test_fasttext():
    write("a.txt", "__label__late __label__fee one text\n__label__fee a second\n")
    assert read("a.txt") == RIGHT[:2]


def test_the_exports_of_tools():
    def choices(labels):
        return [{"from_name": "topic", "type": "choices", "value": {"choices": labels}}] if labels else []

    pairs = list(zip(TEXTS, LABELS, strict=True))
    studio = [{"data": {"text": text}, "annotations": [{"result": choices(own)}]} for text, own in pairs]
    argilla = [
        {"fields": {"text": text}, "responses": {"topic": [{"value": own, "user_id": "u"}]}, "status": "completed"}
        for text, own in pairs
    ]
    prodigy = [{"text": text, "accept": own, "answer": "accept", "_task_hash": 1} for text, own in pairs]
    spacy = [{"text": text, "cats": {name: float(name in own) for name in ("fee", "late")}} for text, own in pairs]
    for records in (studio, argilla, prodigy, spacy):
        assert read(lines(records)) == RIGHT


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE")])
def test_columns_of_0_and_1(yes, no):
    write("a.csv", f"text,fee,late\na,{yes},{yes}\nb,{yes},{no}\nc,{no},{yes}\nd,{no},{no}\ne,,\nf,x,\n")
    with pytest.warns(DataWarning, match="1 rows of .* have no label"):
        assert read("a.csv", label_column=["fee", "late"]) == [*RIGHT, ["fee"]]


def test_a_list_of_0_and_1_names_its_labels_by_their_places():
    name = lines({"text": "a", "labels": flags} for flags in ([1, 0, 1], [0, 0, 0], [0, 1, 0]))
    assert read(name, label_names=["fee", "card", "late"]) == [["fee", "late"], ["(none)"], ["card"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,fee,late\na,0,\n", "line 2: 'late' is empty, where others are 0"),
        ("text,fee,late\na,0.7,1\n", "line 2: 'fee' must be 0 or 1, not '0.7'"),
        ("text,fee\na,1\n", "no column 'late'"),
    ],
)
def test_doubtful_columns_are_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", content), label_column=["fee", "late"])


@pytest.mark.parametrize("cells", [([0, 1], [1, 0]), ([0, 1], [1, 1])])
def test_two_flags_could_be_two_labels(cells):
    with pytest.raises(InputError, match="give each a column"):
        read(lines({"text": "a", "label": cell} for cell in cells))


def test_an_empty_cell_is_not_labelled_unless_it_is_given_a_name():
    name = table([";".join(labels) for labels in LABELS])
    with pytest.warns(DataWarning) as notices:
        assert read(name) == RIGHT[:3]
    assert "If it means that no label applies" in str(notices[0].message)
    assert read(name, label_names={"": "(none)"}) == RIGHT


def test_other_files_keep_their_task():
    one_each = lines({"text": "a b", "label": own} for own in (["fee"], ["late"], []))
    assert datamodule_for(train_file=one_each) is TextClassificationDataModule
    tagged = lines({"tokens": ["in", "Oslo"], "labels": ["O", "B-LOC"]} for _ in range(2))
    assert datamodule_for(train_file=tagged) is TokenClassificationDataModule
    with pytest.raises(InputError):
        read(lines({"text": "in Oslo", "labels": ["O", "B-LOC"]} for _ in range(2)))


def test_a_batch_has_a_0_or_1_for_each_label():
    data = ready(topics(folds=5))
    assert "(none)" not in data.labels
    due = rows_of("topics.csv").set_index("text").labels
    for batch in data.dataloader("train"):
        assert batch["labels"].is_floating_point()
        for [text], target in zip(batch.texts, batch.target, strict=True):
            assert set(np.array(data.labels)[target.bool()]) == set(due[text].split(";")) - {"[]"}


@pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
def test_folds_keep_each_labels_share():
    random = np.random.default_rng(0)
    shares = np.geomspace(0.02, 0.4, 12)
    labels = [[f"l{at}" for at in np.flatnonzero(random.random(12) < shares)] for _ in range(500)]
    texts = [" ".join(map(str, random.integers(10**6, size=5))) for _ in labels]
    data = ready(topics(train_file=pd.DataFrame({"text": texts, "labels": labels}), folds=5))
    given = data.splits["train"]["labels"][:]
    folds = [Counter(label for row in fold.held_out for label in given[row]) for fold in data.training_folds()]
    counts = np.array([[fold[label] for fold in folds] for label in data.labels])
    assert counts.min() > 0
    assert (counts.var(1, ddof=1) / counts.mean(1)).mean() < 0.4  # Folds by chance would have nearly 1.
