"""``report``: the page of a tested run, or the tables, tests and plots of a study."""

from dataclasses import dataclass
from pathlib import Path

from uq_nlp.errors import require
from uq_nlp.report.run_page import PAGE_FILE, write_page
from uq_nlp.report.tested import Tested
from uq_nlp.results.storage import METRICS_FILE
from uq_nlp.study import report


@dataclass(frozen=True)
class Reported:
    """What `write_report` wrote.

    Attributes:
        page: Its ``report.html``.
        findings: The sentences that the page opens with.
    """

    page: Path
    findings: list[str]


def write_report(folder: str | Path) -> Reported:
    """Write the report of a run's folder, or of a study's, as ``uq-nlp report`` does."""
    folder = Path(folder).expanduser()
    if (folder / METRICS_FILE).exists():
        return Reported(folder / PAGE_FILE, write_page(folder, Tested.read(folder)))
    checkpoint = folder / "checkpoints" / "best.ckpt"
    require(not checkpoint.exists(), f"This run has no results yet. First: uq-nlp test --ckpt_path {checkpoint}")
    return Reported(folder / PAGE_FILE, report.write_report(folder))
