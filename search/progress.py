"""Progress on standard error: one bar for the whole search on a terminal, and plain lines elsewhere."""

import os
import sys
import time
import warnings
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn

from pairsmith.core._utils.errors import printable
from pairsmith.search.results.wording import last_line
from pairsmith.search.scheduling.forecast import seconds_left
from pairsmith.search.scheduling.race import Race
from pairsmith.search.state.history import History, Run
from pairsmith.search.state.plan import Budget

SECONDS_PER_PLAIN_LINE = 30.0
#: An estimate reads every run, so a long search of quick trials renews it only this often.
SECONDS_PER_ESTIMATE = 0.5
SECONDS_FOR_THE_REPORT = 8.0
SECONDS_OF_A_LONG_SEARCH = 3600.0
#: Before so much work is done, an estimate is mostly one of loading libraries.
SECONDS_TO_TRUST_AN_ESTIMATE = 15.0


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Nobody reads any more, as after `| head`. rich would end the program, and the search with it."""
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


class Display:
    def __init__(self, history: History, budget: Budget, enabled: bool) -> None:
        self._history, self._budget = history, budget
        self.workers, self.enabled = 1, enabled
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
        text = TextColumn("{task.description}", markup=False)
        columns = SpinnerColumn(), BarColumn(bar_width=12), TaskProgressColumn(), text
        self._bar = Progress(
            *columns, console=self._console, transient=True, disable=not self._live, refresh_per_second=4
        )
        self._task = self._bar.add_task("starting", total=1.0)
        self._line_at, self._estimated_at = time.monotonic(), 0.0
        self._share_done = self._seconds_spent = 0.0
        self._outlook = ""
        self._said_it_is_long = False

    def start(self) -> None:
        """Show the bar until `close`."""
        self._bar.start()

    def close(self) -> None:
        if self._live:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print("\n".join(map(printable, text.split("\n"))), soft_wrap=True)

    def warn(self, text: str) -> None:
        """Say it even when progress is off."""
        if self._console.quiet:
            warnings.warn(text, stacklevel=2)
        self.say(f"Warning: {text}")

    def update(self, run: Run, race: Race | None) -> None:
        """Show that `run` has reported."""
        if not self.enabled:
            return
        now = time.monotonic()
        if run.state == "failed":
            self.say(f"{run.name} ({run.config.label}) failed: {last_line(run.error)}")
        if now - self._estimated_at > SECONDS_PER_ESTIMATE:
            self._estimated_at = now
            self._estimate(race)
        if self._live:
            self._show(self._phase(race), self._outlook)
        elif run.state != "running" or now - self._line_at > SECONDS_PER_PLAIN_LINE:
            self._line_at = now
            self._show(self._phase(race), _describe(run), self._outlook)

    def writing_the_report(self) -> None:
        if self._seconds_spent:
            spent = self._seconds_spent / self.workers
            self._share_done = max(self._share_done, spent / (spent + SECONDS_FOR_THE_REPORT))
            self._show("writing the report")

    def _show(self, phase: str, *details: str) -> None:
        text, share = "; ".join(filter(None, details)), min(self._share_done, 0.99)
        if self._live:
            self._bar.update(self._task, description=printable(f"{phase}  {text}"), completed=share)
        else:
            self.say(f"[{share:3.0%} {phase}] {text}".rstrip())

    def _phase(self, race: Race | None) -> str:
        if race:
            return "retraining"
        trials = self._history.trials
        ended = sum(run.state != "running" or run.promoted for run in trials)
        return f"searching {ended}/{max(self._budget.trials, len(trials))}"

    def _estimate(self, race: Race | None) -> None:
        history = self._history
        left = seconds_left(history, self._budget, race, self.workers)
        if left is None:
            return
        left += SECONDS_FOR_THE_REPORT
        spent = sum(run.seconds for run in history.runs.values())
        # New work fills its share of what remains of the bar. So a longer estimate slows it, and never turns it back.
        new = (spent - self._seconds_spent) / self.workers
        self._share_done += (1 - self._share_done) * new / (new + left)
        self._seconds_spent = spent

        self._outlook = f"about {duration(left)} left"
        leaders = [run for label, run in history.leaders().items() if label not in history.plan.supervised]
        if leaders and not race:
            self._outlook += f"; best so far {leaders[0].config.label} {leaders[0].score:.3f}"
        if left > SECONDS_OF_A_LONG_SEARCH and spent > SECONDS_TO_TRUST_AN_ESTIMATE and not self._said_it_is_long:
            self._said_it_is_long = True
            self.say(
                f"This search will take about {duration(left)}. To shorten it, stop it and lower --trials (now "
                f"{self._budget.trials}) or --confirm-seeds (now {self._budget.confirm_seeds}), set --time-budget, or "
                f"give it more CPUs or a GPU; what is done is kept. Fewer --steps (now {history.plan.steps:,}), "
                "--tasks or --constraints also help, in a new --out."
            )


def _describe(run: Run) -> str:
    if run.kind == "baselines":
        return f"baselines {run.state}"
    score = "" if run.score is None else f", {run.score:.3f}"
    if run.kind == "confirmation":
        return f"{run.config.label} (trial {run.number}) on seed {run.config.seed} {run.state}{score}"
    return f"{run.config.label} {run.state} at step {run.steps_done}{score}"
