"""``predict`` and ``decide``: new text or new probabilities in, and an answer for each row out."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uq_nlp.api.new_text import TextOptions, input_rows, is_path, opened_input, with_progress
from uq_nlp.calibration import Calibrator
from uq_nlp.io.columns import Needs
from uq_nlp.io.memory import data_frame
from uq_nlp.io.table_files import Cells
from uq_nlp.outputs import Outputs
from uq_nlp.serving.exported import is_exported
from uq_nlp.serving.predictor import CHUNK_SIZE
from uq_nlp.serving.result_files import Write, check_output, results_file
from uq_nlp.serving.tables import AnswerTable
from uq_nlp.tasks.task import Result

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass
class Answered:
    """What `predict` or `decide` did.

    Attributes:
        calibrator: What its promises rest on.
        num_rows: How many inputs there were.
        num_abstained: On how many it abstained, in whole or in part.
    """

    calibrator: Calibrator = field(repr=False)
    num_rows: int = 0
    num_abstained: int = 0
    _rows: list[Cells] = field(default_factory=list, repr=False)
    _index: Any = field(default=None, repr=False)

    @property
    def table(self) -> "DataFrame":
        """The input's columns, then the answer's. It is empty if they went to an ``output``.

        With a row for each input, it keeps the index of a DataFrame or a Series.
        """
        table = data_frame(self._rows)
        return table if self._index is None or not self._rows else table.set_axis(self._index)


def predict(
    ckpt_path: str | Path,
    input: Any,
    output: str | Path | None = None,
    *,
    explain: bool = False,
    chunk_size: int = CHUNK_SIZE,
    progress: bool = True,
    **options: Any,
) -> Answered:
    """Label new text, as ``uq-nlp predict`` does. For request after request, keep the predictor of `load`.

    Args:
        ckpt_path: A run's ``best.ckpt``, or a folder that `export` wrote.
        input: A path, ``-`` for standard input, a DataFrame, or a list of texts.
        output: A file to write, or ``-`` for standard output. Unset: the result's ``table`` has the answers.
        explain: Add ``evidence``, the words that speak most for each label.
        chunk_size: How many inputs are read before any is answered.
        progress: Count the rows on standard error, if they take a while.
        options: Fields of `uq_nlp.api.new_text.TextOptions` and `uq_nlp.calibration.ConformalOptions`.
    """
    text_options, asked = TextOptions.among(options)
    if output is not None:
        check_output(str(output), [*_paths(input), *_model_files(ckpt_path)])
    with opened_input(input, text_options) as opened:
        predictor = text_options.load(ckpt_path, asked)
        if explain:
            predictor.require_evidence()
        if output is not None:
            check_output(str(output), predictor.card.data_files)
        rows, again = tee(with_progress(input_rows(opened, text_options.new_text(predictor)), progress))
        done = Answered(predictor.calibrator)
        num_truncated = 0
        part = predictor.schema.task.table_part(predictor.schema.labels)
        label_column = predictor.card.columns.label
        with _writing(done, output, part, str(label_column or "label"), explain) as write:
            for results in predictor.stream((row.query for row in rows), chunk_size=chunk_size, explain=explain):
                write([row.columns for row in islice(again, len(results))], results)
                num_truncated += sum(item["truncated"] for one in results for item in one.get("words", [one]))
    predictor.note_cut_texts(num_truncated)
    done._index = None if part else _index_of(input)
    return done


def decide(
    calibrator: str | Path,
    input: Any,
    output: str | Path | None = None,
    *,
    normalize: bool = False,
    encoding: str = "utf-8",
    **options: Any,
) -> Answered:
    """Apply the calibrator that `evaluate` saved to new probabilities, as ``uq-nlp decide`` does.

    Args:
        calibrator: Its ``calibrator.json``.
        input: A table of probabilities, as `evaluate` takes it. It needs no labels.
        output: As in `predict`.
        normalize: Divide each row's probabilities by their sum.
        encoding: The input's.
        options: Fields of `uq_nlp.calibration.ConformalOptions`.
    """
    from uq_nlp.io.probability_tables import TableOptions, read_outputs  # An environment for serving lacks Arrow.

    if output is not None:
        check_output(str(output), [*_paths(input), str(calibrator)])
    done = Answered(Calibrator.load(calibrator, **options))
    table = TableOptions(done.calibrator.labels, task=done.calibrator.task, normalize=normalize, encoding=encoding)
    outputs = read_outputs(input, "input", table, Needs(labels=False), only_fair=False)
    results = _in_the_tables_order(outputs, done.calibrator.decide(outputs).results())
    heads: list[Cells] = [
        {name: one[name] for name in ("id", "text", "sentence", "position") if name in one} for one in results
    ]
    with _writing(done, output, part=None) as write:
        write(heads, results)
    done._index = _index_of(input)
    return done


@contextmanager
def _writing(
    done: Answered, output: str | Path | None, part: str | None, label_column: str | None = None, explains: bool = False
) -> Iterator[Write]:
    """To the output or to memory, and into the counts."""

    def counted(results: Sequence[Result]) -> Sequence[Result]:
        done.num_rows += len(results)
        done.num_abstained += sum(bool(result["abstain"]) for result in results)
        return results

    if output is None:
        table = AnswerTable(done.calibrator, part, explains)
        yield lambda given, results: done._rows.extend(table.rows(given, counted(results)))
        return
    with results_file(str(output), done.calibrator, part, label_column, explains) as write:
        yield lambda given, results: write(given, counted(results))


def _index_of(source: Any) -> Any:
    return source.index if hasattr(source, "iloc") else None


def _paths(source: Any) -> list[str]:
    return [str(source)] if is_path(source) else []


def _model_files(ckpt_path: str | Path) -> list[str]:
    path = Path(ckpt_path).expanduser()
    return [str(file) for file in path.iterdir()] if is_exported(path) else [str(path)]


def _in_the_tables_order(outputs: Outputs, results: Iterable[Result]) -> list[Result]:
    """Each result with what names its row."""
    places = outputs.places or list(enumerate(outputs.sentence.tolist()))
    heads: dict[str, Sequence[Any]] = {"id": outputs.id, "text": outputs.text}
    heads = {name: values for name, values in heads.items() if any(values)}
    where = {"sentence": [name for _, name in places], "position": outputs.position.tolist()}
    heads |= {name: where[name] for name in outputs.task.place_columns}
    named = [{name: values[item] for name, values in heads.items()} | result for item, result in enumerate(results)]
    return [named[item] for item in sorted(range(len(named)), key=places.__getitem__)]
