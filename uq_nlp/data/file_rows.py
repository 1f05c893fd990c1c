"""The rows of the user's files, for each split that has any."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from datasets import Dataset

from uq_nlp.data.schema import Schema
from uq_nlp.data.sources import CHEAP, UNLABELLED, Sources
from uq_nlp.data.splitter import Splitter
from uq_nlp.data.unlabelled import name_rows
from uq_nlp.errors import DataWarning, require, warn_of_data
from uq_nlp.io.columns import Needs
from uq_nlp.io.formats import Opened
from uq_nlp.io.inputs import NewText, read_text_inputs, table_inputs
from uq_nlp.io.memory import table_in_memory
from uq_nlp.io.origins import accepted_rows
from uq_nlp.io.reader import COMMONEST, Reader
from uq_nlp.io.rows import Origin, Row, to_dataset
from uq_nlp.io.tables import as_name
from uq_nlp.io.text import File
from uq_nlp.tasks.tag_schemes import scheme_of

OWN_SPLITS = ("train", "val", "test", "ood_val")
TAUGHT = (
    "cheap_file holds the answers of a model that may have learnt from train_file, and would hand its labels on to "
    "every fold. So those rows too only train. To calibrate, give a val_file that the model has never seen. If it has "
    "seen none of train_file, keep only the text and the label in cheap_file."
)


class FileRows:
    """Reads each labelled file once.

    Args:
        sources: Where the rows are.
        reader: How the user has asked for them to be read.
        cheap_column: The label's column in the cheap files, if it is not the reader's.
        splitter: The rules for which rows serve.
        model_schema: Gives the model's schema, once there is a model.
        listed: The labels that the user has listed, with their descriptions.
    """

    def __init__(
        self,
        sources: Sources,
        reader: Reader,
        cheap_column: int | str | None,
        splitter: Splitter,
        model_schema: Callable[[], Schema | None],
        listed: Mapping[str, str],
    ) -> None:
        self.listed = listed
        self.sources = replace(sources, as_files=splitter.reads_data_sets_as_files)
        self.splitter = self.validation_splitter = splitter
        self._reader = splitter.reader(reader)
        self._cheap_column = cheap_column
        self._model_schema = model_schema
        self._given: dict[str, list[Row]] = {}

    def given(self, split: str) -> list[Row]:
        """The rows of ``train``, ``val`` or ``test`` that serve for it."""
        if split not in self._given:
            splitter = self.validation_splitter if split == "val" else self.splitter
            rows = self._read(split, splitter.needs(split))
            self._given[split] = splitter.usable(rows, split, self.sources.name_of(split))
        return self._given[split]

    def use_for_validation(self, splitter: Splitter) -> None:
        """New validation rows get today's rules, whichever chose the training rows."""
        self.validation_splitter = splitter
        self._given.pop("val", None)

    @cached_property
    def cheap(self) -> list[Row]:
        if not self.sources.has(CHEAP):
            return []
        reader = self._reader_for(CHEAP)
        if self._cheap_column is not None:
            reader = replace(reader, columns=replace(reader.columns, label=self._cheap_column))
        rows = reader.rows(self.sources.of(CHEAP), Needs(is_cheap=True), self._known_labels("cheap"))
        return accepted_rows(rows, self.sources.name_of(CHEAP))

    @cached_property
    def training(self) -> list[Row]:
        """Those of the training files, then the cheap ones. `Splits` has indices into them."""
        if self.has_only_names:
            return name_rows(self.listed)
        is_only_cheap = self.sources.has(CHEAP) and not self.sources.has("train")
        rows = [] if is_only_cheap else self.given("train")
        if any(row.is_own_answer for row in self.cheap) and any(row.is_fair for row in rows):
            warn_of_data(TAUGHT)
            rows = [replace(row, origin=Origin.PICKED) if row.is_fair else row for row in rows]
        return rows + self.cheap

    @property
    def has_only_names(self) -> bool:
        return bool(self.listed) and not self.sources.has("train") and not self.sources.has(CHEAP)

    @cached_property
    def pool(self) -> list[Row]:
        """The rows of the unlabelled files. Any labels that they have are not read."""
        if not self.sources.has(UNLABELLED):
            return []
        new = NewText(self._reader.task, [], self._reader.columns)
        rows: list[Row] = []
        for source in self.sources.of(UNLABELLED):
            opened = File.at(source, self._reader.encoding) if isinstance(source, Path) else source
            rows += unlabelled_rows(opened, new)
        return rows

    def unlabelled(self, split: str) -> Dataset:
        """An OOD set, whose labels are optional."""
        rows = self._read(split, Needs(labels=False))
        return to_dataset(
            replace(row, labels=[None] * len(row.labels)) if row.origin == Origin.REJECTED else row for row in rows
        )

    def _read(self, split: str, needs: Needs) -> list[Row]:
        require(
            self.sources.has(split),
            f"The DataModule needs a train_file, or a dataset with a split for {split!r}. "
            "A checkpoint keeps no DataFrame or data set that was given as an object.",
        )
        if split in OWN_SPLITS and self._model_schema() is not None:
            for path in self.sources.paths(split):
                require(Path(path).exists(), f"{path} does not exist. Check the path, which --data.{split}_file gives.")
        return self._reader_for(split).rows(self.sources.of(split), needs, self._known_labels(split), split == "train")

    def sentences(self, split: str) -> list[list[str]]:
        """A split's texts or words. Any notice comes when its labels are read."""
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return [row.segments for row in self._reader.rows(self.sources.of(split), Needs(labels=False))]

    @cached_property
    def tag_scheme(self) -> str | None:
        """That of the training rows."""
        if not self._converts_tags:
            return None
        return scheme_of(row.labels for row in (self.given("train") if self.sources.has("train") else self.cheap))

    @property
    def _converts_tags(self) -> bool:
        return self._reader.checks_labels and bool(self._reader.task.span_columns)

    def _reader_for(self, split: str) -> Reader:
        if (schema := self._model_schema()) is not None:
            return replace(self._reader, tag_scheme=schema.tag_scheme)
        if split == ("train" if self.sources.has("train") else CHEAP):
            return replace(self._reader, tag_scheme=COMMONEST if self._converts_tags else None)
        return replace(self._reader, tag_scheme=self.tag_scheme)

    def _known_labels(self, split: str) -> Collection[str]:
        """Those whose spelling a split's labels take."""
        if (schema := self._model_schema()) is not None:
            return schema.labels
        if split == "train" or not self.sources.has("train"):
            return list(self.listed)
        return sorted({*self.listed, *(label for row in self.given("train") for label in row.labels if label)})


def unlabelled_rows(source: Opened, new: NewText) -> Iterator[Row]:
    """As ``predict`` reads them, but each with its group if the file has that column."""
    if isinstance(source, File):
        rows = read_text_inputs(source, new)
    else:
        name, table = source
        rows = table_inputs(table_in_memory(table, name), new)
    group = new.at_fit.group
    return (replace(row, group=as_name(row.columns.get(group), "A group")) if group else row for row in rows)
