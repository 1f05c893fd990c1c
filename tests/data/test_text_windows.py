from dataclasses import replace
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uq_nlp.data import Schema, Tokenizer
from uq_nlp.data.encoding import Encoding
from uq_nlp.data.padding import budget_batches, with_windows
from uq_nlp.data.text_windows import MAX_TOKENS, TextWindows


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.integers(1, 90), min_size=1, max_size=3), st.integers(0, 3), st.integers(10, 40))
def test_every_token_is_read_and_every_window_has_the_prompt_and_each_text(lengths, prompt_length, max_length):
    prompt = ["prompt"] * prompt_length
    bodies = [[(text, at) for at in range(length)] for text, length in enumerate(lengths)]
    layout = TextWindows(max_length, (1, 1, 1), max_tokens=1000)
    windows = layout([prompt + bodies[0], *bodies[1:]], prompt_length)
    assert all(sum(map(len, window)) + len(window) + 1 <= max_length for window in windows)
    assert all(window[0][:prompt_length] == prompt and all(window) for window in windows)
    for text, body in enumerate(bodies):
        read = [token for window in windows for token in window[text] if token != "prompt"]
        assert read[: len(body)] == body
        assert len(lengths) > 1 or read == body


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_text_is_cut_only_past_the_limit(backbones, family):
    tokenizer = replace(Tokenizer.from_pretrained(backbones[family]), prompt="the book: ")
    [[piece]] = tokenizer.pieces([" the"])
    schema = Schema("classification", ("a", "b"), tokenizer, MAX_TOKENS)
    encoding = Encoding([[" ".join(["the"] * count)] for count in (3, MAX_TOKENS, MAX_TOKENS + 1)], schema, 64)
    assert MAX_TOKENS >= 16_000
    assert encoding.truncated == {(2, 0)}
    start = len(tokenizer.frame[0] + tokenizer.prompt_pieces)
    for row, count in zip(encoding.rows, (3, MAX_TOKENS, MAX_TOKENS), strict=True):
        windows = with_windows([row])
        assert [*chain(*(window.input_ids[start:-1] for window in windows))] == [piece] * count
        assert {tuple(window.input_ids[:start]) for window in windows} == {tuple(encoding.rows[0].input_ids[:start])}


def test_a_schema_without_the_limit_keeps_one_row_for_a_text(backbones):
    schema = Schema("classification", ("a", "b"), Tokenizer.from_pretrained(backbones["bert"]))
    encoding = Encoding([["the " * 100]], schema, 64)
    assert (encoding.lengths, encoding.truncated) == ([64], {(0, 0)})


def test_a_batch_of_long_texts_has_a_bounded_number_of_tokens():
    assert [len(batch) for batch in budget_batches([20_000, 20_000, *[4000] * 8, 500, 500], 32)] == [1, 1, 4, 4, 2]
