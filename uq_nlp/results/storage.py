"""``metrics.json`` and ``predictions/<split>.parquet``."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from uq_nlp.errors import quoted
from uq_nlp.io.files import read_json, write_json, write_text
from uq_nlp.io.prediction_files import FORMAT_VERSION, write_predictions
from uq_nlp.results.measures import Evaluation

METRICS_FILE = "metrics.json"
EVIDENCE_FILE = "predictions/evidence.json"
SETTINGS = "settings/"


def write_results(folder: Path, evaluation: Evaluation, settings: Mapping[str, Any]) -> None:
    """Write the predictions, then the metrics: a folder with a ``metrics.json`` is complete."""
    for split, table in evaluation.tables.items():
        write_predictions(folder / "predictions" / f"{split}.parquet", table, evaluation.decisions.get(split), settings)
    content = {"format_version": FORMAT_VERSION, **evaluation.summary}
    content |= {SETTINGS + name: value for name, value in settings.items()}
    write_text(folder / METRICS_FILE, json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_evidence(folder: Path, evidence: Mapping[int, list[str]]) -> None:
    """The words behind the answers that the page shows, by item, so that the page can be made without the model."""
    if evidence:
        write_json(folder / EVIDENCE_FILE, {"format_version": FORMAT_VERSION, "words": evidence})


def read_evidence(folder: Path) -> dict[int, list[str]]:
    stored = read_json(folder / EVIDENCE_FILE, FORMAT_VERSION) if (folder / EVIDENCE_FILE).exists() else {"words": {}}
    return {int(item): words for item, words in stored["words"].items()}


def conflict(folder: Path, settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> str | None:
    """Why results with these settings must not replace what is in the folder, if they must not.

    An option that the earlier results do not know of makes no difference while it has its value in ``defaults``.
    """
    splits = [name.removeprefix("data/") for name in settings if name.startswith("data/")]
    now, usual = (json.loads(json.dumps(values)) for values in (settings, defaults))
    for path in (folder / METRICS_FILE, *(folder / "predictions" / f"{split}.parquet" for split in splits)):
        if not path.exists():
            continue
        if (earlier := _stored_settings(path)) is None:
            return f"{path} exists, and holds no results of uq_nlp."
        earlier = {name: value for name, value in usual.items() if name in now} | earlier
        if changed := [name for name in {**now, **earlier} if earlier.get(name) != now.get(name)]:
            return f"{path} holds the results of a test that differs in {quoted(changed, 4)}."
    return None


def _stored_settings(path: Path) -> dict[str, Any] | None:
    with suppress(ValueError, KeyError, TypeError, RecursionError, pyarrow.ArrowException):
        if path.suffix == ".parquet":
            return dict(json.loads(pyarrow.parquet.read_schema(path).metadata[b"settings"]))
        if isinstance(stored := json.loads(path.read_bytes()), dict) and "format_version" in stored:
            return {key.removeprefix(SETTINGS): value for key, value in stored.items() if key.startswith(SETTINGS)}
    return None
