"""Deep ensembles (Lakshminarayanan, Pritzel and Blundell 2017)."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from uq_nlp.data import Batch, Schema
from uq_nlp.errors import require
from uq_nlp.methods.base import Method
from uq_nlp.methods.lstm import LSTM
from uq_nlp.methods.transformer import Transformer
from uq_nlp.prediction import Prediction


class Ensemble(Method):
    """Several networks, each with its own start, dropout, loss and gradient clipping. Each member is one sample.

    Name it before the baseline among a class's bases.

    Args:
        num_members: The number of networks.
    """

    network: nn.ModuleList

    def __init__(self, *args: Any, num_members: int = 5, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require(
            num_members >= 2,
            f"num_members must be at least 2, not {num_members}: variance and mutual_information compare members.",
        )
        self.num_members = num_members

    def build_members(self, schema: Schema) -> nn.ModuleList:
        """Untrained networks of the baseline's."""
        return nn.ModuleList(self.build_network(schema) for _ in range(self.num_members))

    def build(self, schema: Schema) -> None:
        self.schema, self.network = schema, self.build_members(schema)

    def sample(self, batch: Batch) -> Prediction:
        return Prediction(torch.stack([member(batch) for member in self.network]), batch.sentence)

    def forward(self, batch: Batch) -> Tensor:
        """The log of the members' mean probabilities, ``[items, classes]``."""
        return self.sample(batch).logits.log_softmax(-1).logsumexp(0) - math.log(self.num_members)

    def loss(self, batch: Batch) -> Tensor:
        """The sum, not the mean, so that each member gets the gradient that it would get alone."""
        return torch.stack([nn.functional.cross_entropy(member(batch), batch.target) for member in self.network]).sum()

    def clipping_groups(self) -> Iterable[nn.Module]:
        return self.network


class LSTMEnsemble(Ensemble, LSTM):
    """LSTMs that start from different weights and train independently. Each member is one sample."""


class TransformerEnsemble(Ensemble, Transformer):
    """Copies of one encoder that get different heads and are fine-tuned independently. Each member is one sample."""

    def build_members(self, schema: Schema) -> nn.ModuleList:
        members = super().build_members(schema)
        if self.starts_pretrained:  # Frozen weights stay the same in all, so memory and checkpoints hold one copy.
            frozen = {name: weight for name, weight in members[0].named_parameters() if not weight.requires_grad}
            for member in members[1:]:
                for name, weight in frozen.items():
                    owner, _, attribute = name.rpartition(".")
                    setattr(member.get_submodule(owner), attribute, weight)
        return members
