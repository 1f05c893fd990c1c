from collections import Counter

import pytest

from uq_nlp.data.sampling import split_off, subsample
from uq_nlp.errors import InputError
from uq_nlp.io.rows import Row, to_dataset


def rows(labels, group=lambda row: None):
    return to_dataset(Row(["w " * (1 + row % 7)], [label], str(row), group(row)) for row, label in enumerate(labels))


@pytest.mark.parametrize("seed", range(5))
def test_a_subsample_has_distinct_rows_in_proportion(seed):
    drawn = subsample(rows("a" * 60 + "b" * 39 + "c"), 20, seed)
    assert len(set(drawn["id"])) == 20
    assert Counter(labels[0] for labels in drawn["labels"])["a"] in (11, 12, 13)


def test_smaller_subsamples_lie_inside_larger_ones_and_seeds_differ():
    whole = rows("abc" * 40)
    small, large, other = (set(subsample(whole, size, seed)["id"]) for size, seed in [(10, 1), (50, 1), (50, 2)])
    assert small < large != other


def test_too_large_a_subsample_gives_both_numbers():
    with pytest.raises(InputError, match=r"train_size is 7.* only 6"):
        subsample(rows("ababab"), 7, 0)


def test_a_split_is_stratified_and_loses_nothing():
    kept, taken = split_off(rows("a" * 80 + "b" * 20), 0.25, 0, "val_size")
    assert Counter(labels[0] for labels in taken["labels"]) == {"a": 20, "b": 5}
    assert sorted(map(int, [*kept["id"], *taken["id"]])) == list(range(100))


def test_groups_stay_whole():
    kept, taken = split_off(rows("ab" * 50, lambda row: str(row // 5)), 20, 0, "val_size")
    assert len(taken) == 20
    assert not set(kept["group"]) & set(taken["group"])
    with pytest.raises(InputError, match="in 1 groups"):
        split_off(rows("abab", lambda row: "one"), 0.5, 0, "val_size")
