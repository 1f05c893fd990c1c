"""What an encoder does with a made-up row. Architectures are too many to know by name, so each is tried."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from uq_nlp.networks.dropout import dropout_mode

Encode = Callable[[Tensor, Tensor], Tensor]
"""From ``input_ids`` and ``attention_mask`` to the states."""
LENGTH = 8
PADDING = 4


@contextmanager
def without_dropout(network: nn.Module) -> Iterator[None]:
    """It also leaves the random numbers of the training as they were."""
    with torch.random.fork_rng([], device_type="cpu"), dropout_mode(network, on=False):
        yield


def row(device: torch.device, padding: int = 0, shift: int = 0) -> tuple[Tensor, Tensor]:
    """Ids that any vocabulary has, and their mask. ``shift`` changes the ids under the padding."""
    places = torch.arange(LENGTH + padding, device=device)[None]
    return 5 + places + shift * (places >= LENGTH), (places < LENGTH).long()


def depends_on_padding(encode: Encode, device: torch.device) -> bool:
    bare, padded, other = (encode(*row(device, *options))[:, :LENGTH] for options in [(), (PADDING,), (PADDING, 3)])
    scale = bare.abs().max()
    # Another length changes the rounding, and other ids under a mask change nothing at all.
    return bool((padded - bare).abs().max() > 1e-3 * scale or (padded - other).abs().max() > 1e-6 * scale)


def reads_ahead(encode: Encode, device: torch.device) -> bool:
    """Whether the first token's state depends on the later ones."""
    ids, mask = row(device)
    first, second = (encode(one, mask)[:, 0] for one in (ids, torch.cat([ids[:, :1], ids[:, 1:] + 3], 1)))
    return bool((first - second).abs().max() > 1e-6 * first.abs().max())


def unused_weights(network: nn.Module, encode: Encode, device: torch.device) -> list[nn.Parameter]:
    """Those that are trained, but get no gradient."""
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    with torch.enable_grad():
        total = encode(*row(device, PADDING)).sum()
    if not total.requires_grad:
        return weights
    gradients = torch.autograd.grad(total, weights, allow_unused=True)
    return [weight for weight, gradient in zip(weights, gradients, strict=True) if gradient is None]
