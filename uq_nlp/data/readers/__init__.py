"""Files to sentences. A reader keeps every row, or stops with a message that names the file and the cause."""

from pathlib import Path

from datasets import Dataset

from uq_nlp.data.readers.columns import Columns
from uq_nlp.data.readers.conll import read_conll, read_conllu
from uq_nlp.data.readers.records import RECORD_READERS, read_records
from uq_nlp.data.schema import Task
from uq_nlp.data.sentences import to_dataset
from uq_nlp.errors import require

__all__ = ["Columns", "read_sentences"]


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
    require(path.exists(), f"{path} does not exist. Check the path.")
    require(not path.is_dir(), f"{path} is a folder. Give the path of a file.")
    ending = path.suffix.lower()
    require(ending not in (".xls", ".xlsx", ".ods"), f"{path} is a spreadsheet. Save it as CSV in UTF-8.")
    if task == "classification" or ending in (".json", ".jsonl", ".ndjson", ".parquet"):
        require(ending in RECORD_READERS, f"{path} has an unknown ending. Use one of {', '.join(RECORD_READERS)}.")
        sentences = read_records(path, task, columns, encoding, labelled, grouped)
    else:
        require(ending != ".csv", f"{path} is CSV, but tagging reads CoNLL, CoNLL-U, JSON Lines, JSON and Parquet.")
        require(
            columns.id is None and columns.group is None,
            f"{path} is CoNLL, which has no id_column or group_column. Unset them, or use JSON Lines.",
        )
        sentences = (read_conllu if ending == ".conllu" else read_conll)(path, columns, encoding, labelled)
    dataset = to_dataset(sentences)
    require(len(dataset), f"{path} holds no rows. Check the file.")
    return dataset
