"""``study``: do the runs that are not finished, and print the report's findings."""

import sys
from pathlib import Path

from uq_nlp.api.studying import run_study
from uq_nlp.cli.options import CommandParser, at_least
from uq_nlp.cli.report import print_report
from uq_nlp.report import printing, terminal
from uq_nlp.study.records import LOG_FILE


def _parser(command: str) -> CommandParser:
    parser = CommandParser(command)
    add = parser.add_argument
    add("file", type=Path, help="The study's YAML file: seeds, corpora, training sizes and methods.")
    add("--output", help="The study's folder. Unset: runs/study/ and the file's name.")
    add("--rerun", nargs="+", action="extend", default=[], metavar="METHOD", help="Repeat these methods' runs.")
    add("--keep_checkpoints", "--keep-checkpoints", action="store_true", help="Keep each run's best.ckpt.")
    add("--workers", type=at_least(1), help="Local runs at once. Unset: one for each GPU, or else one.")
    add(
        "--cpus_per_run",
        "--cpus-per-run",
        type=at_least(1),
        help="Each run's threads. Unset: the cores divided by the workers, or 1 on Ray.",
    )
    add(
        "--gpus_per_run",
        "--gpus-per-run",
        type=at_least(0, float),
        help="On Ray, each run's share of a GPU, up to 1. Unset: 1 if the cluster has any.",
    )
    add("--ray", nargs="?", const="auto", metavar="ADDRESS", help="Run on a Ray cluster, by default this machine's.")
    add("--index", type=at_least(0), help="Do only this run of the dry run's list, and write no report.")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--dry-run", "--dry_run", action="store_true", help="Check every config and list the runs. Write nothing.")
    instead("--prepare", action="store_true", help="Download the corpora and backbones, for nodes that are offline.")
    return parser


def run(command: str, args: list[str]) -> None:
    options = _parser(command).parse_args(args)
    terminal.quieten_libraries()
    done = run_study(**vars(options), say=printing.at_once)
    if done.failed:
        print(f"{len(done.failed)} of the runs failed. The same command tries them again.", file=sys.stderr)
    for name, cause in done.failed.items():
        print(f"  {done.folder / name / LOG_FILE}: {cause}", file=sys.stderr)
    if done.report:
        print_report(done.report)
    elif done.failed and options.index is None and (done.folder / "report.html").exists():
        stale = f"the report and the tables in {done.folder} are those of earlier runs"
        print(f"No run is finished, so {stale}.", file=sys.stderr)
    if done.failed:
        sys.exit(1)
