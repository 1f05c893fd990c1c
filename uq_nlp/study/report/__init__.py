"""From a study's folder to one page, and to tables and figures for a paper."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uq_nlp.io.files import write_text
from uq_nlp.plots.style import save
from uq_nlp.report.mistakes import mistakes
from uq_nlp.report.pages import embedded, render
from uq_nlp.study.layout import TableLayout
from uq_nlp.study.records import read_layout
from uq_nlp.study.report import examples, formats, tables
from uq_nlp.study.report.findings import cautions, findings, run_warnings
from uq_nlp.study.report.own_files import earlier_figures
from uq_nlp.study.report.plots import corpus_plots
from uq_nlp.study.report.runs import Corpus, read_study

__all__ = ["write_report"]


def write_report(folder: str | Path) -> list[str]:
    """Write ``report.html``, ``runs.csv``, ``table.md``, ``table.tex`` and ``figures/``. Give the findings."""
    folder = Path(folder)
    study = read_study(folder)
    layout = read_layout(folder)
    corpora = {corpus.name for corpus in study.corpora} | {
        name.split("/")[0] for name in [*study.missing, *study.ignored]
    }
    for path in earlier_figures(folder, corpora):  # One that these runs no longer give must not pass for current.
        path.unlink()
    write_text(folder / "runs.csv", formats.runs_csv(study.results))
    sections = [_section(corpus, layout, folder) for corpus in study.corpora]
    main = [section["overview"] for section in sections if section["overview"]]
    if not layout.columns:
        main += [table for section in sections for size in section["sizes"] for table in size["main"]]
    opening = findings(study)
    cautioned = cautions(study, layout)
    legend = tables.legend(study.results)
    write_text(folder / "table.md", formats.markdown(main, [*cautioned, legend]))
    write_text(folder / "table.tex", formats.latex(main, [*cautioned, legend]))
    page = render(
        "study",
        f"Study: {folder.resolve().name}",
        study=study,
        findings=opening,
        cautions=cautioned,
        warnings=run_warnings(study),
        sections=sections,
        legend=legend,
    )
    write_text(folder / "report.html", page)
    return [*cautioned, *("\n- ".join([heading, *entries]) for heading, entries in opening.items())]


def _section(corpus: Corpus, layout: TableLayout, folder: Path) -> dict[str, Any]:
    sizes = []
    for size in sorted(corpus.sizes, key=lambda size: (size != corpus.main_size, -size)):
        main = tables.main_tables(corpus, size)
        after = list(tables.after_training(corpus, size))
        scores = list(tables.every_score(corpus, size))
        tests = tables.significance(main)
        sizes.append({"size": size, "main": main, "after": after, "scores": scores, "tests": tests})
    return {
        "corpus": corpus,
        "overview": tables.across_sizes(corpus, layout) if len(sizes) > 1 or layout != TableLayout() else None,
        "sizes": sizes,
        "plots": list(_saved_plots(corpus, folder / "figures" / corpus.name)),
        "examples": list(examples.examples(corpus)),
        "mistakes": {name: mistakes(file) for name, file in examples.first_runs(corpus, "test").items()},
    }


def _saved_plots(corpus: Corpus, folder: Path) -> Iterator[dict[str, Any]]:
    for plot in corpus_plots(corpus):
        png = save(plot.figure, folder / plot.name)
        yield embedded(plot.title, plot.caption, png.read_bytes(), plot.figure.get_figwidth())
