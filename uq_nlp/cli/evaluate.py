"""``evaluate``: the measures and figures of ``test``, for any model's predictions."""

from pathlib import Path

from uq_nlp.api.evaluating import CALIBRATOR_FILE, evaluate
from uq_nlp.calibration import ConformalOptions
from uq_nlp.cli.options import CommandParser, given_fields
from uq_nlp.errors import require
from uq_nlp.report import printing, terminal
from uq_nlp.results import Settings


def _parser(command: str) -> CommandParser:
    parser = CommandParser(command)
    add = parser.add_argument
    add("--test", required=True, help="A table with each item's label, and a column of probabilities for each class.")
    add("--ood", nargs="+", action="extend", default=[], metavar="NAME=PATH", help="Such tables for OOD sets.")
    add("--calibration", help="Such a table of other held-out rows, for a temperature, sets and abstention.")
    add("--output", help="The folder for metrics.json, predictions and figures. Unset: only print.")
    add("--labels", nargs="+", help="The classes, in the order of a column 'probs' of lists.")
    add("--label_column", default="label", help="The column of gold labels (default: %(default)s).")
    add(
        "--task", choices=("classification", "tagging", "multi_label"), help="Unset: as the columns and labels show it."
    )
    add("--normalize", action="store_true", help="Divide each row's probabilities by their sum.")
    add("--headline_score", help="The score that tables and figures show first. Unset: entropy.")
    add(
        "--ood_score", help="The score by which text is flagged as unfamiliar. Unset: dempster_shafer, or else entropy."
    )
    add("--group_column", help="Rows that share a value of this column, such as a document's, count as dependent.")
    add("--encoding", default="utf-8", help="Text files' encoding (default: %(default)s).")
    parser.add_fields(Settings, "Unless given, each is that of the run which wrote the table, or as in fit.")
    parser.add_fields(ConformalOptions, "These need --calibration. The defaults are those of fit.")
    return parser


def run(command: str, args: list[str]) -> None:
    options = _parser(command).parse_args(args)
    terminal.quieten_libraries()
    ood: dict[str, str] = {}
    for given in options.ood:
        name, path = given.split("=", 1) if "=" in given else (Path(given).stem, given)
        require(name not in ood, f"Two OOD sets are named {name!r}. Name each, as in --ood forum=forum.csv.")
        ood[name] = path
    passed = ("labels", "label_column", "task", "normalize", "headline_score", "ood_score", "group_column", "encoding")
    evaluation = evaluate(
        options.test,
        ood,
        options.calibration,
        options.output,
        **{name: getattr(options, name) for name in passed},
        **given_fields(options, Settings),
        **given_fields(options, ConformalOptions),
    )
    terminal.print_evaluation(evaluation)
    if options.output:
        folder = Path(options.output)
        print(f"Results: {folder / 'metrics.json'}, {folder / 'predictions'} and {folder / 'figures'}")
        print(f"Report: {folder / 'report.html'}")
        if evaluation.calibrator:
            decide = printing.command("uq-nlp", "decide", "--calibrator", str(folder / CALIBRATOR_FILE), "--input")
            print(f"For new probabilities: {decide} TABLE")
