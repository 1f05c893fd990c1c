"""A checkpoint and new text in, labels with their uncertainty out."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from uq_nlp.calibration import Calibrator
from uq_nlp.calibration.decisions import Result
from uq_nlp.checkpoint import Checkpoint
from uq_nlp.data.batching import budget_batches, collate
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.queries import Query
from uq_nlp.data.readers import Columns
from uq_nlp.data.sentences import Sentence, to_dataset
from uq_nlp.errors import DataWarning, InputError, first_line, require
from uq_nlp.methods import Method
from uq_nlp.methods.collector import Collector
from uq_nlp.methods.loading import method_of
from uq_nlp.outputs import Outputs
from uq_nlp.results.answers import answers

CHUNK_SIZE = 512
CHUNK_CHARACTERS = 500_000
"""A chunk of long texts ends sooner, since tokenizing takes some 50 bytes for each character."""


def load(
    path: str | Path, device: str | torch.device | None = None, allow_import: Collection[str] = (), **options: Any
) -> "Predictor":
    """Open the ``best.ckpt`` of a finished fit. It needs no network, no backbone and no data.

    Args:
        path: The checkpoint.
        device: Where to run, such as "cpu" or "cuda:1". Unset: a GPU if there is one.
        allow_import: Modules outside uq_nlp that may be imported for the model's class, unless you have imported them.
        options: Fields of `uq_nlp.calibration.ConformalOptions` to change, as ``max_error`` or ``conformal_alpha``.
    """
    checkpoint = Checkpoint.read(path)
    checkpoint.require_finished()
    method = method_of(checkpoint, allow_import)
    assert method.calibrator is not None
    calibrator = replace(method.calibrator, options=replace(method.conformal_options, **options))
    try:
        method.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"Cannot use the device {device!r}: {first_line(error)}.") from error
    return Predictor(method, calibrator, checkpoint.data_options, checkpoint.entry["max_length"])


class Predictor:
    """A calibrated method that labels new text. `load` makes one.

    Attributes:
        method: The model.
        schema: Its task, labels and tokenizer.
        calibrator: What gives its confidences, prediction sets and abstentions.
        columns: The columns that it was fitted on.
        data_files: The files that it was fitted on, or is tested on.
    """

    def __init__(
        self, method: Method, calibrator: Calibrator, data_options: Mapping[str, Any], max_length: int | None
    ) -> None:
        assert calibrator.thresholds  # Their warnings belong to the loading, and not to the first answer.
        assert method.schema is not None
        self.method, self.schema, self.calibrator = method.eval(), method.schema, calibrator
        self.columns = Columns(*(data_options.get(f"{name}_column") for name in ("text", "label", "id")))
        files = [
            *(data_options.get("ood_files") or {}).values(),
            *(data_options[key] for key in data_options if key.endswith("_file")),
        ]
        self.data_files = [str(file) for file in files if file]
        self.batch_size = data_options.get("batch_size", 32)
        self.max_length = max_length or self.schema.tokenizer.max_length

    def predict(self, texts: Iterable[Any], pretokenized: bool = False) -> list[Result]:
        """One result for each input, in order, as ``uq-nlp predict`` writes them.

        Args:
            texts: Each is a string, a list, or a mapping with one of them as ``text`` and perhaps an ``id``. A list
                holds a sentence's words in tagging, and in classification one text for each text column.
            pretokenized: In tagging, split a string only at spaces.
        """
        return [result for chunk in self.stream(texts, pretokenized) for result in chunk]

    def stream(
        self, texts: Iterable[Any], pretokenized: bool = False, chunk_size: int = CHUNK_SIZE
    ) -> Iterator[list[Result]]:
        """`predict`, for up to ``chunk_size`` inputs at a time, which are all that it holds in memory."""
        require(
            not isinstance(texts, str | bytes | Mapping) and not hasattr(type(texts), "columns"),
            f"Give a list of texts, not a {type(texts).__name__}.",
        )
        require(chunk_size >= 1, f"chunk_size must be at least 1, not {chunk_size}.")
        queries = (self._query(given, f"Input {number}", pretokenized) for number, given in enumerate(texts, start=1))
        chunk: list[Query] = []
        characters = 0
        for query in queries:
            chunk.append(query)
            characters += len(query.head["text"])
            if len(chunk) == chunk_size or characters >= CHUNK_CHARACTERS:
                yield self._answer(chunk)
                chunk, characters = [], 0
        if chunk:
            yield self._answer(chunk)

    def _query(self, given: Any, where: str, pretokenized: bool) -> Query:
        if self.schema.task.items_are_words:
            return Query.to_tag(given, where, pretokenized)
        return Query.to_classify(given, where, len(self.columns.text_names(self.schema.task)))

    def _answer(self, queries: Sequence[Query]) -> list[Result]:
        tagging = self.schema.task.items_are_words
        texts = [query.segments for query in queries if query.segments]
        sentences = to_dataset(Sentence(segments, [None] * (len(segments) if tagging else 1)) for segments in texts)
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # Each result says if it was cut.
            split = EncodedSplit("input", sentences, self.schema, self.max_length)
        return answers(queries, self._table(split), split, self.calibrator, self.method.settings.aggregation)

    @torch.inference_mode()
    def _table(self, split: EncodedSplit) -> Outputs | None:
        collector = Collector(split, self.calibrator)
        # The thresholds belong to the networks that were drawn under the fit's seed.
        with torch.random.fork_rng([], device_type="cpu"):
            torch.default_generator.manual_seed(self.calibrator.fingerprint.get("seed", 0))
            for rows in budget_batches([len(row.input_ids) for row in split.rows], self.batch_size):
                batch = collate([split[row] for row in rows], self.schema.tokenizer.pad_id, self.schema.task)
                batch = batch.to(self.method.device)
                collector.add(batch, self.method.sample(batch))
        table = collector.outputs(all_ranks=False)
        finite = table is None or all(np.isfinite(values).all() for values in (table.probs, *table.scores.values()))
        require(finite, "The model's output turned NaN or infinite. Check the checkpoint.")
        return table
