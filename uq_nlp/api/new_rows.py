"""The rows that ``suggest`` and ``monitor`` look at: text with a model, or probabilities with a calibrator."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, tee
from pathlib import Path
from typing import Any

from uq_nlp.api.new_text import (
    AS_AT_FIT,
    TextOptions,
    input_rows,
    is_path,
    name_of,
    opened_input,
    with_progress,
)
from uq_nlp.calibration import Calibrator
from uq_nlp.errors import quoted, require, warn_of_data
from uq_nlp.io.columns import Columns, Needs
from uq_nlp.io.inputs import NewText
from uq_nlp.io.origins import note_unfair
from uq_nlp.io.reader import Reader
from uq_nlp.io.rows import Origin, Row
from uq_nlp.io.text import File
from uq_nlp.outputs import Outputs
from uq_nlp.serving import Predictor


@dataclass(frozen=True)
class Chunk:
    """Some rows that have text, their outputs if there are any such rows, and the number of empty ones among them."""

    rows: Sequence[Row]
    outputs: Outputs | None
    num_empty: int = 0


@dataclass(frozen=True)
class NewRows:
    """A model's outputs for some rows.

    Attributes:
        calibrator: The model's.
        reader: How its training files were read.
        chunks: The rows, some at a time.
    """

    calibrator: Calibrator
    reader: Reader
    chunks: Iterator[Chunk]

    def texts_of(self, sources: Any, encoding: str) -> list[str]:
        """Those of one or more files or tables in the form of the training file."""
        new = NewText(self.calibrator.task, self.calibrator.labels, self.reader.columns)
        texts = []
        for source in sources if isinstance(sources, list | tuple) else [sources]:
            opened = File.at(Path(source).expanduser(), encoding) if is_path(source) else source
            texts += [row.text for row in input_rows(opened, new)]
        return texts


@dataclass(frozen=True)
class Labelling:
    """The columns of new rows' labels and groups. Only fair labels count."""

    label_column: str | None = None
    group_column: str | None = AS_AT_FIT


@contextmanager
def open_new_rows(
    source: Any,
    ckpt_path: str | Path | None,
    calibrator: Calibrator | str | Path | None,
    normalize: bool,
    options: Mapping[str, Any],
    labelling: Labelling | None = None,
) -> Iterator[NewRows]:
    """``options`` are the fields of `TextOptions` and `uq_nlp.calibration.ConformalOptions`."""
    require((ckpt_path is None) != (calibrator is None), "Give either ckpt_path, or a calibrator for probabilities.")
    text_options, asked = TextOptions.among(options)
    if isinstance(calibrator, Calibrator):
        calibrator = replace(calibrator, options=replace(calibrator.options, **asked))
        yield _of_probabilities(source, calibrator, normalize, text_options.encoding, labelling)
    elif calibrator is not None:
        yield _of_probabilities(
            source, Calibrator.load(calibrator, **asked), normalize, text_options.encoding, labelling
        )
    else:
        with opened_input(source, text_options) as opened:
            predictor = text_options.load(str(ckpt_path), asked)
            new = text_options.new_text(predictor)
            if labelling:
                at_fit = new.at_fit
                if labelling.group_column != AS_AT_FIT:
                    at_fit = replace(at_fit, group=labelling.group_column)
                given = replace(new.given, label=labelling.label_column)
                new = replace(new, at_fit=at_fit, given=given, with_labels=True)
            rows = iter(with_progress(input_rows(opened, new)))
            chunks = _chunks(predictor, rows, name_of(source), new.with_labels)
            yield NewRows(predictor.calibrator, predictor.card.reader(), chunks)


def _of_probabilities(
    source: Any, calibrator: Calibrator, normalize: bool, encoding: str, labelling: Labelling | None
) -> NewRows:
    # An environment for serving cannot import these.
    from uq_nlp.io.probability_tables import TableOptions, read_outputs, rows_of

    table = TableOptions(calibrator.labels, task=calibrator.task, normalize=normalize, encoding=encoding)
    if labelling:
        group_column = labelling.group_column
        if group_column == AS_AT_FIT:
            group_column = calibrator.group_column
            require(
                group_column or not calibrator.items.has_groups,
                "The calibration rows came in groups. Name the new rows' column of groups as group_column, or if each "
                "row stands alone, set that to null.",
            )
        table = replace(table, label_column=labelling.label_column or "label", group_column=group_column)
    needs = Needs(labels=False, groups=labelling is not None)
    outputs = read_outputs(source, "input", table, needs, only_fair=labelling is not None)
    chunk = Chunk(rows_of(outputs, name_of(source)), outputs)
    return NewRows(calibrator, Reader(calibrator.task, Columns()), iter([chunk]))


def _chunks(predictor: Predictor, inputs: Iterator[Row], name: str, with_labels: bool) -> Iterator[Chunk]:
    inputs, again = tee(inputs)
    origins: Counter[Origin] = Counter()
    num_truncated = 0
    for queries in predictor.chunks(row.query for row in inputs):
        rows = [row for row in islice(again, len(queries)) if row.segments]
        if not rows:
            yield Chunk([], None, len(queries))
            continue
        outputs = predictor.outputs(predictor.encode([row.segments for row in rows]))
        num_truncated += outputs.num_truncated
        if with_labels:
            rows = predictor.card.reader().with_labels_settled(rows, outputs.labels, name)
            origins.update(row.origin for row in rows if any(row.labels))
            outputs = _with_fair_labels(outputs, rows, name)
        yield Chunk(rows, outputs, len(queries) - len(rows))
    note_unfair(origins, name, must_have_fair=False)
    predictor.note_cut_texts(num_truncated)


def _with_fair_labels(outputs: Outputs, rows: Sequence[Row], name: str) -> Outputs:
    labels = [row.labels if row.is_fair else [None] * len(row.labels) for row in rows]
    outputs = outputs.with_labels(labels, [row.group for row in rows])
    if any(None in own and any(own) for own in labels):
        warn_of_data(
            f"In {name}, some sentences have tags for only some words. Entities count only where all have one."
        )
    if unknown := outputs.all_labels[len(outputs.labels) :]:
        warn_of_data(f"In {name}, labels that the model lacks count as errors: {quoted(unknown)}.")
    return outputs
