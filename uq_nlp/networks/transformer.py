"""A pretrained Hugging Face encoder."""

import json
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from uq_nlp.errors import InputError, first_line, quoted, require


class TransformerEncoder(nn.Module):
    """Any encoder that `transformers.AutoModel` loads, in float32 and in training mode."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model.train()  # from_pretrained leaves dropout off, and so would the Trainer.
        self.width: int = model.config.hidden_size
        # Nothing reads the pooler, and DDP refuses a weight that gets no gradient.
        if getattr(model, "pooler", None) is not None:
            model.pooler.requires_grad_(False)

    @classmethod
    def from_pretrained(cls, backbone: str) -> "TransformerEncoder":
        """Load a Hub model or a folder."""
        from transformers import AutoModel  # Slow to import, and an LSTM does without it.

        try:
            model, report = AutoModel.from_pretrained(
                backbone, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
        except Exception as error:  # The Hub, safetensors and transformers each raise their own kinds.
            raise InputError.cannot_load("backbone", backbone, first_line(error)) from error
        require(not model.config.is_encoder_decoder, f"The backbone {backbone!r} has a decoder. Choose an encoder.")
        if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
            warnings.warn(f"{backbone!r} lacks weights, which start at random: {quoted(missing, 3)}.", stacklevel=2)
        return cls(model)

    @classmethod
    def from_config(cls, config: str) -> "TransformerEncoder":
        """The architecture that `config` describes, with random weights. It needs no network."""
        from transformers import AutoConfig, AutoModel

        parsed = AutoConfig.for_model(**json.loads(config))
        return cls(AutoModel.from_config(parsed, dtype=torch.float32, trust_remote_code=False))

    @property
    def config(self) -> str:
        """The architecture, as JSON."""
        return self.model.config.to_json_string(use_diff=False)

    @property
    def max_length(self) -> int | None:
        """The most pieces that a row may have, if there is a limit."""
        positions = getattr(self.model.config, "max_position_embeddings", None)
        # RoBERTa and MPNet number positions from just past the padding id.
        offset = getattr(getattr(self.model, "embeddings", None), "padding_idx", -1) + 1
        return positions - offset if positions and positions > 0 else None

    def freeze(self, vocabulary: bool, num_layers: int) -> None:
        """Keep the table of piece embeddings fixed, or the lowest layers with all that feeds them."""
        if vocabulary:
            self.model.get_input_embeddings().requires_grad_(False)
        if num_layers:
            depth = self.model.config.num_hidden_layers
            stacks = [part for part in self.model.modules() if isinstance(part, nn.ModuleList) and len(part) == depth]
            require(stacks, "This backbone has no plain stack of layers. Set frozen_layers to 0.")
            require(num_layers <= depth, f"frozen_layers is {num_layers}, but the backbone has {depth}. Lower it.")
            stacks[0][:num_layers].requires_grad_(False)
            getattr(self.model, "embeddings", self.model.get_input_embeddings()).requires_grad_(False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """From two ``[rows, pieces]`` tensors to ``[rows, pieces, width]``."""
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
