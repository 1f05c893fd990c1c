"""A Hugging Face classifier or tagger that is fine-tuned already, with its own head."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from uq_nlp.data import Batch, Schema, TextDataModule, Tokenizer
from uq_nlp.data.batching import batches_of, collate
from uq_nlp.data.encoding import Encoding
from uq_nlp.data.text_windows import MAX_TOKENS, checked_max_tokens
from uq_nlp.errors import quoted, require
from uq_nlp.io.files import absolute_if_folder
from uq_nlp.methods.embedding import embed
from uq_nlp.methods.given_models import GivenModel, check_on_padded_row
from uq_nlp.methods.sampling import seeded_noise
from uq_nlp.networks.class_distance import ClassDistance
from uq_nlp.networks.dropout import QuickDropout, dropout_mode, replace_dropout
from uq_nlp.networks.fine_tuned import FineTunedClassifier, classifier_config, labels_of, task_of
from uq_nlp.prediction import Prediction
from uq_nlp.tasks.tag_schemes import BIOES, IOB1, IOB2, share_begun_inside
from uq_nlp.tasks.tags import read_tags

SCHEME_SENTENCES = 100
IOB1_SHARE = 0.8
"""A model of IOB2 that errs also begins some entities with I. One of IOB1 begins nearly all so."""


class Member(nn.Module):
    """One model, which gives its logits in the ensemble's order of labels.

    Args:
        classifier: The model.
        schema: Its own labels and tokenizer.
        shared: The ensemble's, by which batches are made.
    """

    def __init__(self, classifier: FineTunedClassifier, schema: Schema, shared: Schema) -> None:
        super().__init__()
        self.classifier = classifier
        self.schema = schema
        self.has_own_tokenizer = schema.tokenizer != shared.tokenizer
        self.order = [schema.labels.index(label) for label in shared.labels]

    def forward(self, batch: Batch) -> Tensor:
        own, items = self._in_own_tokens(batch)
        return self.classifier(own)[items][:, self.order]

    def logits_and_features(self, batch: Batch) -> tuple[Tensor, Tensor]:
        own, items = self._in_own_tokens(batch)
        logits, features = self.classifier.logits_and_features(own)
        return logits[items][:, self.order], features[items]

    def _in_own_tokens(self, batch: Batch) -> tuple[Batch, Tensor | slice]:
        """The batch's sentences under this model's tokenizer, and where among them the batch's items are."""
        if not self.has_own_tokenizer:
            return batch, slice(None)
        tokenizer = self.schema.tokenizer
        longest = min(tokenizer.max_length, self.classifier.max_length or tokenizer.max_length)
        first_rows, sentence = batch.row.unique(return_inverse=True)
        rows = Encoding([batch.segments[row] for row in first_rows.tolist()], self.schema, longest).rows
        own = collate(rows, tokenizer.pad_id, self.schema.task).to(batch.row.device)
        return own, torch.searchsorted(own.sentence, sentence) + batch.position


class FineTuned(GivenModel):
    """A Hugging Face sequence or token classifier, with its own head, labels and tokenizer. It is not trained.

    Given the rows that it trained on as train_file, it also scores the distance of its features from theirs.

    Args:
        backbone: The model's Hub name or folder. A list of models with the same labels is an ensemble.
        num_samples: Above 1, each model makes this many passes with its dropout on (MC dropout).
        labels: New names for the model's labels, in the order of their ids, in place of LABEL_0 and the like.
        max_tokens: A longer classified text is cut. Up to this length it is read whole, in windows of data.max_length.
    """

    entry_key = "classifiers"
    fixed_at_fit = ("backbone", "labels")
    network: nn.ModuleDict

    def __init__(
        self,
        backbone: list[str] | str | Path | None = None,
        *,
        num_samples: int = 1,
        labels: list[str] | None = None,
        max_tokens: int = MAX_TOKENS,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(backbone, "FineTuned needs a backbone: your model's name on huggingface.co, or its folder.")
        require(num_samples >= 1, f"num_samples must be at least 1, not {num_samples}.")
        self.backbones = [
            absolute_if_folder(one) for one in (backbone if isinstance(backbone, list) else [backbone or ""])
        ]
        require(len(set(self.backbones)) == len(self.backbones), "backbone names a model twice. Remove the copy.")
        self.hparams["backbone"] = self.backbones if isinstance(backbone, list) else self.backbones[0]
        self.num_samples = num_samples
        self.is_random = num_samples > 1
        self.labels = labels
        self.max_tokens = checked_max_tokens(max_tokens)
        self.distance = ClassDistance()
        self._has_training_rows = False

    @property
    def members(self) -> Sequence[Member]:
        return list(self.network.values())  # type: ignore[arg-type]

    @property
    def has_distance(self) -> bool:
        return self.distance.means is not None

    @property
    def ood_score(self) -> str:  # type: ignore[override]
        return "distance" if self.has_distance else "dempster_shafer"

    @property
    def headline_score(self) -> str:  # type: ignore[override]
        return "distance" if self.has_distance else "entropy"

    @property
    def lacks_statistics(self) -> bool:
        return not self.statistics_fitted and self._has_training_rows

    @property
    def longest_row(self) -> int | None:
        limits = (member.classifier.max_length for member in self.members if not member.has_own_tokenizer)
        return min(filter(None, limits), default=None)

    @property
    def why_not_exported(self) -> str | None:
        has_several = any(member.has_own_tokenizer for member in self.members)
        return "its models have different tokenizers" if has_several else super().why_not_exported

    def tokenizer_for(self, datamodule: TextDataModule) -> str:
        return self.backbones[0]

    def before_reading(self, datamodule: TextDataModule) -> None:
        datamodule.keep_training_whole()
        self._has_training_rows = datamodule.has_training
        super().before_reading(datamodule)

    def schema_for(self, datamodule: TextDataModule) -> Schema:
        schema = self._schema_of(self.backbones[0])
        if not schema.task.has_entities(schema.labels) or datamodule.task != schema.task:
            return schema
        return replace(schema, tag_scheme=self._tag_scheme(schema, datamodule.some_sentences(SCHEME_SENTENCES)))

    @torch.no_grad()
    def _tag_scheme(self, schema: Schema, sentences: Sequence[Sequence[str]]) -> str | None:
        """IOB1 and IOB2 can have the same labels, so only the model's answers tell which it has learnt."""
        places = {(tag.place, tag.type) for tag in read_tags(schema.labels) if tag}
        if any(place in "ES" for place, _ in places):
            return BIOES if any(place in "BS" for place, _ in places) else None
        if any(place == "I" and ("B", kind) not in places for place, kind in places):
            return IOB1
        if not sentences:
            return None
        classifier = FineTunedClassifier.from_pretrained(self.backbones[0]).eval()
        longest = min(schema.tokenizer.max_length, classifier.max_length or schema.tokenizer.max_length)
        answers: list[list[str | None]] = [[None] * len(words) for words in sentences]
        for batch in batches_of(Encoding(sentences, schema, longest), 8):
            items = zip(batch.sentence, batch.position, classifier(batch).argmax(1), strict=True)
            for sentence, position, label in items:
                answers[sentence][position] = schema.labels[label]
        return IOB1 if share_begun_inside(answers) >= IOB1_SHARE else IOB2

    def _schema_of(self, backbone: str) -> Schema:
        config = classifier_config(backbone)
        task = task_of(config)
        labels = self.labels or labels_of(config)
        assert task is not None
        require(
            len(set(labels)) == len(labels) == config.num_labels,
            f"{backbone!r} needs {config.num_labels} different names for its labels, not {quoted(labels)}. Set labels.",
        )
        return self.own_schema(Schema(task, tuple(labels), replace(Tokenizer.from_pretrained(backbone), prompt="")))

    def build_network(self, schema: Schema) -> nn.ModuleDict:
        if self.stored is None:
            members = [self._pretrained_member(backbone, schema) for backbone in self.backbones]
        else:
            members = [
                Member(FineTunedClassifier.from_config(config), Schema.from_dict(own) if own else schema, schema)
                for config, own in zip(self.stored["configs"], self.stored["schemas"], strict=True)
            ]
        network = nn.ModuleDict({str(index): member for index, member in enumerate(members)})
        replace_dropout(network, nn.Dropout, QuickDropout)
        return network

    def _pretrained_member(self, backbone: str, shared: Schema) -> Member:
        own = shared if backbone == self.backbones[0] else self._schema_of(backbone)
        require(
            own.task == shared.task and sorted(own.labels) == sorted(shared.labels),
            f"An ensemble needs one task and one set of labels. {self.backbones[0]!r} has {quoted(shared.labels)}, and "
            f"{backbone!r} has {quoted(own.labels)}.",
        )
        classifier = FineTunedClassifier.from_pretrained(backbone)
        check_on_padded_row(classifier, classifier, own, f"{backbone!r} gives a text other logits beside a longer one")
        return Member(classifier, own, shared)

    def architecture(self) -> dict[str, Any]:
        return {
            "configs": [member.classifier.config for member in self.members],
            "schemas": [None if member.schema == self.schema else member.schema.to_dict() for member in self.members],
        }

    def fit_statistics(self, loader: DataLoader) -> None:
        rows = embed(self, loader, lambda batch: self._of_each_member(batch)[1]).labelled
        self.distance.fit(rows.features, rows.target, len(self.data.labels), rows.weight)

    def logits_and_features(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The first model's."""
        return self.members[0].logits_and_features(batch)

    def _of_each_member(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits, features = zip(*(member.logits_and_features(batch) for member in self.members), strict=True)
        return torch.stack(logits), torch.cat(features, -1)

    def forward(self, batch: Batch) -> Tensor:
        """The first model's logits."""
        return self.members[0](batch)

    def sample(self, batch: Batch) -> Prediction:
        logits = None
        scores = {}
        if self.has_distance:
            logits, features = self._of_each_member(batch)
            scores["distance"] = self.distance(features)
        if self.is_random:
            logits = self._with_dropout(batch)
        elif logits is None:
            logits = torch.stack([member(batch) for member in self.members])
        return Prediction(logits, batch.sentence, scores)

    def _with_dropout(self, batch: Batch) -> Tensor:
        with dropout_mode(self.network, on=True), seeded_noise(self.device):
            logits = torch.stack([member(batch) for member in self.members for _ in range(self.num_samples)])
        require(
            self.calibrator or not torch.equal(logits[0], logits[1]),
            f"{self.backbones[0]!r} has no dropout, so every sample is the same. Set num_samples to 1.",
        )
        return logits
