"""``study.json`` and each run's ``run.json``: what was asked for, and how far it came."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from uq_nlp.errors import InputError
from uq_nlp.io.files import read_json, write_json
from uq_nlp.io.prediction_files import OUT_OF_FOLD_FILE, UNFINISHED_FOLDS_FILE
from uq_nlp.results.storage import METRICS_FILE
from uq_nlp.study.grid import NO_EFFECT, SET_BY_GRID, Config, dotted
from uq_nlp.study.layout import TableLayout

FORMAT_VERSION = 1
STUDY_FILE = "study.json"
RUN_FILE = "run.json"
HISTORY_FILE = "history.json"
LOG_FILE = "log.txt"
CHECKPOINTS = ("checkpoints/*.ckpt",)
PARTS = (".*.part", "*/.*.part")
RUN_FILES = (
    METRICS_FILE,
    HISTORY_FILE,
    OUT_OF_FOLD_FILE,
    UNFINISHED_FOLDS_FILE,
    "predictions/*.parquet",
    *CHECKPOINTS,
    "*.tfevents.*",
    "hparams.yaml",
    "config.yaml",
    *PARTS,
)
"""What an earlier attempt can have left, and a new one removes. Anything else in the folder is the user's."""
FOREIGN = "holds results that no study wrote"


@dataclass(frozen=True)
class Recipe:
    """All that a run's figures depend on, but for the code and the machine.

    Attributes:
        values: Every argument, defaults included.
        given: The arguments that are no defaults.
        rows: A fingerprint of each split before subsampling. Empty if the data is not at hand.
    """

    values: Mapping[str, Any]
    given: list[str]
    rows: Mapping[str, str]

    @classmethod
    def of(cls, config: Config, given: Config, rows: Mapping[str, str]) -> "Recipe":
        values = {key: value for key, value in dotted(config).items() if key not in NO_EFFECT}
        chosen = [key for key in values if key in dotted(given) or key in SET_BY_GRID]
        return cls(json.loads(json.dumps(values)), chosen, rows)

    def changes(self, earlier: "Recipe") -> list[str]:
        """What differs. An argument left at its default is no change, if the class has gained it or unset it since."""
        old = earlier.values
        new = self.values
        keys = dict.fromkeys(
            [*self.given, *earlier.given, *(key for key in new if key in old and new[key] is not None)]
        )
        changed = [key for key in keys if key not in old or key not in new or old[key] != new[key]]
        splits = {**self.rows, **earlier.rows} if self.rows else {}
        return changed + [f"the {split} rows" for split in splits if self.rows.get(split) != earlier.rows.get(split)]


@dataclass(frozen=True)
class RunRecord:
    """A run's ``run.json``.

    Attributes:
        recipe: What it was started with.
        status: "started" is also what a killed run leaves.
        error: Why it failed.
        train_sentences: The size of its subsample.
        fit_seconds: The wall time of ``fit``, with reading and calibration.
        test_seconds: That of ``test``.
        hardware: The GPU's name, or the number of CPU threads.
        warnings: What ``fit`` and ``test`` warned of.
    """

    recipe: Recipe
    status: Literal["started", "failed", "finished", "outdated"] = "started"
    error: str | None = None
    train_sentences: int | None = None
    fit_seconds: float | None = None
    test_seconds: float | None = None
    hardware: str | None = None
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "RunRecord | None":
        if not (folder / RUN_FILE).exists():
            return None
        try:
            stored = read_stored(folder / RUN_FILE)
            return cls(**{**stored, "recipe": Recipe(**stored["recipe"])})
        except (KeyError, TypeError) as error:
            raise InputError(f"{folder / RUN_FILE} is damaged. Delete its folder to have the run repeated.") from error

    def write(self, folder: Path) -> None:
        write_stored(folder / RUN_FILE, asdict(self))


def state_of(folder: Path, recipe: Recipe) -> str:
    """The word "finished", or else why the run must be done."""
    record = RunRecord.read(folder)
    if record is None:
        replaced = [pattern for pattern in (*RUN_FILES, LOG_FILE) if pattern not in PARTS]
        return FOREIGN if any(any(folder.glob(pattern)) for pattern in replaced) else "new"
    if changes := recipe.changes(record.recipe):
        return f"changed: {', '.join(changes[:3])}" + " and more" * (len(changes) > 3)
    if record.status == "started" or (record.status == "finished" and not (folder / METRICS_FILE).exists()):
        return "unfinished"
    return record.status


def write_plan(output: Path, recipes: Mapping[str, Recipe], layout: TableLayout) -> None:
    """Keep what the study asks for, by which the report tells current runs from outdated ones."""
    content = {"runs": {name: asdict(recipe) for name, recipe in recipes.items()}, "table": asdict(layout)}
    write_stored(output / STUDY_FILE, content, indent=None)


def read_plan(output: Path) -> dict[str, Recipe] | None:
    """Each planned run's recipe, by the run's name. None if the folder has no study."""
    if not (output / STUDY_FILE).exists():
        return None
    try:
        return {name: Recipe(**recipe) for name, recipe in read_stored(output / STUDY_FILE)["runs"].items()}
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{output / STUDY_FILE} is damaged. Delete it, and start the study again.") from error


def read_layout(output: Path) -> TableLayout:
    """The table that the study's file asked for when it last ran."""
    path = output / STUDY_FILE
    return TableLayout.of(read_stored(path).get("table") if path.exists() else None, str(path))


def write_stored(path: Path, content: Mapping[str, Any], indent: int | None = 2) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, **content}, indent)


def read_stored(path: Path) -> dict[str, Any]:
    """One of a study's JSON files, without its version."""
    stored = read_json(path, FORMAT_VERSION)
    del stored["format_version"]
    return stored
