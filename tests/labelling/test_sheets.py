import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from tests.cli.running import uq_nlp
from tests.labelling.making import WORDS, start
from uq_nlp.errors import InputError
from uq_nlp.labelling.sheets import exchange_sheets


def rewrite(path, change):
    book = openpyxl.load_workbook(path)
    sheet = book.worksheets[0]
    rows = change([list(row) for row in sheet.iter_rows(min_row=2, values_only=True)])
    sheet.delete_rows(2, sheet.max_row)
    for row in rows:
        sheet.append(row)
    book.save(path)


def fill(path, table, count=None):
    def filled(rows):
        for row in rows[:count]:
            row[2] = table.label[int(row[0])]
        return sorted(rows, key=lambda row: row[1])

    rewrite(path, filled)


def test_a_whole_job_by_sheets(backbones, table):
    table.drop(columns="label").to_csv("in.csv", index=False)
    flags = ["--input=in.csv", "--labels=[fine, hours, room]", "--max_error=0.1", f"--backbone={backbones['bert']}"]
    printed = uq_nlp("label", "--output=job", *flags)
    Path("in.csv").write_text("text\nthe job has its own copy\n")
    for _ in range(12):
        if "Fill in" in printed:
            fill(max(Path("job").glob("sheet_*.xlsx")), table)
            printed = uq_nlp("label", "--output=job")
    assert "With 90% confidence, at most 10% of all the file's rows have a wrong label." in printed
    result = pd.read_csv("job/result/labelled.csv", dtype=str)
    assert result.id.equals(table.id)
    assert (result.label != table.label).mean() <= 0.1


def test_a_sheet_lists_the_classes_and_shows_no_other_column(backbones, table):
    [path] = exchange_sheets(start(table.assign(llm=table.label), backbones["bert"], cheap_column="llm")).to_fill
    sheets = pd.read_excel(path, sheet_name=None, header=None)
    rows, choices = sheets.values()
    assert rows.iloc[0].tolist()[:3] == ["row", "text", "label"]
    assert not rows.isin(list(WORDS)).any(axis=None)
    assert set(choices[0]) >= {*WORDS, "?"}


def test_a_sorted_and_partly_filled_sheet_is_taken_once(checking, table):
    [(path, size)] = exchange_sheets(checking).to_fill.items()
    fill(path, table, 5)
    done = exchange_sheets(checking)
    assert (done.num_taken, done.to_fill) == (5, {path: size - 5})
    with checking.current() as state:
        text, _ = state.answers.copy().popitem()
        assert all(table.label[text] == label for text, (label,) in state.answers.items())
    checking.add([text], ["?"])
    assert exchange_sheets(checking).num_taken == 0
    with checking.current() as state:
        assert state.answers[text] is None


@pytest.mark.parametrize("kind", [int, float])
def test_a_copy_comes_back_as_csv(checking, table, kind):
    [(path, size)] = exchange_sheets(checking).to_fill.items()
    fill(shutil.copy(path, "back.xlsx"), table)
    pd.read_excel("back.xlsx").astype({"row": kind}).to_csv("back.csv", index=False, sep=";", encoding="utf-8-sig")
    assert exchange_sheets(checking, [Path("back.csv")]).num_taken == size


def test_a_column_that_was_sorted_alone_is_refused(checking, table):
    [path] = exchange_sheets(checking).to_fill
    fill(path, table)
    read = checking.progress.read
    rewrite(path, lambda rows: [[other[0], *row[1:]] for row, other in zip(rows, rows[::-1], strict=True)])
    with pytest.raises(InputError, match="sorted without the others"):
        exchange_sheets(checking)
    assert checking.progress.read == read


def test_texts_that_look_like_formulas_or_numbers_come_back(backbones):
    table = pd.DataFrame({"text": ["=1+1", "007", "hello مرحبا", "a\x0bb", "long " * 9000], "label": "fine"})
    job = start(table, backbones["bert"])
    [path] = exchange_sheets(job).to_fill
    book = openpyxl.load_workbook(path)
    for row in book.worksheets[0].iter_rows(min_row=2):
        assert row[1].data_type == "s"
        row[2].value = "fine"
    book.save(path)
    assert exchange_sheets(job).num_taken == 5


@pytest.fixture
def long_sheet(backbones):
    """Its texts differ only after a long common beginning."""
    table = pd.DataFrame({"text": [f"{'dear library ' * 400}{end}" for end in WORDS], "label": list(WORDS)})
    job = start(table, backbones["bert"])
    [path] = exchange_sheets(job).to_fill
    fill(path, table)
    return job, path


def test_long_texts_with_one_beginning_are_told_apart(long_sheet):
    job, path = long_sheet
    rewrite(path, lambda rows: [[other[0], *row[1:]] for row, other in zip(rows, rows[::-1], strict=True)])
    with pytest.raises(InputError, match="sorted without the others"):
        exchange_sheets(job)


def test_a_long_text_may_come_back_cut(long_sheet):
    job, path = long_sheet
    rewrite(path, lambda rows: [[row[0], row[1][:4000], *row[2:]] for row in rows])
    assert exchange_sheets(job).num_taken == 3


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_spreadsheet_asks_about_a_new_class_but_not_about_joined_ones(backbones, table, multi_label):
    [path] = exchange_sheets(start(table[:30], backbones["bert"], multi_label=multi_label)).to_fill
    [rule] = openpyxl.load_workbook(path).worksheets[0].data_validations.dataValidation
    assert rule.showErrorMessage is not multi_label
