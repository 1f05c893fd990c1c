"""From tokens' states to one vector for a row, as a sentence-transformers model has it, and from rows to a text."""

from typing import Any

import torch
from torch import Tensor, nn

from uq_nlp.errors import require
from uq_nlp.io.sentence_models import SentenceModules, model_file

ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")


def pool(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    """From ``[rows, tokens, width]`` to ``[rows, width]``, given which of the ``[rows, tokens]`` count."""
    padding = mask[..., None] == 0
    if pooling == "max":
        return states.masked_fill(padding, -torch.inf).max(1).values
    if pooling == "mean":
        return states.masked_fill(padding, 0).sum(1) / (~padding).sum(1)
    if pooling == "mean_sqrt_len_tokens":
        return states.masked_fill(padding, 0).sum(1) / (~padding).sum(1).sqrt()
    places = mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)
    if pooling in ("cls", "lasttoken"):
        return states[
            torch.arange(states.shape[0], device=mask.device), (mask if pooling == "cls" else places).argmax(1)
        ]
    return (states.masked_fill(padding, 0) * places[..., None]).sum(1) / places.sum(1, keepdim=True)


class UnitLength(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.normalize(features, dim=-1)


class SentencePooling(nn.Module):
    """The modules, with random weights.

    Args:
        modules: What they are.
        width: The size of the encoder's states.
        prompt_length: The number of tokens before a row's own text.
    """

    def __init__(self, modules: SentenceModules, width: int, prompt_length: int) -> None:
        super().__init__()
        self.description = modules
        self.skipped = 0 if modules.pools_prompt else prompt_length
        self.layers = nn.Sequential(*(_dense(config) if config else UnitLength() for _, config in modules.layers))
        widths = [config["out_features"] for _, config in modules.layers if config]
        self.width: int = widths[-1] if widths else width * len(modules.poolings)

    def load_pretrained(self, backbone: str) -> None:
        from safetensors.torch import load_file

        for layer, (folder, config) in zip(self.layers, self.description.layers, strict=True):
            if config is None:
                continue
            if path := model_file(backbone, f"{folder}/model.safetensors"):
                layer.load_state_dict(load_file(path))
            else:
                path = model_file(backbone, f"{folder}/pytorch_model.bin")
                require(path, f"{backbone!r} has no weights for its {folder}. Choose another backbone.")
                layer.load_state_dict(torch.load(str(path), map_location="cpu", weights_only=True))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        # A text that is cut to almost nothing keeps its last token.
        first = (mask.sum(1, keepdim=True) - 1).clamp(max=self.skipped)
        mask = mask * (torch.arange(mask.shape[1], device=mask.device) >= first)
        return self.layers(torch.cat([pool(states, mask, pooling) for pooling in self.description.poolings], -1))


def _dense(config: dict[str, Any]) -> nn.Module:
    activation = str(config.get("activation_function", "Tanh")).rpartition(".")[2]
    require(
        activation in ACTIVATIONS and not config.get("use_residual"),
        f"Cannot use the backbone's dense layer, with {activation!r} or a residual. Choose another backbone.",
    )
    layer = nn.Sequential()
    layer.add_module("linear", nn.Linear(config["in_features"], config["out_features"], config.get("bias", True)))
    layer.add_module("activation", getattr(nn, activation)())
    return layer


def rows_of_items(first_rows: Tensor, mask: Tensor) -> Tensor:
    """``[items, rows]``, 1 where a row is a window of a text, given each text's first row and the attention mask."""
    has_begun = (torch.arange(mask.shape[0], device=mask.device) >= first_rows[:, None]).float()
    return has_begun - torch.cat([has_begun[1:], torch.zeros_like(has_begun[:1])])


def over_windows(values: Tensor, first_rows: Tensor, mask: Tensor) -> Tensor:
    """From ``[rows, size]`` to float32 ``[items, size]``: the mean of a text's windows, each weighed by its tokens."""
    tokens = rows_of_items(first_rows, mask) * mask.sum(1)
    with torch.autocast(values.device.type, enabled=False):
        return (tokens / tokens.sum(1, keepdim=True)) @ values.float()
