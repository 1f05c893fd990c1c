"""Where random weights and masks are drawn."""

import torch
from torch import Tensor, nn


def noise_device(module: nn.Module, like: Tensor) -> torch.device:
    """The tensor's own device in training, and the CPU in evaluation.

    A seed gives other numbers on a GPU. A calibration belongs to the networks that were drawn for it, so a model
    that is fitted on one device must draw the same ones on another.
    """
    return like.device if module.training else torch.device("cpu")
