"""The state and the input checks that the metrics share."""

from abc import abstractmethod
from typing import Any

import torch
import torch.distributed
from torch import Tensor
from torchmetrics import Metric

from uq_nlp.errors import require
from uq_nlp.outputs.arrays import IGNORE_INDEX, SUM_TOLERANCE, to_float64

# Wide enough for probabilities that were rounded to bfloat16.


def undefined() -> Tensor:
    """The value of a metric that its input does not define."""
    return torch.tensor(torch.nan, dtype=torch.float64)


class RowMetric(Metric):
    """A metric that keeps a float64 row per item, and is a pure function of all the rows.

    Args:
        settings: What the rows depend on besides the input.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, *settings: object, **kwargs: Any) -> None:
        kwargs.setdefault("dist_sync_fn", _gather_rows)
        super().__init__(**kwargs)
        # A MetricCollection merges for good any metrics whose states agree in name and value after one batch.
        # With the class and the settings in the name, only those merge that will always agree.
        self._state_name = f"rows of {type(self).__qualname__}{settings}"
        self.add_state(self._state_name, default=[], dist_reduce_fx="cat")

    def keep(self, *columns: Tensor) -> None:
        """Add rows, given as ``[items]`` or ``[items, columns]`` tensors that go side by side."""
        if len(columns[0]):
            getattr(self, self._state_name).append(torch.column_stack([to_float64(part.detach()) for part in columns]))

    @abstractmethod
    def value(self, rows: Tensor) -> Tensor:
        """The metric of ``rows`` ``[items, columns]``, of which there is at least one."""

    def compute(self) -> Tensor:
        rows = getattr(self, self._state_name)
        if not len(rows):
            return undefined()
        return self.value(rows if isinstance(rows, Tensor) else torch.cat(rows))


class ProbabilityMetric(RowMetric):
    """A metric of class probabilities and labels.

    Args:
        ignore_index: Positions with this label are left out, whatever their probabilities hold.
    """

    def __init__(self, *settings: object, ignore_index: int | None = IGNORE_INDEX, **kwargs: Any) -> None:
        super().__init__(*settings, ignore_index, **kwargs)
        self.ignore_index = ignore_index

    def update(self, probs: Tensor, target: Tensor) -> None:
        """Add probabilities ``[..., classes]`` and label ids ``[...]``."""
        require(
            probs.ndim > 0 and probs.shape[:-1] == target.shape,
            f"probs must be [..., classes] and target [...], not {list(probs.shape)} and {list(target.shape)}.",
        )
        labelled = labelled_positions(target, self.ignore_index)
        probs = to_float64(probs[labelled])
        target = target[labelled]
        require(
            ((probs >= 0) & (probs <= 1 + 1e-6)).all() and ((probs.sum(-1) - 1).abs() <= SUM_TOLERANCE).all(),
            "probs must be probabilities that sum to 1 over the last axis, with no NaN. For logits, apply softmax(-1).",
        )
        check_label_ids("target", target, probs.shape[-1])
        self.keep(*self.columns(probs, target.to(probs.device, torch.long)))

    @abstractmethod
    def columns(self, probs: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        """What to keep of checked ``probs`` ``[items, classes]`` and ``target`` ``[items]``."""


class UncertaintyMetric(RowMetric):
    """A metric of an uncertainty score and one outcome for each score."""

    def keep_pairs(self, uncertainty: Tensor, outcome: Tensor, name: str, *, binary: bool) -> None:
        """Check and add two tensors of one shape. ``name`` is the outcome's, for messages."""
        require(
            uncertainty.shape == outcome.shape,
            f"uncertainty and {name} must have one shape, not {list(uncertainty.shape)} and {list(outcome.shape)}.",
        )
        require(not (uncertainty.isnan().any() or outcome.isnan().any()), f"uncertainty and {name} must hold no NaN.")
        require(not binary or ((outcome == 0) | (outcome == 1)).all(), f"{name} must be boolean, or 0 and 1.")
        self.keep(uncertainty.flatten(), outcome.flatten())


def labelled_positions(target: Tensor, ignore_index: int | None) -> Tensor:
    """A mask of the positions that count."""
    return torch.ones_like(target, dtype=torch.bool) if ignore_index is None else target.long() != ignore_index


def check_label_ids(name: str, ids: Tensor, num_classes: int) -> None:
    """Refuse anything but whole numbers that name a class."""
    require(
        not ids.is_floating_point() and ((ids >= 0) & (ids.long() < num_classes)).all(),
        f"{name} must hold integer label ids from 0 to {num_classes - 1}, but for ignored positions.",
    )


def _gather_rows(rows: Tensor, group: Any = None) -> list[Tensor]:
    # torchmetrics stands a flat float32 tensor in for a rank without rows, and then cannot gather it.
    parts: list[Any] = [None] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(parts, rows.cpu(), group)
    return [part.to(rows.device) for part in parts if len(part)] or [rows]
