"""A pretrained Hugging Face encoder."""

import inspect
import json
import re
import warnings
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from uq_nlp.errors import InputError, first_line, quoted, require
from uq_nlp.networks import probes
from uq_nlp.networks.pooling import SentencePooling

FINE_TUNED = re.compile("For(SequenceClassification|TokenClassification|MultipleChoice|QuestionAnswering)$")


class TransformerEncoder(nn.Module):
    """An encoder that `transformers.AutoModel` loads, in float32 and in training mode.

    Attributes:
        pooling: The model's own way to one vector for a text, if that is to be used and is not the mean.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model.train()  # from_pretrained leaves dropout off, and so would the Trainer.
        self.width: int = model.config.hidden_size
        self.pooling: SentencePooling | None = None
        self._is_eager = False
        # Nothing reads the pooler.
        if getattr(model, "pooler", None) is not None:
            model.pooler.requires_grad_(False)

    @classmethod
    def from_pretrained(cls, backbone: str) -> "TransformerEncoder":
        """Load a Hub model or a folder, and refuse one whose states are not a function of a row's own pieces."""
        from transformers import AutoConfig  # Slow to import, and an LSTM does without it.

        try:
            config = AutoConfig.from_pretrained(backbone, trust_remote_code=False)
            model, report = _auto_class(config).from_pretrained(
                backbone, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
            encoder = cls(model)
        except Exception as error:  # The Hub, safetensors and transformers each raise their own kinds.
            raise InputError.cannot_load("backbone", backbone, first_line(error)) from error
        require(not model.config.is_encoder_decoder, f"The backbone {backbone!r} has a decoder. Choose an encoder.")
        encoder.check_runs(f"The backbone {backbone!r} gives no state for each token", "Choose another backbone.")
        with torch.no_grad(), probes.without_dropout(encoder):
            require(
                not probes.depends_on_padding(encoder._encode, model.device),
                f"The output of {backbone!r} depends on padding, and so on the other texts of a batch. "
                "Choose another backbone.",
            )
        if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
            warnings.warn(f"{backbone!r} lacks weights, which start at random: {quoted(missing, 3)}.", stacklevel=2)
        if any(FINE_TUNED.search(name) for name in config.architectures or []):
            warnings.warn(f"{backbone!r} has a fine-tuned head, which is dropped. A new one is trained.", stacklevel=2)
        return encoder

    @classmethod
    def from_config(cls, config: str) -> "TransformerEncoder":
        """The architecture that `config` describes, with random weights. It needs no network."""
        from transformers import AutoConfig

        # An implementation's name can be that of a kernel on the Hub, which transformers would download and run.
        options = json.loads(
            config, object_hook=lambda own: {key: own[key] for key in own if "implementation" not in key}
        )
        parsed = AutoConfig.for_model(**options)
        return cls(_auto_class(parsed).from_config(parsed, dtype=torch.float32, trust_remote_code=False))

    def check_runs(self, fault: str, cure: str) -> None:
        """Try a padded row, on the present device and in the present precision."""
        try:
            with torch.no_grad(), probes.without_dropout(self):
                self(*probes.row(self.model.device, probes.PADDING))
        except Exception as error:  # Each architecture fails in its own way.
            raise InputError(f"{fault}: {first_line(error)}. {cure}") from error

    @property
    def reads_ahead(self) -> bool:
        """Whether a piece's state depends on the pieces after it, as a decoder's does not."""
        with torch.no_grad(), probes.without_dropout(self):
            return probes.reads_ahead(self._encode, self.model.device)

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

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        """From ``[rows, pieces]`` tensors to ``[rows, pieces, width]``."""
        return self.layers(input_ids, attention_mask, token_type_ids, with_earlier=False)[-1]

    def layers(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None, with_earlier: bool = True
    ) -> list[Tensor]:
        """The states of each earlier layer that has the last one's shape, then the last one's."""
        self.suit_attention_to(input_ids.device)
        options = {"output_hidden_states": True} if with_earlier else {}
        output = self._run(input_ids, attention_mask, token_type_ids, **options)
        states = output.last_hidden_state
        earlier = (
            [one for one in (output.hidden_states or [])[:-1] if one.shape == states.shape] if with_earlier else []
        )
        if states.requires_grad and torch.distributed.is_available() and torch.distributed.is_initialized():
            # DDP refuses a weight that gets no gradient, such as XLNet's for masks or Longformer's global attention.
            states = states + sum(0 * weight.flatten()[0] for weight in self._unused_weights)
        return [*earlier, states]

    def suit_attention_to(self, device: torch.device) -> None:
        """On Apple's GPUs, PyTorch's fused attention refuses dropout wherever its inputs need no gradient."""
        if device.type == "mps" and not self._is_eager:
            self.model.set_attn_implementation("eager")
            self._is_eager = True

    def _encode(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        return self._run(input_ids, attention_mask, token_type_ids).last_hidden_state

    def _run(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None, **options: Any) -> Any:
        types = {"token_type_ids": token_type_ids} if token_type_ids is not None and self._reads_types else {}
        return self.model(input_ids=input_ids, attention_mask=attention_mask, **types, **options)

    @cached_property
    def _reads_types(self) -> bool:
        """A tokenizer can give them to a model that has no embedding for a second text, as DistilBERT's does."""
        has_argument = "token_type_ids" in inspect.signature(self.model.forward).parameters
        return has_argument and getattr(self.model.config, "type_vocab_size", 2) > 1

    @cached_property
    def _unused_weights(self) -> list[nn.Parameter]:
        # Without autocast, whose cache would share its casts of the weights with the training step's graph.
        with probes.without_dropout(self), torch.autocast(self.model.device.type, enabled=False):
            return probes.unused_weights(self.model, self._encode, self.model.device)


def _auto_class(config: Any) -> Any:
    """`transformers.AutoModel` would give a saved ``T5EncoderModel`` a decoder."""
    import transformers

    is_encoder_alone = any(name.endswith("EncoderModel") for name in config.architectures or [])
    return transformers.AutoModelForTextEncoding if is_encoder_alone else transformers.AutoModel
