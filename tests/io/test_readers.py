import csv
import json
from pathlib import Path

import datasets
import pandas as pd
import pytest

from tests.making import write
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.io.columns import Columns, Needs
from uq_nlp.io.reader import Reader
from uq_nlp.io.rows import to_dataset
from uq_nlp.tasks import Task


def read(path, task="classification", encoding="utf-8", labelled=True, **columns):
    rows = to_dataset(
        Reader(Task(task), Columns(**columns), encoding, case_sensitive_labels=True).rows([Path(path)], Needs(labelled))
    )
    return [(row["segments"], row["labels"]) for row in rows]


TAGGED = [(["Oslo", "ligger"], ["B-LOC", "O"]), (["Ærø"], ["B-LOC"])]
CLEAN = [(["blåbær, tak"], ["food"]), (["hej"], ["greeting"])]
AWKWARD = ["null", "NA", '"open', "007", "1e5", "a\u2028b", "it's", "#tag", "TRUE"]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Oslo\tB-LOC\nligger\tO\n\nÆrø\tB-LOC\n", {}),
        ("Oslo B-LOC\nligger   O\n\nÆrø B-LOC", {}),
        ("\ufeffOslo\tB-LOC\r\nligger\tO\r\n\r\nÆrø\tB-LOC\r\n", {}),
        ("\n\nOslo\tB-LOC \nligger\tO\n \n\t\n\nÆrø\tB-LOC\n\n\n", {}),
        ("Oslo N B-LOC x\nligger V O y\n\nÆrø N B-LOC z\n", {"label": 2}),
        ("word\ttag\nOslo\tB-LOC\nligger\tO\n\n# sent_id = 2\nÆrø\tB-LOC\n", {}),
    ],
)
def test_conll_as_people_save_it(content, columns):
    assert read(write("a.conll", content), "tagging", **columns) == TAGGED


def test_a_hash_is_a_word_and_docstart_is_not():
    path = write("a.conll", "-DOCSTART- O\n#tag O\n# O\nOslo B-LOC")
    assert read(path, "tagging") == [(["#tag", "#", "Oslo"], ["O", "O", "B-LOC"])]


def test_conllu_keeps_syntactic_words_only():
    words = [("1-2", "ettei", "_"), ("1", "ett", "SCONJ"), ("2", "e\u2028i", "AUX"), ("2.1", "on", "_")]
    lines = ["\t".join([number, form, "_", tag, *"______"]) for number, form, tag in [*words, ("3", "10 000", "NUM")]]
    path = write("a.conllu", "# text = ettei 10 000\n" + "\n".join(lines))
    assert read(path, "tagging") == [(["ett", "e\u2028i", "10 000"], ["SCONJ", "AUX", "NUM"])]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\n"blåbær, tak",food\nhej,greeting\n'),
        ("a.CSV", '\ufeff"text","label"\r\n"blåbær, tak","food"\r\n"hej","greeting"'),
        ("a.csv", "My data;;\n;;\nText; label ;\nblåbær, tak;food;\n;;\n\nhej; greeting ;\n"),
        ("a.csv", "sep=;\ntext;label\nblåbær, tak;food\nhej;greeting\n"),
        ("a.csv", ',label,text\n0,food,"blåbær, tak"\n1,greeting,hej\n'),
        ("a.tsv", "text\tlabel\rblåbær, tak\tfood\rhej\tgreeting\r"),
        ("a.jsonl", '{"text": "blåbær, tak", "label": "food"}\n\n{"label": "greeting", "text": "hej"}\n'),
        ("a.json", '[\n{"text": "blåbær, tak", "label": "food"},\n{"label": "greeting", "text": "hej"}\n]'),
    ],
)
def test_tables_as_people_save_them(name, content):
    assert read(write(name, content)) == CLEAN


def test_plain_tsv_changes_no_text():
    path = write("a.tsv", "text\tlabel\n" + "".join(f"{text}\tx\n" for text in AWKWARD))
    assert [texts[0] for texts, _ in read(path)] == AWKWARD


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
def test_quoted_files_change_no_text(name, delimiter):
    texts = [*AWKWARD, "one, two; three", "line\n\nbreak", 'say "hi"', "tab\there"]
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("text", "label"), *((text, "NA") for text in texts)])
    assert read(name) == [([text], ["NA"]) for text in texts]


def test_parquet_with_numbers_and_class_names():
    pd.DataFrame({"text": ["a", "b"], "label": [1.0, None]}).to_parquet("a.parquet")
    assert read("a.parquet", labelled=False) == [(["a"], ["1"]), (["b"], [None])]
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["no", "yes"]))
    datasets.Dataset.from_dict({"text": ["a", "b"], "label": [1, 0]}, features).to_parquet("b.parquet")
    assert read("b.parquet") == [(["a"], ["yes"]), (["b"], ["no"])]


def test_a_whole_number_is_one_label_however_it_is_written():
    assert [labels for _, labels in read(write("a.csv", "text,label\na,1.0\nb,1\nc,1.10\n"))] == [
        ["1"],
        ["1"],
        ["1.10"],
    ]


def test_tagging_from_lists():
    path = write("a.jsonl", "\n".join(json.dumps({"words": words, "labels": labels}) for words, labels in TAGGED))
    assert read(path, "tagging") == TAGGED


def test_several_text_columns():
    assert read(write("a.csv", "a,b,label\nx,y,z\n"), text=["b", "a"]) == [(["y", "x"], ["z"])]


def test_an_ood_file_needs_no_labels():
    assert read(write("a.csv", 'text\nhej\n"a, b"\n'), labelled=False) == [(["hej"], [None]), (["a, b"], [None])]
    assert read(write("a.conll", "a\nb\n"), "tagging", labelled=False) == [(["a", "b"], [None, None])]


def test_a_row_without_text_is_kept_with_a_warning():
    with pytest.warns(DataWarning, match="line 2"):
        assert read(write("a.csv", "text,label\n,x\n")) == [([""], ["x"])]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_stated(encoding):
    path = write("a.csv", 'text,label\n"blåbær, tak",food\nhej,greeting\n', encoding)
    with pytest.raises(InputError, match=r"a\.csv .* encoding option"):
        read(path)
    assert read(path, encoding=encoding) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\na,\nb,\n", "has a label. Fill them in"),
        (
            "a.csv",
            "sentence,label\na,x\n",
            "no column 'text', only 'sentence', 'label' in its first row. Set text_column, or if that row is data",
        ),
        ("a.csv", "text,label\na,b,x\n", "line 2: 3 cells"),
        ("a.csv", 'text,label\n"open,x\nb,y\n', "line 2: a cell opens with a double quote"),
        ("a.csv", "text,text,label\na,b,x\n", "2 columns named 'text'"),
        ("a.csv", "text,label\n", "holds no rows"),
        ("a.csv", "", "holds no rows"),
        ("a.jsonl", '{"text": "a", "label": "x"}\n{"text": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"text": "a", "label": ["x", "y"]}\n', "line 1: .* where one label is due"),
        ("a.parquet", "text,label", "as Parquet"),
        ("a.xlsx", "text,label", "as a workbook"),
        ("a.xls", "", "Save it as .xlsx"),
        ("a.csv.gz", "text,label", "Not a gzipped file"),
        ("a.jsonl", '{"text": ' + "[" * 100_000 + "}", "line 1: .* nested too deeply"),
        ("a.json", '{"text": "a", "label": ' + "9" * 5000 + "}", "line 1: .* too many digits"),
        ("a.conll", "a\tO\nb\n", "line 2 has 1 columns"),
        ("a.conll", "a\tO\tO\n", "Set label_column"),
        ("a.conllu", "a\tO\n", "line 1: CoNLL-U needs ten"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_input_names_the_file_and_the_cause(name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(write(name, content), "tagging" if ".conll" in name else "classification")
    assert name in str(caught.value)


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"gone\.csv does not exist"):
        read("gone.csv")


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", "word,tag\nOslo,B-LOC\nligger,O\n,\nÆrø,B-LOC\n", {}),
        ("a.csv", "Sentence #;Word;POS;Tag\ns1;Oslo;N;B-LOC\n;ligger;V;O\ns2;Ærø;N;B-LOC\n", {}),
        (
            "a.tsv",
            "n\tform\tner\n1\tOslo\tB-LOC\n\n1\tligger\tO\n2\tÆrø\tB-LOC\n",
            {"text": "form", "label": "ner", "id": "n"},
        ),
    ],
)
def test_tagging_from_a_spreadsheet(name, content, columns):
    assert read(write(name, content), "tagging", **columns) == TAGGED


def test_conll_that_a_spreadsheet_has_quoted():
    path = write("a.tsv", '""""\tO\n","\tO\n"\tO\n"hi"\tO\n')
    assert read(path, "tagging") == [(['"', ",", '"', '"hi"'], ["O"] * 4)]


@pytest.mark.parametrize("indent", [None, 2])
def test_json_from_pandas_and_under_a_key(indent):
    rows = pd.DataFrame({"text": ["blåbær, tak", "hej"], "label": ["food", "greeting"]})
    for orient in ("columns", "records", "table"):
        rows.to_json("a.json", orient=orient, indent=indent)
        assert read("a.json") == CLEAN


@pytest.mark.parametrize(
    ("name", "task", "start", "repeated", "count", "message"),
    [
        ("a.csv", "classification", "text,label\n", "a,{}\n", 2001, "more than 2,000 distinct labels.*label_column"),
        ("a.conll", "tagging", "", "a O\n", 10_001, "line 1: .* 10,000 words.*blank lines"),
        ("a.csv", "tagging", "word,tag\n", "a,O\n", 10_001, "10,000 words"),
        ("a.csv", "classification", "text,label\n", "a", 1_000_001, "line 2: .* 1,000,000 characters"),
        ("a.jsonl", "classification", "", "a", 1_000_001, "line 1: .* 1,000,000 characters"),
    ],
)
def test_a_limit_is_named_before_the_rest_is_read(name, task, start, repeated, count, message):
    content = start + "".join(repeated.format(row) for row in range(count))
    with pytest.raises(InputError, match=message):
        read(write(name, content + repeated * 100 + "\n\0"), task)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("word,tag\nOslo,B-LOC\nligger,O\n", "no breaks between sentences"),
        ("words,labels\n\"['a', 'b']\",\"['O', 'O']\"\n", "a cell holds a list"),
    ],
)
def test_a_table_that_has_no_row_for_each_word(content, message):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", content), "tagging")
