"""``count``: each class's share of a file."""

from typing import get_args

from uq_nlp.api.counting import Period, count
from uq_nlp.cli.options import CommandParser
from uq_nlp.report.printing import print_table

SHOWN = 40


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--ckpt_path", help="A run's checkpoints/best.ckpt, or a folder that export wrote.")
    add("--prediction_column", help="Or the input's column with any model's answers.")
    add = parser.add_argument
    add(
        "--input", required=True, help="All the rows. A random few have a person's label, and the others an empty cell."
    )
    add("--output", help="A new .csv, .tsv, .xlsx, .jsonl or .parquet file for the table. Unset: only print.")
    add("--label_column", help="""The column of people's labels. Unset: as at fit, or "label".""")
    add("--labelled", nargs="+", metavar="FILE", help="The sample's texts and labels, if the input does not hold them.")
    add("--by", metavar="COLUMN", help="Give the shares for each value of this column.")
    add("--period", choices=get_args(Period), help="Take that column for dates, and give the shares for each period.")
    add("--multi_label", action="store_true", help="With --prediction_column: a row may have any number of labels.")
    add("--train_file", nargs="+", help="The files that the model trained on, which are no sample. Unset: the run's.")
    parser.add_new_text_flags()
    options = parser.parse_args(args)
    done = count(**vars(options))

    columns = [name for name in done.rows[0] if name not in ("num_rows", "num_sampled")]
    print_table(columns, (["" if row[name] is None else row[name] for name in columns] for row in done.rows[:SHOWN]))
    if len(done.rows) > SHOWN:
        print(f"{len(done.rows) - SHOWN:,} more lines are {'in the file' if options.output else 'for --output'}.")
    if done.num_sampled:
        low, high = done.accuracy.interval
        print(f"The shares are of {done.num_rows:,} rows, with 95% intervals. The raw ones count the model's answers.")
        print(
            f"The model agrees with {done.accuracy.value:.1%} of the {done.num_sampled:,} random labels (95% interval "
            f"{low:.1%} to {high:.1%})."
        )
    else:
        print(
            f"These are raw counts of the model's answers for {done.num_rows:,} rows, and may be far from the true "
            "shares. For those, label 100 or more rows that are drawn at random."
        )
    if done.num_empty:
        print(f"{done.num_empty:,} more rows have no text, and are left out.")
