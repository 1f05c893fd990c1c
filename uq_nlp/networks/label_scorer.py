"""The log probability of each label under a causal language model, from one pass over each text."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from uq_nlp.errors import quoted, require
from uq_nlp.networks import probes
from uq_nlp.networks.classifier import Items
from uq_nlp.networks.hugging_face import (
    HuggingFaceModel,
    pretrained_config,
    pretrained_model,
    random_model,
    require_known_class,
)
from uq_nlp.networks.pooling import over_windows

MOST_LOGITS = 2**26
MOST_TOKENS = 2**13
"""What one pass may hold: logits over the vocabulary, and tokens with each row's copy of the prefix."""


@dataclass(frozen=True)
class PromptTokens:
    """The ids before a text, those after it, and those of each label, which follow."""

    prefix: list[int]
    suffix: list[int]
    labels: list[list[int]]


class LabelScorer(HuggingFaceModel):
    """Reads the prefix once for all texts, and each text once for all labels.

    After the text and the suffix stand the labels' tokens as a tree, in which labels share their common beginnings.
    A mask lets each node see only its own ancestors, and gives it the position that it has in its own label.

    Attributes:
        shares_cache: If not, as in a recurrent model, each label takes a full pass. So does it past a sliding window.
    """

    tree_ids: Tensor
    tree_depth: Tensor
    tree_sees: Tensor
    reader: Tensor
    token: Tensor
    counts: Tensor

    def __init__(self, model: Any, prompt: PromptTokens, shares_cache: bool = True) -> None:
        super().__init__(model)
        self.shares_cache = shares_cache
        self.prompt = prompt
        self._prefix_states: tuple[Any, list[tuple[Tensor, Tensor]]] = (None, [])
        paths = [(*prompt.suffix, *label) for label in prompt.labels]
        nodes = sorted(
            {path[:end] for path in paths for end in range(1, len(path))}, key=lambda node: (len(node), node)
        )
        # The nodes from the suffix's last token on are those that predict a label's token.
        readers = {node: at for at, node in enumerate(nodes[len(prompt.suffix) - 1 :])}
        steps = [[(readers[path[:end]], path[end]) for end in range(len(prompt.suffix), len(path))] for path in paths]
        longest = max(map(len, steps))
        reader, token = torch.tensor([own + [(0, 0)] * (longest - len(own)) for own in steps]).unbind(-1)
        buffers = {
            "tree_ids": torch.tensor([node[-1] for node in nodes]),
            "tree_depth": torch.tensor([len(node) - 1 for node in nodes]),
            "tree_sees": torch.tensor([[node[: len(other)] == other for other in nodes] for node in nodes]),
            "reader": reader,
            "token": token,
            "counts": torch.arange(longest) < torch.tensor([len(own) for own in steps])[:, None],
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)
        self._num_readers = len(readers)

    @classmethod
    def from_pretrained(cls, backbone: str, prompt: PromptTokens) -> "LabelScorer":
        config = causal_config(backbone)
        model, missing = pretrained_model(backbone, config, _auto_class)
        require(not missing, f"{backbone!r} lacks weights, which would be random: {quoted(missing, 3)}.")
        scorer = cls(model, prompt)
        with torch.no_grad():
            is_causal = not probes.reads_ahead(lambda ids, mask: scorer._run(ids, mask, None).logits, model.device)
        require(is_causal, _not_causal(backbone))
        return scorer

    @classmethod
    def from_config(cls, config: str, prompt: PromptTokens, shares_cache: bool) -> "LabelScorer":
        return cls(random_model(config, _auto_class), prompt, shares_cache)

    @property
    def max_length(self) -> int | None:
        """What the prompt leaves of the model's context for the text."""
        context = super().max_length
        return None if context is None else context - self._prompt_length

    @property
    def _prompt_length(self) -> int:
        return len(self.prompt.prefix) + len(self.prompt.suffix) + max(map(len, self.prompt.labels))

    def forward(self, batch: Items) -> Tensor:
        """``[items, classes]``: the sum of the log probabilities of each label's tokens, averaged over windows."""
        ids = batch["input_ids"]
        mask = batch["attention_mask"]
        window = getattr(self.model.config.get_text_config(), "sliding_window", None)
        # Within a sliding window, every token still sees all before it.
        if self.shares_cache and not (window and self._prompt_length + ids.shape[1] > window):
            length = len(self.prompt.prefix) + ids.shape[1] + len(self.tree_ids)
            logits = self._num_readers * self._vocab_size
            rows = max(min(MOST_LOGITS // logits, MOST_TOKENS // length), 1)
            scores = torch.cat([self._score(*part) for part in zip(ids.split(rows), mask.split(rows), strict=True)])
        else:
            scores = torch.stack(
                [self._by_full_passes(row[own.bool()].tolist()) for row, own in zip(ids, mask, strict=True)]
            )
        return over_windows(scores, batch.row, mask)

    @cached_property
    def _cache_name(self) -> str:
        """transformers has renamed the argument."""
        return "cache" if "cache" in inspect.signature(self.model.forward).parameters else "past_key_values"

    @property
    def _vocab_size(self) -> int:
        return self.model.get_output_embeddings().weight.shape[0]

    def _by_full_passes(self, text: Sequence[int]) -> Tensor:
        """``[classes]``, from a row for each label. What fills a row after its label changes nothing before."""
        device = self.tree_ids.device
        start = [*self.prompt.prefix, *text, *self.prompt.suffix]
        longest = self.token.shape[1]
        ids = torch.cat([torch.tensor(start, device=device).expand(len(self.token), -1), self.token], 1)
        rows = max(min(MOST_LOGITS // ((longest + 1) * self._vocab_size), MOST_TOKENS // ids.shape[1]), 1)
        parts = []
        for part in ids.split(rows):
            logits = self._run(part, torch.ones_like(part), None, use_cache=False, logits_to_keep=longest + 1).logits
            log_probs = logits[:, -longest - 1 : -1].float().log_softmax(-1)
            parts.append(log_probs.gather(2, part[:, -longest:, None])[..., 0])
        return torch.cat(parts).where(self.counts, 0).sum(-1)

    def _score(self, ids: Tensor, mask: Tensor) -> Tensor:
        from transformers import DynamicCache

        (rows, width) = ids.shape
        start = len(self.prompt.prefix)
        nodes = len(self.tree_ids)
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(self._prefix()):
            cache.update(keys.expand(rows, -1, -1, -1), values.expand(rows, -1, -1, -1), layer)
        sees = torch.ones(width + nodes, start + width + nodes, dtype=torch.bool, device=ids.device).tril(start)
        sees[width:, start + width :] = self.tree_sees
        sees = sees & torch.nn.functional.pad(mask, (start, nodes), value=1).bool()[:, None, None]
        lengths = mask.sum(1, keepdim=True)
        places = torch.cat([torch.arange(width, device=ids.device).expand(rows, -1), lengths + self.tree_depth], 1)
        logits = self._run(
            torch.cat([ids, self.tree_ids.expand(rows, -1)], 1),
            torch.where(sees, 0.0, torch.finfo(torch.float16).min),
            None,
            position_ids=start + places,
            logits_to_keep=self._num_readers,
            **{self._cache_name: cache},
        ).logits[:, -self._num_readers :]
        logits = logits.float()
        log_probs = logits[:, self.reader, self.token] - logits.logsumexp(-1)[:, self.reader]
        return log_probs.where(self.counts, 0).sum(-1)

    def _prefix(self) -> list[tuple[Tensor, Tensor]]:
        """Each layer's keys and values, which are kept for as long as the device and the precision stay."""
        device = self.tree_ids.device
        setting = (device, torch.is_autocast_enabled(device.type) and torch.get_autocast_dtype(device.type))
        if self.prompt.prefix and self._prefix_states[0] != setting:
            from transformers import DynamicCache

            ids = torch.tensor([self.prompt.prefix], device=device)
            cache = DynamicCache()
            self._run(ids, torch.ones_like(ids), None, use_cache=True, logits_to_keep=1, **{self._cache_name: cache})
            layers: list[Any] = cache.layers
            self._prefix_states = (setting, [(layer.keys, layer.values) for layer in layers])
        return self._prefix_states[1]

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._prefix_states = (None, [])
        super()._load_from_state_dict(*args, **kwargs)

    def full_pass(self, text: Sequence[int], label: int) -> Tensor:
        """One label's log probability by the definition, from a whole row of its own."""
        own = self.prompt.labels[label]
        ids = torch.tensor([[*self.prompt.prefix, *text, *self.prompt.suffix, *own]], device=self.tree_ids.device)
        log_probs = self._run(ids, torch.ones_like(ids), None).logits[0, -len(own) - 1 : -1].float().log_softmax(-1)
        return log_probs.gather(1, ids[0, -len(own) :, None]).sum()


def causal_config(backbone: str) -> Any:
    """That of a causal language model. Any other is refused."""
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING

    config = pretrained_config(backbone)
    require_known_class(backbone, config, ["AutoModelForCausalLM"])
    has_other_head = any(re.search("Classification$|MaskedLM$|Answering$", name) for name in config.architectures or [])
    is_causal = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and not config.is_encoder_decoder
    is_bare = bool(config.architectures) and all(re.search("(?<!LMHead)Model$", name) for name in config.architectures)
    require(is_causal and not has_other_head and not is_bare, _not_causal(backbone))
    return config


def _not_causal(backbone: str) -> str:
    return f"{backbone!r} is no causal language model. Choose one, or for a classifier, use --model FineTuned."


def _auto_class(_: Any) -> Any:
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM
