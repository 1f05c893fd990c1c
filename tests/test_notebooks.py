"""The notebooks run from top to bottom in a real kernel."""

import ast
import re

import nbclient
import nbformat
import pytest

from tests.making import REPOSITORY


def shown_by(name, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(REPOSITORY / "notebooks" / f"{name}.ipynb", 4)
    nbclient.execute(notebook, timeout=600)
    return [output["data"] for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]


@pytest.mark.slow
def test_from_data_to_curves_and_words(monkeypatch, tmp_path):
    shown = shown_by("calibration", monkeypatch, tmp_path)
    assert ast.literal_eval(shown[1]["text/plain"])["test/span_f1"] > 0.3
    assert sum("image/png" in output for output in shown) == 3
    assert shown[-1]["text/html"].count("<span") == 17


@pytest.mark.slow
def test_someone_elses_model(monkeypatch, tmp_path):
    figures = ast.literal_eval(shown_by("own_model", monkeypatch, tmp_path)[-1]["text/plain"])
    assert figures["auroc"] > 0.6
    assert 0.8 < figures["coverage"] <= 1


@pytest.mark.slow
def test_from_a_data_frame_to_decisions_and_the_page(monkeypatch, tmp_path):
    shown = [output["text/html"] for output in shown_by("colab", monkeypatch, tmp_path) if "text/html" in output]
    [answers] = [table for table in shown if "<th>abstain</th>" in table]
    cells = [re.findall("<td>(.*?)</td>", row) for row in answers.split("<tr>")[1:]]
    assert [(row[3], row[4]) for row in cells] == [("False", "False"), ("True", "True")]
    assert cells[0][1] == "renew_loan"
    assert "renew" in cells[0][5]
    assert "The most confident mistakes" in shown[-1]
