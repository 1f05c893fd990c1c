"""Held-out sentences that the model has trained on, found without keeping the training text."""

import hashlib
from collections.abc import Mapping

import torch
from datasets import Dataset
from torch import Tensor

from uq_nlp.data.readers.columns import clean
from uq_nlp.errors import warn_of_data


def text_hashes(split: Dataset) -> Tensor:
    """A 64-bit number for each sentence's text, whatever its case and spacing."""
    texts = (" ".join(clean(" ".join(segments)).casefold().split()) for segments in split["segments"][:])
    hashes = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return torch.tensor([int.from_bytes(one, signed=True) for one in hashes], dtype=torch.int64)


def warn_of_overlap(trained_on: Tensor, held_out: Mapping[str, Dataset]) -> None:
    """Name each split that has sentences among the `text_hashes` of the training rows."""
    for name, split in held_out.items():
        if seen := int(torch.isin(text_hashes(split), trained_on).sum()):
            warn_of_data(
                f"In {name}, {seen} of {len(split)} sentences are also in the training rows, which can bias its "
                "figures. Remove the copies, unless new text will repeat the training text as often."
            )
