"""``inspect``: the shift checks for a config's data."""

import argparse
from typing import Any, Literal

from uq_nlp.api.config_errors import Parser, ParserError, explain, own_cause
from uq_nlp.api.inspecting import inspect
from uq_nlp.cli import COMMANDS
from uq_nlp.data import TextDataModule
from uq_nlp.errors import require
from uq_nlp.io.files import local_path
from uq_nlp.report import printing, terminal

HEADER = (
    "set",
    "rows",
    "mean\nlength",
    "length\nJS",
    "label\nJS",
    "word\nJS",
    "unseen\nwords",
    "perplexity",
    "in\ntrain",
)


def _parse(command: str, args: list[str]) -> Any:
    parser = Parser(prog=f"uq-nlp {command}", description=COMMANDS[command][1])
    parser.add_argument("--config", action="config", help="A run's config. Only its data counts.")
    parser.add_argument("--output", type=str | None, help="The folder for shift.csv and figures. Unset: only print.")
    parser.add_argument(
        "--train_sizes",
        "--train-sizes",
        type=int | Literal["all"],
        nargs="+",
        help="Subsamples to check. Unset: data.train_size.",
    )
    parser.add_lightning_class_args(TextDataModule, "data", subclass_mode=True, required=False)
    for unused in ("model", "trainer", "seed_everything", "ckpt_path"):
        parser.add_argument(f"--{unused}", type=lambda value: None, help=argparse.SUPPRESS)
    try:
        config = parser.parse_args(args)
        require(config.data, "No data is named. Give --config, or a class, as in --data ClincPlusDataModule.")
        return parser.instantiate(config)
    except ParserError as error:
        raise explain(error, command) from error
    except ValueError as error:
        raise own_cause(error) or error from None


def run(command: str, args: list[str]) -> None:
    terminal.quieten_libraries()
    options = _parse(command, args)
    sizes = options.train_sizes and [size for size in options.train_sizes if size != "all"]
    table = inspect(options.data, options.output, train_sizes=sizes)
    printing.print_table(HEADER, table.astype(object).where(table.notna(), None).itertuples())
    print("Each set stands against train. JS is the Jensen-Shannon divergence, from 0 to 1.")
    print("A subsample's should be near 0. An OOD set should lie further off than held-out text does.")
    if "test" in table.index and (seen := table.rows_in_train["test"]):
        print(
            f"Test rows that also occur in training, which can flatter a model: {seen} of {table.sentences['test']:,}."
        )
    if options.output:
        folder = local_path(options.output)
        print(f"Results: {folder / 'shift.csv'} and {folder / 'figures'}")
