"""``report.html`` for one tested run."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from uq_nlp.io.files import is_own, refuse_others, write_text
from uq_nlp.outputs import OUT_OF_FOLD, Outputs
from uq_nlp.plots.calibration import reliability_diagram, risk_coverage
from uq_nlp.report import run_tables
from uq_nlp.report.advice import advice
from uq_nlp.report.mistakes import mistakes
from uq_nlp.report.pages import embedded, render
from uq_nlp.report.tested import Split, Tested
from uq_nlp.report.verdicts import verdicts
from uq_nlp.results import Evaluation
from uq_nlp.results.storage import SETTINGS, write_evidence

PAGE_FILE = "report.html"
CLASSES_IN_SIGHT = 15
MISTAKES = 15
OWN_MARK = "Every other figure is in <code>metrics.json</code>. Made by uq_nlp"
Explain = Callable[[Outputs, list[int]], dict[int, list[str]]]
"""From outputs and some of their items, the words that spoke for each one's prediction."""


def refuse_other_page(folder: Path) -> None:
    if not is_own(folder / PAGE_FILE, OWN_MARK):
        refuse_others([folder / PAGE_FILE])


def write_evaluation_page(
    folder: Path, evaluation: Evaluation, settings: Mapping[str, Any], explain: Explain | None = None
) -> None:
    """That of a test that has just ended."""
    splits = [Split(name, table, evaluation.decisions.get(name)) for name, table in evaluation.tables.items()]
    tested = Tested(splits, evaluation.summary | {SETTINGS + name: value for name, value in settings.items()})
    if explain is not None:
        items = [mistake.item for mistake in mistakes(tested.main.served, MISTAKES)]
        tested = replace(tested, evidence=explain(tested.main.served, items))
        write_evidence(folder, tested.evidence)
    write_page(folder, tested)


def write_page(folder: Path, tested: Tested) -> list[str]:
    """Write it, and give its opening sentences."""
    refuse_other_page(folder)
    main = tested.main
    opening = list(verdicts(tested))
    page = render(
        "run",
        "How far this model can be trusted",
        run="/".join(folder.resolve().parts[-2:]),
        advice=advice(tested),
        opening=opening,
        model=str(tested.metrics["settings/model"]).rpartition(".")[2],
        is_calibrated=main.decisions is not None,
        has_entities=main.outputs.task.has_entities(main.outputs.labels),
        has_label_sets="micro_f1" in main.rates,
        measures=run_tables.measures(tested),
        weakest=run_tables.classes("From the lowest recall up", main.classes[:CLASSES_IN_SIGHT], main),
        other_classes=run_tables.classes("", main.classes[CLASSES_IN_SIGHT:], main),
        confusions=run_tables.confusions(main),
        plots=list(_plots(main, tested.metrics["settings/num_bins"])),
        mistakes=mistakes(main.served, MISTAKES) if any(main.served.text) else [],
        evidence=tested.evidence,
        is_out_of_fold=main.name == OUT_OF_FOLD,
    )
    write_text(folder / PAGE_FILE, page)
    return opening


def _plots(split: Split, num_bins: int) -> Iterator[dict[str, Any]]:
    answers = split.answers
    if not len(answers.confidence):
        return
    served = None
    if "error" in split.rates:
        served = (float(answers.is_answered.mean()), split.rates["error"].value or 0.0)
    title = "Answered against error"
    plot = risk_coverage({"confidence": -answers.confidence}, ~answers.is_right, title, served)
    yield _embedded(title, "The error among the answers, as less and less confident ones are let through.", plot)
    plot = reliability_diagram(answers.confidence, answers.is_right, num_bins)
    yield _embedded("Reliability", "A bin whose whole interval lies below the diagonal is overconfident.", plot)


def _embedded(title: str, caption: str, plot: Figure) -> dict[str, Any]:
    plot.savefig(png := io.BytesIO(), format="png", dpi=130, pil_kwargs={"compress_level": 3})
    return embedded(title, caption, png.getvalue(), plot.get_figwidth())
