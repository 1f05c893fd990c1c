"""From labelled outputs to a calibrator, and from that to decisions about new outputs."""

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from uq_nlp.calibration.conformal import RankedLabels
from uq_nlp.calibration.decisions import Decisions
from uq_nlp.calibration.familiarity import familiarity, sentence_scores
from uq_nlp.calibration.items import CalibrationItems
from uq_nlp.calibration.label_noise import probabilities_wrong
from uq_nlp.calibration.options import ConformalOptions
from uq_nlp.calibration.protection import chosen_labels, holds_another, not_ruled_out
from uq_nlp.calibration.scaling import LOG_GRID, Scaling, fit_scaling
from uq_nlp.calibration.tag_scheme import constrained, gains_from_scheme
from uq_nlp.calibration.thresholds import Thresholds
from uq_nlp.checkpoints.migration import migrated_calibrator
from uq_nlp.errors import DataWarning, InputError, quoted, require, warn_of_data
from uq_nlp.io.files import is_own, read_json, write_json
from uq_nlp.outputs import Outputs
from uq_nlp.outputs.arrays import row_chunks
from uq_nlp.outputs.probabilities import outputs_of
from uq_nlp.tasks import Task
from uq_nlp.tasks.task import Result

FORMAT_VERSION = 2
"""That of a calibrator's own file."""
EVEN = 0.25
"""Random rows of equally common classes give counts whose variance is their mean. This share of that is too even."""


@dataclass(frozen=True)
class Calibrator:
    """A scaling and the calibration items under it, for any model. `dataclasses.replace` gives it other options.

    Attributes:
        task: The model's.
        labels: The model's.
        scaling: What makes its logits calibrated probabilities.
        ood_score: The name of the score by which text is unfamiliar.
        items: What the thresholds rest on.
        options: What is asked of sets, the flag and abstention.
        fingerprint: Plain values that the model's probabilities depend on. It holds only for a model with the same.
        guarantee: Exact if the items are this model's on held-out rows, and approximate if they are cross-validated.
            It is none if no row could calibrate.
        obeys_scheme: Whether entity tags are decoded under their scheme's constraints, after the scaling.
        group_column: That of the table which it was fitted to, if that had one.
        class_weights: If it was adapted to unlabelled rows, each class's share there over its share of the labelled.
    """

    task: Task
    labels: Sequence[str]
    scaling: Scaling
    ood_score: str
    items: CalibrationItems
    options: ConformalOptions = field(default_factory=ConformalOptions)
    fingerprint: Mapping[str, Any] = field(default_factory=dict)
    guarantee: Literal["exact", "approximate", "none"] = "exact"
    obeys_scheme: bool = False
    group_column: str | None = None
    class_weights: Sequence[float] | None = None

    scaling_type: ClassVar[type[Scaling]] = Scaling
    items_type: ClassVar[Any] = CalibrationItems
    decisions_type: ClassVar[Any] = Decisions
    _by_task: ClassVar[dict[Task, type["Calibrator"]]] = {}

    def __init_subclass__(cls, task: Task) -> None:
        Calibrator._by_task[task] = cls

    @staticmethod
    def of_task(task: Task) -> type["Calibrator"]:
        """A task whose items have no single class names a subclass."""
        return Calibrator._by_task.get(task, Calibrator)

    @staticmethod
    def fit_scaling(logits: np.ndarray, target: np.ndarray, unit: np.ndarray) -> Scaling:
        return fit_scaling(logits, target, unit)

    def __post_init__(self) -> None:
        self.options.check_fits(self.task, self.labels)

    @classmethod
    def fit(
        cls,
        selection: Outputs,
        calibration: Outputs,
        options: ConformalOptions,
        ood_score: str = "entropy",
        fingerprint: Mapping[str, Any] | None = None,
    ) -> "Calibrator":
        """Fit the scaling to the labelled items of ``selection``, and keep those of ``calibration`` under it."""
        _require_labels(calibration, selection.labels)
        kind = cls.of_task(selection.task)
        scaling = kind.fit_scaling(selection.sample_logits(), selection.target, selection.unit)
        outputs = calibration.with_calibrated(*scaling(calibration.sample_logits(), calibration.target))
        assert outputs.calibrated is not None
        obeys_scheme = selection.entities is not None and gains_from_scheme(
            replace(selection, probs=scaling(selection.sample_logits(), selection.target)[0])
        )
        served = constrained(outputs.calibrated) if obeys_scheme else outputs.calibrated
        items = kind.items_type.of(served, sentence_scores(outputs, ood_score))
        if options.max_error is not None and served.task.text_classes(served.labels):
            items = replace(items, num_likely_wrong=int((probabilities_wrong(served) > 0.5).sum()))
        task = selection.task
        labels = tuple(selection.labels)
        return kind(task, labels, scaling, ood_score, items, options, fingerprint or {}, obeys_scheme=obeys_scheme)

    @classmethod
    def without_rows(
        cls,
        task: Task,
        labels: Sequence[str],
        options: ConformalOptions,
        ood_score: str,
        fingerprint: Mapping[str, Any],
    ) -> "Calibrator":
        """One that promises nothing: its sets hold every label, and under ``max_error`` it answers nothing."""
        kind = cls.of_task(task)
        items = kind.items_type.none()
        return kind(task, tuple(labels), kind.scaling_type(), ood_score, items, options, fingerprint, "none")

    @property
    def unseen_share(self) -> float | None:
        """The estimated share of new items whose class the model lacks."""
        return float((self.items.target >= len(self.labels)).mean()) if len(self.items) else None

    @property
    def has_equal_classes(self) -> bool:
        """Whether the classes' counts are more alike than chance would leave them, as if someone had chosen them."""
        counts = np.bincount(self.items.target, minlength=len(self.labels))[: len(self.labels)]
        if not self.task.text_classes(self.labels) or not counts.any():
            return False
        return bool(np.ptp(counts) <= 1 or counts.var(ddof=1) < EVEN * counts.mean())

    @cached_property
    def has_entities(self) -> bool:
        """Whether the unit of error is an entity, and not an item."""
        return self.task.has_entities(self.labels)

    def differences(self, fingerprint: Mapping[str, Any]) -> list[str]:
        """In what a model differs from the one that this was fitted to. What that one did not have is no difference."""
        return [name for name, then in self.fingerprint.items() if fingerprint.get(name) != then]

    @cached_property
    def thresholds(self) -> Thresholds:
        """Working them out warns of each option that the items are too few to keep usefully."""
        if math.log(self.scaling.temperature) > LOG_GRID[-1] - 0.01:
            warn_of_data(
                "The temperature is at its upper limit: the model did no better than chance on the validation data."
            )
        with (
            warnings.catch_warnings(action="ignore", category=DataWarning)
            if self.guarantee == "none"
            else nullcontext()
        ):
            return self._new_thresholds()

    def _new_thresholds(self) -> Thresholds:
        return Thresholds.of(self.items, self.options, self.labels, self.has_entities, self.guarantee == "exact")

    @property
    def own_figures(self) -> dict[str, float]:
        """Any more that ``metrics.json`` is to have under ``fitted/``."""
        return {"adapted_shares": 1} if self.class_weights else {}

    def scale(self, outputs: Outputs) -> Outputs:
        """The outputs with this calibrator's ``calibrated`` probabilities, in place of any other's."""
        _require_labels(outputs, self.labels)
        if outputs.calibrated is not None and self.scaling.is_same(outputs.scaled_by):
            return outputs
        return outputs.with_calibrated(*self.scaling(outputs.sample_logits(), outputs.target), self.scaling)

    def decide(self, outputs: Outputs) -> Decisions:
        """Each item's label, set and flag, and whether it is answered."""
        outputs = self.scale(outputs)
        scaled = outputs.calibrated
        assert scaled is not None
        scaled = constrained(scaled) if self.obeys_scheme else scaled
        p_values = familiarity(sentence_scores(outputs, self.ood_score), self.items.sentence_scores)
        return self._decisions(scaled, self._sets(scaled.probs, outputs), p_values)

    def _decisions(self, scaled: Outputs, sets: np.ndarray, p_values: np.ndarray) -> Decisions:
        unfamiliar = p_values <= self.options.unfamiliar_rate
        abstain = None
        if self.options.max_error is not None:
            abstain = unfamiliar | ~self._is_safe(scaled, sets)
        if cuts := self.thresholds.recall_cuts:
            is_open = not_ruled_out(scaled.probs, cuts)
            likeliest = scaled.prediction
            scaled = replace(scaled, chosen=chosen_labels(scaled.probs, cuts))
            sets = sets | is_open
            if abstain is None:
                abstain = holds_another(is_open, scaled.prediction)
            else:  # The bound is for the likeliest labels.
                abstain = abstain | holds_another(is_open, likeliest)
        return Decisions(scaled, sets, p_values, unfamiliar, abstain)

    def _is_safe(self, scaled: Outputs, sets: np.ndarray) -> np.ndarray:
        """``[items]``, whether ``max_error`` lets the likeliest label of a familiar text be answered."""
        thresholds = self.thresholds
        label = scaled.prediction
        is_sure = scaled.confidence > (thresholds.certificate.threshold if thresholds.certificate else math.inf)
        is_safe = is_sure & sets[np.arange(len(sets)), label]
        if thresholds.background is None:
            return is_safe
        is_open = scaled.confidence <= thresholds.background_cut
        if self.options.conformal_scope == "class":
            is_open |= holds_another(sets, label)
        return is_safe & ~(is_open & thresholds.background.is_background[label])

    def _sets(self, probs: np.ndarray, outputs: Outputs) -> np.ndarray:
        if self.options.conformal_score == "lac":  # It needs no ranks, and sorting would be most of the time.
            parts = (1 - part for [part] in row_chunks(probs))
        else:
            parts = (RankedLabels.of(*part).scores(self.options) for part in row_chunks(probs, outputs.uniform_draws))
        return np.concatenate([scores <= self.thresholds.sets for scores in parts])

    def predict(
        self, probs: Any, sentence: Any = None, scores: Mapping[str, Any] | None = None, normalize: bool = False
    ) -> list[Result]:
        """An object for each row of new probabilities, as ``predict`` gives it.

        Args:
            probs: ``[items, classes]``, in the order of `labels`. A DataFrame's columns are taken by name,
                as are its ``text`` and ``sentence``.
            sentence: In tagging, a name or number for each word's sentence. A sentence's words stand together.
            scores: Your own uncertainty scores by name, each ``[items]``, if the calibrator flags by one.
            normalize: Divide each row by its sum.
        """
        outputs = outputs_of(probs, self.task, self.labels, sentence, scores or {}, normalize)
        return list(self.decide(outputs).results())

    def to_dict(self) -> dict[str, Any]:
        """Plain values. The options are not among them, since they can change at any time."""
        return {
            "task": str(self.task),
            "labels": list(self.labels),
            "temperature": self.scaling.temperature,
            "bias": None if self.scaling.bias is None else self.scaling.bias.tolist(),
            "ood_score": self.ood_score,
            "items": self.items.to_dict(),
            "fingerprint": dict(self.fingerprint),
            "guarantee": self.guarantee,
            "obeys_scheme": self.obeys_scheme,
            "group_column": self.group_column,
            **({"class_weights": self.class_weights} if self.class_weights else {}),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], options: ConformalOptions) -> "Calibrator":
        task = Task(stored["task"])
        kind = cls.of_task(task)
        scaling = kind.scaling_type(stored["temperature"], None if stored["bias"] is None else np.array(stored["bias"]))
        items = kind.items_type.from_dict(stored["items"])
        labels = tuple(stored["labels"])
        later = {name: stored[name] for name in ("guarantee", "obeys_scheme", "group_column")}
        later["class_weights"] = stored.get("class_weights")
        return kind(task, labels, scaling, stored["ood_score"], items, options, stored["fingerprint"], **later)

    def save(self, path: str | Path) -> None:
        """Write it as JSON, with its options."""
        content = {"format_version": FORMAT_VERSION, "calibrator": self.to_dict(), "options": asdict(self.options)}
        write_json(Path(path).expanduser(), content, indent=None)

    @classmethod
    def load(cls, path: str | Path, **options: Any) -> "Calibrator":
        """Read what `save` wrote. ``options`` are fields of `ConformalOptions` to change, such as ``max_error``."""
        path = Path(path).expanduser()
        require(path.is_file(), f"There is no file {path}. Give the calibrator.json that evaluate wrote.")
        require(path.suffix != ".ckpt", f"{path} is a checkpoint, which predict and uq_nlp.load take with text.")
        require(is_own(path, '"calibrator"'), f"{path} is no calibrator. Give evaluate's calibrator.json.")
        stored = read_json(path, FORMAT_VERSION)
        asked = ConformalOptions(**stored.get("options", {}) | options)
        try:
            return cls.from_dict(migrated_calibrator(stored["calibrator"]), asked)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged. Run evaluate again.") from error


def _require_labels(outputs: Outputs, labels: Sequence[str]) -> None:
    if list(outputs.labels) != list(labels):
        raise InputError(
            f"The outputs have the labels {quoted(outputs.labels)}, and must have {quoted(labels)} in that order."
        )
