"""What a predictor knows of its model, beside the network and the calibrator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from uq_nlp.data.schema import Schema
from uq_nlp.io.columns import Columns
from uq_nlp.io.labels import LabelNames
from uq_nlp.io.reader import Reader
from uq_nlp.outputs.arrays import Aggregation

READING_OPTIONS = ("text_column", "label_column", "id_column", "group_column", "label_names", "case_sensitive_labels")


@dataclass(frozen=True)
class ModelCard:
    """How text gets to a network.

    Attributes:
        schema: The task, labels and tokenizer.
        max_length: The most tokens in a row.
        batch_size: The rows in a batch, or more if they are short.
        aggregation: How a tagged sentence's score comes from its words'.
        reading: The `READING_OPTIONS` of the data that it was fitted on.
        data_files: The files that it was fitted on, or is tested on. An exported folder names none.
    """

    schema: Schema
    max_length: int
    batch_size: int
    aggregation: Aggregation
    reading: Mapping[str, Any]
    data_files: list[str] = field(default_factory=list)

    @property
    def columns(self) -> Columns:
        return Columns(*(self.reading.get(f"{name}_column") for name in ("text", "label", "id", "group")))

    def reader(self, encoding: str = "utf-8") -> Reader:
        """One that reads labels as the fit did."""
        is_case_sensitive = bool(self.reading["case_sensitive_labels"])
        names = LabelNames.of(self.reading["label_names"], is_case_sensitive, self.schema.task)
        return Reader(
            self.schema.task, self.columns, encoding, names, is_case_sensitive, tag_scheme=self.schema.tag_scheme
        )
