"""``inspect``: the shift checks for a config's data."""

import argparse
from typing import Any, Literal

from uq_nlp.cli import COMMANDS, printing, terminal
from uq_nlp.cli.mistakes import Parser, ParserError, explain, own_cause
from uq_nlp.data import TextDataModule
from uq_nlp.data.sampling import subsample
from uq_nlp.data.shift import Profile, shift_table
from uq_nlp.errors import require
from uq_nlp.io.files import csv_text, is_own, local_path, refuse_other_figures, refuse_others, write_text
from uq_nlp.plots.shift import shift_figures
from uq_nlp.plots.style import save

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
    data: TextDataModule = options.data
    sizes = sorted(set(options.train_sizes or [data.train_size]) - {None, "all"})
    require(all(size > 0 for size in sizes), "--train_sizes must be at least 1.")
    splits = data.whole_splits()
    train = splits.pop("train")
    others = {f"{size} drawn": subsample(train, size, data.subsample_seed) for size in sizes} | splits
    table = shift_table(train, others)
    rows = [[name, *own.values()] for name, own in table.items()]
    printing.print_table(HEADER, rows)
    print("Each set stands against train. JS is the Jensen-Shannon divergence, from 0 to 1.")
    print("A subsample's should be near 0. An OOD set should lie further off than held-out text does.")
    if "test" in table and (seen := table["test"]["rows_in_train"]):
        print(f"Test rows that also occur in training, which can flatter a model: {seen} of {len(splits['test']):,}.")
    if options.output:
        folder = local_path(options.output)
        figures = dict(shift_figures({name: Profile.of(one) for name, one in {"train": train, **others}.items()}))
        if not is_own(folder / "shift.csv", "set,sentences,mean_length"):
            refuse_others([folder / "shift.csv"])
        drawn = (folder / "figures" / f"{name}.{kind}" for name in figures for kind in ("pdf", "png"))
        refuse_other_figures(drawn, (folder / "shift.csv").exists())
        write_text(folder / "shift.csv", csv_text([["set", *table["train"]], *rows]))
        for name, figure in figures.items():
            save(figure, folder / "figures" / name)
        print(f"Results: {folder / 'shift.csv'} and {folder / 'figures'}")
