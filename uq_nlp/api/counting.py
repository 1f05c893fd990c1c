"""``count``: each class's share of a file, with an interval that allows for the model's mistakes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from uq_nlp.analysis.random_sample import check_is_random, note_if_together
from uq_nlp.analysis.shares import class_shares, indicators
from uq_nlp.api.answered_rows import AnsweredRows, of_checkpoint, of_column
from uq_nlp.api.new_text import TextOptions, is_path
from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.io.columns import Needs
from uq_nlp.io.files import as_sources
from uq_nlp.io.memory import data_frame
from uq_nlp.io.near_copies import text_key, without_punctuation
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.table_files import Cells, beside, new_table, write_table
from uq_nlp.io.tables import Table, as_name
from uq_nlp.results.intervals import Rate
from uq_nlp.serving.exported import is_exported
from uq_nlp.tasks import Task

if TYPE_CHECKING:
    from pandas import DataFrame

Period = Literal["day", "week", "month", "quarter", "year"]
MOST_GROUPS = 1000


@dataclass(frozen=True)
class Counted:
    """What `count` found.

    Attributes:
        rows: Those of its table.
        num_rows: How many rows it has counted.
        num_sampled: How many of them are the random sample.
        accuracy: The share of that sample for which the model's answer is the person's.
        num_empty: How many more rows had no text.
    """

    rows: Sequence[Cells]
    num_rows: int
    num_sampled: int
    accuracy: Rate
    num_empty: int = 0

    @property
    def table(self) -> "DataFrame":
        """Any group, ``label``, ``share``, ``low``, ``high``, then the model's ``raw_share`` and ``raw_count``.

        Without a sample it has no ``share`` and no interval.
        """
        return data_frame(self.rows)


def count(
    ckpt_path: str | Path | None = None,
    input: Any = None,
    output: str | Path | None = None,
    *,
    prediction_column: str | None = None,
    label_column: str | None = None,
    labelled: Any = None,
    by: str | None = None,
    period: Period | None = None,
    multi_label: bool = False,
    train_file: Any = None,
    **options: Any,
) -> Counted:
    """Estimate each class's share, from a model's answers for all rows and people's labels for a random few.

    Args:
        ckpt_path: A run's ``best.ckpt``, or a folder that `export` wrote.
        input: All the rows, as `predict` takes them. The sample's have a label, and the others an empty cell.
        output: A new file for the table.
        prediction_column: In place of ``ckpt_path``, the input's column with any model's answers.
        label_column: The column of people's labels. Unset: as at fit, or "label".
        labelled: A file or DataFrame with the sample's texts and labels, if the input does not hold them.
        by: Give the shares for each value of this column.
        period: Take that column for dates, such as 2026-03-31, and give the shares for each day, month or the like.
        multi_label: With ``prediction_column``, whether a row may have any number of labels.
        train_file: The files or DataFrames that the model trained on, which are no sample. Unset: the run's own.
        options: As in `predict`.
    """
    require((ckpt_path is None) != (prediction_column is None), "Give either ckpt_path or prediction_column.")
    require(input is not None, "Give the rows to count as input.")
    require(by or not period, "period needs by, with the column of dates.")
    path = None if output is None else new_table(output)
    text_options = TextOptions.among(options)[0]
    if ckpt_path is not None:
        answered = of_checkpoint(ckpt_path, input, label_column, options)
    else:
        task = Task.MULTI_LABEL if multi_label else Task.CLASSIFICATION
        answered = of_column(str(prediction_column), input, label_column, task, text_options)
    require(answered.rows, "The input holds no text. Check it.")
    rows = list(answered.rows)
    if labelled is not None:
        rows = _with_labels_of(rows, _read(labelled, answered, text_options, label_column))
    rows = _without_skips(rows)
    if any(any(row.labels) for row in rows):
        rows = _without_training_rows(rows, _trained_on(train_file, ckpt_path, answered, text_options))

    is_known = np.array([any(row.labels) and row.origin in (Origin.RANDOM, Origin.PICKED) for row in rows])
    is_sampled = is_known & [row.is_fair for row in rows]
    require(
        is_sampled.any() or not is_known.any(),
        "A model picked all the labelled rows, or trained on them, so they say nothing of the others.\n"
        "Label some rows that are drawn at random.",
    )
    note_if_together(is_sampled, is_known)
    counted = _counted(rows, answered, is_known, is_sampled, by, period)
    if path:
        write_table(path, counted.rows)
    return counted


def _read(sources: Any, answered: AnsweredRows, options: TextOptions, label_column: str | None = None) -> list[Row]:
    reader = replace(answered.reader, encoding=options.encoding)
    if label_column:
        reader = replace(reader, columns=replace(reader.columns, label=label_column))
    opened = [Path(one) if is_path(one) else ("the table", one) for one in as_sources(sources)]
    return reader.rows(opened, Needs(), answered.classes)


def _with_labels_of(rows: list[Row], sample: Sequence[Row]) -> list[Row]:
    """Each labelled row stands for one row of the input that has its text."""
    require(not any(any(row.labels) for row in rows), "The input has labels too. Give them in one place.")
    places = defaultdict(list)
    for index in np.random.default_rng(0).permutation(len(rows)).tolist():
        places[text_key(rows[index].text)].append(index)
    for one in sample:
        free = places[text_key(one.text)]
        require(free, f"The labelled text {quoted([one.text])} is not in the input, or not as often. Sample the input.")
        index = free.pop()
        rows[index] = replace(rows[index], labels=one.labels, origin=one.origin)
    return rows


def _trained_on(
    train_file: Any, ckpt_path: str | Path | None, answered: AnsweredRows, options: TextOptions
) -> list[Row]:
    if train_file is not None:
        require(any(row.text for row in answered.rows), "To find the training rows, the input needs a text column.")
        return _read(train_file, answered, options)
    if ckpt_path is None:
        return []
    rows = None
    if not is_exported(Path(ckpt_path).expanduser()):
        from uq_nlp.api.unseen_outputs import training_rows  # Only a checkpoint needs PyTorch.

        rows = training_rows(ckpt_path, options.allow_import)
    if rows is None:
        warn_of_data(
            "The training rows are not at hand, and would be no sample. If the input has any, give train_file."
        )
    return rows or []


def _without_training_rows(rows: list[Row], trained_on: Sequence[Row]) -> list[Row]:
    """A row whose label the model has learnt is known, and stands for no other."""
    learnt = {without_punctuation(row.text): row.labels for row in trained_on if row.origin != Origin.CHEAP}
    settled = []
    num_lost = 0
    for row in rows:
        if labels := learnt.get(without_punctuation(row.text)):
            num_lost += row.is_fair and any(row.labels)
            row = replace(row, labels=row.labels if any(row.labels) else labels, origin=Origin.PICKED)
        settled.append(row)
    if num_lost:
        warn_of_data(f"The model trained on {num_lost:,} of the labelled rows. They count as known, and as no sample.")
    return settled


def _without_skips(rows: list[Row]) -> list[Row]:
    are_skips = [any(label and not label.strip("?") for label in row.labels) for row in rows]
    if any(are_skips):
        warn_of_data(f"A ? is no label ({sum(are_skips):,} in all). Skipping the hard rows biases the shares.")
    return [replace(row, labels=[None]) if is_skip else row for row, is_skip in zip(rows, are_skips, strict=True)]


def _classes(answered: AnsweredRows, given: Collection[str]) -> list[str]:
    """The model's, then any others that people have given."""
    others = sorted(set(given).difference(answered.classes))
    require(
        len(others) < len(given) or not given,
        f"People's labels ({quoted(others, 4)}) and the model's ({quoted(answered.classes, 4)}) share no name. Name "
        "them alike.",
    )
    if others:
        warn_of_data(f"The model never gives {quoted(others)}. Each counts as a class, so mend any slip among them.")
    return [*answered.classes, *others]


def _counted(
    rows: Sequence[Row],
    answered: AnsweredRows,
    is_known: np.ndarray,
    is_sampled: np.ndarray,
    by: str | None,
    period: Period | None,
) -> Counted:
    task = answered.reader.task
    given = task.named(
        {label for row, known in zip(rows, is_known, strict=True) if known for label in row.labels if label}
    )
    classes = _classes(answered, given)
    confidences = None if answered.confidences is None else np.array(answered.confidences)
    is_answered = indicators(answered.answers, classes)
    is_true = indicators([row.labels for row in rows], classes)

    def lines(own: np.ndarray) -> Iterator[Cells]:
        counts = is_answered[own].sum(0).tolist()
        estimates: list[Cells] = [{}] * len(classes)
        if is_known.any():
            has_one_class = bool(task.text_classes(classes))
            shares = class_shares(is_answered[own], is_true[own], is_known[own], is_sampled[own], has_one_class)
            has_basis = is_sampled[own].any() or is_known[own].all()
            estimates = [asdict(one) if has_basis else dict.fromkeys(asdict(one)) for one in shares]
        for label, estimate, number in zip(classes, estimates, counts, strict=True):
            yield {"label": label, **estimate, "raw_share": number / len(own), "raw_count": number}

    table: list[Cells] = []
    for group, own in _groups(rows, by, period):
        own_confidences = None if confidences is None else confidences[own]
        check_is_random(is_sampled[own], is_known[own], is_answered[own], own_confidences)
        found = sorted(lines(own), key=lambda line: -(line.get("share") or line["raw_share"]))
        sizes = {"num_rows": len(own), "num_sampled": int(is_sampled[own].sum())}
        table += [beside({by: group}, {**line, **sizes}) if by else line for line in found]
    accuracy = Rate.of((is_answered == is_true).all(1)[is_sampled], np.flatnonzero(is_sampled))
    return Counted(table, len(rows), int(is_sampled.sum()), accuracy, answered.num_empty)


def _groups(rows: Sequence[Row], by: str | None, period: Period | None) -> Iterator[tuple[str | None, np.ndarray]]:
    if by is None:
        yield None, np.arange(len(rows))
        return
    column = Table("The input", list(dict.fromkeys(name for row in rows for name in row.columns)), []).need("--by", by)
    names = [as_name(row.columns.get(column), f"The column {by!r}") or "" for row in rows]
    values, group = np.unique(names if period is None else _periods(names, period, by), return_inverse=True)
    require(len(values) <= MOST_GROUPS, f"The column {by!r} has {len(values):,} values. For dates, give a period.")
    for index, name in enumerate(values.tolist()):
        yield name, np.flatnonzero(group == index)


def _periods(dates: Sequence[str], period: Period, column: str) -> list[str]:
    """A time stays in the day that it is written with, whatever its zone."""
    import pandas as pd  # An environment for serving does without it.

    days = pd.to_datetime(pd.Series([date[:10] for date in dates]), format="%Y-%m-%d", errors="coerce")
    if faulty := [date for date, is_missing in zip(dates, days.isna(), strict=True) if date and is_missing]:
        raise InputError(f"The column {column!r} has {quoted(faulty, 1)}. Write dates as 2026-03-31.")
    return [str(one) if date else "" for date, one in zip(dates, days.dt.to_period(period[0].upper()), strict=True)]
