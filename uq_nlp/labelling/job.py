"""`LabellingJob`: one folder, from no labels to a labelled file."""

import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from uq_nlp.data.unlabelled import ListedLabels
from uq_nlp.errors import require
from uq_nlp.io.columns import label_name
from uq_nlp.io.files import local_path
from uq_nlp.io.limits import MAX_LABELS
from uq_nlp.io.spelling import as_spelled
from uq_nlp.io.table_files import beside
from uq_nlp.io.tables import as_plain
from uq_nlp.labelling.answers import as_answers, note_new_classes
from uq_nlp.labelling.drawing import drawn_rows
from uq_nlp.labelling.log import Log
from uq_nlp.labelling.model_answers import ModelAnswers
from uq_nlp.labelling.pacing import is_worth_teaching, round_size
from uq_nlp.labelling.progress import Progress, Stage
from uq_nlp.labelling.promises import Promises
from uq_nlp.labelling.settings import JobSettings
from uq_nlp.labelling.state import MODELS_FOLDER, State
from uq_nlp.labelling.texts import Texts
from uq_nlp.tasks import Task

if TYPE_CHECKING:
    from uq_nlp.labelling.results import Outcome
    from uq_nlp.labelling.teaching import Teacher


class LabellingJob:
    """Labels a whole file with a guarantee, while a person reads as little of it as may be.

    The person first teaches a model, then labels a random sample that checks it, and last reads the rows that it cannot
    be trusted with. `start` makes a job, and this opens one. Threads and processes may share a job.

    Args:
        folder: The job's.
        progress: Show how far the encoder has come, the one time that it reads the file.
    """

    def __init__(self, folder: str | Path, progress: bool = False) -> None:
        self.folder = local_path(folder).absolute()
        self.settings = JobSettings.read(self.folder)
        self.task = Task(self.settings.task)
        copy = self.folder / self.settings.input_file
        self.texts = Texts.read(copy, self.settings.text_column, self.settings.encoding)
        require(
            self.texts.digest == self.settings.digest,
            f"{copy} has changed since the job began, so its labels could land on other rows. Restore it.",
        )
        self._shows_progress = progress
        self._log = Log(self.folder)
        self._state = State(self.texts, dict(self.settings.labels))
        self._thread_lock = threading.RLock()
        self._answers: tuple[str, ModelAnswers] | None = None

    @classmethod
    def start(
        cls,
        input: Any,
        labels: ListedLabels,
        max_error: float | None = None,
        folder: str | Path = "job",
        *,
        min_recall: Mapping[str, float] | None = None,
        confidence: float = 0.9,
        multi_label: bool = False,
        text_column: list[str] | str | None = None,
        cheap_column: str | None = None,
        encoding: str = "utf-8",
        backbone: str | Path | None = None,
        seed: int = 0,
        progress: bool = False,
    ) -> "LabellingJob":
        """Make a job in a new folder. The same call again opens it.

        Args:
            input: The texts, as ``predict`` takes them. The job keeps a copy, and reads no labels from it.
            labels: The classes' names, or a mapping from each to what it means.
            max_error: The share of the whole file's rows that may end with a wrong label.
            folder: Where the job is kept.
            min_recall: The share of a class's rows that must end with its label, as in ``{"include": 0.95}``.
            confidence: The probability that all that is asked holds.
            multi_label: Whether a text may have any number of labels.
            text_column: The text's column or columns. Unset: "text".
            cheap_column: A column with another model's answers, which serve as evidence.
            encoding: The input's.
            backbone: The encoder. Unset: that which ``fit`` would choose.
            seed: Draws the check's sample.
            progress: As for the class.
        """
        from uq_nlp.labelling.starting import start_job  # Slow to import, and a job that is under way does without.

        task = Task.MULTI_LABEL if multi_label else Task.CLASSIFICATION
        promises = (max_error, min_recall, confidence)
        start_job(
            input, local_path(folder), labels, task, *promises, text_column, cheap_column, encoding, backbone, seed
        )
        return cls(folder, progress)

    @contextmanager
    def current(self) -> Iterator[State]:
        """The state with all events so far. No other comes until the block ends."""
        with self._thread_lock, self._log.lock:
            for event in self._log.unread():
                self._state.take(event)
            yield self._state

    # What a person says

    def add(
        self, rows: Iterable[int], labels: Iterable[Any], *, sheet: str | None = None, request: str | None = None
    ) -> None:
        """Take a person's labels, all of them or none. They are on the disk when this returns.

        A row that has a label gets the new one. A label that is no class yet becomes one, with a notice.

        Args:
            rows: Their numbers, as `next_rows` gives them.
            labels: One for each, or in a multi-label job a list for each. None or ``"?"`` skips a row.
            sheet: The name of the sheet that they came from.
            request: A name for this call, so that repeating it changes nothing.
        """
        require(not isinstance(labels, str) and isinstance(rows, Iterable), "Give a list of rows, and one of labels.")
        rows = [as_plain(row) for row in rows]
        labels = list(labels)
        require(len(rows) == len(labels), f"There are {len(rows)} rows and {len(labels)} labels. Give one for each.")
        self.texts.texts_at(rows)
        with self.current() as state:
            if not rows or request in state.requests:
                return
            classes = self.classes
            answers = as_answers(labels, [f"{sheet or 'The input'}, row {row}" for row in rows], self.task, classes)
            given = self.task.named(label for answer in answers for label in answer or ())
            new = [label for label in dict.fromkeys(given) if label not in classes]
            require(len(classes) + len(new) <= MAX_LABELS, f"A job takes up to {MAX_LABELS:,} classes.")
            note_new_classes(new, classes)
            source = {name: value for name, value in (("sheet", sheet), ("request", request)) if value}
            self._log.append("labels", rows=[*map(int, rows)], labels=answers, new_classes=new, **source)

    def withdraw(self, rows: Iterable[int], *, request: str | None = None) -> None:
        """Take back the answers for some rows, as if they had not been asked yet."""
        rows = [as_plain(row) for row in rows]
        self.texts.texts_at(rows)
        with self.current() as state:
            if request not in state.requests:
                self._log.append("withdrawn", rows=[*map(int, rows)], request=request)

    def add_class(self, name: str, description: str = "") -> str:
        """Add a class, or describe one anew. It gives the class's name as the job spells it."""
        name = label_name(name)
        require(name.strip("?") and self.task.named([name]), f"A class cannot be called {name!r}.")
        with self.current():
            classes = self.classes
            require(len(classes) < MAX_LABELS, f"A job takes up to {MAX_LABELS:,} classes.")
            name = as_spelled(name, classes)
            self._log.append("class", name=name, description=description.strip() or classes.get(name, ""))
        return name

    def remove_class(self, name: str) -> None:
        """Take back a class that `add_class` added. No text may have it."""
        with self.current() as state:
            classes = self.classes
            name = as_spelled(name, classes)
            require(name in classes, f"There is no class {name!r}.")
            require(name not in self.settings.labels, f"{name!r} was listed at the start, and stays.")
            is_given = any(name in answer for answer in state.labelled.values())
            require(not is_given, f"Some texts have the label {name!r}. First change those earlier answers.")
            is_predicted = state.check is not None and self.promises(state).gives(name).any()
            require(not is_predicted, f"The frozen model gives {name!r} to some texts, so it stays.")
            self._log.append("class_removed", name=name)

    @property
    def classes(self) -> dict[str, str]:
        """Those that were listed or added, and any others that a row has now, each with its description."""
        with self.current() as state:
            given = self.task.named(label for answer in state.labelled.values() for label in answer)
            return state.classes | {label: "" for label in given if label not in state.classes}

    # What is asked next

    def next_rows(self, count: int | None = None) -> pd.DataFrame:
        """Up to so many rows to label: ``row``, and the input's columns. There are none once the job is done.

        They are all of one stage, and are asked again until they have an answer. After each round, it refits.
        """
        require(count is None or count >= 1, f"count must be at least 1, not {count}.")
        self.advance(count)
        rows = self.texts.first_row[self.waiting()[1][:count]].tolist()
        table = pd.DataFrame([beside(self.texts.rows[row].columns, {"row": row}) for row in rows] or {"row": []})
        return table[["row", *table.columns.drop("row")]]

    def waiting(self) -> tuple[Stage, list[int]]:
        """The stage, and the texts that it is still to ask. While it teaches, none means that `advance` is due."""
        with self.current() as state:
            if state.check is None:
                picks = state.unanswered(state.rounds[-1].picks) if state.rounds else []
                return "learn" if len(state.answers) < len(self.texts) else "done", picks
            owed = state.unanswered(state.check.outside)
            if state.checked is None:
                return ("learn", owed) if owed else ("check", state.unanswered(state.sampled_texts))
            if again := state.unanswered(state.sampled_texts):
                return "check", again
            texts = owed + state.unanswered(self.promises(state).to_read(state.checked))
            return "finish" if texts else "done", texts

    @property
    def progress(self) -> Progress:
        """The stage, and how many texts are probably left."""
        with self.current() as state:
            stage, waiting = self.waiting()
            read = len(state.answers)
            left: float | None = len(waiting)
            if state.check and state.checked is None:
                left = len(state.unanswered(state.check.outside + state.sampled_texts)) + state.check.expected
            elif stage == "learn":
                latest = state.rounds[-1] if state.rounds else None
                left = max(latest.expected + latest.taught - read, len(waiting)) if latest and latest.taught else None
            return Progress(
                stage, read, None if left is None else min(round(left), len(self.texts) - read), len(self.texts)
            )

    def advance(self, count: int | None = None, early: bool = False) -> None:
        """If the round is complete, refit, and then either pick the next one or freeze the model and draw the check.

        Args:
            count: The next round has at least this many texts.
            early: Do so even if some of the round are still to be answered. Those stay the first to be asked.
        """
        with self.current() as state:
            stage, waiting = self.waiting()
            if state.check or stage == "done" or (waiting and not early):
                return
            before = state.copy()
            labels = list(self.classes)
        fitted = self.teacher.fit(before, labels)
        answers = ModelAnswers.of(fitted.outputs, list(self.settings.min_recall))
        name = f"{uuid.uuid4().hex[:12]}.npz"
        answers.write(self.folder / MODELS_FOLDER / name)

        is_open = before.is_open()
        promises = Promises(self.settings, before, answers)
        taught = len(before.answers)
        now = promises.plan(np.flatnonzero(is_open))
        is_open[waiting] = False
        size = max(round_size(len(self.texts), taught), count or 0)
        picks = self.teacher.picks(fitted.outputs, is_open, size, is_first=not before.labelled)
        is_open[picks] = False
        after = promises.plan(np.flatnonzero(is_open))
        goes_on = bool(picks) and is_worth_teaching(len(self.texts), taught, len(waiting) + len(picks), now, after)

        with self.current() as state:
            if state.check or len(state.rounds) > len(before.rounds):  # Another process was quicker.
                (self.folder / MODELS_FOLDER / name).unlink()
                return
            if goes_on:
                self.teacher.keep(fitted, name, waiting + picks)
                rows = self.texts.first_row[waiting + picks].tolist()
                self._log.append("round", rows=rows, model=name, taught=taught, expected=round(now.reading, 1))
            else:
                self._freeze(Promises(self.settings, state, answers), name, waiting)
            for earlier in before.rounds[-1:]:
                (self.folder / MODELS_FOLDER / earlier.model).unlink(missing_ok=True)

    def _freeze(self, promises: Promises, model: str, shown: Sequence[int]) -> None:
        """A text that may have been shown with the model's answer stays outside the check, and must be read."""
        is_open = promises.state.is_open()
        is_open[list(shown)] = False
        plan = promises.plan(np.flatnonzero(is_open), is_final=True)
        sample, passed = drawn_rows(self.texts, is_open, plan, self.settings.seed)
        outside = self.texts.first_row[~is_open].tolist()
        expected = round(plan.after_check, 1)
        self._log.append("check", model=model, outside=outside, sample=sample, passed=passed, expected=expected)

    @cached_property
    def teacher(self) -> "Teacher":
        """The first use runs the encoder over any texts that it has not read."""
        from uq_nlp.labelling.teaching import Teacher  # Only a refit needs PyTorch.

        return Teacher(self.folder, self.settings, self.texts, self._shows_progress)

    def model_answers(self, state: State) -> ModelAnswers:
        """Those of the frozen model, or else of the latest. It is for within `current`."""
        name = (state.check or state.rounds[-1]).model
        if self._answers is None or self._answers[0] != name:
            self._answers = (name, ModelAnswers.read(self.folder / MODELS_FOLDER / name))
        return self._answers[1]

    def likeliest(self, text: int) -> dict[str, float]:
        """The latest model's likeliest labels for a text. Once it is frozen there are none, as they would sway."""
        with self.current() as state:
            if state.check or not state.rounds:
                return {}
            answers = self.model_answers(state)
        labels = answers.labels[answers.likeliest[text]].tolist()
        return dict(zip(labels, answers.likeliest_probs[text].tolist(), strict=True))

    def promises(self, state: State) -> Promises:
        return Promises(self.settings, state, self.model_answers(state))

    # The result

    def outcome(self) -> "Outcome":
        """The labelled rows with their guarantee and the classes' shares, once the job is done. It writes nothing."""
        from uq_nlp.labelling.results import Outcome

        with self.current() as state:
            progress = self.progress
            require(progress.stage == "done", f"The job is not done, so nothing is guaranteed yet. {progress}")
            return Outcome.of(self.settings, state, self.classes, self.promises(state) if state.check else None)

    def write_results(self) -> Path:
        """Write the labelled file, the shares, the page and a checkpoint, unless they are there. Give their folder."""
        from uq_nlp.labelling.result_files import write_checkpoint, write_tables

        outcome = self.outcome()
        folder = write_tables(self.folder, outcome)
        write_checkpoint(folder, outcome, self.teacher.frozen)
        return folder

    def result(self) -> pd.DataFrame:
        """The input's rows, with ``label``, ``labelled_by`` and ``confidence``. It also does `write_results`."""
        self.write_results()
        return pd.DataFrame(self.outcome().rows)
