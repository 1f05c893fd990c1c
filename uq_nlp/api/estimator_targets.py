"""The forms of scikit-learn's ``y``: a label for each text, or any number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from uq_nlp.data import MultiLabelDataModule, TextClassificationDataModule
from uq_nlp.data.own_files import FileDataModule
from uq_nlp.errors import require
from uq_nlp.io.columns import label_name


@dataclass(frozen=True)
class OneLabel:
    """A ``y`` with a label for each text.

    Attributes:
        classes: The distinct labels, in order.
        target: ``[texts]``, each one's index among them.
    """

    classes: np.ndarray
    target: np.ndarray

    datamodule: ClassVar[type[FileDataModule]] = TextClassificationDataModule

    @classmethod
    def of(cls, y: Any) -> "OneLabel":
        require(not np.any(pd.isna(y)), "A label is missing. Leave those rows out.")
        if isinstance(getattr(y, "dtype", None), pd.api.extensions.ExtensionDtype):
            y = y.tolist()  # NumPy would make floats of pandas' own booleans and whole numbers.
        y = column_or_1d(y, warn=True)
        comparable = y.astype(str) if y.dtype == object else y
        check_classification_targets(comparable)
        _, first, target = np.unique(comparable, return_index=True, return_inverse=True)
        require(len(first) > 1, "The labels are all of one class. Give two or more.")
        return cls(y[first], target)

    def cells(self, names: Sequence[str]) -> list[Any]:
        """A table's column of labels, given a name for each class."""
        return [names[index] for index in self.target]


class SeveralLabels(OneLabel):
    """A matrix of 0 and 1, or a list or set of labels for each text. ``target`` is ``[texts, classes]``."""

    datamodule = MultiLabelDataModule

    @classmethod
    def of(cls, y: Any) -> "SeveralLabels":
        if is_matrix(y):
            flags = y.toarray() if issparse(y) else np.asarray(y)
            require(np.isin(flags, (0, 1)).all(), "A matrix of labels must hold only 0 and 1.")
            return cls(np.asarray(getattr(y, "columns", range(flags.shape[1]))), flags == 1)
        classes = np.array(sorted(set(chain(*y))))
        return cls(classes, indicators(y, classes))

    def cells(self, names: Sequence[str]) -> list[Any]:
        return [list(compress(names, flags)) for flags in self.target]


def is_matrix(y: Any) -> bool:
    """Nested lists are one if they are all as long, and hold only 0 and 1."""
    if hasattr(y, "shape"):
        return len(y.shape) == 2 and y.shape[1] > 1
    flags = np.asarray(y, object)
    return flags.ndim == 2 and flags.shape[1] > 1 and all(flag in (0, 1) for flag in flags.flat)


def indicators(label_sets: Any, classes: np.ndarray) -> np.ndarray:
    return np.array([[label in own for label in classes.tolist()] for own in label_sets])


def targets_of(y: Any) -> OneLabel:
    require(y is not None, "TextClassifier requires y to be passed, but the target y is None.")
    if is_matrix(y):
        return SeveralLabels.of(y)
    cells = [] if getattr(y, "ndim", 1) != 1 or not hasattr(y, "__iter__") else list(y)
    are_sets = [isinstance(cell, list | tuple | set | frozenset | np.ndarray) for cell in cells]
    if not any(are_sets):
        return OneLabel.of(y)
    require(all(are_sets), "Some texts have a list of labels, and others none. Give each a list, which may be empty.")
    return OneLabel.of(list(map(list, cells))) if {*map(len, cells)} == {1} else SeveralLabels.of(cells)


def names_of(classes: np.ndarray, new_names: Any) -> list[str]:
    """What the model calls each class: its own name, which may teach it, unless a file could not tell those apart."""
    names = [label_name(str(label)) for label in classes.tolist()]
    renamed = dict(new_names if isinstance(new_names, Mapping) else enumerate(new_names))
    renamed = {str(label): name for label, name in renamed.items()}
    names = [renamed.get(name, name) for name in names]
    if all(names) and len(set(names)) == len(names):
        return names
    require(not renamed, "Here label_names must give each class a name of its own. To join or drop some, change y.")
    return [str(index) for index in range(len(names))]
