"""The tables of docs/results.md, and the script that makes them."""

from pathlib import Path

import pytest

from benchmarks.claims import tables
from tests.making import REPOSITORY
from tests.study.making import put
from uq_nlp.study.records import read_layout
from uq_nlp.study.report.formats import markdown
from uq_nlp.study.report.runs import read_study
from uq_nlp.study.report.tables import across_sizes


@pytest.fixture
def rows():
    """lstm and noisy gain 0.1 with more data, and so does steady, which lies 0.05 above lstm."""
    for seed in range(6):
        for size, gain in ((10, 0), (20, 0.1)):
            for name, start, step in (("lstm", 0.5, 0.001), ("steady", 0.55, 0.001), ("noisy", 0.2, 0.1)):
                figures = {"test/accuracy": start + gain + seed * step, "ood/num_items": 5, "ood/auroc/entropy": 0.7}
                figures["test/calibrated/ece"] = 0.05 - gain / 5
                parts = {"test/mean/expected_entropy": 0.3, "test/mean/mutual_information": 0.1 + gain}
                put(f"c/{name}/{size}/{seed}", **figures, **(parts if name == "noisy" else {}))
    return {
        table.title: {name.text: cell.text + "†" * cell.confirmed for name, cell, *_ in table.rows}
        for table in tables(read_study(Path("out")).corpora)
    }


def test_a_change_is_marked_only_if_it_stands_out_from_the_seeds(rows):
    for size in (10, 20):
        assert rows[f"c: {size} sentences, against lstm"] == {"steady": "+0.050†", "noisy": "-0.052"}
    assert rows["c: from 10 to 20 sentences, test"] == {"lstm": "+0.100†", "steady": "+0.100†", "noisy": "+0.100"}


def test_the_tables_after_scaling_have_the_scaled_ece(rows):
    assert rows["ECE after temperature scaling"]["lstm"] == "0.0500 ± 0.0000"
    assert rows["c: from 10 to 20 sentences, after temperature scaling"]["lstm"] == "-0.0200†"


def test_the_models_share_is_of_the_whole_entropy(rows):
    assert rows["Model uncertainty, test / OOD"] == {"noisy": "25%"}


@pytest.mark.slow
def test_the_page_has_the_tables_of_the_stored_runs():
    page = (REPOSITORY / "docs/results.md").read_text("utf-8")
    folders = (REPOSITORY / "results" / name for name in ("danplus", "clinc_plus", "finnish_ud"))
    for table in tables([corpus for folder in folders for corpus in read_study(folder).corpora]):
        assert markdown([table], []).split("\n\n")[1] in page


def test_the_page_has_the_table_of_the_scarcity_study():
    folder = REPOSITORY / "results/scarcity"
    [corpus] = read_study(folder).corpora
    table = across_sizes(corpus, read_layout(folder))
    assert len(corpus.results) == 45
    assert markdown([table], []).split("\n\n")[1] in (REPOSITORY / "docs/results.md").read_text("utf-8")
