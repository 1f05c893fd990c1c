"""``suggest``: the rows of an unlabelled pool that are most worth a label."""

from typing import get_args

from uq_nlp.analysis.selection import Strategy
from uq_nlp.api.suggesting import suggest
from uq_nlp.cli.options import CommandParser, at_least


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    add = parser.add_argument
    parser.add_new_rows_flags()
    add("--output", required=True, help="A new .csv, .tsv, .xlsx, .jsonl or .parquet file for the picks.")
    add("--count", type=at_least(1), default=100, help="How many rows to pick (default: %(default)s).")
    add("--strategy", choices=get_args(Strategy), default="margin", help="What to pick by (default: %(default)s).")
    add("--labelled", nargs="+", metavar="FILE", help="All the files whose rows have labels. Unset: the run's own.")
    options = parser.parse_args(args)
    done = suggest(**vars(options))
    output = options.output
    if done.num_picked:
        print(f"Picked {done.num_picked:,} of {done.num_rows:,} rows. Fill in the labels of {output}.")
        print(f"To train on them, add the file to those of your fit, as in --data.train_file '[first.csv, {output}]'.")
    if done.num_random:
        print(f"{done.num_random:,} of them are random, and will also calibrate. Label those even if they are hard.")
    if done.num_picked < options.count:
        print(f"Only {done.num_picked:,} rows are familiar, and no near copy of a pick or of a labelled row.")
    if done.unfamiliar_file:
        print(
            f"{done.num_unfamiliar:,} rows are unfamiliar, and {done.unfamiliar_file} has the strangest. "
            "They may be off topic, or a new class."
        )
