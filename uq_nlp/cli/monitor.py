"""``monitor``: whether new text has drifted from the calibration rows."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from uq_nlp.api.monitoring import FINDINGS_FILE, monitor
from uq_nlp.api.new_text import AS_AT_FIT
from uq_nlp.cli.options import CommandParser

ALARM_STATUS = 3


def run(command: str, args: list[str]) -> None:
    parser = CommandParser(command)
    add = parser.add_argument
    parser.add_new_rows_flags()
    add("--output", help="The folder for monitor.json and unfamiliar.csv. Unset: only print.")
    add("--label_column", "--data.label_column", help='The column of any labels. Unset: as at fit, or "label".')
    add(
        "--group_column",
        "--data.group_column",
        type=lambda name: None if name == "null" else name,
        default=AS_AT_FIT,
        help="The column of groups, or null if each row stands alone. Unset: as at fit.",
    )
    add("--train_file", "--data.train_file", nargs="+", help="The files whose rows to leave out. Unset: the run's own.")
    add("--level", type=float, default=0.05, help="The share of false alarms that you accept (default: %(default)s).")
    add(
        "--fail_on_drift",
        action="store_true",
        help=f"Exit with {ALARM_STATUS} on drift, or if labels show a broken promise.",
    )
    options = vars(parser.parse_args(args))
    fails_on_drift = options.pop("fail_on_drift")
    done = monitor(**options)
    print(*_on_outages(done.findings), *_on_rows(done.findings), *_on_labels(done.findings["labelled"]), sep="\n")
    if done.strangest:
        print("The most unfamiliar:", *(f"  {row.text[:100]!r}" for row, _ in done.strangest[:5]), sep="\n")
    if done.unfamiliar_file:
        print(f"Results: {done.unfamiliar_file.with_name(FINDINGS_FILE)} and {done.unfamiliar_file}")
    if fails_on_drift and done.is_alarm:
        sys.exit(ALARM_STATUS)


def _on_outages(found: Mapping[str, Any]) -> Iterator[str]:
    total = found["num_rows"] + found["num_empty"] + (found["num_trained_on"] or 0)
    if "repeated" in found["alarms"]:
        repeated = found["repeated"]
        yield f"Alarm: {repeated['count']:,} of the {total:,} rows are one text, {repeated['text'][:200]!r}."
    if found["num_empty"]:
        yield f"{'Alarm: ' * ('empty' in found['alarms'])}{found['num_empty']:,} of the {total:,} rows are empty."


def _on_rows(found: Mapping[str, Any]) -> Iterator[str]:
    if found["num_trained_on"] is None:
        yield "The training rows are not at hand. If the input may repeat them, give them as --train_file."
    elif found["num_trained_on"]:
        yield f"{found['num_trained_on']:,} rows are left out, since the model trained on them."
    if not found["num_rows"]:
        return
    rows = f"{found['num_rows']:,} new rows"
    reference = f"{found['num_reference_rows']:,} calibration rows"
    if "ood_score" in found["alarms"]:
        said = f"The {rows} have drifted from the {reference}"
    elif "classes" in found["alarms"]:
        said = f"The classes' shares in the {rows} have drifted from those in the {reference}"
    elif found["alarms"]:
        said = f"Beyond that, the distinct texts are like those of the {reference}"
    else:
        said = f"The {rows} show no drift from the {reference}"
    yield f"{said} (p = {found['p_value']:.2g})."
    if found["unfamiliar_rate"]:
        yield f"{found['unfamiliar']:.1%} are unfamiliar, where up to {found['unfamiliar_rate']:.1%} is usual."
    if changed := [one for one in found["classes"][:3] if abs(one["now"] - one["then"]) >= 0.001]:
        changes = (f"{one['label']} from {one['then']:.1%} to {one['now']:.1%}" for one in changed)
        yield f"The predicted classes that changed most: {', '.join(changes)}."
    estimate = f"The estimated accuracy is {found['estimated_accuracy']:.3f}"
    if (precision := found.get("estimated_entity_precision")) is not None:
        estimate += f" for words, and {precision:.3f} of the predicted entities should be right"
    yield (
        f"{estimate}."
        if found["estimate_is_trusted"]
        else f"{estimate}, but do not trust that. {found['estimate_doubt']}"
    )


def _on_labels(checks: Mapping[str, Any] | None) -> Iterator[str]:
    if checks is None:
        yield "No row has a person's label, so the promises were not checked. --label_column names a column of labels."
        return
    titles = {
        "accuracy": "accuracy",
        "span_f1": "span F1",
        "micro_f1": "micro F1",
        "coverage": "coverage",
        "error": "the error among the answers",
    }
    rates = {title: checks.get(name) for name, title in titles.items()}
    rates |= {f"the recall of {label!r}": rate for label, rate in checks["min_recall"].items()}
    for title, rate in rates.items():
        if rate and rate["count"]:
            said = f"On the {checks['num_rows']:,} labelled rows, {title} is {rate['value']:.3f}"
            said += " ({:.3f} to {:.3f})".format(*rate["interval"])
            if "promised" in rate:
                verdict = "breaks" if rate["broken"] else "shows no breach of"
                said += f", which {verdict} the promise of {rate['promised']:.4g}"
            yield f"{said}."
