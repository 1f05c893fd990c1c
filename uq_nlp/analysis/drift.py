"""Whether new text has drifted from the calibration rows, and whether the promises still hold."""

import hashlib
import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from uq_nlp.analysis.outages import Repeats, are_too_many_empty
from uq_nlp.analysis.shortlist import Shortlist
from uq_nlp.analysis.two_samples import higher_scores, other_classes
from uq_nlp.calibration import Calibrator, Decisions
from uq_nlp.calibration.familiarity import sentence_scores
from uq_nlp.errors import require
from uq_nlp.io.near_copies import text_key, without_punctuation
from uq_nlp.outputs import Outputs
from uq_nlp.results.intervals import Rate
from uq_nlp.results.rates import class_rates, decision_rates, task_rates
from uq_nlp.tasks.entities import Entities

MOST_UNITS = 5000
"""The tests take a sample of this many on each side, which shows all drift that is large enough to matter."""
SCORE_WEIGHT = 0.8
"""The share of the level that goes to the test of OOD scores. The rest goes to that of predicted classes."""
LOWEST_LEVEL = 0.0001
"""A lower one would take too many permutations."""
FEWEST_UNITS = 100
"""With fewer on either side, the test would miss much drift, so the estimate is not trusted."""
Sampled = tuple[float, np.ndarray]
"""A sentence's OOD score, and its predicted labels' ids."""


class DriftMonitor:
    """Takes new rows' outputs some at a time, and compares them with a calibrator's rows.

    Args:
        calibrator: The model's.
        level: The share of false alarms that you accept.
        listed: How many of the most unfamiliar rows to keep.
        trained_on: The training texts. New rows that repeat one are left out, since the model knows them by heart.
    """

    def __init__(
        self, calibrator: Calibrator, level: float = 0.05, listed: int = 50, trained_on: Iterable[str] | None = None
    ) -> None:
        require(LOWEST_LEVEL <= level < 1, f"level must lie between {LOWEST_LEVEL} and 1, not {level}.")
        require(len(calibrator.items), "This model has no calibration rows to compare with. Run uq-nlp calibrate.")
        self.calibrator = calibrator
        self.level = level
        self._strangest = Shortlist(listed)
        self._sample: dict[bytes, Sampled] = {}
        self._labelled: list[Decisions] = []
        self._classes = np.zeros(len(calibrator.labels), int)
        self._rows = self._items = self._unfamiliar = self._entities = 0
        self._confidence = self._entity_confidence = 0.0
        self._repeats = Repeats()
        self._empty = 0
        self._left_out = 0
        self._truncated = 0
        keys = [without_punctuation(text) for text in trained_on or []]
        self._trained_on = None if trained_on is None else set(keys) - {""}
        self._usually_empty = keys.count("") / max(len(keys), 1)

    def add_empty(self, count: int) -> None:
        """Count rows that have no text, and so no outputs."""
        self._empty += count

    def add(self, outputs: Outputs, rows: Sequence[Any] | None = None) -> None:
        """Labels are optional. ``rows`` has what stands for each sentence in `unfamiliar`. Unset: its index."""
        outputs = self.calibrator.scale(outputs)
        decisions = self.calibrator.decide(outputs)
        scores = sentence_scores(outputs, self.calibrator.ood_score)
        numbers = self._rows + self._left_out + np.arange(len(outputs.sentence_starts))
        rows = numbers.tolist() if rows is None else rows
        self._truncated += outputs.num_truncated
        is_new = np.array(
            [without_punctuation(text) not in (self._trained_on or ()) for text in outputs.sentence_texts]
        )
        self._left_out += int((~is_new).sum())
        if is_new.any():
            items = np.repeat(is_new, outputs.sentence_lengths)
            self._add_new(decisions.rows(items), scores[items], numbers[is_new], [*compress(rows, is_new)])

    def _add_new(self, decisions: Decisions, scores: np.ndarray, numbers: np.ndarray, rows: Sequence[Any]) -> None:
        scaled = replace(decisions.scaled, chosen=None)  # The calibration items have their likeliest labels too.
        first = scaled.sentence_starts
        scores = scores[first]
        is_unfamiliar = decisions.unfamiliar[first]
        self._strangest.add(np.where(is_unfamiliar, scores, -np.inf), scaled.sentence_texts, rows)
        self._repeats.add(scaled.sentence_texts, is_unfamiliar.tolist())
        self._add_to_sample(scaled, scores, numbers)
        self._rows += len(first)
        self._unfamiliar += int(decisions.unfamiliar[first].sum())
        self._classes += self._counts(scaled.sentence_predictions)
        self._items += len(scaled.sentence)
        self._confidence += scaled.confidence.sum()
        if self.calibrator.has_entities:
            confidence = Entities.of(scaled.prediction, scaled.sentence, scaled.labels).least(scaled.confidence)
            self._entities += len(confidence)
            self._entity_confidence += confidence.sum()
        if scaled.labelled.any():
            numbered = replace(
                decisions, scaled=replace(decisions.scaled, sentence=np.repeat(numbers, scaled.sentence_lengths))
            )
            self._labelled.append(numbered.rows(np.isin(scaled.sentence, scaled.sentence[scaled.labelled])))

    def _add_to_sample(self, scaled: Outputs, scores: np.ndarray, numbers: np.ndarray) -> None:
        """One sentence stands for its group, or for its copies. The lowest hashes of those are a fair sample."""
        answers = scaled.sentence_predictions
        for at, (start, text) in enumerate(zip(scaled.sentence_starts, scaled.sentence_texts, strict=True)):
            name = (scaled.group and scaled.group[start]) or text_key(text) or str(numbers[at])
            self._sample.setdefault(
                hashlib.blake2b(name.encode(), digest_size=8).digest(), (scores[at], answers[at].copy())
            )
        if len(self._sample) > 2 * MOST_UNITS:
            self._sample = {key: self._sample[key] for key in heapq.nsmallest(MOST_UNITS, self._sample)}

    def unfamiliar(self) -> list[tuple[Any, float]]:
        """The most unfamiliar rows, with their OOD scores."""
        return [(row, score) for score, row in self._strangest.best()]

    def findings(self) -> dict[str, Any]:
        """What ``monitor.json`` holds."""
        total = self._rows + self._left_out + self._empty
        require(total, "The input holds no text. Check it.")
        require(
            self._rows or not self._left_out,
            f"The model trained on all the {self._left_out:,} texts, so they say nothing of new ones. Give other rows.",
        )
        items = self.calibrator.items
        new = [self._sample[key] for key in heapq.nsmallest(MOST_UNITS, self._sample)]
        reference = self._reference()
        shares = self._shares_of_level()
        p_values = self._p_values(reference, new) if new else dict.fromkeys(shares, 1.0)
        adjusted = {test: min(p_values[test] / share, 1) for test, share in shares.items()}
        alarms = [test for test in shares if adjusted[test] <= self.level]
        repeated = self._repeats.commonest()
        if repeated and repeated.is_alarm(total):
            alarms.append("repeated")
        if are_too_many_empty(self._empty, total, self._usually_empty, self.level):
            alarms.append("empty")
        doubt = _doubt(alarms, min(len(reference), len(new)))
        return {
            "drift": bool(alarms),
            "alarms": alarms,
            "p_value": min(adjusted.values()),
            "level": self.level,
            "p_values": p_values,
            "num_rows": self._rows,
            "num_empty": self._empty,
            "num_trained_on": None if self._trained_on is None else self._left_out,
            "num_truncated": self._truncated,
            "num_reference_rows": len(items.sentence_scores),
            "repeated": repeated and {"text": repeated.text, "count": repeated.count},
            "unfamiliar": self._unfamiliar / max(self._rows, 1),
            "unfamiliar_rate": self.calibrator.options.unfamiliar_rate,
            **self._estimates(),
            "estimate_is_trusted": doubt is None,
            "estimate_doubt": doubt,
            "classes": self._changed_classes() if new and "classes" in shares else [],
            "labelled": self._checks() if self._labelled else None,
        }

    def _shares_of_level(self) -> dict[str, float]:
        if (
            np.concatenate(self.calibrator.items.sentence_predictions) < 0
        ).any():  # What a wrong answer was is not known.
            return {"ood_score": 1}
        return {"ood_score": SCORE_WEIGHT, "classes": 1 - SCORE_WEIGHT}

    def _p_values(self, reference: Sequence[Sampled], new: Sequence[Sampled]) -> dict[str, float]:
        levels = {test: share * self.level for test, share in self._shares_of_level().items()}
        old_scores, new_scores = (np.array([score for score, _ in side]) for side in (reference, new))
        p_values = {"ood_score": higher_scores(old_scores, new_scores, levels["ood_score"])}
        if "classes" in levels:
            p_values["classes"] = other_classes(
                self._class_shares(reference), self._class_shares(new), levels["classes"]
            )
        return p_values

    def _reference(self) -> list[Sampled]:
        items = self.calibrator.items
        starts = np.unique(items.sentence, return_index=True)[1]
        answers = items.sentence_predictions
        chosen = np.random.default_rng(0).permutation(np.unique(items.unit[starts], return_index=True)[1])
        return [(float(items.ood_score[starts[at]]), answers[at]) for at in chosen[:MOST_UNITS]]

    def _class_shares(self, sentences: Sequence[Sampled]) -> np.ndarray:
        return np.array([self._counts([own]) / max(len(own), 1) for _, own in sentences])

    def _counts(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        return np.bincount(np.concatenate(predictions), minlength=len(self._classes))

    def _changed_classes(self) -> list[dict[str, Any]]:
        then = self._counts(self.calibrator.items.sentence_predictions)
        then = then / max(then.sum(), 1)
        now = self._classes / max(self._classes.sum(), 1)
        order = np.argsort(-abs(now - then), kind="stable")
        return [{"label": self.calibrator.labels[at], "then": float(then[at]), "now": float(now[at])} for at in order]

    def _estimates(self) -> dict[str, float | None]:
        """The calibration rows' accuracy, moved by the change in mean confidence (Guillory et al. 2021)."""
        items = self.calibrator.items

        def moved(is_right: np.ndarray, then: np.ndarray, total: float, count: int) -> float | None:
            return float(np.clip(is_right.mean() - then.mean() + total / count, 0, 1)) if count and len(then) else None

        estimates = {"estimated_accuracy": moved(items.correct, items.confidence, self._confidence, self._items)}
        if items.entities is not None and items.exact is not None:
            then = items.entities.least(items.top.prob)
            estimates["estimated_entity_precision"] = moved(items.exact, then, self._entity_confidence, self._entities)
        return estimates

    def _checks(self) -> dict[str, Any]:
        """A promise is broken if the labelled rows' whole interval lies on the wrong side of it."""
        decisions = Decisions.joined(self._labelled)
        options = self.calibrator.options
        rates = task_rates(decisions.scaled) | decision_rates(decisions)
        checks: dict[str, Any] = {"num_rows": len(decisions.scaled.sentence_starts)}
        checks |= {
            name: _described(rates[name])
            for name in ("accuracy", "span_f1", "micro_f1", "coverage", "error")
            if name in rates
        }
        # Coverage is promised on average over draws of the calibration rows, and this model had one draw.
        thresholds = self.calibrator.thresholds
        promised = (self.calibrator.has_entities and thresholds.others_coverage) or thresholds.coverage
        slack = 1.96 * np.sqrt(promised * (1 - promised) / len(set(self.calibrator.items.unit.tolist())))
        checks["coverage"] |= {"promised": promised, "broken": bool(rates["coverage"].interval[1] < promised - slack)}
        if options.max_error is not None:
            checks["error"] |= {"promised": options.max_error, "broken": rates["error"].interval[0] > options.max_error}
        classes = {one.label: one.answered_wrongly for one in class_rates(decisions.scaled, decisions)}
        checks["min_recall"] = {}
        for label, recall in (options.min_recall or {}).items():
            if (lost := classes.get(label)) and lost.count:
                found = Rate(lost.totals - lost.hits, lost.totals)
                checks["min_recall"][label] = _described(found) | {
                    "promised": recall,
                    "broken": found.interval[1] < recall,
                }
        return checks


def _doubt(alarms: Sequence[str], num_units: int) -> str | None:
    """Why the estimate of the accuracy is not to be trusted."""
    if "ood_score" in alarms:
        return "The text has drifted, and confidence then overstates accuracy."
    if "repeated" in alarms:
        return "Much of it rests on one repeated text."
    if num_units < FEWEST_UNITS:
        return f"With fewer than {FEWEST_UNITS} new or calibration rows, much drift would go unseen."
    return None


def _described(rate: Rate) -> dict[str, Any]:
    return {"value": rate.value, "interval": list(rate.interval), "count": rate.count}
