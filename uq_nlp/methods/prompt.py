"""A language model's prompt. Only its chat template can give special tokens: the user's text stays text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, takewhile, zip_longest
from typing import Any

import tokenizers

from uq_nlp.data.tokenizer import Tokenizer
from uq_nlp.errors import InputError, first_line, quoted, require
from uq_nlp.networks.label_scorer import PromptTokens

DEFAULT_TEMPLATE = "Classify the text with one of these labels:\n{labels}\n\n{examples}Text: {text}\nLabel:"
MESSAGE = "MESSAGE-OF-THE-USER"


@dataclass(frozen=True)
class Prompt:
    """A template with its labels and examples filled in.

    Attributes:
        before: The message up to the text, without the spaces just before that.
        space: Those spaces, which belong to the text's first token.
        after: The rest of the message.
        answer: What begins the answer: the template's last line, unless that holds the text.
        names: What the model is to say for each label.
    """

    before: str
    space: str
    after: str
    answer: str
    names: list[str]

    @classmethod
    def of(
        cls, template: str, labels: Sequence[str], descriptions: Mapping[str, str], examples: Mapping[str, list[str]]
    ) -> "Prompt":
        unknown = sorted({*descriptions, *examples} - set(labels))
        require(not unknown, f"descriptions or examples name {quoted(unknown)}, but the labels are {quoted(labels)}.")
        names = {label: " ".join(label.replace("_", " ").split()) for label in labels}
        lines = [
            f"- {name}: {descriptions[label]}" if label in descriptions else f"- {name}"
            for label, name in names.items()
        ]
        before, _, after = template.rstrip(" ").partition("{text}")
        lead = before.rpartition("{examples}")[2].rpartition("\n")[2]
        # A round of one example for each label at a time, since a model favours what it has seen last.
        rounds = zip_longest(*([(label, text) for text in texts] for label, texts in examples.items()))
        shown = [f"{lead}{text}{after} {names[label]}\n\n" for label, text in filter(None, chain(*rounds))]
        values = {"{labels}": "\n".join(lines), "{examples}": "".join(shown)}

        def filled(part: str) -> str:
            return re.sub(r"\{labels\}|\{examples\}", lambda found: values[found[0]], part)

        after, _, answer = after.rpartition("\n") if "\n" in after else (after, "", "")
        head = before.rstrip(" ")
        return cls(filled(head), before[len(head) :], filled(after), filled(answer), list(names.values()))

    def tokens(self, tokenizer: Tokenizer, loaded: Any, chat: bool) -> PromptTokens:
        """``loaded`` is the same tokenizer as transformers has it, with its chat template if there is one."""

        def plain(text: str) -> list[int]:
            return tokenizer.going_on.pieces([text])[0] if text else []

        answer = self.answer
        if chat and loaded.chat_template:
            opening, closing = _around_a_message(loaded)
            head = opening.rstrip(" ")  # A space belongs to the word after it.
            prefix = loaded.encode(head, add_special_tokens=False) + plain(opening[len(head) :] + self.before)
            with_specials = tokenizers.Tokenizer.from_str(tokenizer.going_on.definition)
            after = plain(self.after) + with_specials.encode(closing, add_special_tokens=False).ids
        else:
            prefix = tokenizer.frame[0] + (tokenizer.pieces([self.before])[0] if self.before else [])
            after = []
            answer = f"{self.after}\n{answer}"
        start = answer + " " if self.answer else answer
        paths = [after + plain(start + name) for name in self.names]
        if any(later[: len(one)] == one for one, later in pairwise(sorted(paths))):
            # A label that begins another would always be the likelier, unless each has to end.
            paths = [after + plain(f"{start}{name}\n") for name in self.names]
        alike = [name for name, path in zip(self.names, paths, strict=True) if paths.count(path) > 1]
        require(not alike, f"The model cannot tell the labels {quoted(alike)} apart. Rename them with label_names.")
        shared = len([*takewhile(lambda ids: len(set(ids)) == 1, zip(after + plain(answer), *paths, strict=False))])
        require(shared, "The template needs a line after {text}, such as 'Label:'.")
        return PromptTokens(prefix, paths[0][:shared], [path[shared:] for path in paths])


def _around_a_message(loaded: Any) -> list[str]:
    """What a chat template puts before a user's message, and between that and the answer."""
    try:
        whole = loaded.apply_chat_template(
            [{"role": "user", "content": MESSAGE}], tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
    except Exception as error:  # A template can raise anything.
        raise InputError(f"The model's chat template fails: {first_line(error)}. Set chat to false.") from error
    require(whole.count(MESSAGE) == 1, "The model's chat template does not hold the message once. Set chat to false.")
    return whole.split(MESSAGE)
