"""One label for each word."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from uq_nlp.errors import quoted, require
from uq_nlp.tasks.entities import Entities
from uq_nlp.tasks.tags import are_entity_tags, entity_types, read_tags, stray_tags
from uq_nlp.tasks.task import IGNORE_INDEX, Input, Result, Task


class Tagging(Task, name="tagging"):
    """A word is an item. With entity tags the unit of error is an entity, and otherwise a word."""

    item_name = "words"
    part_of_input = "a word or more of "
    renaming_example = """{"person": "PER", "product": "O"}"""

    text_columns = ("words", "tokens", "word", "token")
    label_columns = ("labels", "tags", "label", "tag")
    span_columns = ("spans", "entities")
    place_columns = ("sentence", "position")
    most_text_columns = 1

    vocab_size = 2000
    keeps_case = True  # It marks names and parts of speech.
    own_measures = ("coverage", "token_tau", "conformal/sentence_coverage")

    def answer_name(self, labels: Sequence[str]) -> str:
        return "entities" if self.has_entities(labels) else "words"

    def covered(self, share: str, labels: Sequence[str]) -> str:
        words = "entities' words" if self.has_entities(labels) else "words"
        return f"the label of {share} of the {words}"

    def sizes(self, sentences: Sequence[Sequence[str]]) -> dict[str, int]:
        return {"sentences": len(sentences), "words": sum(map(len, sentences))}

    def item_texts(self, segments: Sequence[str]) -> Sequence[str]:
        return segments

    def segments_of(self, words: Sequence[str], num_texts: int) -> list[str]:
        return list(words)

    def sentence_indices(self, names: Any, num_items: int) -> np.ndarray:
        require(names is not None and len(names) == num_items, "In tagging, give sentence=, with each word's sentence.")
        numbers: dict[Any, int] = {}
        indices = np.array([numbers.setdefault(name, len(numbers)) for name in np.asarray(names).tolist()], int)
        require(
            (np.diff(indices) >= 0).all(), "The words of a sentence must stand together. Sort the rows by sentence."
        )
        return indices

    def word_counts(self, item_texts: Sequence[str], sentence_lengths: Sequence[int]) -> Sequence[int]:
        return sentence_lengths

    def has_entities(self, labels: Sequence[str]) -> bool:
        return are_entity_tags(labels)

    def entity_types(self, labels: Sequence[str]) -> dict[str, str]:
        return {label: tag.type for label, tag in zip(labels, read_tags(labels), strict=True) if tag and tag.type}

    def stray_labels(self, counts: Counter[str]) -> list[str]:
        return stray_tags(counts)

    def doubt_about(self, labels: Sequence[str]) -> str | None:
        if self.has_entities(labels):
            return None
        if all(re.fullmatch("-?[0-9]+", label) for label in labels):
            return "The tags are numbers, so there are no entities and no entity measures."
        if "O" in labels or any(tag and tag.place == "B" and tag.type for tag in read_tags(labels)):
            return f"The tags ({quoted(labels, 4)}) are in no known scheme, so there are no entity measures."
        return None

    def readout(self, pooling: str) -> str:
        return "ends"

    def batch_labels(self, batch: Mapping[str, np.ndarray]) -> np.ndarray:
        labels = np.full_like(batch["input_ids"], IGNORE_INDEX)
        labels[batch["row"], batch["first_piece"]] = batch["target"]
        return labels

    def table_part(self, labels: Sequence[str]) -> str:
        return self.answer_name(labels)

    def results(
        self,
        inputs: Sequence[Input],
        items: Sequence[Result],
        uncertainties: Sequence[Result],
        labels: Sequence[str],
        undecided: Result,
    ) -> list[Result]:
        results = []
        remaining = iter(items)
        scores = iter(uncertainties)
        for given in inputs:
            own = zip(given.segments, given.spans, islice(remaining, len(given.spans)), strict=True)
            words = [{"text": word, "start": start, "end": end, **item} for word, (start, end), item in own]
            if words:
                results.append(given.head | _decided(words) | {"uncertainty": next(scores), "words": words})
            else:
                results.append(given.head | undecided | {"uncertainty": {}, "words": []})
        if self.has_entities(labels):
            _add_entities(results, labels)
        return results


def _decided(words: Sequence[Result]) -> Result:
    """A sentence or an entity is answered only if all its words are."""
    abstain = None if words[0]["abstain"] is None else any(word["abstain"] for word in words)
    return {"abstain": abstain, "unfamiliar": words[0]["unfamiliar"], "familiarity": words[0]["familiarity"]}


def _add_entities(results: Sequence[Result], labels: Sequence[str]) -> None:
    for result in results:
        result["entities"] = []
    words = [word for result in results for word in result["words"]]
    if not words:
        return
    ids = {label: index for index, label in enumerate(labels)}
    types = entity_types(labels)
    tags = np.array([ids[word["label"]] for word in words])
    sentence = np.repeat(np.arange(len(results)), [len(result["words"]) for result in results])
    found = Entities.of(tags, sentence, labels)
    for first, last in zip(found.first.tolist(), found.last.tolist(), strict=True):
        result = results[sentence[first]]
        own = words[first : last + 1]
        start = own[0]["start"]
        end = own[-1]["end"]
        entity = {"text": result["text"][start:end], "start": start, "end": end, "label": types[tags[first]]}
        entity["confidence"] = min(word["confidence"] for word in own)
        result["entities"].append(entity | _decided(own))
