"""The slow work behind the page: the encoder's pass, the refits, the words for each class, and the checkpoint."""

import threading
import traceback

from uq_nlp.errors import InputError, first_line
from uq_nlp.labelling import LabellingJob
from uq_nlp.labelling.pacing import round_size

AHEAD = 25
"""How many texts a page holds, so that it never waits for the next."""
EXPLAINED_CLASSES = 3
PAUSE = 1.0
"""The seconds between looks at the job, which another process may change too."""


class Worker(threading.Thread):
    """It refits while the last fifth of a round is being labelled.

    Attributes:
        words: For a text and each of its likeliest classes, where the words stand that speak for it.
        doing: What a person who has nothing to label is waiting for.
        failure: Why it has stopped, if it has.
    """

    def __init__(self, job: LabellingJob) -> None:
        super().__init__(daemon=True)
        self.job = job
        self.words: dict[int, dict[str, list[tuple[int, int]]]] = {}
        self.doing = ""
        self.failure = ""
        self.stopped = threading.Event()
        self._written = -1

    def run(self) -> None:
        try:
            while not self.stopped.is_set():
                if not self._work():
                    self.stopped.wait(PAUSE)
        except Exception as error:  # The person at the page must hear of it, whatever it is.
            self.failure = f"{first_line(error)}."
            if not isinstance(error, InputError | OSError):
                traceback.print_exc()

    def _work(self) -> bool:
        """One step. Say whether there was any to take."""
        job = self.job
        with job.current() as state:
            stage, waiting = job.waiting()
            is_frozen = state.check is not None
            is_due = len(waiting) <= round_size(len(job.texts), len(state.answers)) // 5
            num_events = state.num_events
            self.doing = "Learning from your labels." if state.rounds else "Reading all the texts, once."
        if stage == "done" and num_events != self._written:
            job.write_results()
            self._written = num_events
            return True
        if stage != "learn" or is_frozen:
            return False
        if is_due:
            job.advance(early=True)
            return True
        for text in waiting[:AHEAD]:
            if text not in self.words:
                self.words[text] = job.teacher.evidence(text, list(job.likeliest(text))[:EXPLAINED_CLASSES])
                return True
        return False
