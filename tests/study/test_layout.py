"""The table that a study's file asks for."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.cli.running import uq_nlp
from tests.making import write
from tests.study.making import put, study_file
from uq_nlp.errors import InputError
from uq_nlp.study.layout import TableLayout
from uq_nlp.study.records import write_plan
from uq_nlp.study.report import write_report

ODD = "A & B_1 50% #{x} [^~\\] <$>"
COLUMNS = {
    "test/selective/error": "Error",
    "test/calibrated/ece": ODD,
    "ood/auroc/max_prob": "AUROC",
    "test/span_f1": None,
}


@pytest.fixture
def _reported(monkeypatch):
    monkeypatch.setattr("uq_nlp.study.report.corpus_plots", lambda corpus: [])
    for name, size in (("a", 50), ("b", 50), ("left_out", 50), ("a", 1000)):
        own = {"test/selective/error": size / 1e4, "test/calibrated/ece": ord(name[0]) / 1e4, "ood/auroc/max_prob": 0.5}
        put(f"c/{name}/{size}/0", **own)
    write_plan(Path("out"), {}, TableLayout.of({"methods": {"b": ODD, "a": "Ours"}, "columns": COLUMNS}, "table"))
    write_report("out")


@pytest.mark.usefixtures("_reported")
def test_one_table_has_the_chosen_methods_and_columns_across_the_sizes():
    text = Path("out/table.md").read_text("utf-8")
    header, _, *rows = (
        [cell.strip() for cell in line[1:-1].split("|")] for line in text.splitlines() if line[:1] == "|"
    )
    assert [header[3], header[4][-1], header[5:]] == ["Error", "↓", ["AUROC ↑"]]
    assert [[row[0], row[1][:4], *row[3:5]] for row in rows] == [
        ["50", r"A \&", "0.005", "0.0098"],
        ["", "Ours", "0.005", "0.0097"],
        ["1,000", "Ours", "0.100", "0.0097"],
    ]
    assert "No run has the table's columns 'test/span_f1'" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="Needs pdflatex, with booktabs and graphicx.")
@pytest.mark.usefixtures("_reported")
def test_the_latex_compiles():
    shutil.move("out/table.tex", "chosen.tex")
    Path("out/study.json").unlink()
    write_report("out")
    body = r"\input{chosen}\input{out/table}"
    write(
        "paper.tex", r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}" + body + r"\end{document}"
    )
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"], capture_output=True)
    assert done.returncode == 0, done.stdout[-1000:]
    assert b"Overfull" not in done.stdout


@pytest.mark.parametrize("columns", [["ece"], ["test/eec"], ["test/calibrated/auroc"]])
def test_a_mistyped_column_is_refused(columns):
    with pytest.raises(InputError, match="is no column"):
        TableLayout.of({"columns": columns}, "table")


@pytest.mark.slow
def test_a_new_table_repeats_no_run():
    study = yaml.safe_load(study_file().read_text())
    uq_nlp("study", "study.yaml", "--output=out")
    write(
        "study.yaml",
        yaml.safe_dump(study | {"table": {"methods": {"lstm": "Our LSTM"}, "columns": ["test/conformal/width"]}}),
    )
    assert "0 to do" in uq_nlp("study", "study.yaml", "--output=out")
    assert "| 60 | Our LSTM | 1 |" in Path("out/table.md").read_text("utf-8")
    for mistyped in ({"methods": ["other"]}, {"columns": ["ohter/auroc"]}):
        write("study.yaml", yaml.safe_dump(study | {"table": mistyped}))
        with pytest.raises(SystemExit, match="2"):
            uq_nlp("study", "study.yaml", "--output=out", "--dry-run")
