"""Classification by a causal language model's probabilities of the labels."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from uq_nlp.data import Batch, Schema, TextDataModule, Tokenizer
from uq_nlp.data.overlap import count_among
from uq_nlp.data.text_windows import MAX_TOKENS, checked_max_tokens
from uq_nlp.data.tokenizer import pretrained_tokenizer
from uq_nlp.errors import InputError, require
from uq_nlp.io.files import absolute_if_folder
from uq_nlp.io.near_copies import text_key
from uq_nlp.methods.given_models import GivenModel, check_on_padded_row
from uq_nlp.methods.prompt import DEFAULT_TEMPLATE, Prompt
from uq_nlp.networks.label_scorer import LabelScorer, PromptTokens, causal_config
from uq_nlp.tasks import Task

FEWEST_TOKENS = 16
"""A prompt must leave this many for the text."""


class LanguageModel(GivenModel):
    """A label's logit is the log probability that a local language model answers a prompt with its name.

    Args:
        backbone: A causal language model's Hub name or folder.
        template: The prompt, with {text} and perhaps {labels} and {examples}. Its last line begins the answer, unless
            it holds {text}. A backslash and an n make a line break.
        descriptions: What labels mean, as in '{"refund": "the customer wants money back"}'.
        examples: Texts to show for labels, as in '{"refund": ["I want my money back"]}'. They cannot also calibrate.
        chat: Put the prompt into the model's chat template, if it has one.
        max_tokens: A longer classified text is cut. Up to this length it is read whole, in windows of data.max_length.
    """

    entry_key = "language_model"
    why_one_label = "its prompt asks for one answer"
    fixed_at_fit = ("backbone", "template", "descriptions", "examples", "chat")
    network: LabelScorer

    def __init__(
        self,
        backbone: str | Path | None = None,
        *,
        template: str = DEFAULT_TEMPLATE,
        descriptions: dict[str, str] | None = None,
        examples: dict[str, list[str]] | None = None,
        chat: bool = True,
        max_tokens: int = MAX_TOKENS,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(
            backbone, "LanguageModel needs a backbone: a causal language model's name on huggingface.co, or folder."
        )
        self.backbone = self.hparams["backbone"] = absolute_if_folder(backbone or "")
        self.template = template if "\n" in template else template.replace("\\n", "\n")
        self.descriptions = descriptions or {}
        self.examples = examples or {}
        self.chat = chat
        self.max_tokens = checked_max_tokens(max_tokens)
        require(self.template.count("{text}") == 1, "The template must hold {text} once.")
        require(
            not re.search(r"\{(label|example|texts)\}", template), "The template takes {text}, {labels} and {examples}."
        )
        for given, name, place in ((descriptions, "descriptions", "{labels}"), (examples, "examples", "{examples}")):
            require(not given or place in self.template, f"The template has no {place} to show the {name} in.")

    @property
    def longest_row(self) -> int | None:
        return self.network.max_length

    @property
    def why_not_exported(self) -> str:
        return "its passes share a cache of the prompt, which one fixed graph cannot hold"

    def tokenizer_for(self, datamodule: TextDataModule) -> str:
        return self.backbone

    def _prompt(self, labels: tuple[str, ...]) -> Prompt:
        return Prompt.of(self.template, labels, self.descriptions, self.examples)

    def schema_for(self, datamodule: TextDataModule) -> Schema:
        require(
            datamodule.task == Task.CLASSIFICATION, "LanguageModel classifies texts, and cannot tag. Use FineTuned."
        )
        causal_config(self.backbone)
        labels = datamodule.read_labels()
        tokenizer = Tokenizer.from_pretrained(self.backbone).within_a_prompt(self._prompt(labels).space)
        return Schema(datamodule.task, labels, tokenizer)

    def connect(self, datamodule: TextDataModule) -> None:
        shown = {text_key(text) for texts in self.examples.values() for text in texts}
        for name in ("val", "calibration", "test"):
            require(
                not (shown and name in datamodule.splits and count_among(datamodule.splits[name], shown)),
                f"The prompt shows the label of a text among the {'test' if name == 'test' else 'validation'} rows. "
                "Take examples from other rows.",
            )
        super().connect(datamodule)

    def build_network(self, schema: Schema) -> LabelScorer:
        if self.stored is not None:
            prompt = PromptTokens(**self.stored["prompt"])
            return LabelScorer.from_config(self.stored["config"], prompt, self.stored.get("shares_cache", True))
        tokenizers = Tokenizer.from_pretrained(self.backbone), pretrained_tokenizer(self.backbone)
        scorer = LabelScorer.from_pretrained(self.backbone, self._prompt(schema.labels).tokens(*tokenizers, self.chat))
        require(
            scorer.max_length is None or scorer.max_length >= FEWEST_TOKENS,
            f"The prompt's {len(scorer.prompt.prefix):,} tokens leave {self.backbone!r} no room for a text.",
        )

        def by_definition(batch: Batch) -> Tensor:
            return torch.stack([scorer.full_pass(batch["input_ids"][0].tolist(), label) for label in (0, 1)])[None]

        fault = f"{self.backbone!r} cannot score the labels"
        try:
            check_on_padded_row(scorer, by_definition, schema, fault)
        except InputError:
            scorer.shares_cache = False
            check_on_padded_row(scorer, by_definition, schema, fault)
        return scorer

    def architecture(self) -> dict[str, Any]:
        scorer = self.network
        return {"config": scorer.config, "prompt": asdict(scorer.prompt), "shares_cache": scorer.shares_cache}
