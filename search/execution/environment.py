"""Changing the process for a while, and putting it back."""

import ctypes
import logging
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import FrameType

# Without these, MLflow sends telemetry and fetches a model catalogue.
QUIET_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_TURN = threading.RLock()
# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
MEGABYTE = 2**20
#: `timeout` signals its command and then the whole group. That is one request, not two.
SECONDS_BETWEEN_SIGNALS = 0.5


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables, then restore all of them: Ray adds some of its own."""
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def silenced(*names: str) -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in names]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def keep_freed_memory(largest_block: int = 256 * MEGABYTE, in_all: int = 1024 * MEGABYTE) -> None:
    """glibc hands each large tensor back to the system, so that every step on images would fault its pages in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        # Older releases refuse more than the first.
        for threshold in (32 * MEGABYTE, largest_block):
            libc.mallopt(M_MMAP_THRESHOLD, threshold)
        libc.mallopt(M_TRIM_THRESHOLD, in_all)


@contextmanager
def freed_memory_kept() -> Iterator[None]:
    keep_freed_memory()
    try:
        yield
    finally:
        # The values that glibc reaches by itself, in a process that uses large arrays.
        keep_freed_memory(32 * MEGABYTE, 64 * MEGABYTE)


@contextmanager
def sigterm_blocked() -> Iterator[None]:
    """Processes that this thread starts meanwhile never get SIGTERM, and nor do their children."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Ray, torch.export and matplotlib each change the whole process, so searches in threads take turns.

    What the libraries change as they load is put back too.
    """
    with _TURN, variables({}):
        hook = sys.excepthook
        try:
            yield
        finally:
            sys.excepthook = hook


@contextmanager
def handlers_kept() -> Iterator[None]:
    """Ray takes SIGTERM and Tune takes SIGUSR1, and neither gives it back."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if in_main and hasattr(signal, name)]
    before = {number: signal.getsignal(number) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


class Interrupted(KeyboardInterrupt):
    """A signal stopped the search. The same call continues it."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}")
        self.number = number


class Signals:
    """Turns Ctrl-C and SIGTERM into a request to stop at a safe point. A second signal stops at once."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._received_at = 0.0
        self._is_safe = False

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
            if self._is_safe:
                raise Interrupted(number)
        elif time.monotonic() - self._received_at > SECONDS_BETWEEN_SIGNALS:
            raise Interrupted(number)

    @contextmanager
    def stopping_at_once(self) -> Iterator[None]:
        """For work that writes nothing, in which every point is safe."""
        self._is_safe = True
        try:
            self.check()
            yield
        finally:
            self._is_safe = False

    def check(self) -> None:
        if self.received:
            raise Interrupted(self.received)

    @contextmanager
    def caught(self) -> Iterator[None]:
        with handlers_kept():
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGINT, self._note)
                signal.signal(signal.SIGTERM, self._note)
            yield
        self.check()
