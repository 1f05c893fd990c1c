"""The one rule for which columns of a table give a row's label, id, group and origin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uq_nlp.errors import InputError, quoted
from uq_nlp.io.columns import Columns, Needs
from uq_nlp.io.origins import Marks
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.tables import Table, as_name


@dataclass(frozen=True)
class RowColumns:
    """The names of those columns in one table. Each is None if the table has none."""

    label: str | None
    id: str | None
    group: str | None
    marks: Marks
    flags: Sequence[str] = ()

    @classmethod
    def of(cls, table: Table, columns: Columns, label_names: Sequence[str], needs: Needs) -> "RowColumns":
        """A sheet and a cheap file need neither ids nor groups, since their rows can do without calibrating."""
        marks = Marks.of(table.columns)
        if needs.is_cheap and marks.is_answers:
            label_names = (
                ("prediction", *label_names) if columns.label is None else (*label_names, "prediction", "label")
            )
        label = table.find(*label_names)
        flags = []
        # Our own sheets and answers have one column of lists, whatever the first training file has.
        if not (label and marks.is_sheet) and (any(map(table.find, columns.flags)) or (needs.labels and not label)):
            flags = [table.need("label_column", name) for name in columns.flags]
        if flags:
            label = None
        elif needs.labels:
            label = table.need("label_column", *label_names)
        is_exempt = marks.is_sheet or needs.is_cheap
        row_id = table.find(columns.id)
        if columns.id and needs.labels and not is_exempt:
            row_id = table.need("id_column", columns.id)
        group = table.find(columns.group)
        if columns.group and group is None and needs.groups and not is_exempt:
            raise missing_groups(table.name, columns.group, table.columns)
        return cls(label, row_id, group, marks, flags)

    def gold(self, record: Mapping[str, Any]) -> Any:
        """A record's cell of labels. Columns of 0 or 1 come as a mapping."""
        if self.flags:
            return {name: record.get(name) for name in self.flags}
        return record.get(self.label) if self.label else None

    def origin(self, record: Mapping[str, Any]) -> Origin:
        return self.marks.origin(record, self.label)

    def row(
        self, record: Mapping[str, Any], segments: list[str], labels: list[str | None], place: str, where: str
    ) -> Row:
        return Row(
            segments=segments,
            labels=labels,
            id=as_name(record.get(self.id), where) if self.id else None,
            group=as_name(record.get(self.group), where) if self.group else None,
            origin=self.origin(record),
            places=[place] * len(labels),
            columns=record,
        )


def missing_groups(file: str, column: str, present: Sequence[str] = ()) -> InputError:
    """The refusal of rows that would calibrate, test or be monitored as if they were independent."""
    others = f", only {quoted(present)}" if present else ""
    return InputError(
        f"{file} has no column {column!r}{others}. It says which rows belong together, and so count as one.\n"
        "Add it, or if each row stands alone, set group_column to null."
    )


def columns_for(table: Table, columns: Columns) -> Columns:
    """Our own tables have a header, whatever the first training file has."""
    return Columns() if columns.numbers and Marks.of(table.columns).is_ours else columns
