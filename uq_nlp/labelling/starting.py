"""A new job's folder. It appears whole, or not at all."""

import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from uq_nlp.api.new_text import is_path
from uq_nlp.data import TextClassificationDataModule, Tokenizer
from uq_nlp.data.unlabelled import ListedLabels, described_labels
from uq_nlp.errors import DataWarning, require
from uq_nlp.io.files import absolute_if_folder
from uq_nlp.labelling.log import LOG_FILE
from uq_nlp.labelling.settings import SETTINGS_FILE, JobSettings, check_promises
from uq_nlp.labelling.texts import NO_TAGGING, Texts
from uq_nlp.methods.backbones import CHECKED_TEXTS, FEW_CLASSES, TEXTS, check_vocabulary, choose_backbone
from uq_nlp.tasks import Task
from uq_nlp.tasks.tags import are_entity_tags

MOST_CHARACTERS = 20_000_000
"""The tokens of more text would take over 4 GB of disk."""


def start_job(
    source: Any,
    folder: Path,
    labels: ListedLabels,
    task: Task,
    max_error: float | None,
    min_recall: Mapping[str, float] | None,
    confidence: float,
    text_column: list[str] | str | None,
    cheap_column: str | None,
    encoding: str,
    backbone: str | Path | None,
    seed: int,
) -> None:
    """The arguments are those of `LabellingJob.start`. A folder that holds this very job stays as it is."""
    described = described_labels(labels)
    require(described, "Give the classes as labels, as in '[refund, delivery]'.")
    require(not are_entity_tags(list(described)) or "O" not in described, NO_TAGGING)
    check_promises(task, list(described), max_error, min_recall, confidence)
    require(seed >= 0, f"seed must be at least 0, not {seed}.")
    texts = Texts.read(source, text_column, encoding)
    require(len(texts), "The input holds no text. Check it.")
    asked: dict[str, Any] = {
        "digest": texts.digest,
        "task": str(task),
        "labels": described,
        "max_error": max_error,
        "min_recall": {str(label): recall for label, recall in (min_recall or {}).items()},
        "confidence": confidence,
        "text_column": text_column,
        "cheap_column": cheap_column and texts.column("cheap_column", cheap_column),
        "seed": seed,
    }
    if (folder / SETTINGS_FILE).exists():
        _require_same(folder, asked | ({"backbone": absolute_if_folder(backbone)} if backbone else {}))
        return
    require(
        not folder.exists() or (folder.is_dir() and not any(folder.iterdir())),
        f"{folder} exists already, and holds no job. Give a new folder.",
    )
    has_room = sum(len(text) for segments in texts.segments for text in segments) <= MOST_CHARACTERS
    needs_tokens = task.has_label_sets
    require(has_room or not needs_tokens, f"A multi-label job takes {MOST_CHARACTERS:,} characters. Split the file.")
    backbone = absolute_if_folder(backbone) if backbone else _default_backbone(texts, described)
    check_vocabulary(backbone, Tokenizer.from_pretrained(backbone), texts.segments[:: len(texts) // CHECKED_TEXTS + 1])

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as scratch:
        (whole := Path(scratch, "job")).mkdir()
        settings = JobSettings(
            **asked,
            name=Path(source).name if is_path(source) else "the table",
            input_file=texts.keep_in(whole, source),
            encoding=encoding if is_path(source) else "utf-8",
            backbone=backbone,
            has_tokens=needs_tokens or (has_room and len(described) <= FEW_CLASSES),
        )
        settings.write(whole)
        (whole / LOG_FILE).touch()
        if not folder.exists():
            whole.rename(folder)
            return
        for path in sorted(whole.iterdir(), key=lambda path: path.name == SETTINGS_FILE):  # It may be a mount.
            path.rename(folder / path.name)


def _require_same(folder: Path, asked: Mapping[str, Any]) -> None:
    stored = JobSettings.read(folder)
    differing = ["input" if name == "digest" else name for name in asked if getattr(stored, name) != asked[name]]
    require(
        not differing,
        f"{folder} holds a job with another {' and '.join(differing)}, which are fixed at its start.\n"
        "To go on with that job, give only its folder. For a new one, give a new folder.",
    )


def _default_backbone(texts: Texts, labels: Mapping[str, str]) -> str:
    """That which ``fit`` would choose."""
    some = [" ".join(segments) for segments in texts.segments[:: len(texts) // TEXTS + 1]]
    data = TextClassificationDataModule(labels=dict(labels), unlabelled_file=pd.DataFrame({"text": some}))
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return choose_backbone(data, reads_tokens=True).backbone
