"""``audit``: the labelled rows, from the most doubtful label down."""

import sys
from pathlib import Path

from uq_nlp.api.auditing import Audited, audit
from uq_nlp.api.new_text import ALLOW_IMPORT
from uq_nlp.cli.options import CommandParser
from uq_nlp.io.rows import Row
from uq_nlp.io.table_files import Cells
from uq_nlp.report import printing

SHOWN = 10


def _parser(command: str) -> CommandParser:
    parser = CommandParser(command)
    source = parser.add_mutually_exclusive_group(required=True)
    add = parser.add_argument
    source.add_argument("--ckpt_path", help="A run's checkpoints/best.ckpt. Its training files are checked.")
    source.add_argument(
        "--probabilities", help="Or a table of labels and out-of-fold probabilities, as evaluate reads."
    )
    add("--output", help="A new .csv, .tsv, .xlsx, .jsonl or .parquet file for all the rows. Unset: only print.")
    add("--train_file", "--data.train_file", nargs="+", help="Check these files, with the run's method and columns.")
    add("--allow_import", nargs="+", default=[], metavar="MODULE", help=ALLOW_IMPORT)
    add = parser.add_argument_group("for --probabilities").add_argument
    add("--labels", nargs="+", help="The classes, in the order of a column 'probs' of lists.")
    add("--label_column", default="label", help="The column of given labels (default: %(default)s).")
    add(
        "--task", choices=("classification", "tagging", "multi_label"), help="Unset: as the columns and labels show it."
    )
    add("--normalize", action="store_true", help="Divide each row's probabilities by their sum.")
    add("--encoding", default="utf-8", help="The table's encoding (default: %(default)s).")
    return parser


def run(command: str, args: list[str]) -> None:
    options = _parser(command).parse_args(args)
    if options.ckpt_path:
        from uq_nlp.report.terminal import quieten_libraries  # Only a checkpoint needs PyTorch.

        quieten_libraries()
    done = audit(**vars(options), progress=sys.stdout.isatty())
    files = {row.source[0] for row, _ in done.findings} - {""}
    if files:
        print(f"Checked {' and '.join(sorted(files))}.")
    _print(done)
    if options.output:
        print(f"Wrote all {len(done.findings):,} rows to {options.output}, the most doubtful first.")


def _print(done: Audited) -> None:
    def start_of(row: Row, cells: Cells) -> list[str]:
        place = f"{Path(row.source[0]).name}: {cells['row']}" if has_several_files else str(cells["row"])
        return [place, " ".join(cells.get("span", row.text).split())[:80], cells["given"]]

    has_several_files = len({row.source[0] for row, _ in done.findings}) > 1
    doubted = [(row, cells) for row, cells in done.findings if cells["given"] != cells["model_label"]]
    changed = sum(cells["given"] != cells["suggested"] for _, cells in doubted)
    print(f"A model that had not seen them would label {len(doubted):,} of the {len(done.findings):,} rows otherwise.")
    print(f"It suggests a change for {changed:,}, whose label is more likely wrong than right.\n")
    if doubted:
        rows = ([*start_of(row, one), one["model_label"], one["probability_wrong"]] for row, one in doubted[:SHOWN])
        printing.print_table(["row", "text", "given", "model's label", "p wrong"], rows)
    if torn := [(row, cells) for row, cells in done.findings if cells["copies_say"]]:
        print(f"{len(torn):,} rows have a copy with another label.\n")
        rows = ([*start_of(row, one), one["copies_say"]] for row, one in torn[:SHOWN])
        printing.print_table(["row", "text", "given", "copies say"], rows)
    if done.confused_pairs:
        printing.print_table(["given", "taken for", "times", "share"], done.confused_pairs[:SHOWN])
