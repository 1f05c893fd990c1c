"""The one reader. It keeps every row, or stops with a message that names the file and the cause."""

import operator
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from pathlib import Path

from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.io.columns import Columns, Needs
from uq_nlp.io.formats import Opened
from uq_nlp.io.labelled_texts import class_folders
from uq_nlp.io.labels import LabelNames, check_no_bare_types
from uq_nlp.io.limits import MAX_LABELS
from uq_nlp.io.origins import Marks, own_answers, with_names_as_cheap
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.spelling import respelled
from uq_nlp.io.task_formats import FORMATS
from uq_nlp.io.text import File
from uq_nlp.tasks import Task
from uq_nlp.tasks.tag_schemes import are_only_slips, in_scheme, scheme_of

Source = Path | Opened
COMMONEST = "commonest"


@dataclass(frozen=True)
class Reader:
    """How one model's files are read, whichever command reads them.

    Attributes:
        task: How many labels a row has.
        columns: Where the texts and labels are.
        encoding: That of a text file which is given by its path.
        label_names: New names for labels.
        case_sensitive_labels: Whether labels that differ only in case or spacing are different classes.
        checks_labels: Whether to refuse stray tags, and several labels in one cell.
        tag_scheme: Entities are tagged in this one. `COMMONEST`: that of most of them. None: as they are given.
    """

    task: Task
    columns: Columns = field(default_factory=Columns)
    encoding: str = "utf-8"
    label_names: LabelNames | None = None
    case_sensitive_labels: bool = False
    checks_labels: bool = True
    tag_scheme: str | None = None

    def rows(
        self, sources: Sequence[Source], needs: Needs, known_labels: Collection[str] = (), has_all_labels: bool = False
    ) -> list[Row]:
        """All the rows of some files or data sets, each with its origin.

        Args:
            sources: What to read. A file's ending names its format.
            needs: What they must have.
            known_labels: Those whose spelling the labels take.
            has_all_labels: Point out the ``label_names`` whose label does not occur.
        """
        rows: list[Row] = []
        given: set[str] = set()
        names = []
        formats = FORMATS[self.task]
        for source in sources:
            source = self._opened(source)
            name = source.name if isinstance(source, File) else source[0]
            spelt = [*known_labels, *given]
            own = _gathered(formats.split_cells(formats.read_rows(source, self.columns, needs), spelt), name)
            own = self.label_names.with_empty_cells_named(own) if self.label_names else own
            own = self._with_origins(own, needs, name)
            if needs.labels:
                formats.note_empty_cells(own, name)
                own = _without_skipped(_without_doubts(own, known_labels), name)
            given.update(label for row in own for label in row.labels if label)
            own = self.label_names.applied(own, needs.labels, name) if self.label_names else own
            require(own, f"{name} holds no rows. Check it.")
            if self.checks_labels and (needs.labels or formats.checks_optional_labels):
                counts = Counter(label for row in own for label in row.labels if label)
                formats.check_labels(own, counts, name)
            rows += own
            names.append(name)
        if self.label_names and has_all_labels:
            self.label_names.note_unused(given, " and ".join(names))
        if self.checks_labels and needs.labels:
            check_no_bare_types(rows, known_labels, self.task)
        return self._as_classes(rows, known_labels, " and ".join(names))

    def _opened(self, source: Source) -> Opened:
        if not isinstance(source, Path):
            return source
        if source.is_dir():
            return str(source), class_folders(source, self.encoding)
        return File.at(source, self.encoding)

    def with_labels_settled(self, rows: list[Row], known_labels: Collection[str], file: str) -> list[Row]:
        """The same rules for some rows of a stream of new text, whose labels are optional."""
        rows = list(FORMATS[self.task].split_cells(rows, known_labels))
        rows = self.label_names.with_empty_cells_named(rows) if self.label_names else rows
        rows = self._with_origins(rows, Needs(labels=False), file)
        rows = self.label_names.applied(rows, False, file) if self.label_names else rows
        return self._as_classes(rows, known_labels, file)

    def _with_origins(self, rows: list[Row], needs: Needs, file: str) -> list[Row]:
        """Our own answers are labels only in a cheap file."""
        if needs.is_cheap:
            return [_as_cheap(row) for row in rows]
        if not any(row.origin == Origin.CHEAP for row in rows):
            return _with_ungrouped_as_picked(rows, self.columns.group, file) if needs.groups else rows
        if needs.labels:
            raise own_answers(file)
        warn_of_data(f"The labels of {file} are a model's own answers, so its rows count as unlabelled.")
        return [replace(row, labels=[None] * len(row.labels)) for row in rows]

    def _as_classes(self, rows: list[Row], known_labels: Collection[str], file: str) -> list[Row]:
        rows = rows if self.case_sensitive_labels else respelled(rows, known_labels, file)
        rows = [
            row if (tidy := self.task.tidied(row.labels)) == row.labels else replace(row, labels=tidy) for row in rows
        ]
        return with_names_as_cheap(self._in_one_scheme(rows, known_labels, file), self.task)

    def _in_one_scheme(self, rows: list[Row], known_labels: Collection[str], file: str) -> list[Row]:
        if self.tag_scheme is None:
            return rows
        scheme = scheme_of(row.labels for row in rows) if self.tag_scheme == COMMONEST else self.tag_scheme
        if scheme is None:
            return rows
        converted = iter(in_scheme([row.labels for row in rows], scheme, list(known_labels)))
        settled = []
        for name, of_file in groupby(rows, lambda row: row.source[0]):
            own = list(of_file)
            given = [row.labels for row in own]
            new = list(islice(converted, len(own)))
            if are_only_slips(given, new):
                settled += own
                continue
            count = sum(map(operator.ne, given, new))
            warn_of_data(f"In {name or file}, the tags of {count:,} sentences are converted to the model's {scheme}.")
            settled += [replace(row, labels=labels) for row, labels in zip(own, new, strict=True)]
        return settled


def _gathered(found: Iterable[Row], name: str) -> list[Row]:
    rows: list[Row] = []
    labels: dict[str | None, None] = {}
    for row in found:
        rows.append(replace(row, source=(name, len(rows))))
        labels.update(dict.fromkeys(filter(None, row.labels)))
        if len(labels) > MAX_LABELS:
            raise InputError(
                f"{name} has more than {MAX_LABELS:,} distinct labels ({quoted(list(labels)[:3])}, ...), which is the "
                "limit. Is label_column the right column?"
            )
    return rows


def _as_cheap(row: Row) -> Row:
    if row.origin == Origin.REJECTED:
        return row
    return replace(row, origin=Origin.CHEAP, is_own_answer=row.origin == Origin.CHEAP)


def _without_doubts(rows: list[Row], known_labels: Collection[str]) -> list[Row]:
    """In a sheet, ``?`` says that the labeller does not know. Its row then has no label."""
    if not rows or "?" in known_labels or not Marks.of(rows[0].columns).is_sheet:
        return rows
    doubts = [any(label and not label.strip("?") for label in row.labels) for row in rows]
    return [
        replace(row, labels=[None] * len(row.labels)) if doubt else row for row, doubt in zip(rows, doubts, strict=True)
    ]


def _without_skipped(rows: list[Row], file: str) -> list[Row]:
    """Where a row may lack its label, a sentence may still not be half done."""
    kept = [row for row in rows if any(row.labels) or row.origin == Origin.REJECTED]
    for row in kept:
        if None in row.labels and row.origin != Origin.REJECTED:
            raise InputError(f"{file}, {row.places[row.labels.index(None)]}: a label is missing. Fill it in.")
    require(kept or not rows, f"No row of {file} has a label. Fill them in.")
    if len(kept) < len(rows):
        warn_of_data(f"{len(rows) - len(kept):,} rows of {file} have no label, and are left out.")
    return kept


def _with_ungrouped_as_picked(rows: list[Row], group_column: str | None, file: str) -> list[Row]:
    """A sheet may lack the group column. Its random rows would then count as independent."""
    if not group_column or not rows:
        return rows
    if any(row.group for row in rows) or not Marks.of(rows[0].columns).is_sheet:
        return rows
    if any(row.is_fair for row in rows):
        warn_of_data(f"{file} has no groups in a column {group_column!r}, so its random rows too only train.")
    return [replace(row, origin=Origin.PICKED) if row.is_fair else row for row in rows]
