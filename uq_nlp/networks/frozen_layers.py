"""The outputs of an encoder's frozen layers, computed once for all epochs and folds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

MOST_BYTES = 2**31
"""Rows past this are computed again whenever they come."""

Run = Callable[[Tensor, Tensor, Tensor | None], Any]
"""An encoder's pass without dropout, from the ids, the attention mask and the type ids."""


class FrozenLayers:
    """Keeps each row's states under its tokens. The frozen layers see it without dropout, and with no token hidden.

    A copy of a method shares it, so it serves only models that start from the same weights.
    """

    def __init__(self) -> None:
        self._states: dict[bytes, Tensor] = {}
        self._bytes = 0
        self._extra_outputs: int | None = None

    def __deepcopy__(self, memo: Any) -> "FrozenLayers":
        return self

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    @contextmanager
    def skipping(
        self, stack: nn.ModuleList, count: int, run: Run, ids: Tensor, mask: Tensor, types: Tensor | None
    ) -> Iterator[None]:
        """Within this, the lowest ``count`` layers of the stack give their outputs for these rows at once."""
        lengths = (mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)).amax(1)
        whole = (torch.arange(mask.shape[1], device=mask.device) < lengths[:, None]).long()
        if ids.is_cpu:
            states = self._kept(stack, count, run, ids, whole, types)
        else:  # An accelerator computes them sooner than it could fetch them.
            states = self._computed(stack, count, run, ids, whole, types)
        with _replaced(stack[:count], [partial(self._give, own) for own in states]):
            yield

    def _kept(
        self, stack: nn.ModuleList, count: int, run: Run, ids: Tensor, mask: Tensor, types: Tensor | None
    ) -> Sequence[Tensor]:
        lengths = mask.sum(1).tolist()
        # Those of a lower precision must not serve a pass in float32.
        precision = bytes([torch.is_autocast_enabled("cpu")])
        tokens = (ids if types is None else 2 * ids + types).numpy()
        keys = [precision + row[:length].tobytes() for row, length in zip(tokens, lengths, strict=True)]
        rows = {key: self._states[key] for key in keys if key in self._states}
        if new := [row for row, key in enumerate(keys) if key not in rows]:
            own_types = None if types is None else types[new]
            computed = torch.stack(self._computed(stack, count, run, ids[new], mask[new], own_types), 1)
            for row, states in zip(new, computed, strict=True):
                rows[keys[row]] = self._keep(keys[row], states[:, : lengths[row]])
        first = rows[keys[0]]
        padded = first.new_zeros(count, *ids.shape, first.shape[2])
        for row, key in enumerate(keys):
            padded[:, row, : lengths[row]] = rows[key]
        return padded.unbind()

    def _keep(self, key: bytes, states: Tensor) -> Tensor:
        if self._bytes + states.nbytes <= MOST_BYTES and key not in self._states:
            self._states[key] = states.clone()
            self._bytes += states.nbytes
        return states

    def _computed(
        self, stack: nn.ModuleList, count: int, run: Run, ids: Tensor, mask: Tensor, types: Tensor | None
    ) -> list[Tensor]:
        states: list[Tensor] = []

        def record(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            output = forward(*args, **kwargs)
            self._extra_outputs = None if isinstance(output, Tensor) else len(output) - 1
            states.append(output if isinstance(output, Tensor) else output[0])
            return output

        forwards: list[Callable[..., Any]] = [partial(record, layer.forward) for layer in stack[:count]]
        forwards += [lambda *_, **__: self._give(states[-1])] * (len(stack) - count)
        with torch.no_grad(), _replaced(stack, forwards):
            run(ids, mask, types)
        return states

    def _give(self, states: Tensor, *_: Any, **__: Any) -> Any:
        """In the form of a layer's output."""
        return states if self._extra_outputs is None else (states, *[None] * self._extra_outputs)


@contextmanager
def _replaced(layers: Any, forwards: Sequence[Callable[..., Any]]) -> Iterator[None]:
    for layer, forward in zip(layers, forwards, strict=True):
        layer.forward = forward
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
