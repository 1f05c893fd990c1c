"""What annotation tools and other classifiers' users have, each in its maker's layout."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.making import write
from uq_nlp.data.detection import datamodule_for
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.io.inputs import NewText, read_text_inputs
from uq_nlp.io.text import File
from uq_nlp.tasks import Task

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
FERRY = "The ferry to Oslo is late"
OSLO = {"start": 13, "end": 17, "text": "Oslo"}
TAGS = ["O", "O", "O", "B-LOC", "O", "O"]


def read(path, **options):
    """As the bare fit does."""
    options = {"train_file": str(path) if isinstance(path, Path) else path, **options}
    data = datamodule_for(**options)(**options)
    return [(row.text, *row.labels) for row in data.given_rows("train")]


def saved(name, content):
    lines = map(json.dumps, content) if name.endswith("l") else [json.dumps(content)]
    return write(name, "\n".join(lines))


def new_texts(path):
    return [row.text for row in read_text_inputs(File.at(path), NewText(Task.CLASSIFICATION, ["a", "b"]))]


def test_rows_without_a_label_are_left_out_and_counted():
    with pytest.warns(DataWarning, match="2 rows of .*part.csv have no label"):
        assert read(write("part.csv", "text,label\none,a\ntwo,\nthree, \nfour,b\n")) == [("one", "a"), ("four", "b")]


def chosen(*labels, **more):
    result = [{"from_name": "topic", "to_name": "body", "type": "choices", "value": {"choices": labels}}]
    return {"was_cancelled": False, "result": result if labels else [], **more}


def test_label_studios_json_goes_by_majority_and_never_by_a_prediction():
    annotations = {
        "agreed": [chosen("a"), chosen("b"), chosen("b"), chosen("a", was_cancelled=True)],
        "tied": [chosen("a"), chosen("b")],
        "cancelled": [chosen("a", was_cancelled=True)],
        "untouched": [],
        "plain": [chosen(), chosen("a")],
    }
    tasks = [
        {"id": number, "data": {"body": text}, "annotations": own, "predictions": [chosen("c")]}
        for number, (text, own) in enumerate(annotations.items())
    ]
    with pytest.warns(DataWarning) as notices:
        assert read(path := saved("tasks.json", tasks)) == [("agreed", "b"), ("plain", "a")]
    said = " ".join(str(notice.message) for notice in notices)
    assert all(part in said for part in ("1 rows were cancelled", "of 1 rows are tied on 'topic'", "3 rows of"))
    assert new_texts(path) == list(annotations)


def test_a_label_that_came_with_the_data_is_no_annotators():
    tasks = [
        {"data": {"text": text, "label": "old"}, "annotations": own} for text, own in (("x", [chosen("a")]), ("y", []))
    ]
    assert read(saved("tasks.json", tasks)) == [("x", "a")]


def test_of_several_questions_one_must_be_named():
    both = {"result": [*chosen("a")["result"], chosen("glad")["result"][0] | {"from_name": "mood"}]}
    path = saved("tasks.json", [{"data": {"text": "one text"}, "annotations": [both]}])
    with pytest.raises(InputError, match=r"no column 'label', only .*'topic', 'mood'. Set label_column"):
        read(path)
    assert read(path, label_column="mood") == [("one text", "glad")]


def test_label_studios_entities_make_a_tagger_from_json_and_from_csv():
    span = OSLO | {"labels": ["LOC"]}
    marked = {"result": [{"from_name": "ner", "type": "labels", "value": span}]}
    tasks = [(FERRY, [marked, marked, {"result": []}]), ("No name here", [{"result": []}]), ("Not seen yet", [])]
    due = [(FERRY, *TAGS), ("No name here", "O", "O", "O")]
    assert read(saved("tasks.json", [{"data": {"text": text}, "annotations": own} for text, own in tasks])) == due
    rows = [(1, 1, json.dumps([span]), FERRY), (1, 2, json.dumps([span]), FERRY), (1, 3, "", FERRY)]
    rows += [(2, 4, "", "No name here"), (3, "", "", "Not seen yet")]
    pd.DataFrame(rows, columns=["id", "annotation_id", "label", "text"]).assign(annotator=1).to_csv(
        "t.csv", index=False
    )
    assert read(Path("t.csv")) == due


def test_label_studios_csv_has_a_row_for_each_annotator():
    rows = "id,annotation_id,annotator,text,topic\n1,1,1,one,a\n1,2,2,one,b\n1,3,3,one,b\n2,4,1,two,a\n"
    assert read(write("t.csv", rows), label_column="topic") == [("one", "b"), ("two", "a")]
    assert len(new_texts(Path("t.csv"))) == 4


def test_argillas_json_and_its_data_sets():
    said = {"agreed": "abb", "tied": "ab", "discarded": "a", "untouched": "", "plain": "a"}
    nested, flat = [], []
    for text, labels in said.items():
        head = {
            "id": text,
            "status": "pending" if text in ("discarded", "untouched") else "completed",
            "_server_id": "x",
        }
        responses = [{"value": label, "user_id": str(user)} for user, label in enumerate(labels)]
        suggestions = {"topic": {"value": "c", "score": None, "agent": "model"}}
        nested.append(head | {"fields": {"body": text}, "responses": {"topic": responses}, "suggestions": suggestions})
        status = ["discarded" if text == "discarded" else "submitted"] * len(labels)
        columns = {"": list(labels), ".users": [one["user_id"] for one in responses], ".status": status}
        own = {f"topic.responses{ending}": values or None for ending, values in columns.items()}
        flat.append(head | {"text": text, "topic.suggestion": "c"} | own)
    pd.DataFrame(flat).to_parquet("records.parquet")
    for source in (saved("records.json", nested), Path("records.parquet"), pd.DataFrame(flat)):
        assert read(source) == [("agreed", "b"), ("plain", "a")]


def test_argillas_spans():
    responses = {"ner": [{"value": [{"start": 13, "end": 17, "label": "LOC"}], "user_id": "1"}]}
    records = [{"fields": {"text": FERRY}, "responses": responses, "status": "completed"}] * 2
    assert read(saved("records.json", records)) == [(FERRY, *TAGS)] * 2


def test_an_accepted_row_without_spans_has_no_entities_and_a_blank_one_is_left_out():
    rows = [{"text": "All is calm"}, {"text": " "}, {"text": FERRY, "spans": [OSLO | {"label": "LOC"}]}]
    assert read(saved("p.jsonl", [row | {"answer": "accept"} for row in rows])) == [
        ("All is calm", "O", "O", "O"),
        (FERRY, *TAGS),
    ]
    with pytest.raises(InputError, match=r"line 1: it has no 'spans'. Make that \[\] if the text has no entity"):
        read(saved("p.jsonl", rows))


def test_offsets_in_utf_16_name_the_span_and_its_line():
    late = {"start": 16, "end": 20, "text": "Oslo", "label": "LOC"}
    rows = [{"text": FERRY, "spans": [OSLO | {"label": "LOC"}]}, {"text": f"🚂 {FERRY}", "spans": [late]}]
    with pytest.raises(InputError, match=r"line 2: the entity 'Oslo' from 16 to 20 .* does not fit its text"):
        read(saved("p.jsonl", rows))


@pytest.mark.parametrize("name", ["rows.txt", "rows.train"])
def test_fasttext(name):
    path = write(name, '__label__a one, "two"\n\n__label__b\tthree __label__b\n')
    assert read(path) == [('one, "two"', "a"), ("three", "b")]
    assert new_texts(path) == ['one, "two"', "three"]
    assert read(write(name, "__label__a __label__b one\n")) == [("one", "a", "b")]


def test_a_folder_for_each_class():
    for name in ("mail/spam/1.txt", "mail/spam/.DS_Store", "mail/ham/7", "mail/README"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write(name, f"\ufeffThe text\r\nof {name}\r\n")
    assert read(Path("mail")) == [("The text\nof mail/ham/7", "ham"), ("The text\nof mail/spam/1.txt", "spam")]
    with pytest.raises(InputError, match=r"mail.ham is no file. A folder must hold a folder for each class"):
        read(Path())


def test_rasas_examples():
    content = """nlu:
- intent: yes
  examples: |
    - sure - why not
    - to [Oslo](city) or [Rome]{"entity": "city"}
- synonym: Oslo
  examples: |
    - Christiania
- intent: bye
  examples:
  - text: |
      see you
"""
    assert read(write("nlu.yml", content)) == [
        ("sure - why not", "yes"),
        ("to Oslo or Rome", "yes"),
        ("see you", "bye"),
    ]
    with pytest.raises(InputError, match="Of YAML, only Rasa's training data is read"):
        read(write("other.yaml", "- text: one\n"))


def test_an_object_of_rows_by_id():
    rows = {"7": {"text": "one", "label": "a"}, "9": {"text": "two", "label": "b"}}
    assert read(saved("rows.json", rows)) == [("one", "a"), ("two", "b")]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        (
            "s.json",
            '{"train": [["one", "a"]], "test": [["two", "b"]]}',
            {},
            "list of lists under each of 'train', 'test'",
        ),
        ("s.json", '[["one", "a"]]', {}, "record 1: it is no object with named fields. Give a list of objects"),
        ("s.csv", "a;Hello, one\nb;Hello, two, thanks\n", {}, "in its first row.* add a header line"),
        ("s.csv", "a;Hi, one\nb;Hi; two, thanks, bye\n", {"text_column": 1, "label_column": 0}, "uneven numbers of"),
        ("missing", None, {}, r"does not exist. Check the path.$"),
        ("missing.csv", None, {}, r"does not exist. Check the path.$"),
    ],
)
def test_what_is_not_read_says_what_was_found(name, content, options, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content) if content else Path(name), **options)


def test_files_in_two_encodings_get_advice_that_works():
    files = [str(write(f"{name}.csv", f"text,label\ncafé {name},a\n", name)) for name in ("utf-8", "cp1252")]
    with pytest.raises(InputError, match=r"cp1252.csv at line 2 is not utf-8 text. Save it as UTF-8"):
        read(files)
    with pytest.raises(InputError, match=r"utf-8.csv is UTF-8, and not cp1252.* save any other file as UTF-8"):
        read(files, encoding="cp1252")
    assert read(files[1:], encoding="cp1252") == [("café cp1252", "a")]


def test_a_first_line_of_prose_is_no_header():
    assert new_texts(write("new.txt", "Hi, text\nme back\n")) == ["Hi, text", "me back"]
    with pytest.raises(InputError, match="looks like csv"):
        new_texts(write("new.txt", "text, label\none, a\n"))
