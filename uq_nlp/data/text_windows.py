"""How a classified text, or a pair of them, is laid out in one or more rows. It needs no PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from uq_nlp.errors import require

MAX_TOKENS = 16_384
Token = TypeVar("Token")


@dataclass(frozen=True)
class TextWindows:
    """Windows of nearly equal length, which do not overlap. Of a pair, a short text stands whole in every window.

    Attributes:
        max_length: The most tokens in a row.
        frame_lengths: The numbers of special tokens before the texts, between two, and after the last.
        max_tokens: The most tokens that are read of all the texts. None: what one row holds.

    >>> windows = TextWindows(max_length=6, frame_lengths=(1, 1, 1), max_tokens=5)
    >>> windows([list("?abcdefg")], prompt_length=1)
    [[['?', 'a', 'b']], [['?', 'c', 'd', 'e']]]
    """

    max_length: int
    frame_lengths: tuple[int, int, int]
    max_tokens: int | None

    def room(self, num_texts: int) -> int:
        before, between, after = self.frame_lengths
        return self.max_length - before - after - between * (num_texts - 1)

    def limit(self, num_texts: int, prompt_length: int) -> int:
        """The most tokens that are read, with the prompt's."""
        return self.room(num_texts) if self.max_tokens is None else self.max_tokens + prompt_length

    def __call__(self, texts: Sequence[list[Token]], prompt_length: int) -> list[list[list[Token]]]:
        """For each window, the tokens of each text. The first text begins with the prompt, and so does each window."""
        room = self.room(len(texts))
        lengths = [len(text) for text in texts]
        if sum(lengths) <= min(room, self.limit(len(texts), prompt_length)):
            return [list(texts)]
        repeated = 0 if self.max_tokens is None else prompt_length
        require(room - repeated >= len(texts), f"max_length {self.max_length} leaves no room for text. Raise it.")
        prompt = texts[0][:repeated]
        bodies = [texts[0][repeated:], *texts[1:]]
        kept = shared_out([len(body) for body in bodies], max(self.max_tokens or room, len(texts)))
        sizes = shared_out(kept, room - repeated)
        parts = [_even_parts(body[:length], size) for body, length, size in zip(bodies, kept, sizes, strict=True)]
        windows = []
        for index in range(max(map(len, parts))):
            first, *others = (own[index % len(own)] for own in parts)
            windows.append([prompt + first, *others])
        return windows


def shared_out(lengths: Sequence[int], room: int) -> list[int]:
    """Share ``room`` tokens among texts, so that a long one cannot crowd out a short one.

    >>> shared_out([100, 2, 50], room=12)
    [5, 2, 5]
    """
    shares = list(lengths)
    for done, index in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        shares[index] = min(lengths[index], room // (len(lengths) - done))
        room -= shares[index]
    return shares


def _even_parts(tokens: list[Token], size: int) -> list[list[Token]]:
    count = math.ceil(len(tokens) / size) if tokens else 1
    return [tokens[len(tokens) * index // count : len(tokens) * (index + 1) // count] for index in range(count)]


def checked_max_tokens(max_tokens: int) -> int:
    require(max_tokens >= 1, f"max_tokens must be at least 1, not {max_tokens}.")
    return max_tokens
