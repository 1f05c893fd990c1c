import json

import pytest

from tests.cli.running import ENTITIES, INTENTS, fit, metrics_of
from tests.io.test_readers import read
from tests.making import entities, intents, ready, write
from uq_nlp import load
from uq_nlp.data.labels import labels_in
from uq_nlp.errors import DataWarning, InputError


def rows(labels, name="a.csv"):
    return write(name, "text,label\n" + "".join(f'{name} {row},"{label}"\n' for row, label in enumerate(labels)))


def own(labels, **options):
    return ready(intents(**{"train_file": rows(labels), "test_file": None, "ood_files": None} | options))


def test_spellings_of_a_label_are_one_class_in_every_file():
    with pytest.warns(DataWarning, match="case_sensitive_labels.*'Spam' as 'spam'"):
        data = own(["Spam", "spam", "spam ", "ham"] * 10, test_file=rows(["SPAM", "Ham"], "b.csv"))
    assert (data.labels, data.splits["test"]["labels"][:]) == (["ham", "spam"], [["spam"], ["ham"]])


def test_unless_case_tells_classes_apart():
    assert own(["Spam", "spam", "spam "] * 10, case_sensitive_labels=True).labels == ["Spam", "spam"]


def test_minus_one_is_pointed_out_and_can_mean_no_label():
    labels = ["0", "1", "-1"] * 20
    with pytest.warns(DataWarning, match='-1 counts as a class.*"no label".*label_names'):
        assert own(labels).labels == ["-1", "0", "1"]
    with pytest.warns(DataWarning, match="20 rows .* are left out"):
        data = own(labels, label_names={"-1": None})
    assert sum(labels_in(split).total() for split in data.splits.values()) == sum(map(len, data.splits.values())) == 40
    checkpoint = fit(data=[INTENTS[0], "--data.train_file=a.csv", '--data.label_names={"-1": null, "1": good}'])
    assert load(checkpoint).schema.labels == ("0", "good")
    assert metrics_of(checkpoint)["test/num_labelled"] == 6


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b", "a#b"],
        ["a", "b", "b; A"],
        ["a", "b", "a,b"],
        ["a", "b", "a;c"],
        ["a", "b;c", "b;a", "a;b"],
        ["['a']", "['b']", "['a', 'b']"],
    ],
)
def test_several_labels_in_a_cell_are_refused(labels):
    with pytest.raises(InputError, match=r"line 4: .* joins labels, where one is due"):
        read(rows(labels))


@pytest.mark.parametrize("labels", [["C", "C#", "C++"], ["food#price", "drinks#price", "food#taste"], ["a, b", "a"]])
def test_other_labels_may_hold_those_marks(labels):
    assert [label for _, [label] in read(rows(labels))] == labels


def test_a_joined_label_can_be_named_as_a_class():
    assert own(["a", "b", "a#b"] * 10, label_names={"a#b": "both"}).labels == ["a", "b", "both"]


def test_a_list_of_one_label_is_that_label():
    assert read(write("a.jsonl", '{"text": "hi", "label": ["x"]}')) == [(["hi"], ["x"])]


def tagged(tags):
    return write("a.jsonl", "\n".join(json.dumps({"tokens": ["a", "b", f"c{row}"], "tags": tags}) for row in range(30)))


def test_whole_numbers_as_tags_are_pointed_out_and_can_be_named():
    with pytest.warns(DataWarning, match="tags are numbers.*label_names"):
        ready(entities(train_file=tagged([1, 2, 0]), test_file=None, ood_files=None))
    checkpoint = fit(data=[ENTITIES[0], "--data.train_file=a.jsonl", "--data.label_names=[O, B-PER, I-PER]"])
    metrics = metrics_of(checkpoint)
    assert metrics["test/num_entities"] == metrics["test/num_sentences"] > 0


def test_so_are_types_without_a_scheme():
    with pytest.warns(DataWarning, match="no known scheme"):
        ready(entities(train_file=tagged(["PER", "LOC", "O"]), test_file=None, ood_files=None))


def test_words_can_be_without_a_label():
    flags = ["--data.train_file=" + str(tagged(["B-X", -100, "O"])), '--data.label_names={"-100": null}']
    metrics = metrics_of(fit(data=[ENTITIES[0], *flags]))
    assert 3 * metrics["test/num_labelled"] == 2 * metrics["test/num_items"]


def test_label_names_meets_every_spelling_and_leaves_no_doubt_unsaid():
    assert own(["a", "b", "Junk", "junk"] * 10, label_names={"junk": None}).labels == ["a", "b"]
    with pytest.warns(DataWarning, match="label_names names 'jnuk', but the labels"):
        own(["a", "b", "junk"] * 10, label_names={"jnuk": None})
    with pytest.raises(InputError, match="line 4: label_names lists names for 0 to 2, and the label is 3"):
        own([1, 2, 3] * 10, label_names=["bad", "fair", "good"])


def test_a_label_that_stands_once_is_pointed_out():
    with pytest.warns(DataWarning, match="only once .* 'Category'"):
        own(["Category", *["a", "b"] * 20])


def test_an_entity_type_has_one_spelling():
    data = ready(entities(train_file=tagged(["B-LOC", "I-Loc", "O"]), test_file=None, ood_files=None))
    assert data.labels == ["B-LOC", "I-LOC", "O"]
