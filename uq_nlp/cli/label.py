"""``label``: a whole file, from no labels to a guarantee."""

import os
from pathlib import Path
from typing import Any

import yaml

from uq_nlp.cli.options import CommandParser, at_least, shares_or_null
from uq_nlp.errors import InputError, first_line, require
from uq_nlp.labelling import LabellingJob
from uq_nlp.labelling.sheets import exchange_sheets
from uq_nlp.labelling.summary import guarantee, limits, verdict
from uq_nlp.report.printing import command as command_line
from uq_nlp.report.printing import print_table

SHARES_SHOWN = 15


def _parser(command: str) -> CommandParser:
    parser = CommandParser(command)
    add = parser.add_argument
    add("--output", required=True, help="The job's folder. Alone, it takes in the filled sheet and writes the next.")
    add("--sheet", nargs="+", type=Path, default=[], help="Filled sheets that lie elsewhere than in the job's folder.")
    add("--count", type=at_least(1), help="The rows in the next sheet. Unset: a round of about 100, or a whole stage.")
    add("--page", action="store_true", help="Label in a browser, in place of sheets.")
    add("--host", help="With --page, the address that a colleague reaches this machine by. Unset: only this one.")
    add("--port", type=at_least(0), default=0, help="With --page, its port. Unset: the job's last one, or a free one.")
    add = parser.add_argument_group("to start a job").add_argument
    add("--input", help="The texts, in any file that predict reads.")
    add(
        "--labels",
        nargs="+",
        help="""The classes, as in '[refund, delivery]' or '{"refund": "I want my money back"}', or a file of that.""",
    )
    add("--max_error", type=float, help="The share of the whole file's rows that may end with a wrong label.")
    add("--min_recall", type=shares_or_null, help="""The share of a class to find, as in '{"include": 0.95}'.""")
    add("--confidence", type=float, help="The probability that the guarantee holds. Unset: 0.9.")
    add("--multi_label", action="store_true", default=None, help="A text may have any number of labels.")
    add("--text_column", nargs="+", help='The column or columns of the text. Unset: "text".')
    add("--cheap_column", help="A column with another model's answers, which serve as evidence.")
    add("--encoding", help="The input's. Unset: utf-8.")
    add("--backbone", help="The encoder. Unset: that which fit would choose.")
    add("--seed", type=at_least(0), help="Draws the check's sample. Unset: 0.")
    return parser


def run(command: str, args: list[str]) -> None:
    options = vars(_parser(command).parse_args(args))
    names = ("output", "sheet", "count", "page", "host", "port")
    output, sheets, count, has_page, host, port = (options.pop(name) for name in names)
    require(has_page or not (host or port), "--host and --port go with --page.")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    job = _job(output, {name: value for name, value in options.items() if value is not None})
    if has_page:
        from uq_nlp.web import serve  # Only the page needs a web framework.

        return serve(job, host, port)

    done = exchange_sheets(job, sheets, count)
    if done.num_taken:
        print(f"New answers taken in: {done.num_taken:,}.")
    progress = job.progress
    if progress.stage == "done":
        return _print_result(job)
    print(progress)
    for path, num_rows in done.to_fill.items():
        print(f"Fill in {num_rows:,} labels in {Path(output) / path.name}. A ? skips a row.")
    if progress.stage == "check":
        print("In this stage a skip counts as the model's error, and adds to your reading.")
    if job.task.has_label_sets:
        print("Join a text's labels with a semicolon. If none applies, write (none).")
    print(f"Then: {command_line('uq-nlp', 'label', '--output', output)}")


def _job(output: str, asked: dict[str, Any]) -> LabellingJob:
    if not asked:
        return LabellingJob(output, progress=True)
    require(
        "input" in asked and "labels" in asked,
        "A new job needs --input and --labels. To go on with a job, give --output alone: its settings are fixed.",
    )
    asked["labels"] = _labels(asked["labels"])
    if len(asked.get("text_column", [])) == 1:
        [asked["text_column"]] = asked["text_column"]
    job = LabellingJob.start(folder=output, progress=True, **asked)
    print(f"When the job is done: {guarantee(job.settings)}", flush=True)
    return job


def _labels(given: list[str]) -> Any:
    """Several words, or YAML, in which every value stays text."""
    if len(given) > 1:
        return given
    is_file = not given[0].lstrip().startswith(("[", "{"))
    require(not is_file or Path(given[0]).is_file(), "Give --labels as a list, as in '[refund, delivery]', or a file.")
    try:
        labels = yaml.load(Path(given[0]).read_text("utf-8-sig") if is_file else given[0], yaml.BaseLoader)
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"--labels is no list in JSON or YAML: {first_line(error)}.") from error
    entries = labels.values() if isinstance(labels, dict) else labels
    is_plain = isinstance(labels, list | dict) and all(isinstance(entry, str) for entry in entries)
    require(is_plain, "--labels must list the names, or map each to its description.")
    return labels


def _print_result(job: LabellingJob) -> None:
    from uq_nlp.labelling.result_files import CHECKPOINT, PAGE_FILE, labelled_file

    outcome = job.outcome()
    print(*verdict(outcome), *limits(outcome), "", sep="\n", flush=True)
    shares = [[label, one.share, one.low, one.high] for label, one in outcome.shares.items()]
    print_table(["label", "share", "low", "high"], shares[:SHARES_SHOWN])
    folder = job.write_results()
    print(f"The labelled file: {folder / labelled_file(outcome)}")
    print(f"All the shares, and a paragraph for a methods section: {folder / PAGE_FILE}")
    if (folder / CHECKPOINT).exists():
        print(f"A model for new text: {folder / CHECKPOINT}")
