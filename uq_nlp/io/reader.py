"""The one reader. It keeps every row, or stops with a message that names the file and the cause."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from uq_nlp.errors import InputError, quoted, require, warn_of_data
from uq_nlp.io.columns import Columns, Needs
from uq_nlp.io.formats import Opened
from uq_nlp.io.labels import LabelNames
from uq_nlp.io.limits import MAX_LABELS
from uq_nlp.io.origins import Marks, own_answers, with_names_as_cheap
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.spelling import respelled
from uq_nlp.io.task_formats import FORMATS
from uq_nlp.io.text import File
from uq_nlp.tasks import Task

Source = Path | Opened


@dataclass(frozen=True)
class Reader:
    """How one model's files are read, whichever command reads them.

    Attributes:
        task: Whether a row has one label, or one for each word.
        columns: Where the texts and labels are.
        encoding: That of a text file which is given by its path.
        label_names: New names for labels.
        case_sensitive_labels: Whether labels that differ only in case or spacing are different classes.
        checks_labels: Whether to refuse stray tags, and several labels in one cell.
    """

    task: Task
    columns: Columns = field(default_factory=Columns)
    encoding: str = "utf-8"
    label_names: LabelNames | None = None
    case_sensitive_labels: bool = False
    checks_labels: bool = True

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
            source = File.at(source, self.encoding) if isinstance(source, Path) else source
            name = source.name if isinstance(source, File) else source[0]
            own = _gathered(formats.read_rows(source, self.columns, needs), name)
            own = self._with_origins(own, needs, name)
            own = _without_skipped(own, name) if needs.labels else own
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
        return self._as_classes(rows, known_labels, " and ".join(names))

    def with_labels_settled(self, rows: list[Row], known_labels: Collection[str], file: str) -> list[Row]:
        """The same rules for some rows of a stream of new text, whose labels are optional."""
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
        return with_names_as_cheap(rows, self.task)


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
