import multiprocessing
import random
import time
from pathlib import Path

import pytest

from tests.labelling.making import WORDS
from uq_nlp import LabellingJob
from uq_nlp.errors import InputError

LABELS = list(WORDS)


def labelled(job):
    with job.current() as state:
        return {text: label for text, (label,) in state.labelled.items()}


def test_half_a_line_is_no_event_and_harms_no_later_one(fresh):
    fresh.add([0], ["fine"])
    with Path("job/log.jsonl").open("a") as log:
        log.write('{"event": "labels", "rows": [1')
    LabellingJob("job").add([2], ["room"])
    assert labelled(fresh) == labelled(LabellingJob("job")) == {0: "fine", 2: "room"}


def test_a_damaged_line_is_named(fresh):
    Path("job/log.jsonl").write_text("{\n")
    with pytest.raises(InputError, match="line 1 is damaged"):
        labelled(LabellingJob("job"))


def label_on(rows, accepted):
    job = LabellingJob("job")
    for row in rows:
        job.add([row], [LABELS[row % 3]])
        accepted.send(row)


def started(rows):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=label_on, args=(rows, theirs))
    process.start()
    theirs.close()
    return process, ours


@pytest.mark.slow
def test_two_processes_lose_no_label(fresh):
    for process, _ in [started(range(first, 400, 2)) for first in (0, 1)]:
        process.join()
    assert labelled(fresh) == {row: LABELS[row % 3] for row in range(400)}


@pytest.mark.slow
def test_twenty_kills_lose_no_label_that_was_accepted(fresh):
    generator = random.Random(0)
    for _ in range(20):
        fresh.withdraw(range(400))
        process, pipe = started(generator.sample(range(400), 400) * 100)
        accepted = [pipe.recv()]
        time.sleep(generator.random() * 0.05)
        process.kill()
        process.join()
        with pytest.raises(EOFError):  # noqa: PT012
            while True:
                accepted.append(pipe.recv())
        assert process.exitcode == -9
        assert labelled(LabellingJob("job")).items() >= {row: LABELS[row % 3] for row in accepted}.items()
