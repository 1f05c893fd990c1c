"""One run, in a process of its own, on whichever machine an engine gives it."""

import os
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from uq_nlp.errors import InputError, first_line, require
from uq_nlp.study.grid import Config
from uq_nlp.study.records import CHECKPOINTS, LOG_FILE, PARTS, RUN_FILES, STUDY_FILE, Recipe, RunRecord, state_of

FitAndTest = Callable[[Config, Path], Mapping[str, Any]]
"""Runs a config in a folder, and gives the fields of its `RunRecord`."""


@dataclass(frozen=True)
class Job:
    """All that another process needs to do a run.

    Attributes:
        output: The study's folder, as an absolute path.
        name: The run's folder within it.
        config: What to fit.
        recipe: What the run counts as finished for.
        fit_and_test: The commands.
        threads: PyTorch's.
        keep_checkpoint: Whether ``best.ckpt`` stays after the test.
    """

    output: Path
    name: str
    config: Config
    recipe: Recipe
    fit_and_test: FitAndTest
    threads: int
    keep_checkpoint: bool
    _working_folder: Path = field(default_factory=Path.cwd)
    _import_path: list[str] = field(default_factory=lambda: list(sys.path))
    _data_dir: str | None = field(default_factory=lambda: os.environ.get("UQ_NLP_DATA"))

    @property
    def folder(self) -> Path:
        return self.output / self.name

    def run(self) -> None:
        """Leave the outcome in ``run.json``. This takes over the process: its output, its threads, its folder."""
        require(
            (self.output / STUDY_FILE).exists(), f"A worker cannot see {self.output}. Put it on a shared file system."
        )
        with self._lock():
            if state_of(self.folder, self.recipe) == "finished":  # Another process had the lock, and did the run.
                return
            RunRecord(self.recipe).write(self.folder)
            self._remove(*RUN_FILES)
            with warnings.catch_warnings(record=True) as caught:
                outcome = self._attempt()
            if not self.keep_checkpoint:
                self._remove(*CHECKPOINTS)
            messages = list(dict.fromkeys(str(one.message) for one in caught))
            RunRecord(self.recipe, **outcome, warnings=messages).write(self.folder)

    def _attempt(self) -> dict[str, Any]:
        try:
            self._take_over_process()
            return {"status": "finished", **self.fit_and_test(self.config, self.folder)}
        except Exception as error:  # A method of the user's can raise anything.
            traceback.print_exc()
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {first_line(error)}"
            return {"status": "failed", "error": cause}

    def fail(self, cause: str) -> None:
        """Record why the run's process ended without an outcome."""
        with self._lock():
            if state_of(self.folder, self.recipe) != "finished":
                RunRecord(self.recipe, "failed", cause).write(self.folder)

    def tidy(self) -> None:
        """Remove what a process was writing when it was killed."""
        self._remove(*PARTS)

    def _lock(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def _remove(self, *patterns: str) -> None:
        for path in [path for pattern in patterns for path in self.folder.glob(pattern)]:
            path.unlink(missing_ok=True)
            if path.parent != self.folder:
                with suppress(OSError):  # It still holds files.
                    path.parent.rmdir()

    def _take_over_process(self) -> None:
        sys.stdout = sys.stderr = (self.folder / LOG_FILE).open("w", encoding="utf-8", buffering=1)
        for descriptor in (1, 2):
            os.dup2(sys.stdout.fileno(), descriptor)
        torch.set_num_threads(self.threads)
        os.chdir(self._working_folder)
        sys.path += [entry for entry in self._import_path if entry not in sys.path]
        if self._data_dir:
            os.environ["UQ_NLP_DATA"] = self._data_dir
