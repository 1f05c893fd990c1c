"""Tagged text in the layouts and schemes that people have it in."""

import json
import re

import numpy as np
import pytest

from tests.cli.running import ENTITIES, fit, metrics_of
from tests.io.test_readers import TAGGED, read
from tests.making import SAMPLES, write
from uq_nlp import load
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.tasks.entities import Entities


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        (
            "a.tsv",
            "#\tnews\t[2009]\t\n1\tOslo\tB-LOC\tO\n2\tligger\tO\tO\n\n#\tweb\n1\tÆrø\tB-LOC\tO\n",
            {"text": 1, "label": 2},
        ),
        ("a.conll", "Oslo\tN\t*\tB-LOC\nligger\tO\n\nÆrø\tN\tB-LOC\n", {"label": -1}),
        ("a.conll", "Oslo N * B-LOC\nligger V O\n\nÆrø N B-LOC\n", {"label": -1}),
        ("a.bio", "B-LOC\tOslo\nO\tligger\n\nB-LOC\tÆrø\n", {"text": 1}),
        ("a.bio", "B-LOC\tOslo\nO\tligger\n\nB-LOC\tÆrø\n", {"label": 0}),
        ("a.conll", "# id 0\nOslo\tB-LOC\nligger\tO\n\n# id 1\tdomain=da\nÆrø\tB-LOC\n", {}),
        ("a.csv", "Sentence#,Word,Tag\n1,Oslo,B-LOC\n1,ligger,O\n2,Ærø,B-LOC\n", {}),
        ("a.csv", "word,SentenceID,tag\nOslo,7,B-LOC\nligger,7,O\nÆrø,3,B-LOC\n", {}),
        ("a.csv", "Oslo,B-LOC\nligger,O\n\nÆrø,B-LOC\n", {"text": 0, "label": 1}),
    ],
)
def test_layouts(name, content, columns):
    assert read(write(name, content), "tagging", **columns) == TAGGED


@pytest.mark.parametrize(
    ("name", "content", "columns", "message"),
    [
        ("a.bio", "O\tin\nO\tit\n\nB-LOC\tOslo\nO\tligger\n", {}, "line 4: column 0 holds tags.*text_column"),
        ("a.pos", "".join(f"{'NV'[at % 2]}\tword{at}\n" for at in range(30)), {}, "If the tags come first"),
        ("a.tsv", "#\tnews\t[2009]\n1\tOslo\tB-LOC\tO\n2\tligger\tO\tO\n", {"label": 2}, "numbers the words"),
        ("a.conll", "Oslo\tN\tB-LOC\nligger\tV\t\n", {"label": -1}, "line 2: a label is missing"),
        ("a.conll", "in O\nNew York B-LOC\n", {"label": -1}, "line 2 has 3 columns"),
        ("a.csv", "sent_id,word,tag\n0,a,O\n1,b,O\n0,c,O\n1,d,O\n", {}, "line 4: the sentence id '0' recurs"),
        ("a.conll", "a\tB-PER\nb\tI-PER\n\nc\tO\nd\tB-PER\ne\tI+PER\n", {}, r"line 6: 'I\+PER' is no entity tag"),
        ("a.conll", "a\tB-PER\nb\tO\n" + "c\t0\n" * 5, {}, "line 3: '0' is no entity tag"),
        ("a.conll", "a\tB-PER\n" + "c\t0\n" * 5, {}, "line 2: '0' is no entity tag"),
        ("a.csv", "word,tag\na,PER-B\nb,PER-I\n\nc,B-PER\n", {}, "line 5: 'B-PER' is no entity tag like 'PER-B'"),
        ("a.jsonl", '{"words": ["a", "b"], "tags": ["B-X", "X"]}', {}, "line 1: 'X' is no entity tag"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_would_be_misread_is_refused(name, content, columns, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content), "tagging", **columns)


def test_sentence_numbers_may_start_over_with_a_document():
    assert len(read(write("a.csv", "sent_id,word,tag\n" + "1,a,O\n1,b,O\n2,c,O\n" * 2), "tagging")) == 4


def test_parts_of_speech_that_are_single_letters_are_no_entity_tags():
    assert len(read(write("a.conll", "".join(f"a{tag}\t{tag}\n" for tag in "NVOSELMU^")), "tagging")[0][1]) == 9


def test_a_form_in_conllu_keeps_its_quotes():
    assert read(write("a.conllu", '1\t"a,b"\t_\tX' + "\t_" * 6), "tagging") == [(['"a,b"'], ["X"])]


@pytest.mark.parametrize(
    "labels",
    [
        ["O", "B-X", "I-X", "E-X", "S-X"],
        ["O", "B-X", "M-X", "E-X", "S-X"],
        ["O", "B_X", "I_X", "L_X", "U_X"],
        ["O", "X-B", "X-I", "X-E", "X-S"],
        ["o", "b-x", "m-x", "e-x", "w-x"],
    ],
)
def test_every_scheme_gives_the_same_entities(labels):
    found = Entities.of(np.array([1, 2, 3, 4, 0, 1, 3]), np.zeros(7), labels)
    assert (found.first.tolist(), found.last.tolist()) == ([0, 3, 5], [2, 3, 6])


@pytest.mark.slow
def test_a_tagger_with_suffix_tags_has_entity_measures_and_entities():
    write("a.conll", re.sub(r"\b([BI])-(\w+)$", r"\2-\1", (SAMPLES / "entities_train.conll").read_text(), flags=re.M))
    checkpoint = fit("--trainer.max_epochs=8", "--data.batch_size=8", data=[ENTITIES[0], "--data.train_file=a.conll"])
    assert metrics_of(checkpoint)["test/span_f1"] > 0.2
    predictor = load(checkpoint)
    results = predictor.predict(words for words, _ in read("a.conll", "tagging")[:30])
    types = {entity["label"] for result in results for entity in result["entities"]}
    assert set() < types <= {label[:-2] for label in predictor.schema.labels}


TEXT = "Ada Roe left Oslo-Nord."


@pytest.mark.parametrize(
    "entities",
    [
        {"label": [[13, 22, "LOC"], [0, 8, "PER"]]},
        {"tokens": [{"text": "Ada"}], "label": [], "spans": [[13, 22, "LOC"], [0, 7, "PER"]]},
        {"spans": [{"start": 0, "end": 7, "label": "PER"}, {"start": 13, "end": 22, "label": "LOC"}]},
        {"entities": [{"start_offset": 0, "end_offset": 7, "label": "PER"}, [13, 22, "LOC"]]},
        {"label": [{"start": 0, "end": 7, "text": "Ada Roe", "labels": ["PER"]}, [13, 22, "LOC"]]},
    ],
)
def test_entities_by_their_offsets(entities):
    rows = read(write("a.jsonl", json.dumps({"text": TEXT, **entities})), "tagging")
    assert rows == [(["Ada", "Roe", "left", "Oslo-Nord", "."], ["B-PER", "I-PER", "O", "B-LOC", "O"])]


def test_an_entity_that_ends_inside_a_word_cuts_it():
    with pytest.warns(DataWarning, match="'Oslo-Nord'"):
        [(words, tags)] = read(write("a.jsonl", json.dumps({"text": TEXT, "label": [[13, 17, "LOC"]]})), "tagging")
    assert (words[3:5], tags[3:5]) == (["Oslo", "-Nord"], ["B-LOC", "O"])


@pytest.mark.parametrize(
    ("entities", "message"),
    [
        ([[0, 7, "PER"], [4, 12, "X"]], "'Ada Roe', 'Roe left' overlap"),
        ([[13, 99, "LOC"]], "does not fit its text"),
        ([{"start": 1, "end": 8, "text": "Ada Roe", "label": "PER"}], "does not fit its text"),
        (["B-PER", "O"], "give a list of words"),
    ],
)
def test_offsets_that_cannot_be_right(entities, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        read(write("a.jsonl", json.dumps({"text": TEXT, "label": entities})), "tagging")
