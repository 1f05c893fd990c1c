"""What the package raises and warns of when the cause lies in its input."""

import reprlib
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the fix, and is all that the CLI prints."""

    @classmethod
    def cannot_load(cls, what: str, name: str, cause: str) -> "InputError":
        """The error for a pretrained model or tokenizer that does not load."""
        if cause.startswith("Repo id must"):  # What the Hub says of any path that does not exist.
            cause = "it is neither a folder nor a model's name"
        return cls(
            f"Cannot load the {what} {name!r}: {cause}.\n"
            "Give a model's name on huggingface.co (first use needs the network), or a save_pretrained folder."
        )


class SeveralLabelsError(InputError):
    """A row has several labels where one is due."""


class DataWarning(UserWarning):
    """The data can be used, but something in it may not be what the user meant."""


def require(condition: object, message: str) -> None:
    """Raise an `InputError` unless the condition holds."""
    if not condition:
        raise InputError(message)


def warn_of_data(message: str) -> None:
    """Give a `DataWarning`."""
    warnings.warn(message, DataWarning, stacklevel=2)


def quoted(values: Iterable[object], most: int = 10) -> str:
    """List values for a message, cut short if they are many or long.

    >>> quoted(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    shown = [text if len(text) <= 40 else f"{text[:37]}..." for text in map(_short_repr, values)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def _short_repr(value: object) -> str:
    # A file can hold lists that are nested more deeply than repr can follow.
    return reprlib.repr(value) if isinstance(value, list | dict) else repr(value)


def first_line(error: BaseException) -> str:
    """The gist of a library's error, for use inside a message of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".! ")
