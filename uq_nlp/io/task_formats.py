"""How the rows of each task lie in files."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from uq_nlp.io import label_sets
from uq_nlp.io.columns import Columns, Needs
from uq_nlp.io.formats import Opened, read_tagged, read_texts
from uq_nlp.io.inputs import NewText, read_text_inputs
from uq_nlp.io.labels import check_one_label_each, check_tags
from uq_nlp.io.rows import Row
from uq_nlp.io.tagged_inputs import read_tagged_inputs
from uq_nlp.io.text import File
from uq_nlp.tasks import Task


@dataclass(frozen=True)
class TaskFormats:
    """One task's readers.

    Attributes:
        read_rows: Those of a file that is read whole.
        read_inputs: Those of new text, as they come.
        check_labels: Refuses a file whose labels, with their counts, show that it is misread.
        checks_optional_labels: Whether that is so even where the labels are optional.
        split_cells: Takes a file's rows and the labels that are known, and gives rows with one label in each entry.
        note_empty_cells: Points out a doubt about a file's rows that have no labels.
    """

    read_rows: Callable[[Opened, Columns, Needs], Iterator[Row]]
    read_inputs: Callable[[File, NewText], Iterator[Row]]
    check_labels: Callable[[Sequence[Row], Counter[str], str], None]
    checks_optional_labels: bool = False
    split_cells: Callable[[Iterable[Row], Collection[str]], Iterable[Row]] = lambda rows, _: rows
    note_empty_cells: Callable[[Sequence[Row], str], None] = lambda *_: None


FORMATS = {
    Task.CLASSIFICATION: TaskFormats(read_texts, read_text_inputs, check_one_label_each),
    Task.TAGGING: TaskFormats(read_tagged, read_tagged_inputs, check_tags, checks_optional_labels=True),
    Task.MULTI_LABEL: TaskFormats(
        partial(read_texts, task=Task.MULTI_LABEL),
        read_text_inputs,
        label_sets.check_label_sets,
        split_cells=label_sets.split_cells,
        note_empty_cells=label_sets.note_empty_cells,
    ),
}
