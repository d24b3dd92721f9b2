"""From the runs of a search to one row for each pair. Validation scores choose; test scores are only shown."""

import math
import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from pairsmith.core.metrics.measure import Measure
from pairsmith.search.state.history import History, Run, confirmation_name
from pairsmith.search.state.plan import PlannedPair


@dataclass(frozen=True)
class Confirmed:
    """One trial's config on fresh seeds.

    A seed that diverged counts against it, or a fragile config would be judged by its lucky seeds alone.
    A seed that failed for another reason says nothing about the config, and is left out.
    """

    trial: Run
    runs: list[Run]
    metric: Measure

    @property
    def counted(self) -> list[Run]:
        return [run for run in self.runs if run.state != "failed"]

    @property
    def complete(self) -> list[Run]:
        return [run for run in self.runs if run.state == "complete"]

    def values(self, measure: Measure, of: Callable[[Run], float | None]) -> dict[int, float]:
        """By seed. One that diverged counts as 0, or as the worst of the others where that is lower still."""
        found = {run.config.seed: value for run in self.complete if (value := of(run)) is not None}
        if measure.lower_is_better or not (found or math.isfinite(measure.bounds[0])):
            return found
        return {run.config.seed: found.get(run.config.seed, min([0.0, *found.values()])) for run in self.counted}

    @property
    def validation(self) -> float | None:
        values = self.values(self.metric, lambda run: run.score)
        return statistics.fmean(values.values()) if values else None

    @property
    def order(self) -> tuple[int, float]:
        """Sorts the best first. Where a metric has no lowest value, nothing makes up for a seed that diverged."""
        diverged = len(self.counted) - len(self.complete)
        if not self.complete:
            return len(self.runs), 0.0
        return 0 if math.isfinite(self.metric.bounds[0]) else diverged, -(self.validation or 0.0)

    @property
    def best_seed(self) -> Run | None:
        return max(self.complete, key=lambda run: run.score or 0.0, default=None)


@dataclass(frozen=True)
class Standing:
    pair: PlannedPair
    states: Counter[str]
    leader: Run | None
    confirmed: Confirmed | None
    shared: Confirmed | None

    @property
    def trial(self) -> Run | None:
        return self.confirmed.trial if self.confirmed else self.leader

    @property
    def exported(self) -> Run | None:
        """The run whose model stands for this pair."""
        return self.confirmed.best_seed if self.confirmed else self.leader

    @property
    def status(self) -> str:
        if self.trial:
            return "confirmed" if self.confirmed else "unconfirmed"
        return next((state for state in ("running", "diverged", "failed") if self.states[state]), "untried")

    @property
    def order(self) -> tuple[bool, bool, bool, tuple[int, float]]:
        score = self.confirmed.order if self.confirmed else (0, self.leader.order[0] if self.leader else 0.0)
        return self.pair.supervised, not self.confirmed, not self.leader, score


def _confirmed(history: History) -> list[Confirmed]:
    if (confirmation := history.confirmed) is None:
        return []
    seeds = range(confirmation.seeds)
    every = (
        Confirmed(
            history.trials[number],
            [history.runs[confirmation_name(number, index)] for index in seeds],
            history.plan.measure,
        )
        for number in confirmation.finalists
    )
    return [each for each in every if each.counted]


def standings(history: History) -> list[Standing]:
    """Confirmed pairs by their validation score on fresh seeds, then the others; supervised pairs last."""
    confirmed, leaders = _confirmed(history), history.leaders()
    states: dict[str, Counter[str]] = {pair.label: Counter() for pair in history.plan.pairs}
    for run in history.trials:
        states[run.config.label][run.state] += 1
    rows = []
    for pair in history.plan.pairs:
        own = [each for each in confirmed if each.trial.config.label == pair.label]
        best = min(own, key=lambda each: each.order, default=None)
        shared = next((each for each in own if each.trial.is_default and history.plan.shared_setting), None)
        rows.append(Standing(pair, states[pair.label], leaders.get(pair.label), best, shared))
    return sorted(rows, key=lambda row: row.order)


def winning_run(history: History) -> Run | None:
    first = standings(history)[0]
    return None if first.pair.supervised else first.exported
