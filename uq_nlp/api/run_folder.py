"""Where a run's files go."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import SLURMEnvironment

from uq_nlp.checkpoints.checkpoint import Checkpoint
from uq_nlp.data import TextDataModule
from uq_nlp.errors import InputError, require
from uq_nlp.io.files import local_path, write_text
from uq_nlp.io.prediction_files import OUT_OF_FOLD_FILE, UNFINISHED_FOLDS_FILE
from uq_nlp.methods import Method

RUN_FILES = (
    "config.yaml",
    "metrics.json",
    OUT_OF_FOLD_FILE,
    UNFINISHED_FOLDS_FILE,
    "checkpoints/best.ckpt",
    "checkpoints/last.ckpt",
)
BEFORE_A_CHECKPOINT = ("config.yaml", OUT_OF_FOLD_FILE, UNFINISHED_FOLDS_FILE)


@dataclass(frozen=True)
class Run:
    """What a function of the API has worked on.

    Attributes:
        folder: The run's, or that of a test's results.
        checkpoint: The best one. None if checkpoints were turned off.
        method: With those weights.
        data: Its data.
        trainer: Lightning's.
    """

    folder: Path
    checkpoint: Path | None
    method: Method
    data: TextDataModule
    trainer: Trainer

    @property
    def metrics(self) -> Mapping[str, Any]:
        """The figures of the latest validation or test, under their keys in ``metrics.json``."""
        return self.method.evaluation.summary if self.method.evaluation else {}


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    write_text(folder / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))


def new_run_folder(
    root: Path, corpus: str, method: str, output: str | Path | None = None, config: Mapping[str, Any] | None = None
) -> Path:
    """``output``, or else a new ``<root>/<corpus>/<method>/version_N``. Runs that start together get different ones.

    What a fit of the same ``config`` has left before it could write any checkpoint is no run.
    """
    if output is not None:
        folder = local_path(output)
        is_repeat = (folder / "config.yaml").is_file() and holds_config(folder / "config.yaml", dict(config or {}))
        for path in (folder / name for name in RUN_FILES if not (is_repeat and name in BEFORE_A_CHECKPOINT)):
            require(not path.exists(), f"{path} exists already. Give the new run another folder.")
        return folder
    parent = root / corpus / snake_case(method)
    parent.mkdir(parents=True, exist_ok=True)
    taken = [int(match[1]) for path in parent.iterdir() if (match := re.fullmatch(r"version_([0-9]+)", path.name))]
    versions = count(max(taken, default=-1) + 1)
    while True:
        folder = parent / f"version_{next(versions)}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def run_folder_of(checkpoint: Path) -> Path:
    """The folder that holds ``checkpoints/``, or for a checkpoint kept elsewhere, the one that it lies in."""
    folder = checkpoint.parent
    if folder.resolve().name != "checkpoints":
        return folder
    return folder.parent if folder.name == "checkpoints" else folder.resolve().parent


def folder_to_resume_in(checkpoint: Checkpoint) -> Path | None:
    """The run's own folder. None if the checkpoint lies elsewhere, or beside checkpoints of another run."""
    path = checkpoint.path
    if path.parent.resolve().name != "checkpoints":
        return None
    for other in (path.with_name(name) for name in ("best.ckpt", "last.ckpt") if name != path.name):
        try:
            if other.exists() and _run_of(Checkpoint.read(other).entry) != _run_of(checkpoint.entry):
                return None
        except InputError:
            return None
    return run_folder_of(path)


def _run_of(entry: dict[str, Any]) -> tuple[Any, ...]:
    config = entry["config"]
    schema = entry["schema"]
    return (
        config["model"]["class_path"],
        config.get("seed_everything"),
        schema["labels"],
        schema["tokenizer"]["definition"],
    )


def holds_config(path: Path, config: dict[str, Any]) -> bool:
    """Whether a file is a config as fit wrote it."""
    try:
        return yaml.safe_load(path.read_bytes()) == config
    except yaml.YAMLError:
        return False


def refuse_slurm_checkpoints(root: Path) -> None:
    """In a SLURM job, Lightning loads any ``hpc_ckpt_*`` in the root folder unasked, whichever run left it there."""
    if SLURMEnvironment.detect() and (path := next(root.glob("*hpc_ckpt_*"), None)):
        raise InputError(
            f"Under SLURM, Lightning would load {path} over this run's weights.\n"
            "Move it away. To resume a fit, give --ckpt_path its run's checkpoints/last.ckpt.",
        )


def snake_case(name: str) -> str:
    """A class's name as configs and folders have it.

    >>> [snake_case(name) for name in ("LSTM", "STTauLSTM", "SNGPTransformer")]
    ['lstm', 'st_tau_lstm', 'sngp_transformer']
    """
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
