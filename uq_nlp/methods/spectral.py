"""What SNGP and DDU share: a spectral bound, and statistics of the features that the head reads."""

import math
import re
import warnings
from typing import Any, ClassVar

from torch import nn

from uq_nlp.data import Schema
from uq_nlp.errors import InputError, require
from uq_nlp.methods.transformer import Transformer
from uq_nlp.networks import Classifier
from uq_nlp.networks.spectral import BoundedLinear, bound_layers


class SpectralTransformer(Transformer):
    """A transformer with a dense tanh layer before its head, like BERT's pooler, whose stretching is capped.

    Args:
        dense_size: The size of the dense layer's output.
        spectral_bound: The cap on the largest singular value of that layer, and of those that spectral_pattern names.
        spectral_pattern: A regular expression. The encoder's linear layers in whose names it is found are capped too.
            Pretrained matrices reach 2 to 14, so raise spectral_bound with it.
    """

    fixed_at_fit: ClassVar[tuple[str, ...]] = ("spectral_bound", "spectral_pattern")
    network: Classifier

    def __init__(
        self,
        *args: Any,
        dense_size: int = 384,
        spectral_bound: float = 0.95,
        spectral_pattern: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require(dense_size >= 2, f"dense_size must be at least 2, not {dense_size}.")
        require(0 < spectral_bound < math.inf, f"spectral_bound must be above 0, not {spectral_bound}.")
        try:
            re.compile(spectral_pattern or "")
        except re.error as error:
            raise InputError(f"spectral_pattern {spectral_pattern!r} is no regular expression: {error}.") from error
        self.dense_size = dense_size
        self.spectral_bound = spectral_bound
        self.spectral_pattern = spectral_pattern

    def build_network(self, schema: Schema) -> Classifier:
        network = super().build_network(schema)
        if self.spectral_pattern:
            self._bound_encoder(network.get_submodule("encoder.model"), self.spectral_pattern)
        dense = nn.Linear(network.num_features, self.dense_size)
        # An orthogonal start keeps the distances that pretraining learned.
        nn.init.orthogonal_(dense.weight, gain=min(self.spectral_bound, 1))
        nn.init.zeros_(dense.bias)
        network.neck = nn.Sequential(BoundedLinear(dense, self.spectral_bound), nn.Tanh())
        network.head = nn.Linear(self.dense_size, len(schema.labels))
        return network

    def _bound_encoder(self, model: nn.Module, pattern: str) -> None:
        largest = max(layer.sigma().item() for layer in bound_layers(model, pattern, self.spectral_bound).values())
        if self.starts_pretrained and largest > 2 * self.spectral_bound:
            warnings.warn(
                f"spectral_bound {self.spectral_bound} shrinks pretrained matrices whose singular values reach "
                f"{largest:.1f}, which can erase the pretraining. Raise it, or narrow spectral_pattern.",
                stacklevel=2,
            )

    def parameter_groups(self) -> list[tuple[nn.Module, float]]:
        # At the head's rate, the dense layer would soon collapse to the few directions that tell the classes apart.
        return [(self.network.neck, self.learning_rate), *super().parameter_groups()]
