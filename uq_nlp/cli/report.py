"""``report``: the tables, tests and figures of a study's folder."""

from pathlib import Path

from uq_nlp.cli.options import CommandParser
from uq_nlp.study.report import write_report


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    parser.add_argument("folder", type=Path, help="The study's folder. The report is written there.")
    write(parser.parse_args(args).folder.expanduser())


def write(folder: Path) -> None:
    """Write the report, and print its findings and its path."""
    print("Writing the report.", flush=True)
    findings = write_report(folder)
    print("", *findings, "", f"Report: {folder / 'report.html'}", sep="\n", flush=True)
