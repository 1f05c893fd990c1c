"""Text to token ids, with a pretrained vocabulary or one made from the training text."""

import copy
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, takewhile
from typing import Any

import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, processors, trainers

from uq_nlp.errors import InputError, first_line, require
from uq_nlp.io.loaded import kept
from uq_nlp.io.sentence_models import TextSettings

TRAIN = "train"
DEFAULT_MAX_LENGTH = 512
NO_PREFIX = {"prepend_scheme": "never", "add_prefix_space": False}
STEP_LISTS = ("normalizers", "pretokenizers")
BATCH_CHARACTERS = 500_000
"""About the most that is tokenized at once. It takes far more memory than its ids do."""


@dataclass(frozen=True)
class Tokenizer:
    """A tokenizer as plain values, so that a checkpoint holds all of it.

    Attributes:
        name: The Hub name or folder that it came from, or ``"train"``.
        definition: The `tokenizers` library's JSON.
        pad_id: The id that fills out a row.
        unk_id: The id that stands for a text or word without tokens.
        max_length: The default for the most tokens in a row.
        has_type_ids: Whether its model reads ``token_type_ids``, which tell the texts of a pair apart.
        prompt: What its model puts before a text to embed it.
    """

    name: str = field(compare=False)
    definition: str = field(repr=False)
    pad_id: int
    unk_id: int
    max_length: int = DEFAULT_MAX_LENGTH
    has_type_ids: bool = False
    prompt: str = ""

    @classmethod
    def from_pretrained(cls, name: str) -> "Tokenizer":
        """Load the tokenizer of a Hub model or a folder."""
        return kept("tokenizer", name, lambda: cls._load(name), copy.copy)

    @classmethod
    def _load(cls, name: str) -> "Tokenizer":
        loaded = pretrained_tokenizer(name)
        backend = loaded.backend_tokenizer
        backend.no_padding()
        backend.no_truncation()
        pad_id = loaded.pad_token_id or 0
        unk_id = pad_id if loaded.unk_token_id is None else loaded.unk_token_id
        settings = TextSettings.of(name)
        if settings.lowercases:
            own = [] if backend.normalizer is None else [backend.normalizer]
            backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
        max_length = min(settings.max_length or loaded.model_max_length, DEFAULT_MAX_LENGTH)
        has_type_ids = "token_type_ids" in loaded.model_input_names
        return cls(name, backend.to_str(), pad_id, unk_id, max_length, has_type_ids, settings.prompt)

    @classmethod
    def train(cls, texts: Iterable[str], vocab_size: int, lowercase: bool, merge_digits: bool = False) -> "Tokenizer":
        """Learn a byte-pair vocabulary. The same texts always give the same ids.

        Each digit is a token of its own unless ``merge_digits``, or a card number in a few rows would become one.
        """
        # WordPiece's trainer numbers its continuation tokens in hash order, so ranks and reruns would disagree.
        backend = tokenizers.Tokenizer(models.BPE(unk_token="[UNK]"))
        backend.normalizer = normalizers.Sequence(
            [normalizers.NFC(), *([normalizers.Lowercase()] if lowercase else [])]
        )
        splitters = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()]
        digits = [] if merge_digits else [pre_tokenizers.Digits(individual_digits=True)]
        backend.pre_tokenizer = pre_tokenizers.Sequence([*splitters, *digits])
        trainer = trainers.BpeTrainer(
            vocab_size=vocab_size, min_frequency=2, special_tokens=["[PAD]", "[UNK]"], show_progress=False
        )
        backend.train_from_iterator(texts, trainer)
        return cls(TRAIN, backend.to_str(), pad_id=0, unk_id=1)

    @cached_property
    def going_on(self) -> "Tokenizer":
        """A copy for text that goes on from other text. Llama's tokenizer would put a space before it."""

        def without_prefix(step: Any) -> Any:
            if isinstance(step, list):
                return [without_prefix(one) for one in step if one.get("type") != "Prepend"]
            if not isinstance(step, dict) or step.get("type") == "Prepend":
                return None
            changes = {name: value for name, value in NO_PREFIX.items() if name in step}
            return step | changes | {name: without_prefix(step[name]) for name in STEP_LISTS if name in step}

        definition = json.loads(self.definition)
        definition |= {name: without_prefix(definition[name]) for name in ("normalizer", "pre_tokenizer")}
        return replace(self, definition=json.dumps(definition))

    def within_a_prompt(self, before: str) -> "Tokenizer":
        """A copy that adds no special tokens, puts ``before`` before a text, and a line break between two."""
        backend = tokenizers.Tokenizer.from_str(self.going_on.definition)
        between = self.going_on.pieces(["\n"])[0]
        separator = {"id": "between", "ids": between, "tokens": [backend.id_to_token(one) for one in between]}
        backend.post_processor = processors.TemplateProcessing("$A", "$A between $B", [separator])
        return replace(self, definition=backend.to_str(), has_type_ids=False, prompt=before)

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
        """Whether both give every token the same id."""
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

    def framed(self, texts: Sequence[list[int]]) -> list[int]:
        """One row from the ids of its texts."""
        before, between, after = self.frame
        return [*before, *texts[0], *chain(*(between + text for text in texts[1:])), *after]

    @cached_property
    def prompt_pieces(self) -> list[int]:
        """The prompt's ids. A space at its end belongs to the next word."""
        return self.pieces([self.prompt.rstrip(" ")])[0] if self.prompt.rstrip(" ") else []

    def prompt_length(self, ids: Sequence[int]) -> int:
        """How many ids of a prompted text are the prompt's alone. Its last may have merged with the text."""
        pairs = zip(self.prompt_pieces, ids, strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    def type_ids(self, lengths: Sequence[int]) -> list[int] | None:
        """For the `frame` around texts with these numbers of tokens. None if they would say nothing to the model."""
        runs = self._type_runs[len(lengths) > 1] if self.has_type_ids else None
        if runs is None:
            return None
        before, first, between, later, after = runs
        return [*before, *first * lengths[0], *chain(*(between + later * count for count in lengths[1:])), *after]

    @cached_property
    def _type_runs(self) -> list[list[list[int]] | None]:
        """For one text and for a pair: the types before the texts, of the first, between, of the second, and after."""
        found: list[list[list[int]] | None] = []
        for encoding in (self.backend.encode("a"), self.backend.encode("a", "a")):
            runs: list[list[int]] = [[], [], [], [], []]
            at = 0
            for kind, text in zip(encoding.type_ids, encoding.sequence_ids, strict=True):
                if text is None:
                    runs[at].append(kind)
                else:
                    runs[2 * text + 1], at = [kind], 4 if text == encoding.n_sequences - 1 else 2
            found.append(runs if any(encoding.type_ids) else None)
        return found

    def pieces(self, texts: Sequence[str], most: int | None = None) -> list[list[int]]:
        """The first ids of each text, without special ones, and never none."""
        encodings = (encoding for batch in _batches(texts) for encoding in self._encodings(batch))
        return [self._as_text(encoding.ids[:most]) or [self.unk_id] for encoding in encodings]

    def pieces_with_spans(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """`pieces` for one text, and where each starts and ends in it."""
        encoding = self.backend.encode(text, add_special_tokens=False)
        places = zip(encoding.ids, encoding.offsets, strict=True)
        found = [(own, span) for piece, span in places for own in self._as_text([piece])] or [(self.unk_id, (0, 0))]
        return [piece for piece, _ in found], [span for _, span in found]

    def _encodings(self, texts: Sequence[str]) -> list[Any]:
        if sum(map(len, texts)) < 1000:  # Waking the library's threads would take longer.
            return [self.backend.encode(text, add_special_tokens=False) for text in texts]
        return self.backend.encode_batch_fast(texts, add_special_tokens=False)

    @cached_property
    def _special(self) -> dict[int, str]:
        added = self.backend.get_added_tokens_decoder()
        return {piece: token.content for piece, token in added.items() if token.special}

    def _as_text(self, ids: list[int]) -> list[int]:
        """A SentencePiece vocabulary also has its special tokens as ordinary tokens. Those are spelled out."""
        if all(piece == self.unk_id for piece in self._special.keys() & ids):
            return ids
        spelled = []
        for piece in ids:
            if piece in self._special and piece != self.unk_id:
                spelled += [
                    token.id for letter in self._special[piece] for token in self.backend.model.tokenize(letter)
                ]
            else:
                spelled.append(piece)
        return spelled

    def unknown_share(self, texts: Sequence[str]) -> float:
        """The share of the texts' characters that become the unknown token."""
        unknown = total = 0
        for encoding in self.backend.encode_batch(list(texts), add_special_tokens=False):
            for piece, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
                total += end - start
                unknown += end - start if piece == self.unk_id and piece in self._special else 0
        return unknown / max(total, 1)

    def word_pieces(self, words: Iterable[str]) -> dict[str, list[int]]:
        """The ids of each distinct word, as it would be split within running text."""
        distinct = list(dict.fromkeys(words))
        # Byte-level vocabularies such as RoBERTa's mark the start of a word by the space before it.
        return dict(zip(distinct, self.pieces([f" {word}" for word in distinct]), strict=True))


def pretrained_tokenizer(name: str) -> Any:
    """The fast tokenizer of transformers for a Hub model or a folder."""
    from transformers import AutoTokenizer  # Slow to import, and an LSTM does without it.

    try:
        loaded = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # The Hub, tokenizers and transformers each raise their own kinds.
        raise InputError.cannot_load("tokenizer or backbone", name, first_line(error)) from error
    require(hasattr(loaded, "backend_tokenizer"), f"{name!r} has no fast tokenizer. Choose another backbone.")
    # Given a folder without tokenizer files, transformers makes a vocabulary of the special tokens alone.
    if len(loaded) <= len(loaded.all_special_ids):
        raise InputError.cannot_load("tokenizer or backbone", name, "it holds no tokenizer files")
    return loaded


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    characters = 0
    for text in texts:
        batch.append(text)
        characters += len(text)
        if characters >= BATCH_CHARACTERS:
            yield batch
            batch = []
            characters = 0
    yield batch
