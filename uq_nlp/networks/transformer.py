"""A pretrained Hugging Face encoder."""

import copy
import re
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from uq_nlp.errors import InputError, first_line, quoted, require
from uq_nlp.io.loaded import kept
from uq_nlp.networks import probes
from uq_nlp.networks.frozen_layers import FrozenLayers
from uq_nlp.networks.hugging_face import (
    HuggingFaceModel,
    pretrained_config,
    pretrained_model,
    random_model,
    require_known_class,
)
from uq_nlp.networks.pooling import SentencePooling

FINE_TUNED = re.compile("For(SequenceClassification|TokenClassification|MultipleChoice|QuestionAnswering)$")


class TransformerEncoder(HuggingFaceModel):
    """An encoder that `transformers.AutoModel` loads, in float32 and in training mode.

    Attributes:
        pooling: The model's own way to one vector for a text, if that is to be used and is not the mean.
    """

    def __init__(self, model: Any) -> None:
        super().__init__(model.train())  # from_pretrained leaves dropout off, and so would the Trainer.
        self.pooling: SentencePooling | None = None
        self._frozen: tuple[FrozenLayers, int] | None = None
        # Nothing reads the pooler.
        if getattr(model, "pooler", None) is not None:
            model.pooler.requires_grad_(False)

    @classmethod
    def from_pretrained(cls, backbone: str) -> "TransformerEncoder":
        """Load a Hub model or a folder, and refuse one whose states are not a function of a row's own tokens."""
        before = torch.get_rng_state()

        def load() -> tuple[TransformerEncoder, Tensor, Tensor]:
            return cls._load(backbone), before, torch.get_rng_state()

        encoder, then, after = kept("encoder", backbone, load, copy.deepcopy)
        if torch.equal(then, after):
            return encoder
        # Some of its weights started at random, so it serves only the seed that drew them.
        if not torch.equal(then, before):
            return cls._load(backbone)
        torch.set_rng_state(after)
        return encoder

    @classmethod
    def _load(cls, backbone: str) -> "TransformerEncoder":
        config = pretrained_config(backbone)
        require_known_class(backbone, config, ["AutoModel"])
        model, missing = pretrained_model(backbone, config, _auto_class)
        encoder = cls(model)
        require(not model.config.is_encoder_decoder, f"The backbone {backbone!r} has a decoder. Choose an encoder.")
        encoder.check_runs(f"The backbone {backbone!r} gives no state for each token", "Choose another backbone.")
        with torch.no_grad(), probes.without_dropout(encoder):
            require(
                not probes.depends_on_padding(encoder._encode, model.device),
                f"The output of {backbone!r} depends on padding, and so on the other texts of a batch. "
                "Choose another backbone.",
            )
        if missing := [name for name in missing if not name.startswith("pooler.")]:
            warnings.warn(f"{backbone!r} lacks weights, which start at random: {quoted(missing, 3)}.", stacklevel=2)
        if any(FINE_TUNED.search(name) for name in config.architectures or []):
            warnings.warn(f"{backbone!r} has a fine-tuned head, which is dropped. FineTuned keeps it.", stacklevel=2)
        return encoder

    @classmethod
    def from_config(cls, config: str) -> "TransformerEncoder":
        """The architecture that `config` describes, with random weights. It needs no network."""
        return cls(random_model(config, _auto_class))

    def check_runs(self, fault: str, cure: str) -> None:
        """Try a padded row, on the present device and in the present precision."""
        try:
            with torch.no_grad(), probes.without_dropout(self):
                self(*probes.row(self.model.device, probes.PADDING))
        except Exception as error:  # Each architecture fails in its own way.
            raise InputError(f"{fault}: {first_line(error)}. {cure}") from error

    @cached_property
    def width(self) -> int:
        """The size of its states. Some encoders project them, so no setting tells it."""
        with torch.no_grad(), probes.without_dropout(self):
            return self._encode(*probes.row(self.model.device)).shape[-1]

    @property
    def reads_ahead(self) -> bool:
        """Whether a token's state depends on the tokens after it, as a decoder's does not."""
        with torch.no_grad(), probes.without_dropout(self):
            return probes.reads_ahead(self._encode, self.model.device)

    @property
    def stack(self) -> nn.ModuleList:
        """Its layers, or none if they form no plain stack."""
        depth = getattr(self.model.config.get_text_config(), "num_hidden_layers", None)
        lists = (part for part in self.model.modules() if isinstance(part, nn.ModuleList))
        return next((part for part in lists if len(part) == depth), nn.ModuleList())

    def skip_frozen(self, kept: FrozenLayers | None, count: int = 0) -> None:
        """Take the lowest layers' outputs from what is ``kept``, if a probe shows that this changes nothing."""
        self._frozen = None
        if kept is None or not count:
            return
        row = probes.row(self.model.device, probes.PADDING)
        with torch.no_grad(), probes.without_dropout(self):
            due = self._of_probe(*row)
            self._frozen = (kept, count)
            try:
                is_same = torch.allclose(self._of_probe(*row), due, atol=1e-4)
            except Exception:  # Some layers hand more than their states to the next, as T5's do.
                is_same = False
        self._frozen = self._frozen if is_same else None

    def _of_probe(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return torch.stack(self.layers(input_ids, attention_mask))[:, attention_mask.bool()]

    def freeze(self, vocabulary: bool, num_layers: int) -> None:
        """Keep the table of token embeddings fixed, or the lowest layers with all that feeds them."""
        if vocabulary:
            self.model.get_input_embeddings().requires_grad_(False)
        if num_layers:
            stack = self.stack
            depth = len(stack)
            require(depth, "This backbone has no plain stack of layers. Set frozen_layers to 0.")
            require(num_layers <= depth, f"frozen_layers is {num_layers}, but the backbone has {depth}. Lower it.")
            stack[:num_layers].requires_grad_(False)
            getattr(self.model, "embeddings", self.model.get_input_embeddings()).requires_grad_(False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        """From ``[rows, tokens]`` tensors to ``[rows, tokens, width]``."""
        return self.layers(input_ids, attention_mask, token_type_ids, with_earlier=False)[-1]

    def layers(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None, with_earlier: bool = True
    ) -> list[Tensor]:
        """The states of each earlier layer that has the last one's shape, then the last one's."""
        options = {"output_hidden_states": True} if with_earlier else {}
        with self._skipping_frozen(input_ids, attention_mask, token_type_ids):
            output = self._run(input_ids, attention_mask, token_type_ids, **options)
        states = output.last_hidden_state
        earlier = []
        if with_earlier and output.hidden_states:
            earlier = [one for one in output.hidden_states[:-1] if one.shape == states.shape]
        if states.requires_grad and torch.distributed.is_available() and torch.distributed.is_initialized():
            # DDP refuses a weight that gets no gradient, such as XLNet's for masks or Longformer's global attention.
            states = states + sum(0 * weight.flatten()[0] for weight in self._unused_weights)
        return [*earlier, states]

    def _skipping_frozen(self, *inputs: Any) -> AbstractContextManager[None]:
        if self._frozen is None:
            return nullcontext()
        kept, count = self._frozen
        return kept.skipping(self.stack, count, self._run_without_dropout, *inputs)

    def _run_without_dropout(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None) -> None:
        with probes.without_dropout(self):
            self._run(input_ids, attention_mask, token_type_ids)

    def _encode(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        return self._run(input_ids, attention_mask, token_type_ids).last_hidden_state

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
