"""Sentences to rows of subword ids: their alignment with words, and windows for long sentences. It needs no PyTorch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

from uq_nlp.data.overlap import weights_of
from uq_nlp.data.schema import Schema
from uq_nlp.data.text_windows import TextWindows
from uq_nlp.errors import quoted, require, warn_of_data

if TYPE_CHECKING:
    from datasets import Dataset


@dataclass(frozen=True, slots=True)
class TokenRow:
    """One input of the network: a sentence, or a window of a long one.

    The windows of a tagged sentence answer for different words. Those of a classified text answer together.

    Attributes:
        input_ids: The subword tokens, special ones included.
        sentence: The sentence's index in its split.
        segments: The whole sentence's texts or words.
        items: For each item that this row answers for: its position in the sentence, the indices of its first and
            last tokens in the row, and its target.
        type_ids: Each token's ``token_type_ids``, if the model reads them and they are not all 0.
        weight: Its sentence's in training, if the split has copies, which share the weight of one row.
        later_windows: Those of a classified text. They have no items, and stay in the batch of their first.
    """

    input_ids: list[int]
    sentence: int
    segments: Sequence[str]
    items: list[tuple[int, int, int, Any]]
    type_ids: list[int] | None = None
    weight: float | None = None
    later_windows: tuple["TokenRow", ...] = ()

    @property
    def length(self) -> int:
        """The number of its tokens, with those of its later windows."""
        return len(self.input_ids) + sum(len(window.input_ids) for window in self.later_windows)


class Encoding:
    """Sentences as `TokenRow` objects, in which every item stands exactly once.

    Args:
        segments: Each sentence's texts or words.
        schema: The task and the tokenizer.
        max_length: The most tokens in a row.
        targets: Each sentence's items' targets, if it has any.

    Attributes:
        truncated: The sentence and position of each item that was not read to its end.
    """

    def __init__(
        self,
        segments: Sequence[Sequence[str]],
        schema: Schema,
        max_length: int,
        targets: list[list[Any]] | None = None,
    ) -> None:
        self.segments = segments
        self.schema = schema
        self.max_length = max_length
        self.truncated: set[tuple[int, int]] = set()
        before, _, after = schema.tokenizer.frame
        self._room = max_length - len(before) - len(after)
        require(self._room > 1, f"max_length {max_length} leaves no room for text. Raise it.")
        if targets is None:
            unlabelled = schema.task.targets([None], schema.label_ids)
            targets = [unlabelled * len(schema.task.item_texts(own)) for own in segments]
        encode = self._tagged_rows if schema.task.place_columns else self._classified_rows
        self.rows = list(encode(segments, targets))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> TokenRow:
        return self.rows[index]

    @property
    def lengths(self) -> list[int]:
        return [row.length for row in self.rows]

    @property
    def text_windows(self) -> TextWindows:
        before, between, after = self.schema.tokenizer.frame
        return TextWindows(self.max_length, (len(before), len(between), len(after)), self.schema.max_tokens)

    def _classified_rows(self, segments: Sequence[Sequence[str]], targets: list[list[Any]]) -> Iterator[TokenRow]:
        tokenizer = self.schema.tokenizer
        windows_of = self.text_windows
        prompted = [text for first, *others in segments for text in (tokenizer.prompt + first, *others)]
        pieces = iter(tokenizer.pieces(prompted, windows_of.limit(1, len(tokenizer.prompt_pieces)) + 1))
        for sentence, (texts, [target]) in enumerate(zip(segments, targets, strict=True)):
            parts = [next(pieces) for _ in texts]
            prompt_length = tokenizer.prompt_length(parts[0])
            if sum(map(len, parts)) > windows_of.limit(len(parts), prompt_length):
                self.truncated.add((sentence, 0))
            first, *later = (
                TokenRow(tokenizer.framed(window), sentence, texts, [], tokenizer.type_ids([*map(len, window)]))
                for window in windows_of(parts, prompt_length)
            )
            item = (0, 0, len(first.input_ids) - 1, target)
            yield TokenRow(first.input_ids, sentence, texts, [item], first.type_ids, later_windows=tuple(later))

    def _tagged_rows(self, segments: Sequence[Sequence[str]], targets: list[list[Any]]) -> Iterator[TokenRow]:
        before, _, after = self.schema.tokenizer.frame
        vocabulary = self.schema.tokenizer.word_pieces(chain(*segments))
        for sentence, (words, target) in enumerate(zip(segments, targets, strict=True)):
            self.truncated |= {(sentence, at) for at, word in enumerate(words) if len(vocabulary[word]) > self._room}
            pieces = [vocabulary[word][: self._room] for word in words]
            offsets = [0, *accumulate(map(len, pieces))]
            for seen, owned in windows(offsets, self._room):
                shift = len(before) - offsets[seen.start]
                items = [(word, offsets[word] + shift, offsets[word + 1] + shift - 1, target[word]) for word in owned]
                own = list(chain(*pieces[seen.start : seen.stop]))
                yield TokenRow(
                    [*before, *own, *after], sentence, words, items, self.schema.tokenizer.type_ids([len(own)])
                )


class EncodedSplit(Encoding):
    """A split's rows, which a DataLoader takes as its data set.

    Attributes:
        name: The split's name.
        sentences: The text that the rows came from.
        num_items: Its sentences in classification, and its words in tagging.
    """

    def __init__(
        self, name: str, sentences: "Dataset", schema: Schema, max_length: int, new_labels: bool = False
    ) -> None:
        """Labels that the schema lacks are warned of, unless the split is meant to have ``new_labels``."""
        self.name = name
        self.sentences = sentences
        targets = self._label_ids(sentences["labels"][:], schema, new_labels)
        super().__init__(sentences["segments"][:], schema, max_length, targets)
        if weights := weights_of(sentences):
            self.rows = [replace(row, weight=weights[row.sentence]) for row in self.rows]
        self.num_items = sum(len(row.items) for row in self.rows)
        if self.truncated:
            limit = schema.length_limit(max_length)
            self._warn(f"{len(self.truncated)} of its {schema.task.item_name} exceed {limit} and are cut.")

    def _warn(self, message: str) -> None:
        warn_of_data(f"In the split {self.name!r}, {message}")

    def _label_ids(self, labels: list[list[str | None]], schema: Schema, new_labels: bool) -> list[list[Any]]:
        ids = schema.label_ids
        unknown = Counter(label for label in schema.task.named(filter(None, chain(*labels))) if label not in ids)
        if unknown and not new_labels:
            self._warn(
                f"labels that the model lacks count as errors: {quoted(sorted(unknown))} "
                f"({unknown.total()} of {sum(map(len, labels))} items)."
            )
        return [schema.task.targets(row, ids) for row in labels]


def windows(offsets: Sequence[int], room: int) -> Iterator[tuple[range, range]]:
    """Cover a sentence with windows of at most ``room`` tokens: the words that each sees, and those it answers for.

    ``offsets`` holds the index of each word's first token, then the total. Up to a quarter of a window on each side
    is context, which a neighbouring window answers for.

    >>> list(windows(range(7), room=4))
    [(range(0, 4), range(0, 3)), (range(2, 6), range(3, 6))]
    """
    words = len(offsets) - 1
    margin = room // 4
    first = 0
    while first < words:
        left = min(margin, room - (offsets[first + 1] - offsets[first]))
        start = first
        stop = first + 1
        while start > 0 and offsets[first] - offsets[start - 1] <= left:
            start -= 1
        while stop < words and offsets[stop + 1] - offsets[start] <= room:
            stop += 1
        end = stop
        while stop < words and end - 1 > first and offsets[stop] - offsets[end - 1] <= margin:
            end -= 1
        yield range(start, stop), range(first, end)
        first = end
