"""The automatic splits of the user's own file."""

import json
from collections import Counter
from itertools import combinations

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.making import SAMPLES, entities, intents, ready, write
from uq_nlp.data.overlap import text_keys
from uq_nlp.data.splitting import hold_out, without_copies
from uq_nlp.errors import DataWarning
from uq_nlp.io.rows import Row, digest, to_dataset

ROWS = pd.read_csv(SAMPLES / "intents_train.csv")


def splits_of(rows, **options):
    rows.to_csv("a.csv", index=False)
    data = ready(intents(train_file="a.csv", test_file=None, ood_files=None, **options))
    return {name: text_keys(split) for name, split in data.splits.items()}


def sides(splits):
    return {text: name for name, texts in splits.items() for text in texts}


def test_rows_that_are_given_twice_are_held_out_as_if_given_once():
    once = splits_of(ROWS)
    with pytest.warns(DataWarning, match="420 of the 840 training rows repeat"):
        twice = splits_of(
            pd.concat([ROWS, ROWS.assign(text=" " + ROWS.text.str.upper())]).sample(frac=1, random_state=0)
        )
    assert {name: sorted(texts) for name, texts in twice.items()} == {
        name: sorted(texts * 2 if name == "train" else texts) for name, texts in once.items()
    }


def test_copies_in_a_validation_file_count_once():
    pd.concat([ROWS[:40]] * 3).to_csv("val.csv", index=False)
    with pytest.warns(DataWarning, match="80 validation rows repeat"):
        splits = splits_of(ROWS[40:], val_file="val.csv")
    assert len({*splits["val"], *splits["calibration"]}) == len(splits["val"] + splits["calibration"]) == 40


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_new_row_moves_few_others(seed):
    new = ROWS.iloc[[50 * seed]].assign(text=f"a new request {seed}")
    before, after = (sides(splits_of(rows, split_seed=seed)) for rows in (ROWS, pd.concat([new, ROWS])))
    assert sum(after[text] != side for text, side in before.items() if side == "test") <= 2
    assert sum(after[text] != side for text, side in before.items()) <= 12


def test_so_does_a_new_tagged_sentence():
    content = (SAMPLES / "entities_train.conll").read_text()
    files = (write("a.conll", content), write("b.conll", "Ada\tB-PER\nleft\tO\n\n" + content))
    before, after = (text_keys(ready(entities(train_file=file, test_file=None)).splits["test"]) for file in files)
    assert len(set(before) - set(after)) <= 2


@pytest.mark.slow
def test_each_label_has_its_share_and_each_row_its_chance():
    rows = to_dataset(Row([f"text {row}"], ["aaab"[row % 4]]) for row in range(40))
    taken = [hold_out(rows, 8, seed, "val_size")[1] for seed in range(200)]
    assert all(Counter(label for [label] in split["labels"]) == {"a": 6, "b": 2} for split in taken)
    times = Counter(text for split in taken for text in text_keys(split))
    assert len(times) == 40
    assert 20 < min(times.values()) < max(times.values()) < 60  # 40 +- 5.7 each.


def test_which_of_two_labels_a_text_keeps_does_not_follow_the_order():
    rows = [Row([f"text {row}"], [label]) for label in "ab" for row in range(200)]
    kept = [sorted(without_copies(to_dataset(order), 0).to_list(), key=str) for order in (rows, rows[::-1])]
    assert kept[0] == kept[1]
    assert 75 < sum(row["labels"] == ["a"] for row in kept[0]) < 125


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 15), st.sampled_from("ab"), st.sampled_from([None, *"uvwx"])), max_size=40))
def test_no_text_and_no_group_stands_on_both_sides_and_no_text_is_lost(drawn):
    rows = [Row([f"own {row}"], ["a"]) for row in range(20)]
    rows += [Row([f"text {text}"], [label], None, group) for text, label, group in drawn]
    parts = hold_out(to_dataset(rows), 0.3, 0, "val_size")
    for first, second in combinations(parts, 2):
        assert not set(text_keys(first)) & set(text_keys(second))
        assert set(first["group"]) & set(second["group"]) <= {None}
    assert {text for part in parts for text in text_keys(part)} == set(text_keys(to_dataset(rows)))
    assert len(set(text_keys(parts[1]))) == len(parts[1])


def test_a_phrase_that_all_groups_share_does_not_join_them():
    rows = ROWS.assign(thread=[row // 6 for row in range(420)])
    rows.loc[::6, "text"] = "thanks"
    assert 45 < len(splits_of(rows, group_column="thread")["test"]) < 60


def test_the_first_rules_are_at_hand_to_repeat_a_run():
    stored = SAMPLES.parents[1] / "tests/stored/format_1"
    run = json.loads((stored / "study/intents/lstm/all/0/run.json").read_text())
    files = {f"{split}_file": stored / f"data/intents_{split}.csv" for split in ("train", "test")}
    for version, is_same in ((1, True), (2, False)):
        assert (
            digest(intents(**files, val_size=0.4, split_version=version).whole_splits()["val"])
            == run["recipe"]["rows"]["val"]
        ) is is_same
