"""`TextClassifier`: any method as a scikit-learn estimator."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score, f1_score
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from uq_nlp.api.defaults import method_class
from uq_nlp.api.estimator_targets import indicators, is_matrix, names_of, targets_of
from uq_nlp.api.fitting import fit_in_memory
from uq_nlp.api.quiet import in_private
from uq_nlp.calibration import Decisions
from uq_nlp.callbacks import WholeCheckpointIO
from uq_nlp.checkpoints.checkpoint import Checkpoint
from uq_nlp.errors import InputError, require
from uq_nlp.io.files import local_path
from uq_nlp.io.loaded import keeping_pretrained
from uq_nlp.methods import Method
from uq_nlp.serving.checkpoints import read_checkpoint
from uq_nlp.serving.predictor import Predictor
from uq_nlp.serving.tables import AnswerTable


class TextClassifier(ClassifierMixin, BaseEstimator):
    """The fit of ``uq-nlp fit``, from texts and labels in memory. It writes no file and prints nothing.

    Args:
        method: A class of `uq_nlp.methods`, or its name. Unset: the command's default.
        backbone: A transformer's encoder. Unset: the method's own.
        max_error: The error rate that you accept among the answers of `decide`. Unset: it never abstains.
        min_recall: The share of a class's texts that must get its label, as in ``{"spam": 0.95}``.
        conformal_alpha: A prediction set may miss the label this often.
        folds: Calibrate by cross-validation in this many folds. Unset: as the method prefers.
        method_options: Any other arguments of the method.
        data_options: Any other arguments of `uq_nlp.data.TextClassificationDataModule`.
        trainer_options: Those of Lightning's Trainer, such as ``max_epochs`` or ``accelerator``. It uses one device.
        random_state: The fit's seed.

    Attributes:
        classes_: The labels as they were given, in the order of the columns of `predict_proba`.
        predictor_: The fitted model, as `uq_nlp.load` would give it.
    """

    def __init__(
        self,
        method: str | type[Method] | None = None,
        *,
        backbone: str | Path | None = None,
        max_error: float | None = None,
        min_recall: Mapping[Any, float] | None = None,
        conformal_alpha: float = 0.05,
        folds: int | None = None,
        method_options: Mapping[str, Any] | None = None,
        data_options: Mapping[str, Any] | None = None,
        trainer_options: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.backbone = backbone
        self.max_error = max_error
        self.min_recall = min_recall
        self.conformal_alpha = conformal_alpha
        self.folds = folds
        self.method_options = method_options
        self.data_options = data_options
        self.trainer_options = trainer_options
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train and calibrate.

        Args:
            X: The texts: a list, an array, a Series, or a table of one column.
            y: A label of any type for each. They must be a person's, on rows that no model chose. For any number
                of labels a text, give a list for each, or a matrix of 0 and 1. A DataFrame's columns name its labels.
            groups: A value that dependent rows share, such as their document's name.
        """
        texts = _texts(X)
        targets = targets_of(y)
        classes = targets.classes
        check_consistent_length(texts, targets.target, groups)
        options = {"folds": self.folds, "case_sensitive_labels": True, **(self.data_options or {})}
        names = names_of(classes, options.pop("label_names", None) or {})
        table = pd.DataFrame({"text": texts, "label": targets.cells(names)})
        if groups is not None:
            table["group"] = column_or_1d(groups)
            options["group_column"] = "group"
        seed = self._seed()
        with in_private(), keeping_pretrained():
            method = self._new_method(dict(zip(classes.tolist(), names, strict=True)))
            data = targets.datamodule(table, **options)
            self._checkpoint = fit_in_memory(method, data, seed, **(self.trainer_options or {}))
            self._serve()
        self.classes_ = classes
        self._names = names
        return self

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _new_method(self, names: Mapping[Any, str]) -> Method:
        options: dict[str, Any] = {"max_error": self.max_error, "conformal_alpha": self.conformal_alpha}
        options["min_recall"] = self.min_recall
        if isinstance(self.min_recall, Mapping):
            options["min_recall"] = {names.get(label, str(label)): recall for label, recall in self.min_recall.items()}
        if self.backbone is not None:
            options["backbone"] = str(self.backbone)
        cls = method_class(self.method)
        try:
            return cls(**options | dict(self.method_options or {}))
        except TypeError as error:
            raise InputError(f"The options do not fit {cls.__name__}: {error}.") from error

    def _serve(self) -> None:
        is_on_cpu = (self.trainer_options or {}).get("accelerator") == "cpu"
        self.predictor_ = Predictor(*read_checkpoint(self._checkpoint, "cpu" if is_on_cpu else None, ()))
        if self.predictor_.method.device.type == "cpu":  # The weights are then held once.
            self._checkpoint.content["state_dict"] = self.predictor_.method.state_dict()

    def _decisions(self, X: Any) -> Iterator[Decisions]:
        check_is_fitted(self)
        predictor = self.predictor_
        for queries in predictor.chunks(_texts(X)):
            encoding = predictor.encode([query.segments or [""] for query in queries])
            predictor.note_cut_texts(len(encoding.truncated))
            yield predictor.calibrator.decide(predictor.outputs(encoding))

    def predict_proba(self, X: Any) -> np.ndarray:
        """``[texts, classes]``, the calibrated probabilities."""
        parts = [decisions.scaled.probs for decisions in self._decisions(X)]
        labels = self.predictor_.schema.labels
        probs = np.zeros((sum(map(len, parts)), len(self.classes_)))
        probs[:, [self._names.index(label) for label in labels]] = np.concatenate(parts)
        return probs

    def predict(self, X: Any) -> np.ndarray:
        """A label for every text, with no promise. `decide` says which of them to trust.

        Where texts have several, it is ``[texts, classes]`` of 0 and 1.
        """
        ids = np.concatenate([decisions.scaled.prediction for decisions in self._decisions(X)])
        columns = np.array([self._names.index(label) for label in self.predictor_.schema.labels])
        if ids.ndim == 1:
            return self.classes_[columns[ids]]
        flags = np.zeros((len(ids), len(self.classes_)), int)
        flags[:, columns] = ids
        return flags

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. Where texts have several labels, micro F1."""
        predicted = self.predict(X)
        if predicted.ndim == 1:
            return accuracy_score(y, predicted, sample_weight=sample_weight)
        if not is_matrix(y):
            classes = np.array([*self.classes_, *set(chain(*y)).difference(self.classes_)])
            y = indicators(y, classes)
            predicted = np.pad(predicted, [(0, 0), (0, len(classes) - len(self.classes_))])
        return f1_score(y, predicted, average="micro", sample_weight=sample_weight)

    def decide(self, X: Any, explain: bool = False) -> pd.DataFrame:
        """The table of ``uq-nlp predict``, with the labels as they were given, and the index of ``X`` if it has one."""
        check_is_fitted(self)
        texts = _texts(X)
        labels = dict(zip(self._names, self.classes_.tolist(), strict=True))
        results = self.predictor_.predict(texts, explain=explain)
        self.predictor_.note_cut_texts(sum(result["truncated"] for result in results))
        table = AnswerTable(self.predictor_.calibrator, None, explain)
        rows = [dict(row) for row in table.rows([{"text": text} for text in texts], results)]
        for row in rows:
            for column in row.keys() & {"prediction", "prediction_set", "open", "alternative_2", "alternative_3"}:
                cell = row[column]
                row[column] = [labels[name] for name in cell] if isinstance(cell, list) else labels.get(cell)
        answers = pd.DataFrame(rows, index=X.index if isinstance(X, pd.Series | pd.DataFrame) else None)
        if answers.prediction.isna().any():  # Beside an empty text's, whole numbers would become floats.
            answers["prediction"] = np.array([row["prediction"] for row in rows], object)
        return answers

    def save(self, path: str | Path) -> None:
        """Write a new checkpoint, which `uq_nlp.load`, ``predict`` and ``export`` take. It has the labels as text."""
        check_is_fitted(self)
        path = local_path(path)
        require(not path.exists(), f"{path} exists already. Give another path, or remove the file.")
        WholeCheckpointIO().save_checkpoint(self._checkpoint.content, path)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the checkpoint's plain values, so that a later release can open it."""
        state = dict(super().__getstate__())
        if state.pop("predictor_", None):
            state["_checkpoint"] = self._checkpoint.content
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_checkpoint" in state:
            self._checkpoint = Checkpoint.of(dict(state["_checkpoint"]))
            with in_private():
                self._serve()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


def _texts(given: Any) -> list[str]:
    require(not isinstance(given, str | bytes), "Give a list of texts, and not one text.")
    column = np.asarray(given if hasattr(given, "__len__") else list(given), dtype=object)
    require(column.ndim == 1 or column.shape[1:] == (1,), f"Give one column of texts, not the shape {column.shape}.")
    require(len(column), "There are no texts. Give one or more.")
    texts = column.ravel().tolist()
    for index, text in enumerate(texts, start=1):
        require(
            isinstance(text, str),
            f"Row {index} is no text, but of type {type(text).__name__}. Mend it, or leave it out.",
        )
    return texts
