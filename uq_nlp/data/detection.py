"""Which task a labelled file is for."""

import warnings
from pathlib import Path
from typing import Any

from datasets import Dataset

from uq_nlp.data.own_files import (
    FileDataModule,
    MultiLabelDataModule,
    TextClassificationDataModule,
    TokenClassificationDataModule,
)
from uq_nlp.errors import DataWarning, InputError, SeveralLabelsError
from uq_nlp.io.files import as_sources
from uq_nlp.io.label_sets import BRACKETS
from uq_nlp.io.labelled_texts import is_fasttext
from uq_nlp.io.offsets import EntityError
from uq_nlp.io.rows import to_dataset
from uq_nlp.io.tables import TABLE_READERS
from uq_nlp.io.text import File


def datamodule_for(**options: Any) -> type[FileDataModule]:
    """Tagging if the rows read only as tagged sentences, or if as texts they would all be single words.

    Multi-label if a text has several labels.
    """
    if isinstance(options.get("label_column"), list):
        return MultiLabelDataModule
    if not any(options.get(name) is not None for name in ("train_file", "val_file", "cheap_file", "dataset")):
        return TextClassificationDataModule
    given = [source for name in ("train_file", "val_file", "cheap_file") for source in as_sources(options.get(name))]
    if given and isinstance(given[0], str) and not Path(given[0]).is_dir():
        file = File.at(Path(given[0]), options.get("encoding") or "utf-8")
        if file.ending not in TABLE_READERS and not is_fasttext(file):
            return TokenClassificationDataModule
    options |= {"labels": None, "unlabelled_file": None}  # Only some tasks take these, and say so themselves.
    data = TextClassificationDataModule(**options)
    try:
        texts = _rows(data)
    except SeveralLabelsError:
        return MultiLabelDataModule
    except InputError as error:
        if _has_label_sets(options):
            return MultiLabelDataModule
        if _has_tagged_sentences(options):
            return TokenClassificationDataModule
        if "text_column" not in str(error) or "has no column" not in str(error):
            raise
        raise InputError(
            f"{error} If the file is for tagging, add --data TokenClassificationDataModule first."
        ) from error
    if any(label and label[0] + label[-1] in BRACKETS for [label] in texts["labels"][:]) and _has_label_sets(options):
        return MultiLabelDataModule
    are_words = all(len(" ".join(segments).split()) <= 1 for segments in texts["segments"][:])
    return (
        TokenClassificationDataModule if are_words and _has_tagged_sentences(options) else TextClassificationDataModule
    )


def _has_label_sets(options: dict[str, Any]) -> bool:
    try:
        rows = _rows(MultiLabelDataModule(**options))
    except InputError:
        return False
    counts = [len(labels) for labels in rows["labels"][:]]
    is_a_tag_a_word = counts == [len(" ".join(segments).split()) for segments in rows["segments"][:]]
    return max(counts) > 1 and not is_a_tag_a_word


def _has_tagged_sentences(options: dict[str, Any]) -> bool:
    """A table of texts can pass for CoNLL, as one long sentence."""
    try:
        sentences = _rows(TokenClassificationDataModule(**options))["segments"][:]
    except EntityError:
        raise
    except InputError:
        return False
    return len(sentences) > 1 and any(len(words) > 1 for words in sentences)


def _rows(data: FileDataModule) -> Dataset:
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The fit reads them again, and warns.
        splits = data.given_splits
        return to_dataset(data.given_rows(splits[0]) if splits and splits != ["test"] else data.files.cheap)
