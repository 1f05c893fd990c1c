"""The files of a finished job. If a label changes afterwards, the new ones get a folder of their own."""

import shutil
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from uq_nlp.api.fitting import fit
from uq_nlp.api.quiet import in_private
from uq_nlp.data import MultiLabelDataModule, TextClassificationDataModule
from uq_nlp.data.label_texts import label_texts
from uq_nlp.errors import DataWarning
from uq_nlp.io.files import read_json, write_json, write_text
from uq_nlp.io.origins import AT_RANDOM, SUGGESTED
from uq_nlp.io.table_files import WRITERS, Cells, write_table
from uq_nlp.labelling import summary
from uq_nlp.labelling.results import Outcome
from uq_nlp.labelling.settings import FORMAT_VERSION
from uq_nlp.methods import FrozenTransformer
from uq_nlp.methods.stored_frozen import StoredFrozen
from uq_nlp.report.pages import render

FACTS_FILE = "guarantee.json"
SHARES_FILE = "shares.csv"
PAGE_FILE = "report.html"
TRAINING_FILE = "peoples_labels.jsonl"
MODEL_FOLDER = "model"
CHECKPOINT = f"{MODEL_FOLDER}/checkpoints/best.ckpt"
FEWEST_RANDOM = 20
DATAMODULES = {kind.task: kind for kind in (TextClassificationDataModule, MultiLabelDataModule)}


def labelled_file(outcome: Outcome) -> str:
    """In the input's own format, if that can be written."""
    ending = Path(outcome.settings.name).suffix.lower()
    return f"labelled{ending if ending in WRITERS else '.csv'}"


def page_values(outcome: Outcome) -> dict[str, Any]:
    """What the templates show."""
    return {
        "verdict": list(summary.verdict(outcome)),
        "limits": list(summary.limits(outcome)),
        "method": summary.method(outcome),
        "shares": outcome.shares,
    }


def write_tables(job_folder: Path, outcome: Outcome) -> Path:
    """All but the checkpoint. Give their folder."""
    with FileLock(job_folder / ".result.lock"):
        for number in count(1):
            folder = job_folder / ("result" if number == 1 else f"result_{number}")
            if not folder.exists():
                break
            facts = folder / FACTS_FILE
            if facts.exists() and read_json(facts, FORMAT_VERSION).get("num_events") == outcome.state.num_events:
                return folder
        scratch = job_folder / ".result.part"
        shutil.rmtree(scratch, ignore_errors=True)
        write_table(scratch / labelled_file(outcome), outcome.rows)
        write_table(scratch / SHARES_FILE, ({"label": label, **asdict(one)} for label, one in outcome.shares.items()))
        write_table(scratch / TRAINING_FILE, _training_rows(outcome))
        write_text(scratch / PAGE_FILE, render("job", f"The labels of {outcome.settings.name}", **page_values(outcome)))
        write_json(scratch / FACTS_FILE, {"format_version": FORMAT_VERSION, **outcome.facts})
        return scratch.rename(folder)


def _text_columns(outcome: Outcome) -> list[str]:
    num_texts = len(outcome.state.texts.segments[0])
    return list(outcome.settings.text_column or []) if num_texts > 1 else ["text"]


def _training_rows(outcome: Outcome) -> Iterator[Cells]:
    """The rows that the check's draw met are a random sample of the whole file, and so may calibrate."""
    state = outcome.state
    texts = state.texts
    is_whole = not outcome.facts["num_by_model"]
    drawn = set(texts.text_of[state.check.sample + state.check.passed].tolist()) if state.check else set()
    fair = set(state.labelled) if is_whole else drawn.intersection(state.labelled)
    for text, labels in sorted(state.labelled.items()):
        yield {
            **dict(zip(_text_columns(outcome), texts.segments[text], strict=True)),
            "label": outcome.task.cell_of(outcome.task.item_labels(labels)[0]),
            SUGGESTED: AT_RANDOM if text in fair and len(fair) >= FEWEST_RANDOM else "job",
        }


def write_checkpoint(folder: Path, outcome: Outcome, frozen: StoredFrozen) -> None:
    """An ordinary fit on all of the person's labels, for new text. It reads no text again."""
    with FileLock(folder.parent / ".result.lock"):
        if (folder / CHECKPOINT).exists() or not outcome.state.labelled:
            return
        shutil.rmtree(folder / MODEL_FOLDER, ignore_errors=True)  # That of a fit which was killed.
        columns = _text_columns(outcome)
        options: dict[str, Any] = {
            "text_column": columns if len(columns) > 1 else None,
            "labels": dict(outcome.classes),
        }
        state = outcome.state
        unread = [segments for segments, is_open in zip(state.texts.segments, state.is_open(), strict=True) if is_open]
        if unread and outcome.task.text_classes(list(outcome.classes)):
            options["unlabelled_file"] = pd.DataFrame(unread, columns=columns)
        if len(columns) == 1:
            frozen.read([row.segments for row in label_texts(list(outcome.classes), outcome.classes)])
        method = FrozenTransformer(outcome.settings.backbone)
        method.stored_readings = frozen.readings
        with in_private(), warnings.catch_warnings(action="ignore", category=DataWarning):
            data = DATAMODULES[outcome.task](folder / TRAINING_FILE, **options)
            fit(method, data, output=folder / MODEL_FOLDER, devices=1, logger=False, enable_progress_bar=False)
