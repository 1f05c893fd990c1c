"""Pinned, verified downloads."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pooch

from uq_nlp.errors import InputError, require
from uq_nlp.io.files import whole_file

RETRIES = 3
"""pooch waits one second before the first, and a second more before each next one."""


@dataclass(frozen=True)
class RemoteFile:
    """A file at a fixed address, with its SHA-256 or, where only that is known, its git blob id."""

    url: str
    checksum: str
    algorithm: Literal["sha256", "git-blob"] = "sha256"

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[-1]

    def fetch(self, folder: Path) -> Path:
        """The file's path in ``folder``, downloading it if need be. A file already there is used as it is."""
        path = folder / self.name
        if path.exists():
            return path
        advice = f"or put the file in {folder}, or point data_dir or UQ_NLP_DATA at a folder that has it."
        try:
            with whole_file(path) as scratch:
                scratch.write_bytes(self._download())
                found = self._checksum_of(scratch.read_bytes())
                require(
                    found == self.checksum,
                    f"The download of {self.url} has the checksum {found}, not {self.checksum}, and was discarded.\n"
                    f"Try again, {advice}",
                )
        except OSError as error:  # The errors of requests are OSErrors too.
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP status {status}" if status else error.strerror or "the connection failed"
            raise InputError(
                f"{path.name} is missing, and downloading {self.url} failed: {cause}.\n"
                f"Check the network and that the folder is writable, {advice}"
            ) from error
        return path

    def _download(self) -> bytes:
        # Not into the data folder, where pooch's file would be readable by its owner alone.
        with tempfile.TemporaryDirectory() as folder:
            source = pooch.Pooch(Path(folder), "", {self.name: None}, {self.name: self.url}, retry_if_failed=RETRIES)
            return Path(source.fetch(self.name, downloader=pooch.HTTPDownloader(chunk_size=1 << 16))).read_bytes()

    def _checksum_of(self, content: bytes) -> str:
        if self.algorithm == "git-blob":
            return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        return hashlib.sha256(content).hexdigest()
