"""What a test found, as the page of one run needs it: from memory, or from the run's files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from uq_nlp.calibration import Decisions
from uq_nlp.errors import require
from uq_nlp.io.files import read_json
from uq_nlp.io.prediction_files import FORMAT_VERSION, read_decisions, read_predictions
from uq_nlp.outputs import OUT_OF_FOLD, Outputs
from uq_nlp.results.intervals import Rate
from uq_nlp.results.rates import Answers, ClassRates, answers_of, class_rates, decision_rates, task_rates
from uq_nlp.results.storage import METRICS_FILE, read_evidence


@dataclass(frozen=True)
class Split:
    """A split's outputs, and its decisions if the model is calibrated."""

    name: str
    outputs: Outputs
    decisions: Decisions | None

    @property
    def served(self) -> Outputs:
        """With the probabilities that ``predict`` would give."""
        return self.decisions.scaled if self.decisions else self.outputs

    @cached_property
    def rates(self) -> dict[str, Rate]:
        """Those that have any items."""
        rates = task_rates(self.served) | (decision_rates(self.decisions) if self.decisions else {})
        return {name: rate for name, rate in rates.items() if rate.count}

    @cached_property
    def answers(self) -> Answers:
        return answers_of(self.served, self.decisions)

    @cached_property
    def classes(self) -> list[ClassRates]:
        """From the lowest recall up."""
        return class_rates(self.served, self.decisions)


@dataclass(frozen=True)
class Tested:
    """A test's splits, the content of its ``metrics.json``, and the words behind some of the main split's answers."""

    splits: list[Split]
    metrics: Mapping[str, Any]
    evidence: Mapping[int, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Tested":
        metrics = read_json(folder / METRICS_FILE, FORMAT_VERSION)
        splits = []
        for name in (key.removesuffix("/num_items") for key in metrics if key.endswith("/num_items")):
            path = folder / "predictions" / f"{name}.parquet"
            require(path.is_file(), f"The page needs {path}. Test the run again.")
            splits.append(Split(name, outputs := read_predictions(path), read_decisions(path, outputs)))
        return cls(splits, metrics, read_evidence(folder))

    @property
    def main(self) -> Split:
        """The split that the others are the OOD sets of."""
        return next((one for one in self.splits if one.name in ("test", OUT_OF_FOLD)), self.splits[0])

    @property
    def others(self) -> list[Split]:
        return [one for one in self.splits if one is not self.main]

    @property
    def ood_score(self) -> str:
        """That of the flag, if it is known to be one of the outputs' scores, and otherwise the headline score."""
        flagged_by = self.metrics.get("settings/ood_score")
        if flagged_by in self.main.outputs.scores:
            return str(flagged_by)
        return self.metrics.get("settings/headline_score", "entropy")
