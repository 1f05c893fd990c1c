"""The transformer baseline: a fine-tuned, pretrained encoder (Devlin et al. 2019)."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar

from torch import nn

from uq_nlp.checkpoints.checkpoint import own_entry
from uq_nlp.data import Schema, TextDataModule, Tokenizer
from uq_nlp.data.text_windows import MAX_TOKENS, checked_max_tokens
from uq_nlp.data.tokenizer import TRAIN
from uq_nlp.errors import require
from uq_nlp.io.files import absolute_if_folder
from uq_nlp.io.sentence_models import SentenceModules
from uq_nlp.methods.backbones import CHECKED_TEXTS, check_vocabulary, choose_backbone
from uq_nlp.methods.base import Method
from uq_nlp.networks import Classifier, TransformerEncoder
from uq_nlp.networks.pooling import SentencePooling


class Transformer(Method):
    """An encoder with a linear head. It reads a sentence by its own pooling or the mean, and a word at its ends.

    Args:
        backbone: A Hub name or a folder of an encoder that AutoModel loads. Unset: an English or a multilingual
            one, by the training text.
        prompt: What goes before each classified text, such as "query: ". Unset: what the backbone's makers use.
        max_tokens: A longer classified text is cut. Up to this length it is read whole, in windows of data.max_length.
        dropout: The share of features dropped before the head. The encoder keeps its own dropout.
        freeze_vocabulary: Keep the table of token embeddings as it was pretrained. Scarce data meets little of it.
        frozen_layers: Keep this many of the lowest layers, and the embeddings, as they were pretrained.
        learning_rate: AdamW's highest learning rate for the encoder.
        head_learning_rate: The same for the weights that start at random.
    """

    reads_tokens: ClassVar[bool] = False
    """Whether its head looks at single tokens, which another default encoder serves better."""
    epochs = 3
    min_steps = 150
    reading_arguments = ("prompt", "max_tokens")

    def __init__(
        self,
        backbone: str | Path | None = None,
        *,
        prompt: str | None = None,
        max_tokens: int = MAX_TOKENS,
        dropout: float = 0.1,
        freeze_vocabulary: bool = True,
        frozen_layers: int = 0,
        learning_rate: float = 1e-4,
        head_learning_rate: float = 3e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        require(0 <= dropout < 1, f"dropout must be at least 0 and below 1, not {dropout}.")
        require(frozen_layers >= 0, f"frozen_layers must be at least 0, not {frozen_layers}.")
        require(head_learning_rate > 0, f"head_learning_rate must be above 0, not {head_learning_rate}.")
        self._set_backbone(None if backbone is None else absolute_if_folder(backbone))
        self.prompt = prompt
        self.max_tokens = checked_max_tokens(max_tokens)
        self.dropout = dropout
        self.head_learning_rate = head_learning_rate
        self.freeze_vocabulary = freeze_vocabulary
        self.frozen_layers = frozen_layers
        self._encoder_config: str | None = None
        self._sentence_modules = SentenceModules()

    def _set_backbone(self, backbone: str | None) -> None:
        self.backbone = self.hparams["backbone"] = backbone

    @property
    def encoders(self) -> list[TransformerEncoder]:
        """The pretrained parts of the network."""
        return [module for module in self.modules() if isinstance(module, TransformerEncoder)]

    @property
    def starts_pretrained(self) -> bool:
        """Whether a new network gets the backbone's weights. Otherwise a checkpoint is about to give it its own."""
        return self._encoder_config is None

    def tokenizer_for(self, datamodule: TextDataModule) -> str:
        if self.backbone:
            return self.backbone
        choice = choose_backbone(datamodule, self.reads_tokens)
        if choice.reason:
            self.choices = f"The encoder is --model.backbone {choice.backbone}, since {choice.reason}."
        return choice.backbone

    def own_schema(self, schema: Schema, num_texts: int = 1) -> Schema:
        schema = super().own_schema(schema, num_texts)
        if self.prompt is None:
            return schema
        require(schema.max_tokens or not self.prompt, "A tagger reads its words without a prompt. Leave prompt out.")
        return replace(schema, tokenizer=replace(schema.tokenizer, prompt=self.prompt))

    def connect(self, datamodule: TextDataModule) -> None:
        if self.schema is None:
            self._set_backbone(self.tokenizer_for(datamodule))
            self._check_tokenizer(datamodule.tokenizer)
            if (train := datamodule.splits.get("train")) is not None:
                some = train[:: len(train) // CHECKED_TEXTS + 1]["segments"]
                check_vocabulary(str(self.backbone), datamodule.tokenizer, some)
        super().connect(datamodule)

    @property
    def longest_row(self) -> int | None:
        return self.encoders[0].max_length

    def _check_tokenizer(self, tokenizer: Tokenizer) -> None:
        backbone = str(self.backbone)
        require(
            tokenizer.name == backbone
            or (tokenizer.name != TRAIN and tokenizer.same_pieces(Tokenizer.from_pretrained(backbone))),
            f"The tokenizer {tokenizer.name!r} does not fit the backbone {backbone!r}. Set both to the same name.",
        )

    def build_network(self, schema: Schema) -> Classifier:
        backbone = self.backbone or schema.tokenizer.name
        readout = schema.task.readout("mean")
        if self._encoder_config is None:
            encoder = TransformerEncoder.from_pretrained(backbone)
            require(
                readout == "mean" or encoder.reads_ahead,
                f"The backbone {backbone!r} is a decoder, which would tag a word without the words after it. "
                "Choose an encoder.",
            )
            self._sentence_modules = SentenceModules.of(backbone) if readout == "mean" else SentenceModules()
        else:
            encoder = TransformerEncoder.from_config(self._encoder_config)
        if self._sentence_modules != SentenceModules():
            prompt = schema.tokenizer.prompt
            prompt_length = len(schema.tokenizer.frame[0] + schema.tokenizer.pieces([prompt])[0]) if prompt else 0
            encoder.pooling = SentencePooling(self._sentence_modules, encoder.width, prompt_length)
            if self.starts_pretrained:
                encoder.pooling.load_pretrained(backbone)
        encoder.freeze(self.freeze_vocabulary, self.frozen_layers)
        width = encoder.width if encoder.pooling is None else encoder.pooling.width
        count = len(schema.labels)
        return Classifier(encoder, width, readout, count, self.dropout, schema.task.usual_logit(count))

    def _check_precision(self) -> None:
        if (precision := self.trainer.precision) != "32-true":
            with self.trainer.precision_plugin.forward_context():
                self.encoders[0].check_runs(f"{self.backbone!r} does not run in {precision}", "Use precision 32-true.")

    def on_fit_start(self) -> None:
        self._check_precision()

    def on_validation_start(self) -> None:
        if self.trainer.state.fn != "fit":
            self._check_precision()

    def on_test_start(self) -> None:
        self._check_precision()

    def parameter_groups(self) -> list[tuple[nn.Module, float]]:
        return [*((encoder, self.learning_rate) for encoder in self.encoders), (self, self.head_learning_rate)]

    def checkpoint_entry(self) -> dict[str, Any]:
        own = {"backbone": self.backbone, "encoder_config": self.encoders[0].config}
        return super().checkpoint_entry() | own | {"sentence_modules": asdict(self._sentence_modules)}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = own_entry(checkpoint)
        require(
            "encoder_config" in entry, "The checkpoint holds no transformer. Keep the model's class as it was at fit."
        )
        require(
            self.backbone in (None, entry["backbone"]),
            f"The checkpoint holds a fine-tuned {entry['backbone']!r}, so its backbone cannot be {self.backbone!r}. "
            "Leave backbone out, or fit anew.",
        )
        self._set_backbone(entry["backbone"])
        self._encoder_config = entry["encoder_config"]
        self._sentence_modules = SentenceModules(**entry["sentence_modules"])
        super().on_load_checkpoint(checkpoint)
