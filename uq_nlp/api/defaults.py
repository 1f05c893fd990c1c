"""What `uq_nlp.fit` makes of a method or of data that is not given as an object."""

from typing import Any

from uq_nlp import methods
from uq_nlp.data import TextDataModule
from uq_nlp.data.detection import datamodule_for
from uq_nlp.errors import require
from uq_nlp.methods import Method
from uq_nlp.tasks import Task

DEFAULT_METHODS = {
    Task.CLASSIFICATION: "FrozenTransformer",
    Task.MULTI_LABEL: "FrozenTransformer",
    Task.TAGGING: "FewShotTransformer",
}
"""On texts, frozen heads are about as accurate as fine-tuning, in a small part of its time."""


def method_class(given: str | type[Method] | None, task: Task = Task.CLASSIFICATION) -> type[Method]:
    """A class of `uq_nlp.methods` by its name, or the task's default."""
    found = getattr(methods, given or DEFAULT_METHODS[task], None) if isinstance(given, str | None) else given
    require(
        isinstance(found, type) and issubclass(found, Method),
        f"There is no method {given!r}. Give a class of uq_nlp.methods or its name, such as 'FrozenTransformer'.",
    )
    assert found is not None
    return found


def as_method(given: Method | str | None, task: Task) -> Method:
    return given if isinstance(given, Method) else method_class(given, task)()


def as_datamodule(given: Any) -> TextDataModule:
    """A path, several or a DataFrame becomes the ``train_file`` of the DataModule for its task."""
    require(given is not None, "No data is given. Give a DataModule, a path or a DataFrame.")
    return given if isinstance(given, TextDataModule) else datamodule_for(train_file=given)(train_file=given)
