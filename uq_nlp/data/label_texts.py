"""The labels' names and descriptions as texts, which are one more example of each class."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.schema import Schema
from uq_nlp.errors import quoted, require, warn_of_data
from uq_nlp.io.rows import Row, to_dataset

NAME = "name"
DESCRIPTION = "description"


def label_texts(labels: Sequence[str], descriptions: Mapping[str, str] | None = None) -> list[Row]:
    """A row for each label whose words say something of its own, and for each description. Its id says which it is.

    >>> [row.segments[0] for row in label_texts(["card_lost", "TopUp", "0", "B", "LABEL_1", "LABEL_2"])]
    ['card lost', 'Top Up']
    """
    texts = {label: " ".join(re.sub(r"[_/.:-]|(?<=[a-z])(?=[A-Z])", " ", label).split()) for label in labels}
    letters = {label: "".join(filter(str.isalpha, text)).casefold() for label, text in texts.items()}
    uses = Counter(letters.values())
    names = [Row([texts[label]], [label], NAME) for label, own in letters.items() if len(own) > 1 and uses[own] == 1]
    described = descriptions or {}
    return names + [Row([described[label]], [label], DESCRIPTION) for label in labels if described.get(label)]


def name_split(
    schema: Schema, descriptions: Mapping[str, str], max_length: int, with_names: bool = True
) -> EncodedSplit | None:
    """The `label_texts` of a model, if it has any. A name cannot stand for a word in its sentence."""
    rows = [
        row for row in label_texts(schema.task.text_labels(schema.labels), descriptions) if with_names or row.id != NAME
    ]
    return EncodedSplit("label names", to_dataset(rows), schema, max_length) if rows else None


def check_descriptions(descriptions: Mapping[str, str], labels: Sequence[str]) -> None:
    """A small training file may lack some of the labels that are described, but not all."""
    unknown = [label for label in descriptions if label not in labels]
    said = f"descriptions names {quoted(unknown)}, but the labels are {quoted(labels, 30)}."
    require(len(unknown) < len(descriptions) or not descriptions, said)
    if unknown:
        warn_of_data(f"{said} Those descriptions are not used.")
