"""Text to piece ids, with a pretrained vocabulary or one made from the training text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, trainers

from uq_nlp.errors import InputError, first_line, require

TRAIN = "train"
DEFAULT_MAX_LENGTH = 512


@dataclass(frozen=True)
class Tokenizer:
    """A tokenizer as plain values, so that a checkpoint holds all of it.

    Attributes:
        name: The Hub name or folder that it came from, or ``"train"``.
        definition: The `tokenizers` library's JSON.
        pad_id: The id that fills out a row.
        unk_id: The id that stands for a text or word without pieces.
        max_length: The default for the most pieces in a row.
    """

    name: str = field(compare=False)
    definition: str = field(repr=False)
    pad_id: int
    unk_id: int
    max_length: int = DEFAULT_MAX_LENGTH

    @classmethod
    def from_pretrained(cls, name: str) -> "Tokenizer":
        """Load the tokenizer of a Hub model or a folder."""
        from transformers import AutoTokenizer  # Slow to import, and an LSTM does without it.

        try:
            loaded = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # The Hub, tokenizers and transformers each raise their own kinds.
            raise InputError.cannot_load("tokenizer or backbone", name, first_line(error)) from error
        require(hasattr(loaded, "backend_tokenizer"), f"{name!r} has no fast tokenizer. Choose another backbone.")
        # Given a folder without tokenizer files, transformers makes a vocabulary of the special tokens alone.
        if len(loaded) <= len(loaded.all_special_ids):
            raise InputError.cannot_load("tokenizer or backbone", name, "it holds no tokenizer files")
        backend = loaded.backend_tokenizer
        backend.no_padding()
        backend.no_truncation()
        pad_id = loaded.pad_token_id or 0
        unk_id = pad_id if loaded.unk_token_id is None else loaded.unk_token_id
        return cls(name, backend.to_str(), pad_id, unk_id, min(loaded.model_max_length, DEFAULT_MAX_LENGTH))

    @classmethod
    def train(cls, texts: Iterable[str], vocab_size: int, lowercase: bool) -> "Tokenizer":
        """Learn a byte-pair vocabulary. The same texts always give the same ids."""
        # WordPiece's trainer numbers its continuation pieces in hash order, so ranks and reruns would disagree.
        backend = tokenizers.Tokenizer(models.BPE(unk_token="[UNK]"))
        backend.normalizer = normalizers.Sequence(
            [normalizers.NFC(), *([normalizers.Lowercase()] if lowercase else [])]
        )
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()]
        )
        trainer = trainers.BpeTrainer(
            vocab_size=vocab_size, min_frequency=2, special_tokens=["[PAD]", "[UNK]"], show_progress=False
        )
        backend.train_from_iterator(texts, trainer)
        return cls(TRAIN, backend.to_str(), pad_id=0, unk_id=1)

    @cached_property
    def backend(self) -> tokenizers.Tokenizer:
        """The `tokenizers.Tokenizer` behind this one."""
        backend = tokenizers.Tokenizer.from_str(self.definition)
        backend.encode_special_tokens = True  # "[SEP]" in a user's text is text.
        return backend

    @property
    def vocab_size(self) -> int:
        return self.backend.get_vocab_size()

    def same_pieces(self, other: "Tokenizer") -> bool:
        """Whether both give every piece the same id."""
        return self.backend.get_vocab() == other.backend.get_vocab()

    @cached_property
    def frame(self) -> tuple[list[int], list[int], list[int]]:
        """The special ids that go before a text, between two texts, and after the last."""
        pair = self.backend.encode("a", "a")
        runs: list[list[int]] = [[], [], []]
        texts_seen = 0
        for piece, text in zip(pair.ids, pair.sequence_ids, strict=True):
            if text is None:
                runs[texts_seen].append(piece)
            else:
                texts_seen = text + 1
        return runs[0], runs[1], runs[2]

    def pieces(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, without special ones, and never none."""
        encodings = self.backend.encode_batch_fast(list(texts), add_special_tokens=False)
        return [encoding.ids or [self.unk_id] for encoding in encodings]

    def word_pieces(self, words: Iterable[str]) -> dict[str, list[int]]:
        """The ids of each distinct word, as it would be split within running text."""
        distinct = list(dict.fromkeys(words))
        # Byte-level vocabularies such as RoBERTa's mark the start of a word by the space before it.
        return dict(zip(distinct, self.pieces([f" {word}" for word in distinct]), strict=True))
