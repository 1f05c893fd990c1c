"""The ST-tau LSTM (Wang, Lawrence and Niepert 2021)."""

from functools import partial
from typing import Any

from uq_nlp.errors import require
from uq_nlp.methods.lstm import LSTM
from uq_nlp.methods.sampling import Sampling
from uq_nlp.networks import LSTMEncoder
from uq_nlp.networks.st_tau import STTauDirection


class STTauLSTM(Sampling, LSTM):
    """An LSTM that moves at random among a few learned states. A sample is one path through them.

    After each step, a = softmax((M h + Gumbel noise) / tau), and the next step gets M^T a as its hidden state. Each
    layer and direction learns its own states M and temperature tau.

    Args:
        num_states: The number of states.
    """

    def __init__(self, *, num_states: int = 10, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require(num_states >= 2, f"num_states must be at least 2, not {num_states}: one state leaves nothing to draw.")
        self.num_states = num_states

    def build_encoder(self, **sizes: Any) -> LSTMEncoder:
        return LSTMEncoder(direction=partial(STTauDirection, num_states=self.num_states), **sizes)
