"""Progress of a long loop, on standard error."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

SECONDS_BETWEEN_LINES = 30
T = TypeVar("T")


@contextmanager
def tracked(steps: Sequence[T], title: str, shown: bool = True) -> Iterator[Iterator[T]]:
    """`steps`, with a bar in a terminal, and a line now and then elsewhere."""
    console = Console(stderr=True, force_jupyter=False, quiet=not shown)

    def with_lines() -> Iterator[T]:
        said = time.monotonic()
        for done, step in enumerate(steps):
            if time.monotonic() - said > SECONDS_BETWEEN_LINES:
                console.out(f"{title}: {done / len(steps):.0%}", highlight=False)
                said = time.monotonic()
            yield step

    if shown and console.is_terminal:
        with Progress(console=console, transient=True, redirect_stdout=False) as bar:
            yield iter(bar.track(steps, description=escape(title)))
    else:
        yield with_lines()
