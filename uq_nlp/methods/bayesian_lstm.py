"""The Bayesian LSTM (Blundell et al. 2015; Fortunato et al. 2017)."""

import math
from typing import Any

from torch import Tensor, nn

from uq_nlp.data import Batch, Schema
from uq_nlp.errors import require
from uq_nlp.methods.lstm import LSTM
from uq_nlp.methods.sampling import Sampling
from uq_nlp.methods.training import mean_nll
from uq_nlp.networks.bayesian import BayesianNetwork, ScaleMixture

EMBEDDINGS = "encoder.embedding.weight"


class BayesianLSTM(Sampling, LSTM):
    """An LSTM with a Gaussian posterior over its layers' and head's weights. A sample is one draw of them.

    The loss is the mean NLL + kl_weight * KL(posterior || prior) / the number of training items.

    Args:
        kl_weight: beta. 1 gives the evidence lower bound, which can leave the model at chance when its weights far
            outnumber the training items. Less trusts the data more than Bayes' rule does.
        kl_warmup: The share of steps over which beta rises from 0. At full weight from the first step, the prior
            pulls the means to 0 before the data has any say.
        initial_std: The posterior's standard deviation before training.
        prior_wide_std: The prior mixes two zero-mean Gaussians. This is the wide one's standard deviation.
        prior_narrow_std: The narrow one's.
        prior_wide_share: The wide one's share. 1 gives a Gaussian prior.
        weight_decay: AdamW's weight decay, for the embeddings alone. The prior does that job for the other weights.
    """

    network: BayesianNetwork
    num_training_items: int
    rising_steps = 0

    def __init__(
        self,
        *,
        kl_weight: float = 0.01,
        kl_warmup: float = 0.5,
        initial_std: float = 0.01,
        prior_wide_std: float = 0.2,
        prior_narrow_std: float = 0.05,
        prior_wide_share: float = 0.25,
        weight_decay: float = 0.01,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight_decay=weight_decay, **kwargs)
        for name in ("kl_weight", "initial_std", "prior_wide_std", "prior_narrow_std"):
            require(0 < self.hparams[name] < math.inf, f"{name} must be above 0, not {self.hparams[name]}.")
        require(0 <= prior_wide_share <= 1, f"prior_wide_share must be from 0 to 1, not {prior_wide_share}.")
        require(0 <= kl_warmup < 1, f"kl_warmup is a share of the steps, at least 0 and below 1, not {kl_warmup}.")
        self.kl_weight = kl_weight
        self.kl_warmup = kl_warmup
        self.initial_std = initial_std
        self.prior = ScaleMixture(prior_wide_std, prior_narrow_std, prior_wide_share)

    def build_network(self, schema: Schema) -> nn.Module:
        network = super().build_network(schema)
        names = [name for name, _ in network.named_parameters() if name != EMBEDDINGS]
        return BayesianNetwork(network, names, self.initial_std, self.prior)

    def decays(self, weight: nn.Parameter) -> bool:
        return weight is self.network.means.get_parameter(EMBEDDINGS)

    def on_fit_start(self) -> None:
        assert self._datamodule is not None
        self.num_training_items = self._datamodule.encoded("train").num_items

    def on_train_start(self) -> None:
        super().on_train_start()
        self.rising_steps = int(self.kl_warmup * self.trainer.estimated_stepping_batches)

    @property
    def beta(self) -> float:
        """The KL term's weight at this step."""
        return self.kl_weight * min((self.global_step + 1) / (self.rising_steps + 1), 1)

    def loss(self, batch: Batch) -> Tensor:
        logits, kl = self.network.output_and_kl(batch)
        return mean_nll(logits, batch) + self.beta * kl / self.num_training_items
