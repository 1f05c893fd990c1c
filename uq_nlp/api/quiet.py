"""A fit inside another's program."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pytorch_lightning.utilities.seed import isolate_rng
from pytorch_lightning.utilities.warnings import PossibleUserWarning
from transformers.utils import logging as transformers_logging

LIBRARIES = ("pytorch_lightning", "lightning_fabric", "lightning", "transformers", "huggingface_hub")
SEED_VARIABLES = ("PL_GLOBAL_SEED", "PL_SEED_WORKERS")


@contextmanager
def in_private() -> Iterator[None]:
    """The libraries say nothing, and the caller's random generators are left as they were."""
    levels = {name: logging.getLogger(name).level for name in LIBRARIES}
    seeds = {name: os.environ[name] for name in SEED_VARIABLES if name in os.environ}
    had_bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.disable_progress_bar()
    for name in LIBRARIES:
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with isolate_rng(), warnings.catch_warnings():
            for category in (PossibleUserWarning, FutureWarning, DeprecationWarning):
                warnings.simplefilter("ignore", category)
            warnings.filterwarnings("ignore", "Checkpoint directory .* exists and is not empty")
            yield
    finally:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)
        for name in SEED_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(seeds)
        if had_bars:
            transformers_logging.enable_progress_bar()
