"""The features of many rows, from one pass."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from pytorch_lightning.utilities import rank_zero_only
from torch import Tensor, nn
from tqdm.auto import tqdm

from uq_nlp.data import Batch
from uq_nlp.methods.base import Method
from uq_nlp.methods.collector import gather
from uq_nlp.outputs.arrays import is_labelled


@dataclass(frozen=True)
class Embedded:
    """The items of some rows, in input order and on the CPU. All but ``features`` are ``[items]``, as in a `Batch`."""

    features: Tensor
    target: Tensor
    sentence: Tensor
    position: Tensor
    weight: Tensor

    def __getitem__(self, chosen: Tensor) -> "Embedded":
        return Embedded(*(values[chosen] for values in vars(self).values()))

    def __add__(self, other: "Embedded") -> "Embedded":
        return Embedded(*map(torch.cat, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def labelled(self) -> "Embedded":
        return self if is_labelled(self.target).all() else self[is_labelled(self.target)]


@torch.no_grad()
def embed(method: Method, batches: Iterable[Batch], features: Callable[[Batch], Tensor]) -> Embedded:
    """One pass in float32 and evaluation mode, shared out among the ranks. All must call this, and get all items."""
    is_shown = method.trainer.progress_bar_callback is not None and rank_zero_only.rank == 0  # type: ignore[attr-defined]
    parts = []
    method.eval()
    with torch.random.fork_rng([], device_type="cpu"):  # Starting a loader draws a seed.
        for batch in method.own_batches(tqdm(batches, "Embedding", leave=False, disable=not is_shown, delay=1)):
            weight = torch.ones(len(batch.target)) if batch.weight is None else batch.weight
            columns = (features(batch).float(), batch.target, batch.sentence, batch.position, weight)
            parts.append([values.cpu() for values in columns])
    items = Embedded(*map(torch.cat, zip(*(part for rank in gather(parts) for part in rank), strict=True)))
    method.require_finite(bool(items.features.isfinite().all()), "model's output")
    return items[(items.sentence * (items.position.max() + 1) + items.position).argsort()]


def names_fit(names: Embedded, rows: Embedded) -> bool:
    """Whether the nearest name is a row's own more often than chance, by three standard errors. Codes are not."""
    rows = rows[torch.isin(rows.target, names.target)]
    if len(names.target) < 2 or not len(rows.target):
        return False
    centred, centred_names = (nn.functional.normalize(one.features - one.features.mean(0)) for one in (rows, names))
    nearest = names.target[(centred @ centred_names.T).argmax(1)]
    count = len(rows.target)
    shares = [torch.bincount(ids, minlength=int(names.target.max()) + 1) / count for ids in (nearest, rows.target)]
    chance = float(shares[0] @ shares[1])
    return (nearest == rows.target).sum().item() > count * chance + 3 * math.sqrt(count * chance * max(1 - chance, 0))
