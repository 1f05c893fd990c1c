"""The files of a report, which it replaces only if a report wrote them."""

from collections.abc import Iterable
from pathlib import Path

from uq_nlp.io.files import is_own, refuse_other_figures, refuse_others
from uq_nlp.study.report.plots import FIGURE_NAMES

MARKS = {
    "runs.csv": "corpus,method,train_size,seed",
    "report.html": "Written by uq_nlp",
    "table.md": "Cells give the mean",
    "table.tex": r"% Needs \usepackage{booktabs",
}


def earlier_figures(folder: Path, corpora: Iterable[str]) -> list[Path]:
    """Those of an earlier report. It refuses a folder in which a report would replace other files."""
    patterns = [f"{name}.{kind}" for name in FIGURE_NAMES for kind in ("pdf", "png")]
    figures = [path for corpus in corpora for one in patterns for path in (folder / "figures" / corpus).glob(one)]
    own = {folder / name: is_own(folder / name, mark) for name, mark in MARKS.items()}
    refuse_others(path for path in own if not own[path])
    refuse_other_figures(figures, any(own.values()))
    return figures
