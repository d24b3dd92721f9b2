"""Progress on standard error: one live line on a terminal, plain lines elsewhere."""

import os
import statistics
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from pairsmith.core._utils.errors import printable
from pairsmith.search.results.wording import last_line
from pairsmith.search.scheduling.confirmation import finalists
from pairsmith.search.state.history import History, Run

SECONDS_PER_PLAIN_LINE = 30.0
MANY_TRIALS = 100


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def work_left(history: History, trials: int, seeds: int) -> float | None:
    """Seconds of one worker's time, from what trials have cost so far."""
    ended = [run for run in history.trials if run.usable and run.step]
    if not ended:
        return None

    def pace(trial: Run) -> float:
        return trial.seconds / max(trial.step, 1)

    per_trial = statistics.fmean(run.seconds for run in ended)
    left = max(trials - len(history.trials), 0) * per_trial
    left += sum(max(per_trial - run.seconds, 0) for run in history.trials if run.state == "running")
    chosen = [history.trials[number] for number in finalists(history)]
    confirming = sum(pace(trial) * trial.best.step for trial in chosen if trial.best)
    untried = len(history.plan.pairs) - len({run.config.label for run in history.trials if run.state != "running"})
    confirming *= 1 + min(untried, max(trials - len(ended), 0), 12) / len(chosen)
    numbers = {trial.number for trial in chosen}
    done = [run for run in history.runs.values() if run.kind == "confirmation" and run.number in numbers]
    return left + max(seeds * confirming - sum(pace(history.trials[run.number]) * run.step for run in done), 0)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Nobody reads any more, as after `| head`. rich would end the program, and the search with it."""
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


class Display:
    def __init__(self, history: History, trials: int, seeds: int, enabled: bool) -> None:
        self._history, self._trials, self._seeds = history, max(trials, len(history.trials)), seeds
        self._supervised = {pair.label for pair in history.plan.pairs if pair.supervised}
        self.slots, self.enabled = 1, enabled
        self._live = enabled and sys.stderr.isatty()
        self._console = _Console(
            stderr=True,
            quiet=not enabled,
            force_terminal=self._live,
            force_jupyter=False,
            markup=False,
            highlight=False,
            emoji=False,
        )
        columns = SpinnerColumn(), BarColumn(bar_width=12), TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            *columns, console=self._console, transient=True, disable=not self._live, refresh_per_second=4
        )
        self._task = self._bar.add_task("starting", total=None)
        self._last_line = self._last_update = time.monotonic()
        self._last_outlook = 0.0, ""

    @contextmanager
    def showing(self) -> Iterator[None]:
        if not self._live:
            yield
            return
        with self._bar:
            yield

    def say(self, text: str) -> None:
        self._console.print("\n".join(map(printable, text.split("\n"))), soft_wrap=True)

    def warn(self, text: str) -> None:
        """Say it even when progress is off."""
        if self._console.quiet:
            warnings.warn(text, stacklevel=2)
        self.say(f"Warning: {text}")

    def _counts(self) -> tuple[str, int, int]:
        history = self._history
        ended = sum(run.state != "running" for run in history.trials)
        confirmation = history.rounds[-1] if history.rounds else None
        if confirmation and confirmation.trials == ended == len(history.trials):
            return "confirming", sum(map(history.ended, confirmation.names)), len(confirmation.names)
        return "searching", ended, self._trials

    def _outlook(self) -> str:
        """It looks at every trial, so a long search of quick ones renews it only now and then."""
        since = time.monotonic() - self._last_outlook[0]
        if since > 1 or len(self._history.trials) < MANY_TRIALS:
            self._last_outlook = time.monotonic(), self._fresh_outlook()
        return self._last_outlook[1]

    def _fresh_outlook(self) -> str:
        leader = next((run for label, run in self._history.leaders().items() if label not in self._supervised), None)
        left = work_left(self._history, self._trials, self._seeds)
        parts = [f"search leader {leader.config.label} {leader.score:.3f}"] if leader else []
        return ", ".join(parts + ([f"about {duration(left / self.slots)} left"] if left else []))

    def update(self, run: Run) -> None:
        now, ended = time.monotonic(), run.state != "running"
        if run.state == "failed":
            self.say(f"{run.name} ({run.config.label}) failed: {last_line(run.error)}")
        if self._console.quiet:
            return
        if self._live and (ended or now - self._last_update > 1):
            phase, done, total = self._counts()
            text = printable(f"{phase} {done}/{total}  {self._outlook()}")
            self._bar.update(self._task, description=text, completed=done, total=total)
            self._last_update = now
        elif not self._live and (self._is_news(run) or now - self._last_line > SECONDS_PER_PLAIN_LINE):
            phase, done, total = self._counts()
            self.say("; ".join(filter(None, [f"[{phase} {done}/{total}] {self._what(run)}", self._outlook()])))
            self._last_line = now

    def _is_news(self, run: Run) -> bool:
        """A trial has ended, or a finalist's last seed."""
        if run.kind == "trial":
            return run.state != "running"
        runs = self._history.runs.values()
        siblings = [other for other in runs if (other.kind, other.number) == (run.kind, run.number)]
        return run.kind != "baselines" and all(other.state != "running" for other in siblings)

    @staticmethod
    def _what(run: Run) -> str:
        if run.kind != "trial":
            return "baselines" if run.kind == "baselines" else f"{run.config.label} (trial {run.number})"
        score = "" if run.score is None else f", {run.score:.3f}"
        return f"{run.config.label} {run.state} at step {run.step}{score}"
