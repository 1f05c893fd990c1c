"""``predict`` writes tables that keep the input's columns, and keep text as text."""

import csv
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from tests.cli.running import uq_nlp
from tests.making import SAMPLES, write
from uq_nlp import load
from uq_nlp.errors import InputError
from uq_nlp.io import table_files, workbook_files

READERS = {".csv": pd.read_csv, ".xlsx": pd.read_excel, ".parquet": pd.read_parquet}
READERS[".tsv"] = lambda path: pd.read_csv(path, sep="\t")
TEXTS = ["when do you open", 'a "quoted",\ttext\non two lines', "æøå 日本語"]


def predict(checkpoint, source, output, *flags):
    uq_nlp("predict", "--ckpt_path", checkpoint, "--input", source, "--output", output, *flags)


@pytest.mark.parametrize("ending", READERS)
def test_a_table_has_the_inputs_columns_then_the_answers(checkpoint, ending):
    pd.DataFrame({"ticket": list("abc"), "text": TEXTS, "confidence": list("xyz")}).to_csv("new.csv", index=False)
    predict(checkpoint, "new.csv", f"out{ending}", "--max_error=0.5", "--chunk_size=2")
    table, due = READERS[ending](f"out{ending}"), load(checkpoint, max_error=0.5).predict(TEXTS)
    assert list(table.columns[:6]) == ["ticket", "text", "input_confidence", "prediction", "confidence", "abstain"]
    assert (list(table.text), list(table.input_confidence)) == (TEXTS, list("xyz"))
    assert list(table.prediction) == [one["label"] for one in due]
    assert list(table.abstain) == [one["abstain"] for one in due]
    assert list(table.alternative_2) == [one["alternatives"][1]["label"] for one in due]
    assert list(table["score/entropy"]) == pytest.approx([one["uncertainty"]["entropy"] for one in due], abs=1e-5)


def test_formulas_stay_text_and_numbers_stay_numbers(checkpoint):
    write("new.csv", "text,=head,note,note\n=1+1,-3.5,#N/A,@x\n,,a\x01,\n")
    predict(checkpoint, "new.csv", "out.csv"), predict(checkpoint, "new.csv", "out.xlsx")
    rows = [row[:4] for row in csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())]
    assert rows[:2] == [["text", "'=head", "note", "note_"], ["'=1+1", "-3.5", "#N/A", "'@x"]]
    assert json.loads(uq_nlp("predict", "--ckpt_path", checkpoint, "--input=out.csv").split("\n")[0])["text"] == "=1+1"
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet[2][:4]] == [
        (one, "s") for one in ("=1+1", "-3.5", "#N/A", "@x")
    ]
    assert sheet.max_row == 3


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_records_may_differ_in_their_fields_and_types(checkpoint, ending):
    records = [{"text": "a", "n": 1, "mixed": 1}, {"text": "b", "n": 2.5, "mixed": "x", "late": ["y"]}]
    predict(checkpoint, write("new.jsonl", "\n".join(map(json.dumps, records))), f"out{ending}", "--chunk_size=1")
    table = READERS[ending](f"out{ending}")
    assert list(table.columns[:5]) == ["text", "n", "mixed", "late", "prediction"]
    assert (list(table.n), list(table.mixed)) == ([1, 2.5], ["1", "x"])


def test_what_a_workbook_cannot_hold_is_refused_and_the_old_file_stays(monkeypatch):
    write("out.xlsx", "mine")
    monkeypatch.setattr(workbook_files, "SHEET_ROWS", 2)
    for rows in ([{"a": 1}] * 3, [{"a": "x" * 40_000}]):
        with pytest.raises(InputError, match="Write CSV or Parquet"):
            table_files.write_table(Path("out.xlsx"), rows)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_a_tagger_writes_conll_or_a_row_for_each_entity(tagger):
    for ending in (".jsonl", ".conll", ".csv"):
        predict(tagger, SAMPLES / "entities_test.conll", f"out{ending}")
    due = [json.loads(line) for line in Path("out.jsonl").read_text("utf-8").splitlines()]
    found = [
        [line.split("\t") for line in block.split("\n")]
        for block in Path("out.conll").read_text("utf-8").strip().split("\n\n")
    ]
    assert [[(word, tag, decision == "abstain") for word, tag, _, decision in block] for block in found] == [
        [(word["text"], word["label"], word["abstain"]) for word in one["words"]] for one in due
    ]
    table = pd.read_csv("out.csv")
    assert len(table) > 10
    assert list(zip(table.row, table.entity, table.prediction, strict=True)) == [
        (row, entity["text"], entity["label"]) for row, one in enumerate(due) for entity in one["entities"]
    ]
    assert [row.text[row.start : row.end] for row in table.itertuples()] == list(table.entity)
