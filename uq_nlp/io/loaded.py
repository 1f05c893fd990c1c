"""Pretrained encoders and tokenizers that stay in memory from one fit to the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

Loaded = TypeVar("Loaded")
_KEEPS = ContextVar("keeps", default=False)
_LATEST: dict[str, tuple[Any, Any]] = {}


@contextmanager
def keeping_pretrained() -> Iterator[None]:
    """A command fits once, and would only lose memory. Whatever fits many times works within this."""
    token = _KEEPS.set(True)
    try:
        yield
    finally:
        _KEEPS.reset(token)


def kept(kind: str, name: str, load: Callable[[], Loaded], copy: Callable[[Loaded], Loaded]) -> Loaded:
    """What ``load`` gives, or a ``copy`` of the latest of its kind if that has this name and its files are the same."""
    if not _KEEPS.get():
        return load()
    files = sorted((str(path), path.stat().st_mtime_ns) for path in Path(name).glob("*") if path.is_file())
    if kind not in _LATEST or _LATEST[kind][0] != (name, files):
        _LATEST.pop(kind, None)
        _LATEST[kind] = ((name, files), load())
    return copy(_LATEST[kind][1])
