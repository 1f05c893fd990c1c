import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.making import SAMPLES, intents, ready, write
from uq_nlp.data import TextClassificationDataModule, TokenClassificationDataModule
from uq_nlp.data.detection import datamodule_for
from uq_nlp.data.folds import make_folds
from uq_nlp.errors import InputError
from uq_nlp.io.rows import Row, to_dataset


def rows(texts, labels=None, groups=None):
    columns = zip(texts, labels or "a" * len(texts), groups or [None] * len(texts), strict=True)
    return to_dataset(Row([text], [label], group=group) for text, label, group in columns)


def test_each_fold_has_its_share_of_each_class():
    labels = [*"a" * 50, *"b" * 25, *"c" * 10, *"d" * 5]
    for fold in make_folds(rows([f"text {at}" for at in range(90)], labels), 5, seed=0):
        assert Counter(labels[row] for row in fold.held_out) == {"a": 10, "b": 5, "c": 2, "d": 1}
        assert sorted([*fold.train, *fold.held_out]) == [*range(90)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 9)), max_size=50), st.integers(2, 4), st.booleans())
def test_no_model_sees_a_copy_or_the_group_of_what_it_predicts(drawn, count, grouped):
    drawn += [(100 + group, group) for group in range(10)]
    texts = [f"Text {text}" if at % 2 else f"text  {text}" for at, (text, _) in enumerate(drawn)]
    folds = make_folds(rows(texts, groups=[str(group) for _, group in drawn] if grouped else None), count, seed=1)
    assert sorted(drawn[row][0] for fold in folds for row in fold.held_out) == sorted({text for text, _ in drawn})
    for fold in folds:
        for column in range(1 + grouped):
            assert not {drawn[row][column] for row in fold.train} & {drawn[row][column] for row in fold.held_out}


def test_one_large_group_leaves_no_fold_empty():
    groups = ["large"] * 96 + [*"abcd"]
    folds = make_folds(rows([f"text {at}" for at in range(100)], groups=groups), 5, seed=0)
    assert sorted(len(fold.held_out) for fold in folds) == [1, 1, 1, 1, 96]


def test_too_few_groups_are_refused():
    with pytest.raises(InputError, match="5 folds need as many groups, and there are 2"):
        make_folds(rows([*"abcdef"], groups=[*"xxxyyy"]), 5, seed=0)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, {"train": 420}),
        ({"test_size": 20}, {"train": 400, "test": 20}),
        ({"val_size": 20}, {"train": 400, "val": 10, "calibration": 10}),
    ],
)
def test_under_folds_rows_are_set_aside_only_on_request(options, sizes):
    data = ready(intents(test_file=None, ood_files=None, folds=3, **options))
    assert {name: len(split) for name, split in data.splits.items()} == sizes


def test_folds_that_are_settled_after_setup_give_the_rows_back():
    data = ready(intents(test_file=None))
    data.use_folds(4)
    assert {name: len(split) for name, split in data.splits.items()} == {"train": 420, "other": 80}


def test_a_folds_vocabulary_is_from_its_training_rows_alone():
    words = [f"{letter * 9}" for letter in "abcdefgh"]
    write("a.csv", "text,label\n" + "".join(f"{word} {word} {word},{at % 2}\n" for at, word in enumerate(words)))
    data = ready(TextClassificationDataModule("a.csv", tokenizer="train", folds=2))
    fold = data.training_folds()[0]
    assert np.all([word in data.tokenizer.definition for word in words])
    definition = data.for_fold(fold).tokenizer.definition
    assert [at for at, word in enumerate(words) if word in definition] == [*fold.train]


TEXTS, TAGS = TextClassificationDataModule, TokenClassificationDataModule


@pytest.mark.parametrize(
    ("name", "content", "cls"),
    [
        ("a.csv", "text,label\ngood day,a\nbad,b\n", TEXTS),
        ("a.csv", "text,label\ngood,a\nbad,b\n", TEXTS),
        ("a.tsv", "text\tlabel\ngood\ta\nbad\tb\n", TEXTS),
        ("a.jsonl", '{"text": "good day", "label": "a"}\n', TEXTS),
        ("a.tsv", "Ann\tB-PER\nsat\tO\n\nIt\tO\n", TAGS),
        ("a.txt", "Ann B-PER\nsat O\n\nIt O\n", TAGS),
        ("a.csv", "sentence_id,word,tag\n1,Ann,B-PER\n1,sat,O\n2,It,O\n", TAGS),
        ("a.jsonl", '{"tokens": ["Ann", "sat"], "tags": ["B-PER", "O"]}\n' * 2, TAGS),
        ("a.conll", (SAMPLES / "entities_train.conll").read_text("utf-8"), TAGS),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_a_file_tells_its_task(name, content, cls):
    assert datamodule_for(train_file=write(name, content)) is cls


def test_named_columns_of_single_words_in_sentences_are_for_tagging():
    path = write("a.csv", "sentence_id,form,pos\n1,Ann,PROPN\n1,sat,VERB\n2,It,PRON\n")
    assert datamodule_for(train_file=path, text_column="form", label_column="pos") is TAGS


def test_a_table_of_texts_with_other_columns_gets_the_message_for_texts():
    with pytest.raises(InputError, match=r"(?s)text_column.*If the file is for tagging"):
        datamodule_for(train_file=write("a.tsv", "body\ttopic\ngood day\ta\nbad day\tb\n"))


@pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
@pytest.mark.parametrize(("lone", "shares"), [(0, (0, 0)), (1, (0.1, 0.3))])
def test_small_classes_are_dealt_out_by_chance_only_where_the_file_lacks_some(lone, shares):
    labels = [f"c{index // 2}" for index in range(400)] + ["large"] * 50 + ["lone"] * lone
    words = ["".join(word) for word in itertools.product("abcdefgh", repeat=3)]
    lines = "".join(f"{word},{label}\n" for word, label in zip(words, labels, strict=False))
    data = ready(TextClassificationDataModule(write("a.csv", "text,label\n" + lines), tokenizer="train", folds=5))
    held_out = [
        Counter(data.splits["train"]["labels"][int(row)][0] for row in fold.held_out) for fold in data.training_folds()
    ]
    assert shares[0] <= sum(list(counts.values()).count(2) for counts in held_out) / 200 <= shares[1]
    assert all(9 <= counts["large"] <= 11 for counts in held_out)
