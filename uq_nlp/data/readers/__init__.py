"""Files to sentences. A reader keeps every row, or stops with a message that names the file and the cause."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from datasets import Dataset

from uq_nlp.data.limits import MAX_LABELS
from uq_nlp.data.readers.columns import Columns
from uq_nlp.data.readers.conll import read_conll, read_conllu
from uq_nlp.data.readers.records import read_records
from uq_nlp.data.readers.tables import TYPED_ENDINGS, dataset_table, open_table
from uq_nlp.data.readers.text import File
from uq_nlp.data.readers.word_rows import names_sentences, read_word_rows
from uq_nlp.data.schema import Task
from uq_nlp.data.sentences import Sentence, to_dataset
from uq_nlp.errors import InputError, quoted, require

__all__ = ["Columns", "read_dataset", "read_sentences"]


def read_sentences(
    path: Path, task: Task, columns: Columns, encoding: str = "utf-8", *, labelled: bool = True, grouped: bool = False
) -> Dataset:
    """Read a file in the format that its ending names.

    Args:
        path: The file.
        task: Whether a row has one label, or one for each word.
        columns: Where the texts and labels are.
        encoding: A text file's encoding.
        labelled: Every item must have a label, and every row its id if there is an id column.
        grouped: The group column, if one is named, must be there.
    """
    file = File.at(path, encoding)
    if task == "classification" or file.ending in TYPED_ENDINGS:
        sentences = read_records(open_table(file, columns.names(task)), task, columns, labelled, grouped)
    else:
        sentences = read_word_lines(file, columns, labelled, grouped)
    return _gathered(sentences, file.name)


def read_dataset(
    dataset: Dataset, name: str, task: Task, columns: Columns, *, labelled: bool = True, grouped: bool = False
) -> Dataset:
    """`read_sentences` for a data set, which messages call ``name``."""
    return _gathered(read_records(dataset_table(dataset, name), task, columns, labelled, grouped), name)


def read_word_lines(file: File, columns: Columns, labelled: bool, grouped: bool = False) -> Iterator[Sentence]:
    """Yield the tagged sentences of any text file that has a line for each word."""
    if file.ending == ".csv" or (file.ending == ".tsv" and (columns.are_named or names_sentences(file))):
        return read_word_rows(open_table(file, columns.names("tagging")), columns, labelled, grouped)
    require(
        not (labelled and columns.id) and not (grouped and columns.group),
        f"{file} is CoNLL, which has no id_column or group_column. Unset them, or use CSV or JSON Lines.",
    )
    return (read_conllu if file.ending == ".conllu" else read_conll)(file, columns, labelled)


def _gathered(sentences: Iterable[Sentence], name: str) -> Dataset:
    rows: list[Sentence] = []
    labels: dict[str | None, None] = {}
    for sentence in sentences:
        rows.append(sentence)
        labels.update(dict.fromkeys(filter(None, sentence.labels)))
        if len(labels) > MAX_LABELS:
            raise InputError(
                f"{name} has more than {MAX_LABELS:,} distinct labels ({quoted(list(labels)[:3])}, ...), which is the "
                "limit. Is label_column the right column?"
            )
    require(rows, f"{name} holds no rows. Check it.")
    return to_dataset(rows)
