"""A finalist's runs on fresh seeds. The race and the tables rank finalists by the same `order`."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from pairsmith.core.metrics.measure import Measure
from pairsmith.search.state.history import History, Run, confirmation_name


@dataclass(frozen=True)
class Confirmed:
    """One trial's config on fresh seeds.

    A seed that diverged counts against it, or a fragile config would be judged by its lucky seeds alone.
    A seed that failed for another reason says nothing about the config, and is left out.
    """

    trial: Run
    runs: list[Run]
    metric: Measure

    @classmethod
    def of(cls, history: History, number: int, seeds: int) -> "Confirmed":
        """Return trial `number` with its runs on the first `seeds` fresh seeds."""
        runs = [history.runs[confirmation_name(number, index)] for index in range(seeds)]
        return cls(history.trials[number], runs, history.plan.measure)

    @property
    def counted(self) -> list[Run]:
        return [run for run in self.runs if run.state != "failed"]

    @property
    def complete(self) -> list[Run]:
        return [run for run in self.runs if run.state == "complete"]

    def values(self, measure: Measure, of: Callable[[Run], float | None]) -> dict[int, float]:
        """Return a value for each seed. One that diverged counts as 0, or as the worst other if that is lower."""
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
