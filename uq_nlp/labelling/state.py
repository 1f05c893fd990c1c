"""Where a job stands, as its log tells it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from uq_nlp.labelling.log import Event
from uq_nlp.labelling.texts import Texts

MODELS_FOLDER = "models"

Answer = tuple[str, ...] | None
"""A person's labels for a text. None is a skip."""


@dataclass(frozen=True)
class Round:
    """One of teaching.

    Attributes:
        picks: The texts to ask.
        model: The name of the file with its model's answers.
        taught: How many texts had been asked before it.
        expected: How many more a person would probably have read, had the teaching ended there.
    """

    picks: list[int]
    model: str
    taught: int
    expected: float

    @property
    def forecasts(self) -> str:
        """Where in the job's folder its model's logits for the picks are."""
        return forecasts_file(self.model)


def forecasts_file(model: str) -> str:
    return f"{MODELS_FOLDER}/forecasts_{model}"


@dataclass(frozen=True)
class Check:
    """What was fixed when the model was frozen.

    Attributes:
        model: The name of the file with its answers.
        outside: The texts that had been asked by then. The check speaks of all the others.
        sample: The rows that were drawn from those others, in the order of asking.
        passed: The rows of ``outside`` texts that the draw met. With the sample, they are a random one of the file.
        expected: How many texts a person would probably read after the sample.
    """

    model: str
    outside: list[int]
    sample: list[int]
    passed: list[int]
    expected: float


@dataclass
class State:
    """The outcome of a log's events.

    Attributes:
        texts: The job's.
        classes: Those that the user has listed or added, with their descriptions.
        answers: The latest for each text, the most recent last.
        rounds: In order.
        check: It is set once, and never changes.
        checked: Once the whole sample has been answered, each of its texts' answer then and all those since.
        sheet_cells: What was last taken from each sheet for each row.
        late_classes: Those that first came up after the model was frozen.
        num_events: How many it has taken.
        requests: The names that callers gave to their answers, so that none is taken twice.
    """

    texts: Texts
    classes: dict[str, str]
    answers: dict[int, Answer] = field(default_factory=dict)
    rounds: list[Round] = field(default_factory=list)
    check: Check | None = None
    checked: dict[int, list[Answer]] | None = None
    sheet_cells: dict[str, dict[int, Answer]] = field(default_factory=lambda: defaultdict(dict))
    late_classes: list[str] = field(default_factory=list)
    num_events: int = 0
    requests: set[str] = field(default_factory=set)

    def take(self, event: Event) -> None:
        self.num_events += 1
        if request := event.get("request"):
            self.requests.add(request)
        match event["event"]:
            case "labels":
                self._take_labels(event)
            case "withdrawn":
                for text in self._texts_at(event["rows"]):
                    self.answers.pop(text, None)
            case "class":
                self._note_class(event["name"])
                self.classes[event["name"]] = event["description"]
            case "class_removed":
                self.classes.pop(event["name"], None)
            case "round":
                self.rounds.append(
                    Round(self._texts_at(event["rows"]), event["model"], event["taught"], event["expected"])
                )
            case "check":
                outside = self._texts_at(event["outside"])
                self.check = Check(event["model"], outside, event["sample"], event["passed"], event["expected"])
        if self.check and self.checked is None and not self.unanswered(self.sampled_texts):
            self.checked = {text: [self.answers[text]] for text in self.sampled_texts}

    def _take_labels(self, event: Event) -> None:
        for name in event["new_classes"]:
            self._note_class(name)
        for row, text, labels in zip(event["rows"], self._texts_at(event["rows"]), event["labels"], strict=True):
            answer = None if labels is None else tuple(labels)
            self.answers.pop(text, None)
            self.answers[text] = answer
            if self.checked and text in self.checked:
                self.checked[text].append(answer)
            if sheet := event.get("sheet"):
                self.sheet_cells[sheet][row] = answer

    def _note_class(self, name: str) -> None:
        if self.check and name not in self.classes and name not in self.late_classes:
            self.late_classes.append(name)

    def _texts_at(self, rows: list[int]) -> list[int]:
        return self.texts.text_of[rows].tolist()

    @property
    def sampled_texts(self) -> list[int]:
        return list(dict.fromkeys(self._texts_at(self.check.sample))) if self.check else []

    @property
    def labelled(self) -> Mapping[int, tuple[str, ...]]:
        return {text: answer for text, answer in self.answers.items() if answer is not None}

    def unanswered(self, texts: list[int]) -> list[int]:
        return [text for text in texts if text not in self.answers]

    def is_open(self) -> np.ndarray:
        """``[texts]``, whether nobody has answered it."""
        is_open = np.ones(len(self.texts), bool)
        is_open[list(self.answers)] = False
        return is_open

    def copy(self) -> "State":
        """One that later events leave as it is, in all that a refit or a result reads."""
        checked = self.checked and {text: list(answers) for text, answers in self.checked.items()}
        return replace(
            self, classes=dict(self.classes), answers=dict(self.answers), rounds=list(self.rounds), checked=checked
        )
