"""New text in, labels with their uncertainty out. A checkpoint and an exported model share all of this."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from uq_nlp.calibration import Calibrator
from uq_nlp.data.encoding import Encoding, TokenRow
from uq_nlp.data.evidence import EFFECTS, WordEffects, word_effects
from uq_nlp.errors import require, warn_of_data
from uq_nlp.io.queries import Query
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.collecting import collected
from uq_nlp.serving.answers import answers
from uq_nlp.serving.card import ModelCard
from uq_nlp.tasks.task import Result

CHUNK_SIZE = 512
CHUNK_CHARACTERS = 500_000
"""A chunk of long texts ends sooner, since tokenizing takes some 50 bytes for each character."""
NO_EVIDENCE = (
    "This model cannot explain its answers. FrozenTransformer and FewShotTransformer can, where they classify texts. "
    "If it is an export of one from before version 0.4, export the checkpoint again."
)


class Network(Protocol):
    """A model with its scores."""

    def batches(self, lengths: Sequence[int], batch_size: int) -> list[list[int]]:
        """Which rows to give it together."""

    def __call__(self, rows: Sequence[TokenRow], with_effects: bool = False) -> dict[str, np.ndarray]:
        """Float64 ``logits`` ``[items, samples, classes]``, ``probs``, and each score as ``score/<name>``.

        If it is asked to, and can, it adds each kind of effects as ``effects/<name>``.
        """


class Predictor:
    """A calibrated model that labels new text. `uq_nlp.load` makes one, and threads may share it.

    Attributes:
        schema: Its task, labels and tokenizer.
        calibrator: What gives its confidences, prediction sets and abstentions.
    """

    def __init__(self, network: Network, calibrator: Calibrator, card: ModelCard) -> None:
        assert calibrator.thresholds  # Their warnings belong to the loading, and not to the first answer.
        self.network = network
        self.calibrator = calibrator
        self.card = card
        self.schema = card.schema
        self._num_texts = len(card.columns.text_names(card.schema.task))

    @property
    def method(self) -> Any:
        """A checkpoint's LightningModule. An exported model has none."""
        return getattr(self.network, "method", None)

    def predict(self, texts: Iterable[Any], pretokenized: bool = False, explain: bool = False) -> list[Result]:
        """One result for each input, in order, as ``uq-nlp predict`` writes them.

        Args:
            texts: Each is a string, a list, or a mapping with one of them as ``text`` and perhaps an ``id``. A list
                holds a sentence's words in tagging, and in classification one text for each text column.
            pretokenized: In tagging, split a string only at spaces.
            explain: Add ``evidence``, the words that speak most for the label. The few-label methods can, for texts.
        """
        return [result for chunk in self.stream(texts, pretokenized, explain=explain) for result in chunk]

    def stream(
        self, texts: Iterable[Any], pretokenized: bool = False, chunk_size: int = CHUNK_SIZE, explain: bool = False
    ) -> Iterator[list[Result]]:
        """`predict`, for up to ``chunk_size`` inputs at a time, which are all that it holds in memory."""
        if explain:
            self.require_evidence()
        return map(self._explain if explain else self._answer, self.chunks(texts, pretokenized, chunk_size))

    def require_evidence(self) -> None:
        """Refuse a model that cannot explain its answers."""
        require(self._can_explain, NO_EVIDENCE)

    @cached_property
    def _can_explain(self) -> bool:
        rows = self.encode([self.schema.task.segments_of(["a"], self._num_texts)]).rows
        return any(name.startswith(EFFECTS) for name in self.network(rows, with_effects=True))

    def chunks(
        self, texts: Iterable[Any], pretokenized: bool = False, chunk_size: int = CHUNK_SIZE
    ) -> Iterator[list[Query]]:
        """The inputs as the model reads them."""
        require(
            (isinstance(texts, Iterable) or hasattr(texts, "__getitem__"))
            and not isinstance(texts, str | bytes | Mapping)
            and not hasattr(type(texts), "columns"),
            f"Give a list of texts, not a {type(texts).__name__}.",
        )
        require(chunk_size >= 1, f"chunk_size must be at least 1, not {chunk_size}.")
        queries = (
            Query.of(given, f"Input {number}", self.schema.task, self._num_texts, pretokenized)
            for number, given in enumerate(texts, start=1)
        )
        chunk: list[Query] = []
        characters = 0
        for query in queries:
            chunk.append(query)
            characters += len(query.head["text"])
            if len(chunk) == chunk_size or characters >= CHUNK_CHARACTERS:
                yield chunk
                chunk = []
                characters = 0
        if chunk:
            yield chunk

    def _answer(self, queries: Sequence[Query]) -> list[Result]:
        encoding = self.encode([query.segments for query in queries if query.segments])
        outputs = self.outputs(encoding) if encoding.rows else None
        return answers(queries, outputs, encoding.truncated, self.calibrator, self.card.aggregation)

    def _explain(self, queries: Sequence[Query]) -> list[Result]:
        encoding = self.encode([query.segments for query in queries if query.segments])
        words: dict[int, WordEffects] = {}
        outputs = self._outputs(encoding, False, words) if encoding.rows else None
        results = answers(queries, outputs, encoding.truncated, self.calibrator, self.card.aggregation)
        task = self.schema.task
        answered = (result for query, result in zip(queries, results, strict=True) if query.segments)
        for sentence, result in enumerate(answered):
            assert outputs is not None
            answer = result[task.answer_key]
            result["evidence"] = task.evidence(words[sentence], answer, self.schema.labels, outputs.probs[sentence])
        return [{**result, "evidence": result.get("evidence", [])} for result in results]

    def note_cut_texts(self, count: int) -> None:
        if count:
            limit = self.schema.length_limit(self.card.max_length)
            warn_of_data(
                f"{count:,} {self.schema.task.item_name} are longer than {limit}, "
                "so the model read only their beginning."
            )

    def encode(self, sentences: Sequence[Sequence[str]]) -> Encoding:
        """From each sentence's texts or words."""
        return Encoding(sentences, self.schema, self.card.max_length)

    def outputs(self, encoding: Encoding, keep_logits: bool = False) -> Outputs:
        """The model's outputs for one or more sentences, with their calibrated probabilities and without labels."""
        return self._outputs(encoding, keep_logits, None)

    def _outputs(self, encoding: Encoding, keep_logits: bool, words: dict[int, WordEffects] | None) -> Outputs:
        """Given ``words``, it adds each sentence's to them."""
        parts = []
        for indices in self.network.batches(encoding.lengths, self.card.batch_size):
            rows = [encoding.rows[index] for index in indices]
            columns = self.network(rows, with_effects=words is not None)
            if words is not None:
                effects = {
                    name.removeprefix(EFFECTS): columns.pop(name) for name in [*columns] if name.startswith(EFFECTS)
                }
                words.update(zip(indices, word_effects(encoding, rows, effects), strict=True))
            logits = columns["logits"] if keep_logits else columns.pop("logits")
            columns["calibrated_probs"] = self.calibrator.scaling.probs(logits)
            places = np.array([(row.sentence, item[0]) for row in rows for item in row.items])
            parts.append(columns | {"sentence": places[:, 0], "position": places[:, 1]})
        schema = self.schema
        given = {"segments": encoding.segments}
        outputs = collected(parts, schema.task, schema.labels, given, len(encoding.truncated), self.calibrator.scaling)
        is_finite = np.isfinite(list(outputs.scores.values())).all()
        require(is_finite, "The model's output turned NaN or infinite. Check the model.")
        return outputs
