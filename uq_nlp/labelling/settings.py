"""What a job is asked to do. It is fixed at the start, since a promise that is chosen later is none."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from uq_nlp.calibration import ConformalOptions
from uq_nlp.errors import InputError, require
from uq_nlp.io.files import read_json, write_json
from uq_nlp.tasks import Task

SETTINGS_FILE = "job.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class JobSettings:
    """The content of ``job.json``.

    Attributes:
        name: What the input was called.
        input_file: The name of its copy in the job's folder.
        digest: A fingerprint of its texts, in their order.
        task: "classification" or "multi_label".
        labels: The first classes, with their descriptions.
        max_error: The share of the file's rows that may end with a wrong label.
        min_recall: The share of a class's rows that must end with its label.
        confidence: The probability that all of those hold.
        text_column: As ``predict`` takes it.
        cheap_column: One with another model's answers.
        encoding: The copy's.
        backbone: The encoder.
        has_tokens: Whether its tokens' vectors are kept.
        seed: That of the check's sample.
    """

    name: str
    input_file: str
    digest: str
    task: str
    labels: Mapping[str, str]
    max_error: float | None
    min_recall: Mapping[str, float]
    confidence: float
    text_column: list[str] | str | None
    cheap_column: str | None
    encoding: str
    backbone: str
    has_tokens: bool
    seed: int

    def write(self, folder: Path) -> None:
        write_json(folder / SETTINGS_FILE, {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read(cls, folder: Path) -> "JobSettings":
        path = folder / SETTINGS_FILE
        require(path.is_file(), f"{folder} holds no labelling job. To start one, give an input and its labels.")
        stored = read_json(path, FORMAT_VERSION)
        try:
            return cls(**{name: value for name, value in stored.items() if name != "format_version"})
        except TypeError as error:
            raise InputError(f"{path} is damaged. Restore it.") from error


def check_promises(
    task: Task, labels: list[str], max_error: float | None, min_recall: Mapping[str, float] | None, confidence: float
) -> None:
    require(max_error is not None or min_recall, "Say what the job must guarantee: give max_error, or min_recall.")
    require(0 < confidence < 1, f"confidence must lie between 0 and 1 (90% is 0.9), not {confidence}.")
    ConformalOptions(max_error=max_error, min_recall=min_recall).check_fits(task, labels)
