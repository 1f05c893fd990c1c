"""A home for what is fitted after training."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from uq_nlp.outputs.arrays import to_float64


class Fitted(nn.Module):
    """Buffers that do not exist until they are fitted, and that take their shapes from a checkpoint."""

    def __init__(self, *names: str) -> None:
        super().__init__()
        for name in names:
            self.register_buffer(name, None)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        # Weights that come without statistics also clear those of the weights before.
        for name in self._buffers:
            self._buffers[name] = state_dict[prefix + name].clone() if prefix + name in state_dict else None
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class Statistics(Fitted):
    """`Fitted` buffers in float64.

    They do not follow `nn.Module.to`, which could round them or send them to a device that lacks float64. They go
    to wherever `meet` finds the features.
    """

    def __init__(self, *names: str) -> None:
        super().__init__(*names)
        self._inverted: tuple[Any, Any] = (None, None)

    def meet(self, features: Tensor) -> Tensor:
        """The features in float64, with the statistics on their device."""
        features = to_float64(features)
        if any(statistic.device != features.device for statistic in self.buffers()):
            super()._apply(lambda statistic: statistic.to(features.device))
        return features

    def inverse_form(self, features: Tensor, cholesky: Tensor) -> Tensor:
        """phi^T P^-1 phi ``[items]``, from P's lower factor. Its inverse is kept, since ONNX solves no equations."""
        if is_stale(self._inverted[0], cholesky):
            identity = torch.eye(len(cholesky), dtype=cholesky.dtype, device=cholesky.device)
            self._inverted = (cholesky, torch.linalg.solve_triangular(cholesky, identity, upper=False).T.contiguous())
        return (features @ self._inverted[1]).square().sum(-1)

    def _apply(self, *args: Any, **kwargs: Any) -> Self:
        return self


def is_stale(made_from: Tensor | None, buffer: Tensor) -> bool:
    """Whether what was worked out from a buffer is for another. An export swaps the buffers for stand-ins."""
    return made_from is not buffer and not torch.compiler.is_exporting()
