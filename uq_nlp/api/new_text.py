"""What the functions share that run a model over new text: their options, the model, and the input."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from tqdm import tqdm

from uq_nlp.calibration import ConformalOptions
from uq_nlp.errors import quoted, require
from uq_nlp.io.columns import Columns
from uq_nlp.io.inputs import LINES, UNTOLD_ENDINGS, NewText, table_inputs
from uq_nlp.io.memory import table_in_memory
from uq_nlp.io.rows import Row
from uq_nlp.io.task_formats import FORMATS
from uq_nlp.io.text import File
from uq_nlp.serving import Predictor, load

READ_ONCE = (LINES, *UNTOLD_ENDINGS, ".jsonl", ".conll", ".conllu")
AS_AT_FIT = "(as at fit)"
"""For an option that None turns off."""
ALLOW_IMPORT = "Modules outside uq_nlp and Lightning that the checkpoint may have imported, for a class of your own."
Value = TypeVar("Value")


@dataclass(frozen=True)
class TextOptions:
    """How new text is read, and where the model runs.

    Args:
        format: The input's format. Unset: by its ending, and lines for .txt or none.
        text_column: The text's column or columns. Unset: as at fit.
        id_column: The column that names each row. Unset: as at fit, or "id".
        encoding: The input's encoding. Unset: utf-8.
        pretokenized: In tagging, split raw text into words only at spaces.
        device: Such as cpu or cuda:1. Unset: a GPU if there is one.
        threads: How many an exported model computes on. Unset: one for each core.
        allow_import: Modules outside uq_nlp and Lightning that the checkpoint may have imported, for a class of your
            own.
    """

    format: Literal["lines", "csv", "tsv", "xlsx", "jsonl", "json", "parquet", "conll", "conllu"] | None = None
    text_column: Sequence[str] | None = None
    id_column: str | None = None
    encoding: str = "utf-8"
    pretokenized: bool = False
    device: str | None = None
    threads: int | None = None
    allow_import: Sequence[str] = ()

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> tuple["TextOptions", dict[str, Any]]:
        """These, and the fields of `ConformalOptions`, from a function's keyword arguments."""
        own, others = ({field.name for field in fields(kind)} for kind in (cls, ConformalOptions))
        unknown = sorted(options.keys() - own - others)
        require(not unknown, f"There is no option {quoted(unknown)}.")
        asked = {name: options[name] for name in options.keys() & others}
        return cls(**{name: options[name] for name in options.keys() & own}), asked

    def load(self, ckpt_path: str | Path, asked: Mapping[str, Any]) -> Predictor:
        return load(ckpt_path, self.device, self.allow_import, self.threads, **asked)

    def new_text(self, predictor: Predictor) -> NewText:
        names = [self.text_column] if isinstance(self.text_column, str | int) else self.text_column
        text = None if not names else names[0] if len(names) == 1 else list(names)
        schema = predictor.schema
        given = Columns(text, id=self.id_column)
        return NewText(schema.task, schema.labels, predictor.card.columns, given, pretokenized=self.pretokenized)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def name_of(source: Any) -> str:
    return str(source) if is_path(source) else "The input"


@contextmanager
def opened_input(source: Any, options: TextOptions) -> Iterator[Any]:
    """A path, or ``-`` for standard input, as a `File`. Anything else stays as it is."""
    if not is_path(source):
        yield source
        return
    if source == "-":
        file = File(None, "Standard input", "", options.encoding)
    else:
        file = File.at(Path(source).expanduser(), options.encoding)
    file = replace(file, ending=f".{options.format}") if options.format else file
    if file.ending in READ_ONCE or (file.path and file.path.is_file()):
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:  # The other formats take several passes, which a pipe cannot give.
        with (
            (Path(folder) / "input").open("wb") as copy,
            file.path.open("rb") if file.path else sys.stdin.buffer as pipe,
        ):
            shutil.copyfileobj(pipe, copy)
        yield replace(file, path=Path(copy.name))


def input_rows(opened: Any, new: NewText) -> Iterator[Row]:
    """Those of a file, of a table in memory, or of a list of texts."""
    if isinstance(opened, File):
        return FORMATS[new.task].read_inputs(opened, new)
    if isinstance(opened, list | tuple) or getattr(opened, "ndim", None) == 1:
        opened = {"text": list(opened)}
    return table_inputs(table_in_memory(opened, name_of(opened)), new)


def with_progress(inputs: Iterable[Value], is_shown: bool = True) -> Iterable[Value]:
    """A count on standard error, once the work has taken a while. A log gets it seldom."""
    delay, interval = (2, 0.5) if sys.stderr.isatty() else (10, 30)
    return tqdm(inputs, "Read", unit=" rows", delay=delay, mininterval=interval, disable=not is_shown, leave=False)
