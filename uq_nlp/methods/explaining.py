"""The words behind a method's answers."""

from collections.abc import Sequence

import torch

from uq_nlp.data.batching import collate
from uq_nlp.data.encoding import Encoding
from uq_nlp.data.evidence import WordEffects, word_effects
from uq_nlp.methods.base import Method


@torch.no_grad()
def explained(method: Method, sentences: Sequence[Sequence[str]], max_length: int) -> list[WordEffects]:
    """Those of each sentence's texts, or none if the method cannot explain. It must be in evaluation mode."""
    schema = method.schema
    assert schema is not None
    encoding = Encoding(sentences, schema, max_length)
    found: list[WordEffects] = []
    for row in encoding.rows:
        prediction = method.sample(collate([row], schema.tokenizer.pad_id, schema.task).to(method.device))
        if prediction.effects is None:
            return []
        effects = {name: values.cpu().numpy() for name, values in prediction.effects().items()}
        found += word_effects(encoding, [row], effects)
    return found
