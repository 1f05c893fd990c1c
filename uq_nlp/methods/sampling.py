"""What the methods that draw random samples share."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, ClassVar

import torch
from torch import Tensor

from uq_nlp.data import Batch
from uq_nlp.data.batching import collate
from uq_nlp.errors import require
from uq_nlp.methods.base import Method
from uq_nlp.networks.dropout import dropout_mode
from uq_nlp.prediction import Prediction

# Keeps the samples' noise apart from the stream that made the initial weights, and from those of nearby seeds.
SEED_OFFSET = 0x9E3779B9


class Sampling(Method):
    """A method whose every pass is random. Name it before the baseline among a class's bases.

    Each sample is one call of the baseline's ``sample``, and the baseline's own scores are averaged over them.

    Args:
        num_samples: The number of samples drawn for each item. It can change after training.
    """

    is_random = True
    samples_in_training: ClassVar[int] = 4
    """Validation during a fit draws no more than this, since it comes after every epoch."""

    def __init__(self, *args: Any, num_samples: int = 10, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require(
            num_samples >= 2,
            f"num_samples must be at least 2, not {num_samples}: variance and mutual_information compare samples.",
        )
        self.num_samples = num_samples

    def sample(self, batch: Batch) -> Prediction:
        training = self._trainer is not None and self.trainer.state.fn == "fit" and not self.statistics_fitted
        count = min(self.num_samples, self.samples_in_training) if training else self.num_samples
        with seeded_noise(self.device):
            return Prediction.pooled([super(Sampling, self).sample(batch) for _ in range(count)])

    def on_fit_start(self) -> None:
        """Refuse before the training what would give the same sample every time."""
        super().on_fit_start()
        if type(self).sample is not Sampling.sample:
            return
        batch = collate(self.data.encoded("train").rows[:8], self.data.tokenizer.pad_id, self.data.task)
        with torch.no_grad(), dropout_mode(self, on=False):
            logits = self.sample(batch.to(self.device)).logits
        require(
            not (logits == logits[0]).all(),
            f"{type(self).__name__}'s passes are not random in evaluation, so Sampling would draw one sample again and "
            "again. Give its network noise that stays on, or leave Sampling out.",
        )


@contextmanager
def seeded_noise(device: torch.device) -> Iterator[None]:
    """Random numbers that depend on the run's seed alone, and that leave training's own untouched.

    Every batch, on every rank, so meets the same draws of a network's weights.
    """
    seed = (torch.initial_seed() + SEED_OFFSET) % 2**63
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        for accelerator in accelerators:
            # manual_seed would seed the current device, which need not be this one.
            state = torch.Generator(accelerator).manual_seed(seed).get_state()
            torch.get_device_module(accelerator).set_rng_state(state, accelerator)
        yield


def shared_noise(*shape: int) -> Tensor:
    """Standard normal float64 draws that all items share, so that none depends on its batch or its device."""
    return _noise(torch.initial_seed(), tuple(map(int, shape)))


@lru_cache(maxsize=4)
def _noise(seed: int, shape: tuple[int, ...]) -> Tensor:
    """Kept, which also makes them constants of an exported network."""
    generator = torch.Generator().manual_seed((seed + SEED_OFFSET) % 2**63)
    with torch.inference_mode(False):
        return torch.randn(shape, dtype=torch.float64, generator=generator)
