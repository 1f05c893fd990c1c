"""What the user asks of prediction sets and of abstention."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from uq_nlp.errors import quoted, require
from uq_nlp.tasks import Task

ConformalScore = Literal["lac", "aps", "raps"]
ConformalScope = Literal["overall", "class", "sentence"]


@dataclass(frozen=True)
class ConformalOptions:
    """The terms of prediction sets and abstention. All can change after training.

    Args:
        conformal_alpha: A prediction set may miss the label this often.
        conformal_score: lac gives the smallest sets. aps widens them on hard items, and raps is aps with a penalty
            on long sets.
        conformal_scope: What conformal_alpha holds for: items overall, those of each class, or whole sentences.
        raps_penalty: What raps adds to a label's score for each rank past raps_rank.
        raps_rank: The number of likeliest labels that raps does not penalise.
        max_error: The error rate that you accept among the answered items or entities, such as 0.02. Unset: no
            abstention.
        max_error_confidence: How sure the calibration rows must make it that max_error and min_recall hold.
        unfamiliar_rate: The share of ordinary text that may be flagged as unfamiliar, and so not answered. 0: none.
        min_recall: The share of a class's texts that must get its label, as in '{"include": 0.95}'.
    """

    conformal_alpha: float = 0.05
    conformal_score: ConformalScore = "lac"
    conformal_scope: ConformalScope = "overall"
    raps_penalty: float = 0.01
    raps_rank: int = 2
    max_error: float | None = None
    max_error_confidence: float = 0.9
    unfamiliar_rate: float = 0.05
    min_recall: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        for name in ("conformal_alpha", "max_error", "max_error_confidence"):
            value = getattr(self, name)
            require(value is None or 0 < value < 1, f"{name} must lie between 0 and 1 (5% is 0.05), not {value}.")
        rate = self.unfamiliar_rate
        require(rate is not None and 0 <= rate < 1, f"unfamiliar_rate must be at least 0 and below 1, not {rate}.")
        for name, kind in (("conformal_score", ConformalScore), ("conformal_scope", ConformalScope)):
            value = getattr(self, name)
            choices = get_args(kind)
            require(value in choices, f"{name} must be one of {quoted(choices)}, not {value!r}.")
        for name in ("raps_penalty", "raps_rank"):
            require(0 <= getattr(self, name) < math.inf, f"{name} must be at least 0, not {getattr(self, name)}.")
        require(
            isinstance(self.min_recall, Mapping | None),
            f"""min_recall must name each class, as in '{{"include": 0.95}}', not {self.min_recall!r}.""",
        )
        for label, recall in (self.min_recall or {}).items():
            require(
                isinstance(recall, float) and 0 < recall < 1,
                f"min_recall must lie between 0 and 1 (95% is 0.95), not {recall!r} for {label!r}.",
            )
        named = {str(label): recall for label, recall in (self.min_recall or {}).items()}
        object.__setattr__(self, "min_recall", named or None)

    @property
    def may_abstain(self) -> bool:
        return self.max_error is not None or self.min_recall is not None

    def check_fits(self, task: Task, labels: Sequence[str]) -> None:
        """Refuse what a model with these labels cannot be asked."""
        require(
            self.conformal_score in task.conformal_scores,
            f"In {task}, conformal_score must be {quoted(task.conformal_scores)}, not {self.conformal_score!r}.",
        )
        if self.min_recall is None:
            return
        require(
            task.text_labels(labels),
            "min_recall is for classified texts. A tagger's max_error also bounds the share of entities' words that "
            "are answered as O.",
        )
        unknown = [label for label in self.min_recall if label not in labels]
        require(not unknown, f"min_recall names {quoted(unknown)}, but the labels are {quoted(labels, 30)}.")
