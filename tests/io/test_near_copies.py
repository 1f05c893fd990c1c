import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uq_nlp.io import near_copies
from uq_nlp.io.near_copies import NearCopies, Sketch, originals

OTHERS = ["the weather is fine", "my parcel never came", "where can I park"]
"""With these, a class has three groups, and so follows no template."""


def joined(texts, kinds=None):
    return originals([*texts, *OTHERS], [*(kinds or "a" * len(texts)), *"aaa"])[: len(texts)]


def random_texts(count, length, seed=0):
    return ["".join(letters) for letters in np.random.default_rng(seed).choice([*"abcdefghijklmnop"], (count, length))]


@pytest.mark.parametrize(
    "pair",
    [
        ("ok", "O.K.!"),
        ("parcel 12 is late", "Parcel 98765 is late"),
        ("I would like to know when my new card will arrive", "I would like to know when my new card will arrrive"),
        ("मेरा कार्ड खो गया", "मेरा कार्ड खो गया।"),
        ("我的卡丢了", "我的卡丢了。"),
    ],
)
def test_near_copies_are_joined_within_a_label(pair):
    assert joined(pair) == [0, 0]
    assert joined(pair, "ab") == [0, 1]


@pytest.mark.parametrize("pair", [("I like it", "I don't like it"), ("कि", "का"), ("😀", "😡"), ("?", "!")])
def test_other_texts_are_not(pair):
    assert joined(pair) == [0, 1]


def test_copies_are_joined_whatever_their_labels():
    assert joined(["Hello  there", "hello there"], "ab") == [0, 0]


def test_no_text_is_joined_along_a_chain():
    [text] = random_texts(1, 160)
    first, second, third = (text[:length] for length in (100, 120, 140))
    assert joined([second, third]) == [0, 0]
    assert joined([first, second, third]) == [0, 0, 2]


def test_the_whole_of_a_long_text_counts():
    start, first, second = random_texts(3, 2500)
    assert joined([start + first, start + second]) == [0, 1]
    assert joined([start + first, start + first + "x"]) == [0, 0]


def test_a_template_joins_only_texts_that_share_their_symbols_too():
    texts = [f"Here is how the purchase that I made today has made me feel {face}" for face in "😀🥳😍"]
    assert originals([*texts, f"{texts[0]}!"], "aaaa") == [0, 1, 2, 0]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.text("abc ?", max_size=12), st.sampled_from("xy")), max_size=12), st.randoms())
def test_the_order_of_the_rows_makes_no_difference(rows, random):
    def groups(rows):
        firsts = originals([text for text, _ in rows], [kind for _, kind in rows])
        return {frozenset(row for row, own in zip(rows, firsts, strict=True) if own == first) for first in firsts}

    assert groups(rows) == groups(random.sample(rows, len(rows)))


def test_the_hash_finds_nearly_all_at_the_limit_and_none_below_it():
    texts, known = random_texts(400, 103), NearCopies()
    for text in texts:
        known.add(Sketch.of(text))
    # The first 83 letters have 80 of the 100 runs, and the first 81 have 78.
    found = [known.find(Sketch.of(text[:84])) == number for number, text in enumerate(texts)]
    assert np.mean(found) > 0.98
    assert [known.find(Sketch.of(text[:79])) for text in texts] == [None] * 400


def test_comparisons_do_not_grow_with_the_rows_of_a_template(monkeypatch):
    compared = []
    monkeypatch.setattr(near_copies, "are_similar", lambda *_: compared.append(1))
    texts = [f"please tell me where my order has got to {code}" for code in random_texts(1500, 8)]
    originals(texts, "a" * 1500)
    assert 1500 < len(compared) <= 1500 * near_copies.BANDS
