"""The method that a checkpoint holds."""

from collections.abc import Collection
from typing import Any

import torch

from uq_nlp.checkpoints.checkpoint import Checkpoint
from uq_nlp.checkpoints.imports import allowed_class
from uq_nlp.methods.base import Method


def method_of(checkpoint: Checkpoint, allow_import: Collection[str], **changes: Any) -> Method:
    """Lightning's loading would read the file again, and let its own record of the arguments name a class."""
    with torch.random.fork_rng([], device_type="cpu"):
        return untrained_method(checkpoint, allow_import, **changes).restore(checkpoint.content)


def untrained_method(checkpoint: Checkpoint, allow_import: Collection[str], **changes: Any) -> Method:
    """One of the checkpoint's class and arguments."""
    cls = allowed_class(checkpoint.config["model"]["class_path"], Method, allow_import)
    arguments = {name: value for name, value in checkpoint.content["hyper_parameters"].items() if name[0] != "_"}
    return cls(**arguments | changes)
