"""What a study prints as its runs end, with the time that is left."""

import statistics
from collections import defaultdict
from collections.abc import Iterable

from uq_nlp.report.printing import Say
from uq_nlp.study.grid import PlannedRun
from uq_nlp.study.records import RunRecord


def seconds_left(waiting: Iterable[PlannedRun], took: Iterable[tuple[PlannedRun, float]], slots: int) -> float | None:
    """Each run is expected to take as long as the finished ones most like it. None if there are none."""
    seconds = defaultdict(list)
    for run, time in took:
        for kin in _kin(run):
            seconds[kin].append(time)
    if not seconds:
        return None
    expected = [statistics.fmean(seconds[next(kin for kin in _kin(run) if kin in seconds)]) for run in waiting]
    return max([sum(expected) / max(slots, 1), *expected])


def _kin(run: PlannedRun) -> list[tuple[object, ...]]:
    return [(run.corpus, run.method, run.train_size), (run.corpus, run.method), (run.corpus,), ()]


def duration(seconds: float) -> str:
    """In the unit that suits.

    >>> [duration(seconds) for seconds in (42, 150, 9000)]
    ['42 s', '2.5 min', '2.5 h']
    """
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress:
    """Says a line for each run that ends, and each warning once."""

    def __init__(
        self, waiting: Iterable[PlannedRun], finished: Iterable[tuple[PlannedRun, RunRecord]], say: Say
    ) -> None:
        self._say = say
        self._waiting: dict[str, PlannedRun] = {run.name: run for run in waiting}
        self._took = [(run, _seconds(record)) for run, record in finished]
        self._total = len(self._waiting) + len(self._took)
        self._warned: set[str] = set()
        self.failed: dict[str, str] = {}

    def ended(self, name: str, record: RunRecord, slots: int) -> None:
        run = self._waiting.pop(name)
        if record.status == "finished":
            self._took.append((run, _seconds(record)))
            outcome = f"took {duration(_seconds(record))}."
        else:
            self.failed[name] = (record.error or "It left no outcome.").splitlines()[0]
            outcome = f"FAILED: {self.failed[name].rstrip('.')}."
        left = seconds_left(self._waiting.values(), self._took, slots)
        outlook = f" About {duration(left)} left." if left else ""
        self._say(f"[{self._total - len(self._waiting)}/{self._total}] {name} {outcome}{outlook}")
        for message in record.warnings:
            if message not in self._warned:
                self._warned.add(message)
                self._say(f"Warning in {name}: {message}")


def _seconds(record: RunRecord) -> float:
    return (record.fit_seconds or 0) + (record.test_seconds or 0)
