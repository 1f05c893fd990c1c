"""From columns of labels and probabilities to `Outputs`."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.io.columns import Columns, Needs, column_key, label_key, label_name
from uq_nlp.io.label_cells import LABEL_CELLS
from uq_nlp.io.labels import joined_labels
from uq_nlp.io.origins import ANSWER_LABELS, mark_key, note_unfair, own_answers, with_names_as_cheap
from uq_nlp.io.prediction_files import own_metadata, read_predictions
from uq_nlp.io.probability_columns import LISTS, PredictionColumns
from uq_nlp.io.row_columns import RowColumns
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.spelling import respellings
from uq_nlp.io.tables import as_plain
from uq_nlp.io.task_formats import FORMATS
from uq_nlp.outputs import LENGTH, SCORE, Outputs
from uq_nlp.outputs.probabilities import checked, probability_scores
from uq_nlp.tasks import Task

PROB_COLUMN = re.compile(r"\s*(?:prob|proba|probability)[/_:](.+)", re.IGNORECASE | re.DOTALL)
OTHER_COLUMNS = {
    "",
    "unnamed: 0",
    "__index_level_0__",
    "index",
    "text",
    "id",
    "sentence",
    "position",
    "prediction",
    "suggested_by",
}


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. The fields are the arguments of `uq_nlp.evaluate` that have their names."""

    labels: Sequence[str] | None = None
    label_column: str = "label"
    group_column: str | None = None
    task: Task | None = None
    normalize: bool = False
    encoding: str = "utf-8"


def stored_metadata(source: Any) -> dict[str, Any]:
    """What a table says of itself, if it is one of a run's own prediction files."""
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    return own_metadata(path) if path and path.suffix.lower() == ".parquet" and path.is_file() else {}


def read_outputs(source: Any, split: str, options: TableOptions, needs: Needs, only_fair: bool = True) -> Outputs:
    """Check a table, and put its rows in order.

    Args:
        source: A path, or a table in memory.
        split: What messages call the latter.
        options: How to read it.
        needs: If it needs labels, some row must have one of the model's.
        only_fair: Only the rows that may calibrate and test keep their labels. Otherwise all that may train do.
    """
    if stored_metadata(source):
        outputs, name = _of_a_run(source, options)
    else:
        outputs, name = _of_columns(source, split, options, needs, only_fair)
    labelled = needs.labels
    _check_labels(outputs, name, labelled)
    if impossible := int(np.isinf(outputs.nll).sum()):
        warn_of_data(f"In {name}, the label has probability 0 in {impossible} of the rows. The NLL is undefined.")
    return outputs


def _of_a_run(source: Any, options: TableOptions) -> tuple[Outputs, str]:
    name = str(source)
    if mark_key(options.label_column) in ANSWER_LABELS:
        raise own_answers(name)
    outputs = read_predictions(Path(source).expanduser(), options.label_column)
    labels, probs = _in_order(name, list(outputs.labels), outputs.probs, options.labels)
    probs = checked(probs, outputs.task, labels, options.normalize, lambda row: f"{name}, row {row + 1}")
    scores = probability_scores(probs, outputs.task) | dict(outputs.scores)
    require(options.task in (None, outputs.task), f"{name} is from a run that did {outputs.task}.")
    return replace(outputs, labels=labels, probs=probs, scores=scores).with_nll_of_probs(), name


def _of_columns(source: Any, split: str, options: TableOptions, needs: Needs, only_fair: bool) -> tuple[Outputs, str]:
    label_columns = ["label", "labels"] if options.label_column == "label" else [options.label_column]
    wanted = options.labels
    given = PredictionColumns.read(source, split, label_columns, wanted or [], options.encoding, options.group_column)
    find = given.table.find
    own = RowColumns.of(given.table, Columns(group=options.group_column), label_columns, needs)
    group_column = own.group
    task = options.task or _task(given, own.label)
    given_labels = _given_labels(given, own.label, task, wanted or given.table.columns)
    gold_names = {label for own_labels in given_labels for label in own_labels if label}
    labels, probs = _probabilities(given, own.label, gold_names, group_column, wanted, options.normalize)
    probs = checked(probs, task, labels, options.normalize, given.where)
    sentence, position, order = _places(given, task)
    scores = probability_scores(probs, task)
    for column in (name for name in given.table.columns if name.startswith(SCORE)):
        require(column != SCORE + LENGTH, f"{LENGTH!r} names the baseline. Give the column {column!r} another name.")
        scores[column.removeprefix(SCORE)] = given.numbers(column)
    gold = _gold(given, given_labels, labels, task)
    gold = _usable(gold, given, own, task, needs, only_fair)
    texts = (given.texts(find("text")), given.names(find("id")), gold, given.names(group_column))
    text, row_id, gold, group = ([values[row] for row in order.tolist()] for values in texts)
    places = None
    if task.place_columns:
        names = given.names(find("sentence"))
        places = [(row, str(names[row])) for row in order.tolist()]
        probs = probs[order]
    outputs = Outputs(
        task=task,
        labels=labels,
        sentence=sentence[order],
        position=position[order],
        text=text,
        id=row_id,
        gold=gold,
        probs=probs,
        nll=np.full(len(order), np.nan),
        scores={name: values[order] for name, values in scores.items()},
        group=group,
        places=places,
    )
    return outputs.with_nll_of_probs(), given.table.name


def _usable(
    gold: list[str | None], given: PredictionColumns, own: RowColumns, task: Task, needs: Needs, only_fair: bool
) -> list[str | None]:
    """The gold labels, without those that their origin rules out."""
    name = given.table.name
    if own.marks.holds_answers(own.label):
        raise own_answers(name)
    columns = zip(given.texts(given.table.find("text")), gold, given.records(own.marks.columns), strict=True)
    rows = [Row([text or "?"], [label], origin=own.origin(record), columns=record) for text, label, record in columns]
    rows = list(own.marks.settled(rows, name))
    if not only_fair:
        return [None if row.origin == Origin.REJECTED else row.labels[0] for row in rows]
    rows = with_names_as_cheap(rows, task)
    note_unfair(Counter(row.origin for row in rows if row.labels[0]), name, must_have_fair=needs.labels)
    return [row.labels[0] if row.is_fair else None for row in rows]


def _given_labels(
    given: PredictionColumns, column: str | None, task: Task, known_labels: Collection[str]
) -> list[list[str | None]]:
    rows = [Row([], LABEL_CELLS[task](cell, where, 1)) for cell, where in given.cells(column)]
    return [row.labels for row in FORMATS[task].split_cells(rows, known_labels)]


def _gold(given: PredictionColumns, rows: list[list[str | None]], labels: list[str], task: Task) -> list[str | None]:
    """The gold labels, spelled as the classes are."""
    changes = respellings(chain(*rows), labels, given.table.name)
    gold = [task.item_labels([label and changes.get(label, label) for label in own])[0] for own in rows]
    for stray in task.stray_labels(Counter(filter(None, [*gold, *labels])))[:1]:
        where = given.where(gold.index(stray)) if stray in gold else given.table.name
        raise InputError(f"{where}: {stray!r} is no entity tag, where the other labels are. Mend it.")
    if doubt := task.doubt_about(labels):
        warn_of_data(f"{doubt} If they are to be entity tags, name the classes so, as in B-LOC.")
    return gold


def _probabilities(
    given: PredictionColumns,
    gold_column: str | None,
    gold: Collection[str],
    group_column: str | None,
    wanted: Sequence[str] | None,
    normalize: bool,
) -> tuple[list[str], np.ndarray]:
    """The labels, in the ``wanted`` order if there is one, and ``[rows, labels]``."""
    table = given.table
    if listed := table.find(LISTS):
        keys = given.mapped_labels()
        names = list(dict.fromkeys([*keys, *(wanted or [])]))
        require(names, f"{table.name} lists probabilities without their labels. Give --labels, in the lists' order.")
        probs = given.number_lists(listed, names)
    else:
        columns = [(match[1], name) for name in table.columns if (match := PROB_COLUMN.fullmatch(name))]
        guessed = not (columns or wanted)
        named = set(wanted or [])
        columns = columns or [
            (name, name) for name in table.columns if name != group_column and _is_class(name, gold_column, named)
        ]
        require(
            len(columns) > 1,
            f"{table.name} needs a column of probabilities for each label, named as the label or prob/LABEL, or a "
            f"column 'probs' of lists. It has {quoted(table.columns)}.",
        )
        names = [label for label, _ in columns]
        # Only the rows' sums would show that a column is no class, and normalising hides them.
        gold_keys = set(map(label_key, gold))
        doubtful = sorted(
            name for name in names if guessed and normalize and label_key(label_name(name)) not in gold_keys
        )
        require(
            not doubtful, f"In {table.name}, no item has the label {quoted(doubtful)}. Name the classes with --labels."
        )
        probs = np.column_stack([_class_column(given, column, gold) for _, column in columns])
    return _in_order(table.name, [label_name(str(name)) for name in names], probs, wanted)


def _in_order(
    name: str, found: list[str], probs: np.ndarray, wanted: Sequence[str] | None
) -> tuple[list[str], np.ndarray]:
    require(len(set(found)) == len(found) > 1, f"{name} needs two or more distinct labels, not {quoted(found)}.")
    wanted = list(wanted or found)
    differing = sorted(set(wanted) ^ set(found))
    require(
        not differing,
        f"{name} differs from the test table, --labels or the calibrator in the labels {quoted(differing)}.",
    )
    index = {label: at for at, label in enumerate(found)}
    return wanted, np.ascontiguousarray(probs if wanted == found else probs[:, [index[label] for label in wanted]])


def _class_column(given: PredictionColumns, column: str, gold: Collection[str]) -> np.ndarray:
    try:
        return given.numbers(column, are_probabilities=True)
    except InputError as error:
        if PROB_COLUMN.fullmatch(column) or label_name(column) in gold:
            raise
        raise InputError(f"{error}\nIf that is no label's column, name the labels with --labels.") from error


def _is_class(column: str, gold_column: str | None, labels: Collection[str]) -> bool:
    if labels:
        return label_name(column) in labels and column != gold_column
    return column != gold_column and column_key(column) not in OTHER_COLUMNS and not column.startswith(SCORE)


def _task(given: PredictionColumns, gold_column: str | None) -> Task:
    if _has_label_sets(given, gold_column):
        return Task.MULTI_LABEL
    sentence = given.table.find("sentence")
    position = given.table.find("position")
    if sentence and position:
        return Task.TAGGING if given.numbers(position).any() else Task.CLASSIFICATION
    names = given.names(sentence) if sentence else []
    require(
        len(set(names)) == len(names),
        f"Rows of {given.table.name} share a 'sentence', so they may be words. Give --task tagging or classification.",
    )
    return Task.CLASSIFICATION


def _has_label_sets(given: PredictionColumns, gold_column: str | None) -> bool:
    """Cells that join labels by a mark are classes of their own if they have columns."""
    cells = [as_plain(cell) for cell, _ in given.cells(gold_column)]
    columns = {label_name(PROB_COLUMN.sub(r"\1", name)) for name in given.table.columns}
    texts = {label_name(cell) for cell in cells if isinstance(cell, str)}
    has_lists = any(isinstance(cell, list) and len(cell) > 1 for cell in cells)
    return has_lists or not columns.issuperset(joined_labels(texts | columns))


def _places(given: PredictionColumns, task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's sentence and position, and the order that sorts the rows by them."""
    if not task.place_columns:
        rows = np.arange(len(given.places))
        return rows, np.zeros_like(rows), rows
    column = given.table.find("sentence")
    require(column, f"{given.table.name} needs a column 'sentence' for tagging, which names each word's sentence.")
    names, seen, ids, counted = given.names(column), {}, {}, []  # type: ignore[var-annotated]
    for row, name in enumerate(names):
        if name is None:
            raise InputError(f"{given.where(row)}: the word has no 'sentence'. Fill it in.")
        ids.setdefault(name, len(ids))
        seen[name] = seen.get(name, -1) + 1
        counted.append(seen[name])
    sentence = np.array([ids[name] for name in names])
    position = given.numbers(column) if (column := given.table.find("position")) else np.array(counted)
    order = np.lexsort((position, sentence))
    for row in order[1:][(np.diff(sentence[order]) == 0) & (np.diff(position[order]) == 0)][:1]:
        raise InputError(f"{given.where(row)}: another word has the same 'sentence' and 'position'. Mend them.")
    return sentence, position.astype(int), order


def _check_labels(table: Outputs, name: str, labelled: bool) -> None:
    unknown = table.all_labels[len(table.labels) :]
    require(
        not labelled or table.known.any(),
        f"No label in {name} ({quoted(unknown, 3) or 'all are empty'}) is among those with probabilities "
        f"({quoted(table.labels, 3)}). Name them alike.",
    )
    if unknown:
        warn_of_data(f"In {name}, labels without probabilities count as errors: {quoted(unknown)}.")
    if missing := int((~table.labelled).sum()) * labelled:
        warn_of_data(f"In {name}, the label is missing in {missing} of the rows, which count for detection only.")


def rows_of(outputs: Outputs, name: str) -> list[Row]:
    """Those of a table of probabilities. Of its columns, they keep the id and the text."""
    rows: list[Row] = []
    for start, length in zip(outputs.sentence_starts.tolist(), outputs.sentence_lengths, strict=True):
        items = slice(start, start + length)
        segments = list(outputs.text[items])
        row_id = outputs.id[start]
        if outputs.places:
            row_id = row_id or outputs.places[start][1]
        columns = {**({"id": row_id} if row_id else {}), "text": " ".join(segments)}
        rows.append(
            Row(segments, outputs.task.row_labels(outputs.gold[items]), columns=columns, source=(name, len(rows)))
        )
    return rows
