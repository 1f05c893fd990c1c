"""Small files whose labels a tiny encoder can learn, and a script that plays the person."""

import random

import pandas as pd

from uq_nlp import LabellingJob

WORDS = {
    "fine": ["overdue penalty", "late charges", "paying debts"],
    "hours": ["opening times", "closing tonight", "holiday schedule"],
    "room": ["meeting space", "booking desks", "quiet booth"],
}
FILLERS = "please could you tell me about the my our hello thanks today again now maybe".split()  # noqa: SIM905


def requests(count=400, noise=0.03, seed=0):
    """Distinct texts. Some have a label that nothing in them shows."""
    generator = random.Random(seed)
    rows = {}
    while len(rows) < count:
        label = generator.choices(list(WORDS), [6, 3, 1])[0]
        text = " ".join([*generator.sample(FILLERS, 3), generator.choice(WORDS[label])])
        rows[text] = generator.choice(list(WORDS)) if generator.random() < noise else label
    return pd.DataFrame({"id": [f"{one:04}" for one in range(count)], "text": list(rows), "label": list(rows.values())})


def start(table, backbone, folder="job", **asked):
    asked = {"max_error": 0.1, "labels": list(WORDS)} | asked
    return LabellingJob.start(table.drop(columns="label"), folder=folder, backbone=backbone, **asked)


def play(job, table, until="done"):
    """Give the table's labels until a stage begins, and say which rows were asked."""
    asked = []
    while len(rows := job.next_rows()) and job.progress.stage != until:
        job.add(rows["row"], table.label[rows["row"]])
        asked += rows["row"].tolist()
    return asked
