"""What every wrapper of a Hugging Face model shares: loading it, keeping its architecture, and calling it."""

import inspect
import json
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from uq_nlp.errors import InputError, first_line, require

AutoClass = Callable[[Any], Any]
"""From a model's config, the auto class of transformers that builds it."""


class HuggingFaceModel(nn.Module):
    """A model of the transformers library, in float32."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self._is_eager = False

    @property
    def config(self) -> str:
        """The architecture, as JSON."""
        return self.model.config.to_json_string(use_diff=False)

    @property
    def max_length(self) -> int | None:
        """The most tokens that a row may have, if there is a limit."""
        positions = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        # RoBERTa and MPNet number positions from just past the padding id.
        offset = getattr(getattr(self.model.base_model, "embeddings", None), "padding_idx", -1) + 1
        return positions - offset if positions and positions > 0 else None

    def suit_attention_to(self, device: torch.device) -> None:
        """On Apple's GPUs, PyTorch's fused attention refuses dropout wherever its inputs need no gradient."""
        if device.type == "mps" and not self._is_eager:
            self.model.set_attn_implementation("eager")
            self._is_eager = True

    def _run(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None, **options: Any) -> Any:
        self.suit_attention_to(input_ids.device)
        types = {"token_type_ids": token_type_ids} if token_type_ids is not None and self._reads_types else {}
        return self.model(input_ids=input_ids, attention_mask=attention_mask, **types, **options)

    @cached_property
    def _reads_types(self) -> bool:
        """A tokenizer can give them to a model that has no embedding for a second text, as DistilBERT's does."""
        has_argument = "token_type_ids" in inspect.signature(self.model.forward).parameters
        return has_argument and getattr(self.model.config, "type_vocab_size", 2) > 1


def pretrained_config(backbone: str) -> Any:
    """That of a Hub model or a folder."""
    from transformers import AutoConfig  # Slow to import, and an LSTM does without it.

    try:
        return AutoConfig.from_pretrained(backbone, trust_remote_code=False)
    except Exception as error:  # The Hub and transformers each raise their own kinds.
        require("custom code" not in str(error), own_code(backbone))
        raise InputError.cannot_load("backbone", backbone, first_line(error)) from error


def require_known_class(backbone: str, config: Any, auto_classes: Collection[str]) -> None:
    """An ``auto_map`` may be left over from before transformers had the class. Another class would load wrongly."""
    import transformers

    for name, paths in (getattr(config, "auto_map", None) or {}).items():
        if name in auto_classes:
            require(hasattr(transformers, str(paths).rpartition(".")[2]), own_code(backbone))


def own_code(backbone: str) -> str:
    return f"{backbone!r} needs code of its own, which is never run. Choose a model that transformers itself has."


def pretrained_model(backbone: str, config: Any, auto_class: AutoClass) -> tuple[Any, list[str]]:
    """The model, and the names of the weights that its files lack."""
    try:
        model, report = auto_class(config).from_pretrained(
            backbone, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:  # The Hub, safetensors and transformers each raise their own kinds.
        raise InputError.cannot_load("backbone", backbone, first_line(error)) from error
    return model, sorted(report["missing_keys"])


def random_model(config: str, auto_class: AutoClass) -> Any:
    """The architecture that a `HuggingFaceModel.config` describes, with random weights. It needs no network."""
    from transformers import AutoConfig

    # An implementation's name can be that of a kernel on the Hub, which transformers would download and run.
    options = json.loads(config, object_hook=lambda own: {key: own[key] for key in own if "implementation" not in key})
    parsed = AutoConfig.for_model(**options)
    return auto_class(parsed).from_config(parsed, dtype=torch.float32, trust_remote_code=False)
