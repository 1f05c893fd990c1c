"""A text's runs of characters, hashed, so that no word of it is stored. It needs no PyTorch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BUCKET_BITS = 18
NUM_BUCKETS = 2**BUCKET_BITS
LONGEST = 5
MOST_CHARACTERS = 100_000
# Stored weights are found by these, so they never change.
BASE = np.uint64(0x100000001B3)
MIXER = np.uint64(0x9E3779B97F4A7C15)
SPACE = ord(" ")


def ngram_buckets(text: str) -> list[np.ndarray]:
    """For each length up to `LONGEST`, the bucket of the run that starts at each character of `" " + text + " "`.

    Case and the kind of space make no difference. All digits are alike, so that no number can be pieced together.

    >>> [len(buckets) for buckets in ngram_buckets("Hi!")]
    [5, 4, 3, 2, 1]
    """
    # The dotted capital I alone has a lower case of two characters, which would shift the places.
    lower = text[:MOST_CHARACTERS].replace("\u0130", "i").lower()
    codes = np.frombuffer(f" {lower} ".encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.uint64)
    codes[(codes <= SPACE) | (codes == 0xA0)] = SPACE
    codes[(codes >= ord("0")) & (codes <= ord("9"))] = ord("0")
    hashes = codes
    buckets = []
    for length in range(1, LONGEST + 1):
        buckets.append((hashes * MIXER >> np.uint64(64 - BUCKET_BITS)).astype(np.int32))
        hashes = hashes[:-1] * BASE + codes[length:]
    return buckets


def ngram_frequencies(segments: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The buckets that a sentence's texts fill, in rising order, and 1 + the log of each one's count."""
    text = " ".join(word for text in segments for word in text[:MOST_CHARACTERS].split())
    buckets, counts = np.unique(np.concatenate(ngram_buckets(text)), return_counts=True)
    return buckets, 1 + np.log(counts, dtype=np.float32)


def padded_ngrams(sentences: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
    """`ngram_frequencies` as ``ngrams`` and ``ngram_frequencies``, both ``[items, most]`` and padded with 0."""
    found = [ngram_frequencies(segments) for segments in sentences]
    lengths = np.array([len(buckets) for buckets, _ in found])
    is_filled = np.arange(lengths.max()) < lengths[:, None]
    ngrams = np.zeros(is_filled.shape, np.int64)
    frequencies = np.zeros(is_filled.shape, np.float32)
    ngrams[is_filled] = np.concatenate([buckets for buckets, _ in found])
    frequencies[is_filled] = np.concatenate([own for _, own in found])
    return {"ngrams": ngrams, "ngram_frequencies": frequencies}


def ngram_matrix(texts: Sequence[Sequence[str]]) -> "csr_array":
    """The `ngram_frequencies` of some rows, as float32 ``[rows, buckets]``."""
    from scipy.sparse import csr_array  # Slow to import, and a prediction does without it.

    buckets, frequencies = zip(*map(ngram_frequencies, texts), strict=True)
    starts = np.cumsum([0, *map(len, buckets)], dtype=np.int32)
    return csr_array((np.concatenate(frequencies), np.concatenate(buckets), starts), (len(texts), NUM_BUCKETS))
