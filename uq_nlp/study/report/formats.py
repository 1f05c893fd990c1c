"""Tables as Markdown, LaTeX and CSV. In each, a name stays the text that it was."""

import re
from collections.abc import Sequence

from uq_nlp.io.files import csv_text
from uq_nlp.study.report.runs import RunResult
from uq_nlp.study.report.tables import Cell, StudyTable

LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"}
    | {"±": r"$\pm$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "†": r"$\dagger$", "\n": " "}
)


def markdown(tables: Sequence[StudyTable], notes: Sequence[str]) -> str:
    def cell(one: Cell) -> str:
        return (f"**{_markdown(one.text)}**" if one.wins else _markdown(one.text)) + " †" * one.confirmed

    parts = [*map(_markdown, notes)]
    for table in tables:
        rule = ["---" if at < table.names else "---:" for at in range(len(table.header))]
        rows = [[*map(_markdown, table.header)], rule, *([*map(cell, row)] for row in table.rows)]
        parts += [f"### {_markdown(table.title)}", "\n".join(f"| {' | '.join(row)} |" for row in rows)]
    return "\n\n".join(parts) + "\n"


def _markdown(text: str) -> str:
    # An underscore between letters marks nothing, and most names have one.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.replace("\n", " "))


def latex(tables: Sequence[StudyTable], notes: Sequence[str]) -> str:
    def cell(one: Cell) -> str:
        text = re.sub(r"^-(?=\d)", "$-$", _latex(one.text))
        text = re.sub(r" (\$\\pm\$) ([0-9.]+)", r"{\\tiny\1\2}", text)
        return (rf"\textbf{{{text}}}" if one.wins else text) + r"$^\dagger$" * one.confirmed

    parts = [r"% Needs \usepackage{booktabs,graphicx}."]
    for at, table in enumerate(tables):
        header, *rows = (
            " & ".join(row) + r" \\" for row in [map(_latex, table.header), *(map(cell, row) for row in table.rows)]
        )
        lines = [
            r"\begin{table*}[!htb]",
            r"\centering\small\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{_latex(table.title)}.{'' if at else ' ' + _latex(' '.join(notes))}}}",
            rf"\label{{tab:{re.sub('[^a-z0-9]+', '-', table.title.lower()).strip('-')}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * table.names}{'r' * (len(table.header) - table.names)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
        ]
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n"


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(LATEX))


def runs_csv(results: Sequence[RunResult]) -> str:
    """A row for each run. An undefined figure is empty."""
    rows = [
        {"corpus": run.corpus, "method": run.method, "train_size": run.train_size, "seed": run.seed}
        | run.times
        | dict(run.metrics)
        for run in results
    ]
    names = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name.startswith("settings/"))
    return csv_text([names, *([row.get(name) for name in names] for row in rows)])
