"""``report``: the page of a tested run, or the tables, tests and plots of a study."""

from pathlib import Path

from uq_nlp.api.reporting import Reported, write_report
from uq_nlp.cli.options import CommandParser


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    parser.add_argument("folder", type=Path, help="A run's folder, or a study's. The report is written there.")
    print_report(write_report(parser.parse_args(args).folder))


def print_report(done: Reported) -> None:
    print("", *done.findings, "", f"Report: {done.page}", sep="\n", flush=True)
