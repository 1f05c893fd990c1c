"""How the rows of each task lie in files."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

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
    """

    read_rows: Callable[[Opened, Columns, Needs], Iterator[Row]]
    read_inputs: Callable[[File, NewText], Iterator[Row]]
    check_labels: Callable[[Sequence[Row], Counter[str], str], None]
    checks_optional_labels: bool = False


FORMATS = {
    Task.CLASSIFICATION: TaskFormats(read_texts, read_text_inputs, check_one_label_each),
    Task.TAGGING: TaskFormats(read_tagged, read_tagged_inputs, check_tags, checks_optional_labels=True),
}
