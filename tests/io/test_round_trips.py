"""What we write reads back the same, and is fit for a person to fill in."""

import datetime
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.making import REPOSITORY, write
from uq_nlp.analysis.label_sheets import label_choices, label_sheet
from uq_nlp.analysis.selection import Pick
from uq_nlp.io.columns import Columns, Needs
from uq_nlp.io.header import HeaderRule
from uq_nlp.io.reader import Reader
from uq_nlp.io.rows import Row
from uq_nlp.io.table_files import write_table
from uq_nlp.io.tables import open_table
from uq_nlp.io.text import File
from uq_nlp.tasks import Task

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
PIECES = ["'", "=", "@", "-", "+1", "a", " b", "\x0b", "_x000B_", "_x005F_", "\t", "\n", '"', ","]


def records(name):
    return [record for _, record in open_table(File.at(Path(name)), HeaderRule(["text"])).records]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@settings(max_examples=15, derandomize=True, deadline=None)
@given(texts=st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join), min_size=20, max_size=20))
def test_any_text_reads_back_the_same(tmp_path_factory, ending, texts):
    path = tmp_path_factory.mktemp("table") / f"sheet.{ending}"
    texts = [f"{text}z" for text in texts]
    write_table(path, [{"text": text, "suggested_by": "margin"} for text in texts])
    assert [record["text"] for record in records(path)] == texts


def test_a_workbooks_numbers_and_dates_stay_so_in_another():
    values = ["007", 12, 2.5, datetime.datetime(2026, 3, 1), datetime.datetime(2026, 3, 1, 8, 30), True]
    write_table(Path("first.xlsx"), [dict(zip(["text", *"abcde"], values, strict=True))])
    write_table(Path("second.xlsx"), records("first.xlsx"))
    assert list(list(openpyxl.load_workbook("second.xlsx").active.values)[1]) == values


@pytest.mark.parametrize(
    ("values", "due"),
    [([{}, {}], ["{}", "{}"]), (["\ud800", "a"], ["\\ud800", "a"]), ([2**60 + 1, 0.5], [str(2**60 + 1), "0.5"])],
)
def test_values_that_parquet_has_no_type_for_become_text(values, due):
    write_table(Path("t.parquet"), [{"meta": value, "number": 1} for value in values])
    assert pyarrow.parquet.read_table("t.parquet").to_pydict() == {"meta": due, "number": [1, 1]}


def test_nanosecond_times_are_read_without_pandas():
    times = [pyarrow.array([count], pyarrow.timestamp("ns")) for count in (1000, 1001)]
    nested = pyarrow.StructArray.from_arrays(times[1:], ["at"])
    pyarrow.parquet.write_table(pyarrow.table([["a"], *times, nested], ["text", "even", "odd", "meta"]), "t.parquet")
    script = (
        f"import sys; sys.modules['pandas'] = None; sys.path.insert(0, {str(REPOSITORY)!r}); from pathlib import Path;"
        "from uq_nlp.io.arrow import File, parquet_records; print(list(parquet_records(File.at(Path('t.parquet')))))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "'even': datetime.datetime(1970, 1, 1, 0, 0, 0, 1)" in printed
    assert printed.count("'1970-01-01 00:00:00.000001001'") == 2


def test_a_sheets_question_mark_is_no_class_and_spaces_are_underscores():
    write("sheet.csv", "text,suggested_by,label\none,margin,?\ntwo,margin,Pay fine\n")
    rows = Reader(Task.CLASSIFICATION).rows([Path("sheet.csv")], Needs(), ["pay_fine", "renew"])
    assert [(row.text, row.labels) for row in rows] == [("two", ["pay_fine"])]


def test_a_workbook_offers_the_classes_and_wraps_its_texts():
    labels = ["=a, b", *(f"class number {number}" for number in range(40))]
    picks = [Pick(Row([text], [None], columns={"text": text}), "margin", 0.1) for text in ("short", "long " * 60)]
    sheet = label_sheet(picks, "margin", Task.CLASSIFICATION, Columns(), False)
    write_table(Path("sheet.xlsx"), sheet, choices=label_choices(Task.CLASSIFICATION, Columns(), labels))
    workbook = openpyxl.load_workbook("sheet.xlsx")
    [rule] = workbook.active.data_validations.dataValidation
    assert (workbook.active["E1"].value, str(rule.sqref)[:4], rule.formula1) == ("label", "E2:E", "classes!$A$1:$A$41")
    assert [(cell.value, cell.data_type) for [cell] in workbook["classes"].rows] == [(label, "s") for label in labels]
    assert (workbook.active.column_dimensions["A"].width, workbook.active["A3"].alignment.wrap_text) == (70, True)
    assert len(records("sheet.xlsx")) == 2


def test_a_taggers_sheet_is_linear_in_the_words_and_reads_back():
    sizes = []
    for count in (200, 2000):
        words = [f"word{number}" for number in range(count)]
        pick = Pick(Row(words, [None] * count, columns={"text": " ".join(words)}), "margin", 0.1)
        sheet = label_sheet([pick], "margin", Task.TAGGING, Columns(), False)
        write_table(path := Path(f"{count}.csv"), [{**row, "labels": "X"} for row in sheet][::-1])
        sizes.append(path.stat().st_size)
    assert sizes[1] < 12 * sizes[0]
    assert Reader(Task.TAGGING).rows([path], Needs())[0].segments == words
