"""Deep ensembles (Lakshminarayanan, Pritzel and Blundell 2017)."""

from collections.abc import Iterable
from typing import Any, Self

import torch
from torch import Tensor, nn

from uq_nlp.data import Batch, Schema
from uq_nlp.errors import quoted, require
from uq_nlp.methods.base import Method
from uq_nlp.methods.lstm import LSTM
from uq_nlp.methods.transformer import Transformer
from uq_nlp.prediction import Prediction
from uq_nlp.scores import PREDICTIVES


class Ensemble(Method):
    """Several networks, each with its own start, dropout, loss and gradient clipping. Each member is one sample.

    Name it before the baseline among a class's bases. Each member then has the baseline's ``forward``, ``loss`` and
    ``sample``, and the baseline's own scores are averaged over the members.

    Args:
        num_members: The number of networks.
    """

    network: nn.ModuleList
    _is_member = False

    def __init__(self, *args: Any, num_members: int = 5, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require(
            num_members >= 2,
            f"num_members must be at least 2, not {num_members}: variance and mutual_information compare members.",
        )
        self.num_members = num_members
        self._check_bases()

    def _check_bases(self) -> None:
        classes = type(self).__mro__
        for cls in classes:
            if issubclass(cls, Ensemble) or issubclass(Transformer, cls) or not issubclass(cls, Method):
                continue
            require(
                classes.index(cls) > classes.index(Ensemble) or not vars(cls).keys() & {"forward", "loss", "sample"},
                f"{cls.__name__} would act on the ensemble as a whole. Name Ensemble before it among the bases.",
            )
            of_one_network = sorted(vars(cls).keys() & {"build", "decays", "fit_statistics"})
            require(
                not of_one_network,
                f"{cls.__name__} cannot be in an Ensemble, which has no {quoted(of_one_network)} for each member.",
            )

    def build_members(self, schema: Schema) -> nn.ModuleList:
        """Untrained networks of the baseline's."""
        return nn.ModuleList(self.build_network(schema) for _ in range(self.num_members))

    def build(self, schema: Schema) -> None:
        self.schema, self.network = schema, self.build_members(schema)

    def _members(self) -> Iterable[Self]:
        """This method as each member sees it: with that one's network, and the baseline's behaviour."""
        for network in self.network:
            member = object.__new__(type(self))
            vars(member).update(vars(self), _modules=self._modules | {"network": network}, _is_member=True)
            vars(member).pop("forward", None)  # DDP leaves one there that is bound to the whole ensemble.
            yield member

    def sample(self, batch: Batch) -> Prediction:
        if self._is_member:
            return super().sample(batch)
        return Prediction.pooled([Ensemble.sample(member, batch) for member in self._members()])

    def forward(self, batch: Batch) -> Tensor:
        """The logits of the members' mean probabilities, ``[items, classes]``."""
        if self._is_member:
            return super().forward(batch)
        return PREDICTIVES[batch.task].mean_logits(self.sample(batch).logits)

    def loss(self, batch: Batch) -> Tensor:
        """The sum, not the mean, so that each member gets the gradient that it would get alone."""
        return torch.stack([super(Ensemble, member).loss(batch) for member in self._members()]).sum()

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
