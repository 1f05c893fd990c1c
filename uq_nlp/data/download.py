"""Pinned, verified downloads."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pooch

from uq_nlp.errors import InputError, require
from uq_nlp.files import whole_file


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
                pooch.HTTPDownloader(chunk_size=1 << 16)(self.url, str(scratch), None)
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

    def _checksum_of(self, content: bytes) -> str:
        if self.algorithm == "git-blob":
            return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        return hashlib.sha256(content).hexdigest()
