from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from tests.backbones import FAMILIES
from uq_nlp.data import Schema, Tokenizer
from uq_nlp.data.batching import collate
from uq_nlp.data.encoding import EncodedSplit, windows
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.io.rows import Row, to_dataset
from uq_nlp.tasks import Task

WORDS = ["The", "harbourmaster", "of", "Zzyzx", "didn't", "come", "."]


def encode(backbone, task, segments, max_length=64):
    labels = ["ab"[index % 2] for index in range(len(segments) if task == "tagging" else 1)]
    schema = Schema(Task(task), ("a", "b"), Tokenizer.from_pretrained(backbone))
    return EncodedSplit("test", to_dataset([Row(segments, labels)]), schema, max_length)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("texts", [["Where is my book?"], ["Where is it?", "On the shelf."]])
def test_texts_get_the_ids_that_transformers_gives(backbones, family, texts):
    [row] = encode(backbones[family], "classification", texts).rows
    assert row.input_ids == AutoTokenizer.from_pretrained(backbones[family])(*texts)["input_ids"]


@pytest.mark.parametrize("family", FAMILIES)
def test_words_are_aligned_as_transformers_aligns_them(backbones, family):
    spaced = [f" {word}" for word in WORDS]
    expected = AutoTokenizer.from_pretrained(backbones[family])(spaced, is_split_into_words=True)
    batch = collate(encode(backbones[family], "tagging", WORDS).rows, 0, Task.TAGGING)
    spans = [expected.word_to_tokens(word) for word in range(len(WORDS))]
    assert batch["input_ids"][0].tolist() == expected["input_ids"]
    assert batch.first_piece.tolist() == [span.start for span in spans]
    assert batch.last_piece.tolist() == [span.end - 1 for span in spans]
    labelled = {at: label for at, label in enumerate(batch["labels"][0].tolist()) if label != -100}
    assert labelled == {span.start: word % 2 for word, span in enumerate(spans)}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_word_without_pieces_keeps_its_place(backbones, family):
    split = encode(backbones[family], "tagging", ["a", "\u200b", "b"])
    [row] = split.rows
    _, first, last, _ = row.items[2]
    assert [position for position, *_ in row.items] == [0, 1, 2]
    assert split.schema.tokenizer.backend.decode(row.input_ids[first : last + 1]).strip() == "b"


def test_a_special_token_in_a_text_is_text(backbones):
    [row] = encode(backbones["bert"], "classification", ["a [SEP] b"]).rows
    assert row.input_ids.count(row.input_ids[-1]) == 1


def test_a_long_sentence_is_read_in_overlapping_windows(backbones):
    words = (WORDS * 43)[:300]
    split = encode(backbones["bert"], "tagging", words)
    pieces = split.schema.tokenizer.word_pieces(words)
    read = [(word, row.input_ids[first : last + 1]) for row in split.rows for word, first, last, _ in row.items]
    assert read == [(index, pieces[word]) for index, word in enumerate(words)]
    assert max(len(row.input_ids) for row in split.rows) <= 64
    assert all(row.items[0][1] > 1 for row in split.rows[1:])
    assert not split.truncated


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=40), st.integers(12, 40))
def test_windows_answer_for_every_word_once(lengths, room):
    found = list(windows([0, *accumulate(lengths)], room))
    assert [word for _, owned in found for word in owned] == list(range(len(lengths)))
    assert all(set(owned) <= set(seen) and sum(lengths[word] for word in seen) <= room for seen, owned in found)


@pytest.mark.parametrize(("task", "segments"), [("tagging", ["a", "x." * 50]), ("classification", ["x " * 99, "b"])])
def test_what_is_cut_is_counted_and_warned_of(backbones, task, segments):
    with pytest.warns(DataWarning, match="1 of its .* exceed max_length"):
        split = encode(backbones["bert"], task, segments, max_length=16)
    assert max(len(row.input_ids) for row in split.rows) == 16
    assert split.truncated == {(0, 1 if task == "tagging" else 0)}


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="Cannot load the tokenizer"):
        Tokenizer.from_pretrained(str(tmp_path))
