"""The words that speak for a label, from what a network owes to each token and n-gram. It needs no PyTorch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from uq_nlp.data.character_ngrams import ngram_buckets, ngram_frequencies
from uq_nlp.data.encoding import Encoding, TokenRow
from uq_nlp.io.words import WORDS, Span

EFFECTS = "effects/"
"""Before the name of each kind of effects, among a network's outputs."""
MOST_WORDS = 5
NO_PLACE = -1
FAINTEST = 1e-6


@dataclass(frozen=True)
class WordEffects:
    """How much of each logit a text owes to each of its words.

    Attributes:
        text: The text, or those of a pair with a line break between them.
        spans: Where each word starts and ends.
        effects: ``[words, classes]``.
    """

    text: str
    spans: list[Span]
    effects: np.ndarray

    def strongest(self, weights: np.ndarray) -> list[dict[str, Any]]:
        """The words of the highest positive ``[words]`` weights."""
        found = []
        for word in np.argsort(-weights, kind="stable")[:MOST_WORDS]:
            start, end = self.spans[word]
            if weights[word] > 0:
                found.append({"text": self.text[start:end], "start": start, "end": end, "weight": float(weights[word])})
        return found


def word_effects(
    encoding: Encoding, rows: Sequence[TokenRow], effects: Mapping[str, np.ndarray]
) -> Iterator[WordEffects]:
    """For each of a batch's texts, given the ``effects`` of its `uq_nlp.prediction.Prediction`."""
    first_row = 0
    for item, row in enumerate(rows):
        text = "\n".join(row.segments)
        spans = [span for _, span in WORDS.pre_tokenize_str(text)]
        word_at = np.full(len(text) + 1, len(spans))  # What stands in no word goes to one more, which is dropped.
        for word, (start, end) in enumerate(spans):
            word_at[start:end] = word
        sums = np.zeros((len(spans) + 1, len(encoding.schema.labels)))
        if "tokens" in effects:
            for window, places in enumerate(_token_places(encoding, row.segments), start=first_row):
                np.add.at(sums, word_at[places], effects["tokens"][window, : len(places)])
        if "ngrams" in effects:
            for characters, shares in _ngram_shares(row.segments, effects["ngrams"][item]):
                np.add.at(sums, word_at[characters], shares)
        first_row += 1 + len(row.later_windows)
        yield WordEffects(text, spans, sums[:-1].astype(np.float32))


def _token_places(encoding: Encoding, segments: Sequence[str]) -> Iterator[list[int]]:
    """For each window, the place of each token's last character in the text. The frame and the prompt have none."""
    tokenizer = encoding.schema.tokenizer
    starts = accumulate((len(text) + 1 for text in segments), initial=0)
    texts = []
    prompt_length = 0
    for index, (text, start) in enumerate(zip(segments, starts, strict=False)):
        prompt = "" if index else tokenizer.prompt
        ids, spans = tokenizer.pieces_with_spans(prompt + text)
        prompt_length = prompt_length if index else tokenizer.prompt_length(ids)
        texts.append([start + end - len(prompt) - 1 if end > len(prompt) else NO_PLACE for _, end in spans])
    before, between, after = ([NO_PLACE] * len(ids) for ids in tokenizer.frame)
    for first, *others in encoding.text_windows(texts, prompt_length):
        yield [*before, *first, *(place for text in others for place in between + text), *after]


def _ngram_shares(segments: Sequence[str], effects: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """An n-gram's effect is shared among all its occurrences, and within one among its characters.

    A character's share goes by its effect alone, so that the word before an emoji does not get the emoji's credit.
    """
    filled = ngram_frequencies(segments)[0]
    by_length = ngram_buckets("\n".join(segments))
    counts = np.bincount(np.concatenate(by_length))
    strength = np.zeros(0)
    for length, buckets in enumerate(by_length, start=1):
        at = np.searchsorted(filled, buckets).clip(max=len(filled) - 1)
        is_seen = filled[at] == buckets  # The network saw each run of spaces as one.
        own = effects[at] * (is_seen / counts[buckets])[:, None]
        if length == 1:
            strength = np.ptp(own, axis=1) + FAINTEST
        characters = np.arange(len(buckets)) + np.arange(length)[:, None]
        for places, share in zip(characters, strength[characters] / strength[characters].sum(0), strict=True):
            yield places - 1, own * share[:, None]
