"""``suggest``: the unlabelled rows that are most worth a label, as a sheet."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uq_nlp.analysis import Suggestions
from uq_nlp.analysis.label_sheets import label_choices, label_sheet
from uq_nlp.analysis.selection import Pick, Strategy
from uq_nlp.api.new_rows import NewRows, open_new_rows
from uq_nlp.api.new_text import TextOptions, name_of
from uq_nlp.calibration import Calibrator
from uq_nlp.errors import InputError, require, warn_of_data
from uq_nlp.io.memory import data_frame
from uq_nlp.io.origins import AT_RANDOM
from uq_nlp.io.table_files import Cells, new_table, write_table
from uq_nlp.io.tables import TYPED_ENDINGS
from uq_nlp.serving.exported import is_exported

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Suggested:
    """What `suggest` found.

    Attributes:
        num_rows: How many rows had text.
        num_picked: How many it has picked.
        num_random: How many of those it has drawn at random.
        num_unfamiliar: How many of all the rows are unfamiliar.
        unfamiliar_file: Where the strangest of those were written, if they were.
    """

    num_rows: int
    num_picked: int
    num_random: int
    num_unfamiliar: int
    unfamiliar_file: Path | None
    _picks: Sequence[Cells]
    _strangest: Sequence[Cells]

    @property
    def table(self) -> "DataFrame":
        """The sheet of picks, with an empty column of labels."""
        return data_frame(self._picks)

    @property
    def unfamiliar(self) -> "DataFrame":
        """The same for the strangest rows, which may be off topic or a new class."""
        return data_frame(self._strangest)


def suggest(
    ckpt_path: str | Path | None = None,
    input: Any = None,
    output: str | Path | None = None,
    *,
    count: int = 100,
    strategy: Strategy = "margin",
    labelled: Any = None,
    calibrator: Calibrator | str | Path | None = None,
    normalize: bool = False,
    **options: Any,
) -> Suggested:
    """Pick the rows of an unlabelled pool that are most worth a label, as ``uq-nlp suggest`` does.

    Args:
        ckpt_path: A run's ``best.ckpt``, or a folder that `export` wrote.
        input: The pool, as `predict` takes it.
        output: A new file for the sheet.
        count: How many rows to pick.
        strategy: What to pick by.
        labelled: The files or DataFrames whose rows have labels. Unset: the run's own.
        calibrator: In place of ``ckpt_path``, that of `evaluate`. The input is then a table of probabilities.
        normalize: Divide each row's probabilities by their sum.
        options: As in `predict`.
    """
    path = apart = None
    if output is not None:
        path = new_table(output)
        apart = new_table(path.with_stem(f"{path.stem}_unfamiliar"))
    with open_new_rows(input, ckpt_path, calibrator, normalize, options) as new:
        known = _labelled_texts(new, labelled, ckpt_path, TextOptions.among(options)[0])
        suggestions = Suggestions(new.calibrator, count, strategy, known)
        for chunk in new.chunks:
            if chunk.outputs is not None:
                suggestions.add(chunk.outputs, chunk.rows)
    require(suggestions.num_rows, f"{name_of(input)} holds no text. Check it.")
    picks = suggestions.picks_with_reasons()
    strangest = [Pick(row, "unfamiliar", score) for row, score in suggestions.unfamiliar()]
    holds_lists = path is None or path.suffix.lower() in TYPED_ENDINGS
    sheet = list(label_sheet(picks, strategy, new.calibrator.task, new.reader.columns, holds_lists))
    other_sheet = list(label_sheet(strangest, "ood_score", new.calibrator.task, new.reader.columns, holds_lists))
    choices = label_choices(new.calibrator.task, new.reader.columns, new.calibrator.labels)
    for file, rows in ((path, sheet), (apart, other_sheet)):
        if file and rows:
            write_table(file, rows, choices=choices)
    return Suggested(
        num_rows=suggestions.num_rows,
        num_picked=len(picks),
        num_random=sum(pick.reason == AT_RANDOM for pick in picks),
        num_unfamiliar=suggestions.num_unfamiliar,
        unfamiliar_file=apart if strangest else None,
        _picks=sheet,
        _strangest=other_sheet,
    )


def _labelled_texts(new: NewRows, labelled: Any, ckpt_path: str | Path | None, options: TextOptions) -> list[str]:
    if labelled is not None:
        return new.texts_of(labelled, options.encoding)
    if ckpt_path is None or is_exported(Path(ckpt_path).expanduser()):
        warn_of_data("This model names no data. To keep rows that have labels from being picked, give --labelled.")
        return []
    from uq_nlp.api.unseen_outputs import labelled_texts  # Only a checkpoint needs PyTorch.

    try:
        return labelled_texts(ckpt_path, options.allow_import)
    except InputError as error:
        raise InputError(
            f"Cannot tell which rows have labels already, so give their files as --labelled.\n{error}"
        ) from error
