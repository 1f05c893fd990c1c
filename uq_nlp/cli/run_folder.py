"""Where a run's files go."""

import re
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning.plugins.environments import SLURMEnvironment

from uq_nlp.checkpoint import own_entry, read_checkpoint
from uq_nlp.errors import InputError


def new_run_folder(root: Path, corpus: str, method: str) -> Path:
    """Make ``<root>/<corpus>/<method>/version_N``. Runs that start together get different folders."""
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


def run_folder_of(checkpoint: str) -> Path:
    """The folder that holds ``checkpoints/``, or for a checkpoint kept elsewhere, the one that it lies in."""
    folder = Path(checkpoint).expanduser().parent
    if folder.resolve().name != "checkpoints":
        return folder
    return folder.parent if folder.name == "checkpoints" else folder.resolve().parent


def folder_to_resume_in(checkpoint: str, entry: dict[str, Any]) -> Path | None:
    """The run's own folder. None if the checkpoint lies elsewhere, or beside checkpoints of another run."""
    path = Path(checkpoint).expanduser()
    if path.parent.resolve().name != "checkpoints":
        return None
    for other in (path.with_name(name) for name in ("best.ckpt", "last.ckpt") if name != path.name):
        try:
            if other.exists() and _run_of(own_entry(read_checkpoint(other))) != _run_of(entry):
                return None
        except InputError:
            return None
    return run_folder_of(checkpoint)


def _run_of(entry: dict[str, Any]) -> tuple[Any, ...]:
    config, schema = entry["config"], entry["schema"]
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
