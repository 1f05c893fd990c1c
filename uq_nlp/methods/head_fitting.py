"""The heads on an encoder that stays as it is, for all the training rows and for each fold, from one pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from uq_nlp.data.character_ngrams import NUM_BUCKETS, ngram_matrix
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.data.folds import Fold, folds_if_possible
from uq_nlp.io.rows import Origin
from uq_nlp.methods.backbones import FEW_CLASSES
from uq_nlp.methods.embedding import Embedded, names_fit
from uq_nlp.methods.readings import Readings, all_tokens
from uq_nlp.networks.bayesian_head import BayesianHead
from uq_nlp.networks.self_training import ROWS_FOR_A_HEAD, Pool
from uq_nlp.networks.text_head import TextHead, fitted_shares
from uq_nlp.outputs.arrays import IGNORE_INDEX
from uq_nlp.prediction import Prediction

UNKNOWN_ROWS = 0.05
"""With this share of rows that have an unknown token, n-grams are read among any number of classes."""
MOST_TOKEN_VALUES = 2**27
"""The token head learns from as many rows as have this many values: 350,000 tokens of a small encoder."""
SHARE_FOLDS = 5
MOST_SHARE_ROWS = 5000


@dataclass
class Heads:
    """Those of some training rows.

    Attributes:
        sentences: Those rows.
        mean: It reads the features.
        text: It reads the tokens and the n-grams.
        uses_names: Whether the labels' names are rows too.
        log_prior: ``[classes]``, the log of each class's share of the rows.
        uses_pool: Whether unlabelled rows have taught the mean head too.
    """

    sentences: Tensor
    mean: BayesianHead
    text: TextHead
    uses_names: bool = False
    log_prior: Tensor | None = None
    uses_pool: bool = False

    def state_dict(self) -> dict[str, Any]:
        """What it takes to apply them."""
        return {"mean": self.mean.state_dict(), "text": self.text.state_dict()}

    @classmethod
    def from_state_dict(cls, stored: Mapping[str, Any]) -> "Heads":
        heads = _new_heads(np.zeros(0, int))
        heads.mean.load_state_dict(stored["mean"])
        heads.text.load_state_dict(stored["text"])
        return heads


@dataclass(frozen=True)
class HeldOut:
    """A fold's items, and what the heads of its training rows say of them.

    Attributes:
        items: In input order.
        logits: ``[items, classes, heads]``, of the mean, and of any tokens and n-grams, each less the ``log_prior``.
        log_prior: ``[classes]``.
        scores: The mean head's.
        is_known: ``[items]``, whether the heads had a row of the item's class.
    """

    items: Embedded
    logits: Tensor
    log_prior: Tensor
    scores: dict[str, Tensor]
    is_known: Tensor


class HeadFitting:
    """Each head is fitted alone. Held-out rows then give each its share of the logits (Wolpert 1992).

    All ranks must make one, and all get the same heads.

    Args:
        readings: Those of the encoder.
        split: The training rows.
        names: The labels' names as rows, if they may serve as such.
        prior_precision: The mean head's.
        folds: Those to predict. Without any, it makes its own if there are shares to fit.
        split_seed: That of its own.
        cheap_weight: That of a cheap row, beside a person's.
        pool: Unlabelled rows, from which the mean head is to learn too.
        judges_pool: Whether the caller will compare the outcome with that of no pool.

    Attributes:
        heads: Those of all the rows.
    """

    def __init__(
        self,
        readings: Readings,
        split: EncodedSplit,
        names: EncodedSplit | None,
        prior_precision: float,
        folds: Sequence[Fold] = (),
        split_seed: int = 0,
        cheap_weight: float = 1.0,
        pool: Pool | None = None,
        judges_pool: bool = False,
    ) -> None:
        self._readings = readings
        self._split = split
        self._num_classes = len(self._split.schema.labels)
        self._prior_precision = prior_precision
        self.cheap_weight = cheap_weight
        self.pool = pool
        self._judges_pool = judges_pool
        self._is_cheap = np.array(split.sentences["origin"][:]) == Origin.CHEAP
        self._has_only_names = has_only_names(split)
        self._reads_tokens, self._reads_ngrams = self._what_to_read()
        if self._reads_ngrams and not folds:
            folds = folds_if_possible(self._split.sentences, SHARE_FOLDS, split_seed)
        self._folds = folds
        self.heads = _new_heads(np.arange(len(self._split.sentences)))
        self._fold_heads = [_new_heads(fold.train) for fold in folds]
        self._name_rows = names
        self._names: Embedded | None = None
        self._name_tokens: dict[int, Tensor] = {}
        if names is not None:
            self._names, self._name_tokens = readings.read(names, of_tokens=all_tokens if self._reads_tokens else None)
        self._token_logits = torch.zeros(len(self._split.sentences), self._num_classes, dtype=torch.float64)
        self._rows = self._embed_and_fit_tokens() if self._reads_tokens else self._embed()
        self._held_out = [self._hold_out(*pair) for pair in zip(folds, self._fold_heads, strict=True)]
        self._fit_mean_and_ngrams(self.heads)
        if self._reads_ngrams:
            self._give_shares(self.heads, self._shares(self._held_out))

    def fold_predictions(self) -> list[tuple[Embedded, Prediction]]:
        """Each fold's items with their prediction. Its shares come from the other folds, so that they flatter none."""
        predictions = []
        for own in self._held_out:
            shares = self._shares([other for other in self._held_out if other is not own])
            logits = own.logits @ shares + own.log_prior
            predictions.append((own.items, Prediction(logits[None], own.items.sentence, own.scores)))
        return predictions

    def examples(self, heads: Heads) -> Embedded:
        """What some heads learn from. The labels' names are numbered after the rows."""
        rows = self._rows[torch.isin(self._rows.sentence, heads.sentences)].labelled
        if not heads.uses_names or self._names is None:
            return rows
        if self._has_only_names:  # Each counts once.
            rows = rows[~torch.isin(rows.target, self._names.target)]
        return rows + replace(self._names, sentence=self._names.sentence + len(self._split.sentences))

    # The pass of the encoder

    def _what_to_read(self) -> tuple[bool, bool]:
        """Whether the tokens, and whether the n-grams."""
        is_text = not self._split.schema.task.place_columns and not self._has_only_names
        reads_tokens = is_text and self._readings.has_tokens and self._num_classes <= FEW_CLASSES
        return reads_tokens, reads_tokens or (is_text and self._unknown_share() >= UNKNOWN_ROWS)

    def _unknown_share(self) -> float:
        unknown = self._split.schema.tokenizer.unk_id
        return sum(unknown in row.input_ids for row in self._split.rows) / len(self._split)

    def _weighted(self, rows: Embedded) -> Embedded:
        """A row of no weight loses its label."""
        weight = rows.weight * torch.from_numpy(np.where(self._is_cheap, self.cheap_weight, 1)).float()[rows.sentence]
        target = rows.target.clone()
        target[weight == 0] = IGNORE_INDEX
        return replace(rows, target=target, weight=weight)

    def _embed(self) -> Embedded:
        rows = self._weighted(self._readings.read(self._split)[0])
        self._decide_on_names(rows)
        return rows

    def _embed_and_fit_tokens(self) -> Embedded:
        """The rows whose tokens fit in memory come first. The others then meet token heads that are fitted already."""
        first, others = self._token_sample()
        rows, tokens = self._readings.read(self._split, first, all_tokens)
        rows = self._weighted(rows)
        self._decide_on_names(rows)
        for heads in (self.heads, *self._fold_heads):
            own = rows[torch.isin(rows.sentence, heads.sentences)].labelled
            self._fit_tokens(heads, own, [tokens[sentence] for sentence in own.sentence.tolist()])
        for fold, heads in zip(self._folds, self._fold_heads, strict=True):
            if held_out := [sentence for sentence in fold.held_out.tolist() if sentence in tokens]:
                self._token_logits[held_out] = heads.text.tokens.of_texts(
                    [tokens[one] for one in held_out], torch.float32
                )
        del tokens
        if not others:
            return rows
        rows += self._weighted(self._embed_and_score(others))
        return rows[rows.sentence.argsort()]

    def _fit_tokens(self, heads: Heads, rows: Embedded, texts: list[Tensor]) -> None:
        if heads.uses_names and self._names is not None:
            texts += [self._name_tokens[name] for name in self._names.sentence.tolist()]
            rows += self._names
        heads.text.tokens.fit(texts, rows.target, self._num_classes, rows.weight)

    def _strata(self) -> np.ndarray:
        return np.array([row.items[0][3] for row in self._split.rows])

    def _token_sample(self) -> tuple[list[int], list[int]]:
        """The rows that the token head learns from, in the classes' proportions and people's first, and the others."""
        target = self._strata()
        order = np.random.default_rng(0).permutation(len(target))
        place = np.empty(len(target))
        for label in np.unique(target):
            own = order[target[order] == label]
            place[own] = np.arange(len(own)) / len(own)
        order = order[np.lexsort((place[order], self._is_cheap[order]))]
        values = np.cumsum(np.array(self._split.lengths)[order]) * self._readings.width
        is_first = np.zeros(len(target), bool)
        is_first[order[values <= MOST_TOKEN_VALUES]] = True
        for heads in self._fold_heads:  # Even one of a few very long texts must have something to learn from.
            is_first[order[np.isin(order, heads.sentences)][0]] = True
        is_first[order[0]] = True
        return np.flatnonzero(is_first).tolist(), np.flatnonzero(~is_first).tolist()

    def _embed_and_score(self, chosen: Sequence[int]) -> Embedded:
        """Keep only the logits that each row's tokens get from the fold that holds it out."""
        heads_of = {
            sentence: heads
            for fold, heads in zip(self._folds, self._fold_heads, strict=True)
            for sentence in fold.held_out.tolist()
        }

        def of_tokens(sentence: int, tokens: Tensor) -> Tensor:
            return heads_of[sentence].text.tokens.of_texts([tokens])[0]

        parts = []
        if only_train := [sentence for sentence in chosen if sentence not in heads_of]:
            parts.append(self._readings.read(self._split, only_train)[0])
        if held_out := [sentence for sentence in chosen if sentence in heads_of]:
            rows, logits = self._readings.read(self._split, held_out, of_tokens)
            self._token_logits[list(logits)] = torch.stack(list(logits.values()))
            parts.append(rows)
        return sum(parts[1:], parts[0])

    def _decide_on_names(self, rows: Embedded) -> None:
        for heads in (self.heads, *self._fold_heads) if self._names is not None else ():
            assert self._names is not None
            own = rows[torch.isin(rows.sentence, heads.sentences)].labelled
            heads.uses_names = self._has_only_names or names_fit(self._names, own)

    # The other heads, and the shares

    @cached_property
    def _ngrams(self) -> csr_array:
        """``[rows + names, buckets]``."""
        return ngram_matrix([*self._split.segments, *(self._name_rows.segments if self._name_rows else [])])

    def _fit_mean_and_ngrams(self, heads: Heads) -> Tensor:
        """Give how much of each class they had."""
        rows = self.examples(heads)
        features, target, weight = self._with_pool(rows, heads)
        heads.mean.fit(features, target, self._num_classes, self._prior_precision, weight)
        if self._reads_ngrams:
            heads.text.ngrams.fit(self._ngrams[rows.sentence.numpy()], rows.target, self._num_classes, rows.weight)
        counts = torch.bincount(rows.target, rows.weight, self._num_classes).double()
        heads.log_prior = ((counts + 1) / (counts + 1).sum()).log()
        return counts

    def _with_pool(self, rows: Embedded, heads: Heads) -> tuple[Tensor, Tensor, Tensor]:
        """The mean head's examples. A pool that nothing judges must have enough of every class."""
        features = rows.features
        if self.pool is None:
            return features, rows.target, rows.weight
        if self._has_only_names:  # Names lie apart from all texts, and mostly in one direction.
            features = features + self.pool.features.mean(0) - features.mean(0)
        if rows.weight.sum() >= ROWS_FOR_A_HEAD * self._num_classes:
            heads.mean.fit(features, rows.target, self._num_classes, self._prior_precision, rows.weight)
            found = self.pool.labelled_as(heads.mean(self.pool.features)[0].softmax(1).float())
        else:
            found = self.pool.labelled_by(features, rows.target, rows.weight, self._num_classes)
        heads.uses_pool = self._judges_pool or found.covers(self._num_classes)
        if not heads.uses_pool:
            return features, rows.target, rows.weight
        own = (features, rows.target, rows.weight)
        features, target, weight = map(torch.cat, zip(own, vars(found).values(), strict=True))
        return features, target, weight

    def _hold_out(self, fold: Fold, heads: Heads) -> HeldOut:
        counts = self._fit_mean_and_ngrams(heads)
        assert heads.log_prior is not None
        items = self._rows[torch.isin(self._rows.sentence, torch.from_numpy(fold.held_out))]
        of_mean, scores = heads.mean(items.features)
        logits = [of_mean]
        if self._reads_ngrams:
            logits.append(self._token_logits[items.sentence] if self._reads_tokens else heads.log_prior + 0 * of_mean)
            logits.append(heads.text.ngrams.of_texts(self._ngrams[items.sentence.numpy()]))
        is_known = (items.target != IGNORE_INDEX) & (counts[items.target.clamp(min=0)] > 0)
        return HeldOut(items, torch.stack(logits, -1) - heads.log_prior[:, None], heads.log_prior, scores, is_known)

    def _shares(self, folds: Sequence[HeldOut]) -> Tensor:
        if not self._reads_ngrams:
            return torch.ones(1, dtype=torch.float64)
        usual = np.array([0.15, 1.0, 0.1] if self._reads_tokens else [1.0, 0.0, 0.1])
        if not folds:
            return torch.from_numpy(usual)
        logits = torch.cat([fold.logits[fold.is_known] for fold in folds])
        base = torch.cat([fold.log_prior.expand(int(fold.is_known.sum()), -1) for fold in folds])
        target = torch.cat([fold.items.target[fold.is_known] for fold in folds])
        kept = slice(None, None, len(target) // MOST_SHARE_ROWS + 1)
        return torch.from_numpy(fitted_shares(logits[kept].numpy(), base[kept].numpy(), target[kept].numpy(), usual))

    def _give_shares(self, heads: Heads, shares: Tensor) -> None:
        """Each head has learnt the classes' frequencies, which must count once."""
        assert heads.log_prior is not None
        heads.mean.weight *= shares[0]
        heads.text.shares = shares[1:].clone()
        heads.text.bias = (1 - shares.sum()) * heads.log_prior


def has_only_names(split: EncodedSplit) -> bool:
    """Whether the training rows are no more than a name and a description of each label."""
    return set(split.sentences["origin"][:]) == {Origin.CHEAP} and len(split.sentences) <= 2 * len(split.schema.labels)


def _new_heads(sentences: np.ndarray) -> Heads:
    return Heads(torch.from_numpy(sentences), BayesianHead(), TextHead(NUM_BUCKETS))
