"""The results of ``predict`` as the rows of a table, and as CoNLL."""

from collections.abc import Iterator, Sequence
from itertools import count

from uq_nlp.calibration import Calibrator
from uq_nlp.calibration.decisions import ALTERNATIVES
from uq_nlp.io.origins import Marks
from uq_nlp.io.table_files import Cells, beside
from uq_nlp.outputs import SCORE
from uq_nlp.tasks.task import Result

DECISION = ("confidence", "abstain", "unfamiliar", "familiarity")


class AnswerTable:
    """A row for each classified text. A tagger has one for each entity, or without entity tags for each word.

    Attributes:
        columns: Those that it adds. The scores join them with the first answer.
    """

    def __init__(self, calibrator: Calibrator, part: str | None, explains: bool = False) -> None:
        self._part = part
        self._ranks = range(2, min(ALTERNATIVES, len(calibrator.labels)) + 1)
        self._unit = "entity" if self._part == "entities" else "word"
        self.columns = [*(("row", self._unit, "start", "end") if self._part else ()), "prediction", *DECISION]
        self._answer_key = calibrator.task.answer_key
        if self._answer_key == "labels":
            self.columns += ["open", "prediction_set", *(f"prob/{label}" for label in calibrator.labels), "truncated"]
        elif self._part != "entities":
            others = (f"{name}_{rank}" for rank in self._ranks for name in ("alternative", "probability"))
            self.columns += ["prediction_set", *others, "truncated"]
        if explains:
            self.columns.append("evidence")
        self._numbers = count()

    def rows(self, given: Sequence[Cells], results: Sequence[Result]) -> Iterator[Cells]:
        for columns, result in zip(given, results, strict=True):
            number = next(self._numbers)
            # Beside a prediction, a label is taken for a person's.
            key = self._answer_key
            reserved = [key] if "confidence" in columns and Marks.of(columns).holds_answers(key) else []
            for item in result[self._part] if self._part else [result]:
                cells = item | {"row": number, self._unit: item.get("text"), "prediction": item[key]}
                cells |= {f"prob/{label}": prob for label, prob in item.get("probabilities", {}).items()}
                cells["evidence"] = [_shown(word) for word in item.get("evidence", [])]
                others = [one for one in item.get("alternatives", []) if one["label"] != item["label"]]
                for rank, one in zip(self._ranks, others, strict=False):
                    cells |= {f"alternative_{rank}": one["label"], f"probability_{rank}": one["probability"]}
                scores = {SCORE + name: value for name, value in item.get("uncertainty", {}).items()}
                self.columns += [name for name in scores if name not in self.columns]
                yield beside(columns, {name: cells.get(name) for name in self.columns} | scores, reserved)


def _shown(word: Result) -> str:
    return f"{word['label']}: {word['text']}" if "label" in word else word["text"]


def conll_lines(result: Result) -> bytes:
    """Each word with its tag, its confidence and, under ``max_error``, whether it is answered. Then a blank line."""
    lines = []
    for word in result["words"]:
        cells = [" ".join(word["text"].split()) or "_", word["label"], f"{word['confidence']:.4f}"]
        if word["abstain"] is not None:
            cells.append("abstain" if word["abstain"] else "answer")
        lines.append("\t".join(cells) + "\n")
    return "".join([*lines, "\n"]).encode(errors="backslashreplace")
