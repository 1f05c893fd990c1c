"""The append-only log of a job. All that a person has said, and all that was drawn, is in it."""

import json
import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from uq_nlp.errors import InputError

LOG_FILE = "log.jsonl"
Event = Mapping[str, Any]


class Log:
    """An event is one line, and counts once its line break is written. Any number of processes may share it.

    Attributes:
        lock: Hold it from `unread` to `append`, so that no other event comes between them.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / LOG_FILE
        self.lock = FileLock(folder / ".lock")
        self._offset = 0
        self._lines = 0

    def unread(self) -> Iterator[Event]:
        """The events since the last call."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset)
                lines = file.readlines()
        except FileNotFoundError as error:
            raise InputError(f"{self.path} is gone, and held all the labels. Restore it.") from error
        for line in lines:
            if not line.endswith(b"\n"):  # Its writer was killed, and never said that it was saved.
                return
            try:
                event = json.loads(line)
            except ValueError as error:
                raise InputError(f"{self.path}, line {self._lines + 1} is damaged. Restore the file.") from error
            self._offset += len(line)
            self._lines += 1
            yield event

    def append(self, kind: str, **content: Any) -> None:
        """It is on the disk when this returns. All earlier events must have been read."""
        event = {"event": kind, "time": datetime.now(UTC).isoformat(timespec="seconds"), **content}
        with self.path.open("r+b") as file:
            file.seek(self._offset)
            file.truncate()
            file.write(json.dumps(event).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
