"""How often max_error is broken, and how much is answered: ``python -m benchmarks.abstention``.

A simulated item has a rank u, uniform from the surest at 0 to 1. It is wrong with probability
(1 - accuracy) (k + 1) u^k, so the error among the surest share s is (1 - accuracy) s^k, which is known exactly.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

import uq_nlp
from uq_nlp.calibration.abstention import certify
from uq_nlp.calibration.thresholds import answerable

Sizes = Callable[[np.random.Generator, int], np.ndarray]


@dataclass(frozen=True)
class Setting:
    """``sharing`` is the chance that an item takes its unit's rank and outcome, and ``steepness`` is k."""

    units: int
    accuracy: float
    steepness: float
    max_error: float
    sizes: Sizes = lambda rng, units: np.ones(units, int)
    sharing: float = 0


@dataclass(frozen=True)
class Outcome:
    broken: float
    answered: float


SETTINGS = {
    "100 rows": Setting(100, 0.93, 8, 0.05),
    "150 rows": Setting(150, 0.85, 4, 0.05),
    "1,500 rows": Setting(1500, 0.93, 8, 0.02),
    "groups of 30": Setting(100, 0.85, 3, 0.1, lambda rng, units: np.full(units, 30), sharing=0.9),
    "entities": Setting(300, 0.7, 2, 0.15, lambda rng, units: rng.poisson(1.2, units), sharing=0.5),
}


def draw(setting: Setting, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each item's confidence, whether it is right, and its unit."""
    unit = np.repeat(np.arange(setting.units), setting.sizes(rng, setting.units))
    shares = rng.random(len(unit)) < setting.sharing
    rank, luck = np.where(shares, rng.random((2, setting.units))[:, unit], rng.random((2, len(unit))))
    return 1 - rank, luck > (1 - setting.accuracy) * (setting.steepness + 1) * rank**setting.steepness, unit


def bonferroni(confidence: np.ndarray, correct: np.ndarray, max_error: float) -> float:
    """The threshold of Geifman and El-Yaniv (2017): a bound at each of up to 20 quantiles, for independent items."""
    tried = min(len(confidence) // 10, 20)
    thresholds = np.append(0, np.sort(confidence))[np.arange(tried) * len(confidence) // tried]
    above = confidence > thresholds[:, None]
    passes = stats.binom.cdf((above & ~correct).sum(1), above.sum(1), max_error) <= 0.1 / tried
    return float(thresholds[passes].min(initial=1))


def simulate(setting: Setting, draws: int) -> list[Outcome]:
    """Of this package's rule and of `bonferroni`, on the same draws."""
    rng, thresholds = np.random.default_rng(0), []
    for _ in range(draws):
        confidence, correct, unit = draw(setting, rng)
        ours = certify(confidence, correct, unit, setting.max_error)
        thresholds.append([ours.threshold if ours else 1, bonferroni(confidence, correct, setting.max_error)])
    return [
        Outcome(((1 - setting.accuracy) * shares**setting.steepness > setting.max_error).mean(), shares.mean())
        for shares in 1 - np.array(thresholds).T
    ]


def resampled(ckpt_path: str, max_error: float = 0.15, draws: int = 1000) -> float:
    """The share of resamples of a tagger's calibration sentences that certify no threshold."""
    calibrator = uq_nlp.load(ckpt_path, max_error=max_error).calibrator
    confidence, correct, unit = answerable(calibrator.items, calibrator.options, calibrator.thresholds)
    rng, units, failures = np.random.default_rng(0), np.unique(calibrator.items.unit), 0
    for _ in range(draws):
        parts = [np.flatnonzero(unit == one) for one in rng.choice(units, len(units))]
        chosen, new_unit = np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        failures += certify(confidence[chosen], correct[chosen], new_unit, max_error) is None
    return failures / draws


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.abstention", description=__doc__)
    parser.add_argument("tagger", nargs="?", help="A checkpoint, whose sentences are resampled at max_error .15.")
    if tagger := parser.parse_args().tagger:
        print(f"Nothing is answered in {resampled(tagger):.1%} of the resamples.")
        return
    for name, setting in SETTINGS.items():
        outcomes = zip(("fixed sequence", "Bonferroni"), simulate(setting, 4000), strict=True)
        for rule, outcome in outcomes:
            print(f"{name}, {rule}: broken in {outcome.broken:.1%} of the draws, {outcome.answered:.1%} answered")


if __name__ == "__main__":
    main()
