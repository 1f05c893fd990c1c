"""The transformer baseline: a fine-tuned, pretrained encoder (Devlin et al. 2019)."""

from pathlib import Path
from typing import Any

from torch import nn

from uq_nlp.checkpoint import KEY, own_entry
from uq_nlp.data import Schema, TextDataModule, Tokenizer
from uq_nlp.data.tokenizer import TRAIN
from uq_nlp.errors import require
from uq_nlp.methods.base import Method
from uq_nlp.networks import Classifier, TransformerEncoder

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "distilbert/distilbert-base-multilingual-cased"


class Transformer(Method):
    """An encoder with a softmax head. It reads a sentence by mean pooling, and a word at its first and last piece.

    Args:
        backbone: A Hub name or a folder: any encoder that AutoModel loads. Unset: multilingual DistilBERT for the
            Danish and Finnish corpora, and otherwise all-MiniLM-L6-v2, which knows only English.
        dropout: The share of features dropped before the head. The encoder keeps its own dropout.
        freeze_vocabulary: Keep the table of piece embeddings as it was pretrained. Scarce data meets little of it.
        frozen_layers: Keep this many of the lowest layers, and the embeddings, as they were pretrained.
        learning_rate: AdamW's highest learning rate for the encoder.
        head_learning_rate: The same for the weights that start at random.
    """

    epochs = 3
    min_steps = 150

    def __init__(
        self,
        backbone: str | Path | None = None,
        *,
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
        if backbone is not None and Path(backbone).expanduser().is_dir():
            backbone = Path(backbone).expanduser().absolute()
        self._set_backbone(None if backbone is None else str(backbone))
        self.dropout, self.head_learning_rate = dropout, head_learning_rate
        self.freeze_vocabulary, self.frozen_layers = freeze_vocabulary, frozen_layers
        self._encoder_config: str | None = None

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
        return self.backbone or (ENGLISH if datamodule.language == "en" else MULTILINGUAL)

    def connect(self, datamodule: TextDataModule) -> None:
        if self.schema is None:
            self._set_backbone(self.tokenizer_for(datamodule))
            self._check_tokenizer(datamodule.tokenizer)
        super().connect(datamodule)
        limit = self.encoders[0].max_length
        if limit and (datamodule.max_length or datamodule.tokenizer.max_length) > limit:
            require(
                not datamodule.max_length, f"max_length must be at most {limit}, which is all that the backbone reads."
            )
            datamodule.max_length = limit

    def _check_tokenizer(self, tokenizer: Tokenizer) -> None:
        backbone = str(self.backbone)
        require(
            tokenizer.name == backbone
            or (tokenizer.name != TRAIN and tokenizer.same_pieces(Tokenizer.from_pretrained(backbone))),
            f"The tokenizer {tokenizer.name!r} does not fit the backbone {backbone!r}. Set both to the same name.",
        )

    def build_network(self, schema: Schema) -> Classifier:
        if self._encoder_config is None:
            encoder = TransformerEncoder.from_pretrained(self.backbone or schema.tokenizer.name)
        else:
            encoder = TransformerEncoder.from_config(self._encoder_config)
        encoder.freeze(self.freeze_vocabulary, self.frozen_layers)
        return Classifier(
            encoder, encoder.width, "ends" if schema.task == "tagging" else "mean", len(schema.labels), self.dropout
        )

    def parameter_groups(self) -> list[tuple[nn.Module, float]]:
        return [*((encoder, self.learning_rate) for encoder in self.encoders), (self, self.head_learning_rate)]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint[KEY] |= {"backbone": self.backbone, "encoder_config": self.encoders[0].config}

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
        super().on_load_checkpoint(checkpoint)
