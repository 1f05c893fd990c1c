"""AdamW with warm-up and linear decay."""

from collections.abc import Callable, Iterable

from torch import nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR


def adamw(
    parts: Iterable[tuple[nn.Module, float]], weight_decay: float, decays: Callable[[nn.Parameter], bool], fused: bool
) -> AdamW:
    """An optimiser for modules with their own learning rates. Each weight counts once."""
    groups = []
    seen: set[nn.Parameter] = set()
    for module, learning_rate in parts:
        weights = [weight for weight in module.parameters() if weight.requires_grad and weight not in seen]
        seen.update(weights)
        for decaying in (True, False):
            if chosen := [weight for weight in weights if decays(weight) == decaying]:
                groups.append({"params": chosen, "lr": learning_rate, "weight_decay": weight_decay * decaying})
    return AdamW(groups, fused=fused)


def warmup_then_decay(optimizer: Optimizer, steps: int, warmup: float) -> LambdaLR:
    """Rise to the full rate over the share ``warmup`` of the steps, then fall to 0 just after the last."""
    rising = int(warmup * steps)
    return LambdaLR(
        optimizer, lambda step: max(min((step + 1) / (rising + 1), (steps - step) / max(steps - rising, 1)), 0)
    )
