"""A class's share of a file, from a model's answers for all rows and people's labels for a random few."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

DRAWS = 20_000
LEAN = 0.25
"""Each end of the interval leans this far from Jeffreys' prior towards that of Clopper and Pearson, which is at 0.5."""


@dataclass(frozen=True)
class Share:
    """An estimate with its 95% interval."""

    share: float
    low: float
    high: float


@dataclass(frozen=True)
class Stratum:
    """The rows that the model has given a class, or those that it has not.

    Attributes:
        unread: How many of them nobody has labelled.
        sampled: How many random ones a person has.
        found: How many of those are of the class.
        guess: The share that stands in if none was sampled.
    """

    unread: int
    sampled: int
    found: int
    guess: float

    @property
    def expected(self) -> float:
        return self.unread * (self.found / self.sampled if self.sampled else self.guess)

    def draws(self, lean: float, generator: np.random.Generator) -> np.ndarray:
        """From the posterior of how many unread rows are of the class, with the prior moved up or down."""
        if self.found == (0 if lean < 0 else self.sampled):  # No sample can rule that end out.
            return np.full(DRAWS, 0 if lean < 0 else self.unread)
        share = generator.beta(self.found + 0.5 + lean, self.sampled - self.found + 0.5 - lean, DRAWS)
        return generator.binomial(self.unread, share)


def share_of(known: int, strata: Sequence[Stratum], num_rows: int) -> Share:
    """``known`` rows are of the class by a person's label, those of the sample among them."""
    generator = np.random.default_rng(0)
    low, high = (
        np.quantile(sum(stratum.draws(lean, generator) for stratum in strata), end)
        for lean, end in ((-LEAN, 0.025), (LEAN, 0.975))
    )
    expected = sum(stratum.expected for stratum in strata)
    return Share(*((known + float(count)) / num_rows for count in (expected, min(low, expected), max(high, expected))))


def class_shares(
    is_answered: np.ndarray, is_true: np.ndarray, is_known: np.ndarray, is_sampled: np.ndarray, sum_to_one: bool
) -> list[Share]:
    """One for each class.

    Args:
        is_answered: ``[rows, classes]``, by the model.
        is_true: ``[rows, classes]``, by a person. It counts only where a row ``is_known``.
        is_known: ``[rows]``, whether a person has labelled it.
        is_sampled: ``[rows]``, whether it stands for the unread ones, as one that was drawn at random with them.
        sum_to_one: Whether each row has one class, so that the estimates are to be scaled.
    """
    shares = []
    for answered, true in zip(is_answered.T, is_true.T, strict=True):
        strata = [
            Stratum(
                int((own & ~is_known).sum()), int((own & is_sampled).sum()), int(true[own & is_sampled].sum()), guess
            )
            for own, guess in ((answered, 1.0), (~answered, 0.0))
        ]
        shares.append(share_of(int(true[is_known].sum()), strata, len(is_known)))
    total = sum(one.share for one in shares)
    if not sum_to_one or not total:
        return shares
    return [
        Share(one.share / total, min(one.low, one.share / total), max(one.high, one.share / total)) for one in shares
    ]


def indicators(labels: Sequence[Sequence[str | None]], classes: Sequence[str]) -> np.ndarray:
    """``[rows, classes]``, from each row's labels."""
    ids = {label: index for index, label in enumerate(classes)}
    flags = np.zeros((len(labels), len(classes)), bool)
    for row, own in enumerate(labels):
        flags[row, [ids[label] for label in own if label in ids]] = True
    return flags
