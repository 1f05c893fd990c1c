"""`HeadFitting` where a text has any number of labels."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from uq_nlp.data.folds import Fold
from uq_nlp.data.label_texts import DESCRIPTION, NAME
from uq_nlp.methods.embedding import Embedded
from uq_nlp.methods.head_fitting import HeadFitting, Heads, HeldOut
from uq_nlp.networks.label_heads import fit_label_heads, name_directions
from uq_nlp.outputs.arrays import is_labelled


class LabelFitting(HeadFitting):
    """The heads of the mean and of the tokens are fitted as one. The labels' names are their prior, and no rows."""

    def _what_to_read(self) -> tuple[bool, bool]:
        return True, False

    def _strata(self) -> np.ndarray:
        return np.zeros(len(self._split))

    def _decide_on_names(self, rows: Embedded) -> None:
        """Each fit decides for itself."""

    def _fit_tokens(self, heads: Heads, rows: Embedded, texts: list[Tensor]) -> None:
        both = (heads.mean, heads.text)
        directions = self._directions(torch.stack([tokens.float().mean(0) for tokens in texts]))
        fit_label_heads(both, rows.features, texts, rows.target, rows.weight, directions, self._prior_precision)

    def _directions(self, of_rows: Tensor) -> Tensor | None:
        """A label's name and its description count alike."""
        if self._names is None or self._name_rows is None:
            return None
        kinds = np.array(self._name_rows.sentences["id"][:])
        centre = nn.functional.normalize(of_rows).mean(0)
        parts = [
            name_directions(self._name_means[own], self._names.target[own], centre)
            for own in (torch.from_numpy(kinds == kind) for kind in (NAME, DESCRIPTION))
        ]
        return nn.functional.normalize(torch.stack(parts).sum(0))

    @cached_property
    def _name_means(self) -> Tensor:
        """The mean of each name's tokens. An encoder's own pooling may give features of another space."""
        means = [self._name_tokens[name].float().mean(0) for name in sorted(self._name_tokens)]
        return nn.functional.normalize(torch.stack(means))

    def _fit_mean_and_ngrams(self, heads: Heads) -> Tensor:
        return torch.zeros(self._num_classes)

    def _hold_out(self, fold: Fold, heads: Heads) -> HeldOut:
        items = self._rows[torch.isin(self._rows.sentence, torch.from_numpy(fold.held_out))]
        of_mean, scores = heads.mean(items.features)
        logits = of_mean + self._token_logits[items.sentence]
        no_prior = torch.zeros(self._num_classes, dtype=torch.float64)
        return HeldOut(items, logits[..., None], no_prior, scores, is_labelled(items.target))
