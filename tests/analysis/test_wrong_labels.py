from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from tests.calibration.making import outputs
from uq_nlp.analysis import confused_pairs, doubtful_labels


def test_rows_go_by_the_odds_against_their_label_and_name_their_copies():
    rows = outputs([[0.6, 0.4], [0.9, 0.1], [0.3, 0.7], [0.5, 0.5], [0.8, 0.2]], ["a", "b", "a", None, "z"])
    found = doubtful_labels(replace(rows, text=["One", "one ", "two", "three", "four"]))
    assert [one["row"] for one in found] == [4, 1, 2, 0]
    assert found[1] == {
        "row": 1,
        "given": "b",
        "given_probability": 0.1,
        "suggested": "b",
        "suggested_probability": 0.1,
        "probability_wrong": None,
        "model_label": "a",
        "copies_say": "a",
    }
    assert [one["copies_say"] for one in found] == [None, "a", None, "b"]
    assert sorted(confused_pairs(rows)) == [("a", "b", 1, 0.5), ("b", "a", 1, 1.0), ("z", "a", 1, 1.0)]


def test_a_slip_to_a_similar_class_weighs_more_than_one_to_another():
    """The model often doubts between a and b, and between c and d."""
    usual = [[0.8, 0.2, 0, 0], [0.2, 0.8, 0, 0], [0, 0, 0.8, 0.2]] * 30
    rows = outputs([[0.02, 0, 0.98, 0], [0.02, 0.98, 0, 0], *usual], ["a", "a", *"abc" * 30])
    assert [one["row"] for one in doubtful_labels(rows)[:2]] == [1, 0]


def test_a_sentence_goes_by_its_worst_word_and_shows_the_whole_span():
    labels = ["O", "B-LOC", "I-LOC"]
    probs = np.array([[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.02, 0.03, 0.95], [0.7, 0.2, 0.1], [0.6, 0.3, 0.1]])
    rows = outputs(probs, ["O", "B-LOC", "O", "O", "O"], sentence=[0, 0, 0, 0, 1], labels=labels)
    first, second = doubtful_labels(replace(rows, text=["in", "New", "York", "today", "Hi"]))
    assert (first["span"], first["first_word"], first["given"], first["suggested"]) == (
        "New York",
        1,
        "B-LOC O",
        "B-LOC I-LOC",
    )
    assert (first["given_probability"], second["given_probability"]) == (0.02, 0.6)
    assert confused_pairs(rows) == [("O", "LOC", 1, pytest.approx(1 / 4))]


def test_a_change_is_suggested_only_where_the_label_is_more_likely_wrong_than_right():
    random, labels = np.random.default_rng(0), [*"abcdefghij"]
    true = random.integers(10, size=2000)
    probs = special.softmax(3 * (random.normal(size=(2000, 10)) + 3 * np.eye(10)[true]), 1)
    assert (probs.argmax(1) != true).sum() > 150
    for planted, least, most in ((0, 0, 5), (100, 70, 110)):
        given = np.where(np.arange(2000) < planted, (true + random.integers(1, 10, 2000)) % 10, true)
        found = doubtful_labels(outputs(probs, [labels[index] for index in given], labels=labels))
        changed = [one for one in found if one["suggested"] != one["given"]]
        assert least <= len(changed) <= most
        assert all(one["probability_wrong"] > 0.5 for one in changed)
        assert sum(one["row"] < planted for one in changed) >= 0.75 * len(changed) * bool(planted)
