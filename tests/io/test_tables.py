"""Tables with a row for each text: where the header is, what a quote means, and what writers write."""

import bz2
import csv
import gzip
import lzma
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.test_readers import read
from tests.making import write
from uq_nlp.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*(rows with no text|could also be rows)")
TEXT = st.text(st.sampled_from([*"ab7=#'\\æ東\u2028", *' ,;|\t\n"' * 2]), max_size=10)
LABEL = st.sampled_from(["NA", "None", "1.10", "x y", "x,y", 'x"'])
ORDER = st.permutations(["text", "label", "note"])


def table(rows, order):
    return pd.DataFrame(rows, columns=["text", "label"], dtype=object).assign(note="n")[list(order)]


def expected(rows):
    return [([text], [label]) for text, label in rows]


@pytest.mark.slow
@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(TEXT, LABEL), min_size=1, max_size=5),
    ORDER,
    st.sampled_from([(",", "a.csv"), (";", "a.csv"), ("|", "a.txt"), ("\t", "a.tsv"), ("\t", "a.csv")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["csv", "pandas", "pandas with its index"]),
)
def test_what_the_csv_module_or_pandas_writes_reads_back_whole(rows, order, dialect, quoting, ending, writer):
    frame, (delimiter, name) = table(rows, order), dialect
    if writer == "csv":
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(
                [order, *frame.values]
            )
    else:
        frame.to_csv(name, sep=delimiter, quoting=quoting, lineterminator=ending, index="index" in writer)
    assert read(name) == expected(rows)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(TEXT.filter(str.strip), min_size=1, max_size=4), st.sampled_from([",", ";", "\t"]))
def test_so_does_a_table_of_one_column(texts, delimiter):
    name = "a.tsv" if delimiter == "\t" else "a.csv"
    pd.DataFrame({"text": texts}).to_csv(name, sep=delimiter, index=False)
    assert read(name, labelled=False) == [([text], [None]) for text in texts]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(TEXT.filter(str.strip), LABEL), min_size=1, max_size=4), ORDER)
def test_so_do_the_other_formats_of_pandas(rows, order):
    frame = table(rows, order)
    frame.to_excel("a.xlsx"), frame.to_parquet("a.parquet"), frame.to_csv("a.csv.gz"), frame.to_json("a.json")
    frame.to_json("a.jsonl.gz", orient="records", lines=True)
    for name in ("a.xlsx", "a.parquet", "a.csv.gz", "a.json", "a.jsonl.gz"):
        assert read(name) == expected(rows)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('text,label\nfine,good\n"a 12 inch,bad\nsoft,good\na nail of 3",good\n', 3),
        ('label,text\nbad,poor\ngood,"a pipe\nbad,of 3"\n', 3),
        ('id,text\nt-1,"a pipe\nt-2,soft\nt-3,of 3"\n', 2),
    ],
)
def test_two_stray_quotes_never_swallow_the_rows_between_them(content, line):
    with pytest.raises(InputError, match=f"line {line}: a double quote opens a cell .* also read as rows"):
        read(write("a.csv", content), labelled=False)


def test_in_plain_tsv_they_are_text():
    for others in (["x", "y", "x"], ["x", "y", "z"]):
        texts = ['"a pipe', "soft", 'of 3"']
        content = "text\tlabel\n" + "".join(f"{text}\t{other}\n" for text, other in zip(texts, others, strict=True))
        assert read(write("a.tsv", content)) == expected(zip(texts, others, strict=True))


def test_quotes_that_are_words_never_swallow_the_words_between_them():
    with pytest.raises(InputError, match="line 3: a double quote"):
        read(write("a.csv", 'sentence,word,tag\n1,say,O\n1,",O\n1,hi,O\n1,",O\n'), "tagging")


@pytest.mark.parametrize(
    "text",
    [
        "Hello,\nmy bill is wrong",
        "hi,help me\nthanks",
        "Hi,\nthis is my, bill\nbye",
        "It cost 1,200 euros\n\nRefund it",
    ],
)
def test_a_text_of_several_lines_may_hold_commas(text):
    assert read(write("a.csv", f'text,label\n"{text}",bill\nhi,other\n')) == expected([(text, "bill"), ("hi", "other")])


@pytest.mark.parametrize("content", ['key,text\na,"a pipe\nb,of 3"\n', 'text\n"a pipe\nof 3"\n'])
def test_where_nothing_shows_whether_its_lines_are_rows_that_is_said(content):
    with pytest.warns(DataWarning, match="line 2: a quoted cell spans lines that could also be rows"):
        assert len(read(write("a.csv", content), labelled=False)) == 1


@pytest.mark.parametrize(
    ("content", "labelled", "message"),
    [
        ("text,label,note\nyes,a,\nwell, no,a\n", True, "line 3: the label is ' no', and the label 'a' stands in the"),
        ("text,label,note\nwell, no,b\nyes,a\n", True, "line 2: 3 cells, where line 3 has 2"),
        ("text,note\nyes\nwell, no\n", False, "line 3: 2 cells, where line 2 has 1"),
    ],
)
def test_an_unquoted_comma_never_makes_a_label_or_cuts_a_text(content, labelled, message):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", content), labelled=labelled)


def test_a_row_may_leave_out_empty_cells_at_its_end():
    assert read(write("a.csv", "text,label,note\nyes,a\nno,b,sure\n")) == expected([("yes", "a"), ("no", "b")])


def test_the_header_is_the_first_line_that_can_be_one():
    rows = read(write("a.csv", "topic,text\nx,one\nlabel,text\ny,three\n"), labelled=False)
    assert [texts for texts, _ in rows] == [["one"], ["text"], ["three"]]


def test_no_row_is_left_out_unsaid():
    with pytest.warns(DataWarning) as said:
        assert len(read(write("a.csv", "Tickets,2024\ntext,label\na,x\nText,Label\nb,y\n"))) == 2
    assert ["'Tickets,2024'" in str(said[0].message), "line 4 repeats the header" in str(said[1].message)] == [
        True,
        True,
    ]


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_header_cell_may_span_lines(name, delimiter):
    content = 'text,"a\nnote",label\nhi,n,x\n'.replace(",", delimiter)
    assert read(write(name, content)) == expected([("hi", "x")])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "x\thi, you\ny\ttext\n"),
        ("a.csv", "x;hi, you\ny;text\n"),
        ("a.csv", '0,1\nx,"hi, you"\ny,text\n'),
        ("a.csv", 'label,text\nx,"hi, you"\ny,text\n'),
    ],
)
@pytest.mark.parametrize("text", [1, "1", -1])
def test_columns_by_index_need_no_header(name, content, text):
    assert read(write(name, content), text=text, label=0) == expected([("hi, you", "x"), ("text", "y")])


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_file_is_whole_or_refused(ending, module):
    path, packed = Path(f"a.csv.{ending}"), module.compress(b"text,label\n" + b"007,NA\n" * 99)
    path.write_bytes(packed)
    assert read(path) == expected([("007", "NA")] * 99)
    path.write_bytes(packed[:-9])
    with pytest.raises(InputError, match=r"Cannot read a\.csv"):
        read(path)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


def test_a_workbook_is_read_from_the_sheet_that_has_the_table():
    rows = [["Text", "Label"], ["007", 1], [], [12.0, "1.10"]]
    assert read(workbook(about=[["Notes"]], rows=rows)) == expected([("007", "1"), ("12", "1.10")])
    with pytest.raises(InputError, match="sheets 'train', 'test'"):
        read(workbook(train=rows, test=rows))
    with pytest.warns(DataWarning, match="1 rows of .* have no label"):
        assert len(read(workbook(rows=[*rows, ["hi", "#N/A", "a note"]]))) == 2


def test_a_bad_byte_is_placed():
    Path("a.conll").write_bytes(b"a\tO\n" * 4000 + b"\xed\xa0\tO\n")
    with pytest.raises(InputError, match="line 4001 is not utf-8"):
        read("a.conll", "tagging")
