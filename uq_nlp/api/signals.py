"""Ctrl-C and SIGTERM end a command with its files in order, a word on how to go on, and the shell's usual status."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_received: list[int] = []
_advice: list[str] = []


class Stopped(BaseException):
    """No `KeyboardInterrupt` or `SystemExit`, which Lightning would turn into the status 1 or 0."""


def stop(number: int, _: Any) -> None:
    """The handler of both signals."""
    _received.append(number)
    # A scheduler and the first rank may both send SIGTERM, and the second must not break off the cleaning up.
    if len(_received) == 1 or number == signal.SIGINT:
        raise Stopped


def stop_if_signalled() -> None:
    """Python drops an exception that is raised within a finaliser, so long loops ask again."""
    if _received:
        raise Stopped


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Exit with 130 or 143 after a signal, whatever exception the libraries have made of it."""
    numbers = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    earlier = {number: signal.signal(number, stop) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
    _received.clear()
    _advice.clear()
    try:
        yield
    except BaseException:
        if not _received:
            raise
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    if _received:
        print("\nStopped.", *filter(None, _advice), file=sys.stderr)
        sys.exit(128 + _received[0])


@contextmanager
def if_stopped(advice: Callable[[], str]) -> Iterator[None]:
    """Say how to go on, if a signal ends the block."""
    try:
        yield
    finally:
        if _received:
            _advice.append(advice())
