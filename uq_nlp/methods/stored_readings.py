"""A frozen encoder's readings of many texts, on disk, so that heads can be fitted and applied again in seconds."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from tqdm.auto import tqdm

from uq_nlp.data.batching import batches_of
from uq_nlp.data.character_ngrams import ngram_matrix
from uq_nlp.data.encoding import EncodedSplit, Encoding
from uq_nlp.errors import require
from uq_nlp.io.files import whole_file
from uq_nlp.methods.embedding import Embedded
from uq_nlp.methods.few_labels import FewLabelTransformer
from uq_nlp.methods.head_fitting import Heads
from uq_nlp.methods.readings import OfTokens, tokens_of

PART_TEXTS = 2048
PART_CHARACTERS = 400_000
BATCH_SIZE = 32
Texts = Sequence[Sequence[str]]
"""For each row, the text of each of its text columns."""


@dataclass(frozen=True)
class Part:
    """The files of some texts. That of the features is written last."""

    path: Path

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """``keys`` and ``lengths`` are ``[texts]``, and ``features`` is ``[texts, size]``."""
        with np.load(self.path) as stored:
            return dict(stored)

    @property
    def tokens_path(self) -> Path:
        return self.path.with_suffix(".tokens.npy")

    def tokens(self, texts: Sequence[int]) -> list[Tensor]:
        stored = np.load(self.tokens_path, mmap_mode="r")
        ends = np.cumsum(self.arrays["lengths"])
        starts = ends - self.arrays["lengths"]
        return [torch.from_numpy(np.array(stored[starts[text] : ends[text]])) for text in texts]


class StoredReadings:
    """`uq_nlp.methods.readings.Readings` of the texts that were added. A text is known by a hash.

    Args:
        folder: It holds those of one encoder. A process that is killed loses only the part that it was writing.
        has_tokens: Whether to keep each token's vector, which takes twice its width in bytes.
    """

    def __init__(self, folder: Path, has_tokens: bool) -> None:
        self.folder = folder
        self.has_tokens = has_tokens
        self._parts: list[Part] = []
        self._places: dict[bytes, tuple[int, int]] = {}
        self._ngrams: tuple[Texts, csr_array] | None = None
        for path in sorted(folder.glob("[0-9a-f]*.npz")):
            self._take_in(Part(path))

    def _take_in(self, part: Part) -> None:
        for text, key in enumerate(part.arrays["keys"]):
            self._places[key.tobytes()] = (len(self._parts), text)
        self._parts.append(part)

    @property
    def width(self) -> int:
        return int(self._parts[0].arrays["width"])

    def missing(self, texts: Texts) -> Texts:
        """The distinct ones that it has not read."""
        return list({key: text for text in texts if (key := _key(text)) not in self._places}.values())

    @torch.no_grad()
    def add(self, method: FewLabelTransformer, texts: Texts, progress: bool = False) -> None:
        """Read the missing ones with a method that has its network."""
        assert method.schema is not None
        texts = sorted(self.missing(texts), key=lambda text: sum(map(len, text)))
        method.eval()
        max_length = min(method.schema.tokenizer.max_length, method.longest_row or sys.maxsize)
        with tqdm(total=len(texts), desc="Reading", unit=" texts", disable=not progress, delay=1, leave=False) as bar:
            for own in _in_parts(texts):
                encoding = Encoding(own, method.schema, max_length)
                features: dict[int, Tensor] = {}
                tokens: dict[int, Tensor] = {}
                for batch in batches_of(encoding, BATCH_SIZE):
                    batch = batch.to(method.device)
                    reading = method.network.read(batch)
                    features.update(zip(batch.sentence.tolist(), reading.features.float().cpu(), strict=True))
                    if self.has_tokens:
                        tokens.update(zip(batch.sentence.tolist(), tokens_of(reading, batch), strict=True))
                    bar.update(len(batch.sentence))
                self._write(encoding, torch.stack([features[text] for text in range(len(own))]), tokens)

    def _write(self, encoding: Encoding, features: Tensor, tokens: dict[int, Tensor]) -> None:
        require(features.isfinite().all(), "The encoder's output turned NaN or infinite. Choose another backbone.")
        keys = b"".join(map(_key, encoding.segments))
        part = Part(self.folder / f"{hashlib.blake2b(keys, digest_size=8).hexdigest()}.npz")
        if tokens:
            with whole_file(part.tokens_path) as scratch, scratch.open("wb") as file:
                np.save(file, torch.cat([tokens[text] for text in range(len(tokens))]).numpy())
        with whole_file(part.path) as scratch, scratch.open("wb") as file:
            np.savez(
                file,
                keys=np.frombuffer(keys, np.uint8).reshape(len(features), -1),
                features=features.numpy(),
                lengths=encoding.lengths,
                width=tokens[0].shape[1] if tokens else 0,
            )
        self._take_in(part)

    def _by_part(self, texts: Texts) -> Iterator[tuple[Part, list[int], list[int]]]:
        """Each part, with the places in ``texts`` of those that it has, and their places in it."""
        found = defaultdict(list)
        for index, text in enumerate(texts):
            part, place = self._places[_key(text)]
            found[part].append((index, place))
        for part, pairs in found.items():
            yield self._parts[part], [index for index, _ in pairs], [place for _, place in pairs]

    def features(self, texts: Texts) -> Tensor:
        """``[texts, size]``."""
        features = np.empty((len(texts), self._parts[0].arrays["features"].shape[1]), np.float32)
        for part, indices, places in self._by_part(texts):
            features[indices] = part.arrays["features"][places]
        return torch.from_numpy(features)

    def read(
        self, split: EncodedSplit, chosen: Sequence[int] | None = None, of_tokens: OfTokens | None = None
    ) -> tuple[Embedded, dict[int, Tensor]]:
        rows = split.rows if chosen is None else [split.rows[index] for index in sorted(chosen)]
        texts = [row.segments for row in rows]
        sentence = torch.tensor([row.sentence for row in rows])
        target = torch.from_numpy(np.array([row.items[0][3] for row in rows], np.int64))
        weight = torch.tensor([1.0 if row.weight is None else row.weight for row in rows])
        kept = {}
        for part, indices, places in self._by_part(texts) if of_tokens else ():
            assert of_tokens is not None
            for index, tokens in zip(indices, part.tokens(places), strict=True):
                kept[rows[index].sentence] = of_tokens(rows[index].sentence, tokens)
        return Embedded(self.features(texts), target, sentence, torch.zeros_like(sentence), weight), kept

    def logits(self, heads: Heads, texts: Texts) -> tuple[Tensor, dict[str, Tensor]]:
        """What a method with these heads gives: float64 ``[texts, classes]``, and its own scores."""
        text_head = heads.text
        parts = [heads.mean(features) for features in self.features(texts).split(PART_TEXTS)]
        logits = text_head.with_bias(torch.cat([own for own, _ in parts]))
        scores = {name: torch.cat([own[name] for _, own in parts]) for name in parts[0][1]}
        for part, indices, places in self._by_part(texts) if text_head.reads_tokens else ():
            logits[indices] += text_head.shares[0] * text_head.tokens.of_texts(part.tokens(places), torch.float32)
        if text_head.reads_ngrams:
            logits += text_head.shares[1] * text_head.ngrams.of_texts(self._ngrams_of(texts))
        return logits, scores

    def _ngrams_of(self, texts: Texts) -> csr_array:
        """Those of the longest list so far are kept, since a loop asks for it in every round."""
        if self._ngrams is not None and len(texts) < len(self._ngrams[0]):
            return ngram_matrix(texts)
        if self._ngrams is None or self._ngrams[0] is not texts:
            self._ngrams = (texts, ngram_matrix(texts))
        return self._ngrams[1]


def _key(text: Sequence[str]) -> bytes:
    return hashlib.blake2b("\0".join(text).encode(), digest_size=16).digest()


def _in_parts(texts: Texts) -> Iterator[Texts]:
    part = []
    characters = 0
    for text in texts:
        part.append(text)
        characters += sum(map(len, text))
        if len(part) == PART_TEXTS or characters >= PART_CHARACTERS:
            yield part
            part = []
            characters = 0
    if part:
        yield part
