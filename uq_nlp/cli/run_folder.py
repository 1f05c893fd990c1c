"""Where a run's files go."""

import re
from itertools import count
from pathlib import Path


def new_run_folder(root: Path, corpus: str, method: str) -> Path:
    """Make ``<root>/<corpus>/<method>/version_N``. Runs that start together get different folders."""
    parent = root.expanduser() / corpus / snake_case(method)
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


def snake_case(name: str) -> str:
    """A class's name as configs and folders have it.

    >>> [snake_case(name) for name in ("LSTM", "STTauLSTM", "SNGPTransformer")]
    ['lstm', 'st_tau_lstm', 'sngp_transformer']
    """
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
