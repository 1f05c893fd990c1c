"""One label for each text."""

from collections.abc import Sequence

from uq_nlp.tasks.task import Input, Result, Task


class Classification(Task, name="classification"):
    """A text is an item, and the unit of error."""

    own_measures = ("coverage",)

    def text_classes(self, labels: Sequence[str]) -> Sequence[str]:
        return labels

    def class_of(self, labels: Sequence[str | None]) -> str | None:
        return labels[0] if labels else None

    def results(
        self,
        inputs: Sequence[Input],
        items: Sequence[Result],
        uncertainties: Sequence[Result],
        labels: Sequence[str],
        undecided: Result,
    ) -> list[Result]:
        remaining = iter(items)
        return [given.head | (next(remaining) if given.segments else _no_label(undecided)) for given in inputs]


def _no_label(undecided: Result) -> Result:
    return {
        "label": None,
        "confidence": None,
        "alternatives": [],
        "prediction_set": [],
        **undecided,
        "uncertainty": {},
        "truncated": False,
    }
