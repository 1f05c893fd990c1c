"""Methods as a user would write them, outside the package."""

import os
import signal
import time
from pathlib import Path
from typing import ClassVar

import torch

from uq_nlp.methods import LSTM, SNGPTransformer
from uq_nlp.prediction import Prediction


class Lookup(LSTM):
    """Gives "a" probability 0.8 and "b" 0.2, whatever the text."""

    def forward(self, batch):
        return 0 * super().forward(batch) + torch.tensor([0.8, 0.2], device=self.device).log()


class Centroid(LSTM):
    """Adds a score of its own: the distance from the training features' mean."""

    headline_score = "distance"

    def build_network(self, schema):
        network = super().build_network(schema)
        network.register_buffer("centre", torch.zeros(network.num_features))
        return network

    def fit_statistics(self, loader):
        self.network.centre.copy_(torch.cat([self.network.features(b.to(self.device)) for b in loader]).mean(0))

    def sample(self, batch):
        features = self.network.features(batch)
        distance = (features - self.network.centre).norm(dim=-1)
        return Prediction(self.network.head(features)[None], batch.sentence, {"distance": distance})


class Interrupted(LSTM):
    """Fails in the epoch `fail_in`, and keeps a record of each step's learning rate and rows."""

    fail_in = None
    steps: ClassVar = []

    def loss(self, batch):
        if self.current_epoch == self.fail_in:
            raise OSError("The machine went down.")
        self.steps.append((self.global_step, self.trainer.optimizers[0].param_groups[0]["lr"], batch.sentence.tolist()))
        return super().loss(batch)


class GivenFeatures(SNGPTransformer):
    """Its features are (1, 0) for the first label and (0, 1) for the second."""

    def __init__(self, backbone: str):
        super().__init__(backbone, num_random_features=2)

    def build_network(self, schema):
        network = super().build_network(schema)
        computed = network.logits_and_last_features
        network.logits_and_last_features = lambda batch: (computed(batch)[0], torch.eye(2)[batch.target])
        return network


class Fragile(LSTM):
    """At its first step, does what the file ``fate-<seed>`` in the working folder says, once or always."""

    def on_train_start(self):
        super().on_train_start()
        fate = Path(f"fate-{torch.initial_seed()}")
        words = fate.read_text().split() if fate.exists() else []
        if "once" in words:
            fate.unlink()
        if "die" in words:
            os.kill(os.getpid(), signal.SIGKILL)
        if "hang" in words:
            Path("hanging").write_text(str(os.getpid()))
            time.sleep(600)
        if "raise" in words:
            raise ZeroDivisionError("as asked")


class Smoothed(LSTM):
    """Has a loss of its own."""

    def loss(self, batch):
        return torch.nn.functional.cross_entropy(self(batch), batch.target, label_smoothing=0.5)


class MaxLogit(LSTM):
    def sample(self, batch):
        logits = self(batch)
        return Prediction(logits[None], batch.sentence, {"max_logit": -logits.amax(-1)})


class Signalled(LSTM):
    """Its first rank sends itself the signal that the file ``signal`` names, once: in an epoch, or after the last."""

    def _send(self, moment):
        if (
            self.global_rank == 0
            and Path("signal").exists()
            and (words := Path("signal").read_text().split())[1] == moment
        ):
            Path("signal").unlink()
            os.kill(os.getpid(), getattr(signal, words[0]))

    def loss(self, batch):
        self._send(str(self.current_epoch))
        return super().loss(batch)

    def on_train_end(self):
        self._send("end")
