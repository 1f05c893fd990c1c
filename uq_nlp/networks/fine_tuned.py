"""A Hugging Face sequence or token classifier, with the head that it was fine-tuned with."""

from typing import Any

from torch import Tensor, nn

from uq_nlp.errors import quoted, require
from uq_nlp.networks.classifier import Items
from uq_nlp.networks.hugging_face import (
    HuggingFaceModel,
    own_code,
    pretrained_config,
    pretrained_model,
    random_model,
    require_known_class,
)
from uq_nlp.networks.pooling import over_windows, pool
from uq_nlp.tasks import Task

HEADS = {"ForSequenceClassification": Task.CLASSIFICATION, "ForTokenClassification": Task.TAGGING}


class FineTunedClassifier(HuggingFaceModel):
    """Gives the model's own logits. A word's are its first token's, and a long text's the mean of its windows'."""

    @classmethod
    def from_pretrained(cls, backbone: str) -> "FineTunedClassifier":
        config = classifier_config(backbone)
        model, missing = pretrained_model(backbone, config, _auto_class)
        require(not missing, f"{backbone!r} lacks weights, which would be random: {quoted(missing, 3)}.")
        require(type(model).__name__ in config.architectures, own_code(backbone))
        if getattr(model.config, "pad_token_id", None) is None:  # A decoder finds the end of a row by it.
            eos = getattr(model.config, "eos_token_id", None)
            model.config.pad_token_id = eos[0] if isinstance(eos, list) else eos
        return cls(model)

    @classmethod
    def from_config(cls, config: str) -> "FineTunedClassifier":
        return cls(random_model(config, _auto_class))

    def forward(self, batch: Items) -> Tensor:
        """``[items, classes]``, in the order of the model's ``id2label``."""
        return self._of_items(self._output(batch).logits, batch)

    def logits_and_features(self, batch: Items) -> tuple[Tensor, Tensor]:
        """Also the last layer's states, of unit length: a word's first token's, or the mean of a text's."""
        output = self._output(batch, output_hidden_states=True)
        states = (output.get("hidden_states") or output.encoder_hidden_states)[-1]
        features = states if output.logits.ndim == 3 else pool(states, batch["attention_mask"], "mean")
        return self._of_items(output.logits, batch), nn.functional.normalize(self._of_items(features, batch))

    def _output(self, batch: Items, **options: Any) -> Any:
        ids = batch["input_ids"]
        mask = batch["attention_mask"]
        if (pad_id := getattr(self.model.config, "pad_token_id", None)) is not None:
            ids = ids.masked_fill(mask == 0, pad_id)
        return self._run(ids, mask, batch.get("token_type_ids"), **options)

    @staticmethod
    def _of_items(values: Tensor, batch: Items) -> Tensor:
        if values.ndim == 3:
            return values[batch.row, batch.first_piece].float()
        return over_windows(values, batch.row, batch["attention_mask"])


def classifier_config(backbone: str) -> Any:
    """That of a model which labels texts or words. Any other is refused."""
    config = pretrained_config(backbone)
    require_known_class(backbone, config, [f"AutoModel{head}" for head in HEADS])
    require(
        task_of(config),
        f"{backbone!r} has no classification head. FewShotTransformer trains one, and LanguageModel prompts.",
    )
    problem = getattr(config, "problem_type", None)
    require(
        problem != "regression" and config.num_labels > 1,
        f"{backbone!r} has a regression head, which gives a number and no probabilities of labels.",
    )
    return config


def task_of(config: Any) -> Task | None:
    """What a model's head does, if it classifies."""
    head = _head_of(config)
    has_sigmoid = getattr(config, "problem_type", None) == "multi_label_classification"
    return Task.MULTI_LABEL if has_sigmoid and head == "ForSequenceClassification" else HEADS.get(head)


def _head_of(config: Any) -> str:
    return next((ending for ending in HEADS for name in config.architectures or [] if name.endswith(ending)), "")


def labels_of(config: Any) -> list[str]:
    return [str(config.id2label[index]) for index in range(config.num_labels)]


def _auto_class(config: Any) -> Any:
    import transformers

    return getattr(transformers, f"AutoModel{_head_of(config)}")
