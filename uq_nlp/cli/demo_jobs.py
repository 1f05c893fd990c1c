"""The first part of ``demo``: the two jobs that most users come for, on the sample requests."""

import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

import uq_nlp
from uq_nlp.api.quiet import in_private
from uq_nlp.data import TextClassificationDataModule
from uq_nlp.labelling.result_files import PAGE_FILE
from uq_nlp.labelling.summary import verdict
from uq_nlp.methods import FrozenTransformer
from uq_nlp.report.advice import advice
from uq_nlp.report.printing import print_table
from uq_nlp.report.tested import Tested

MAX_ERROR = 0.1
NEW_TEXTS = ["are you open on sunday", "can i keep this book another week", "what is the capital of Peru"]
WIDTH = 100


def show_a_fit(samples: Path, backbone: str, folder: Path) -> None:
    """From a labelled file to answers that say when to ask a person."""
    print(
        f"1. With labels: a fit on requests to a library, where {MAX_ERROR:.0%} of the answers may be wrong.\n",
        flush=True,
    )
    checkpoint = folder / "checkpoints" / "best.ckpt"
    quiet: dict[str, Any] = {"devices": 1, "logger": False, "enable_progress_bar": False}
    with in_private():
        if not checkpoint.exists():
            data = TextClassificationDataModule(samples / "intents_train.csv", test_file=samples / "intents_test.csv")
            uq_nlp.fit(FrozenTransformer(backbone, max_error=MAX_ERROR), data, output=folder, **quiet)
        uq_nlp.test(checkpoint, **quiet)
    columns = ["text", "label", "confidence", "abstain"]
    print_table(columns, ([answer[name] for name in columns] for answer in uq_nlp.load(checkpoint).predict(NEW_TEXTS)))
    for heading, text in advice(Tested.read(folder)).items():
        print(textwrap.fill(f"{heading}: {text}", WIDTH, subsequent_indent="  "))
    print(f"Its page: {folder / PAGE_FILE}\n", flush=True)


def show_a_labelling_job(samples: Path, backbone: str, folder: Path) -> None:
    """A script plays the person, with the sample's own labels."""
    print("2. With none: a job labels the same requests, and a script answers in a person's place.\n", flush=True)
    table = pd.concat([pd.read_csv(samples / f"intents_{split}.csv") for split in ("train", "test")], ignore_index=True)
    job = uq_nlp.LabellingJob.start(table[["text"]], sorted(set(table.label)), MAX_ERROR, folder, backbone=backbone)
    while len(rows := job.next_rows()):
        print(job.progress, flush=True)
        job.add(rows["row"], table.label[rows["row"]])
    print(*verdict(job.outcome()), sep="\n")
    print(f"In truth, {(job.result().label != table.label).mean():.1%} have.")
    print(f"Its page: {job.write_results() / PAGE_FILE}\n", flush=True)
