"""``search``: tune a config on validation data, and say how to fit the best one."""

from pathlib import Path

from uq_nlp.api.searching import search
from uq_nlp.cli.options import CommandParser, at_least
from uq_nlp.report import printing, terminal


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    add = parser.add_argument
    add("file", type=Path, help="The search's YAML file: a config, the ranges to try, and the objective.")
    add("--output", help="The search's folder. Unset: runs/search/ and the file's name.")
    add("--trials", type=at_least(1), help="The number of trials in all, earlier ones included. Unset: the file's.")
    options = parser.parse_args(args)
    terminal.quieten_libraries()
    done = search(**vars(options), say=printing.at_once)
    print(f"\nBest {done.objective}: {done.best_value:.4f}, with {printing.shown(done.best_options)}.")
    print(f"Next: {printing.command('uq-nlp', 'fit', '--config', str(done.best_config))}")
